//! What an administrator does to Postgres, with its own tools.

use std::process::Command;

use anyhow::Result;
use hookfold_servers::{Process, postgres_program};

use crate::{
    program::{failure_of, run_until_success},
    rig::Rig,
};

const DROP: &str = "--command=drop schema hookfold cascade";

/// A user's table that loses a row whenever `parcels` does, and a copy of it that does not. Both outlive the schema,
/// so after its loss they may name parcels that are still to come back.
const LABEL: &str = "
    create table if not exists public.labels (source text, id text, primary key (source, id));
    create table if not exists public.labels_made (like public.labels);
    alter table public.labels drop constraint if exists of_parcel,
      add constraint of_parcel foreign key (source, id) references hookfold.parcels on delete cascade not valid;
    with made as (insert into public.labels select source, id from hookfold.parcels on conflict do nothing returning *)
    insert into public.labels_made table made";
const CHECK_LABELS: &str = "--command=do $$ begin
    if (select count(*) from public.labels) <> (select nullif(count(*), 0) from public.labels_made) is not false then
      raise 'a user''s rows were deleted by way of a foreign key';
    end if;
    end $$";

impl Rig {
    pub async fn label_parcels(&self) -> Result<()> {
        self.execute(LABEL).await
    }

    pub async fn lost_labels(&self) -> Result<Option<String>> {
        failure_of(&mut self.psql(&["--set=VERBOSITY=terse", CHECK_LABELS])?, &self.hookfold.path("labels.log")).await
    }

    pub async fn execute(&self, sql: &str) -> Result<()> {
        self.administer(self.psql(&["--command", sql])?).await
    }

    pub async fn dump_database(&self, file: &str) -> Result<()> {
        self.administer(self.tool("pg_dump", &["--schema=hookfold", "--file", file])?).await
    }

    pub async fn restore_database(&self, file: &str) -> Result<()> {
        self.administer(self.psql(&[DROP, "--file", file])?).await?;
        self.label_parcels().await
    }

    pub async fn lose_database(&self) -> Result<()> {
        self.administer(self.psql(&[DROP])?).await?;
        self.administer(self.hookfold.command(&["migrate"])).await?;
        self.label_parcels().await
    }

    /// The lock ends with the process.
    pub fn lock_payments(&self) -> Result<Process> {
        let mut psql = self.psql(&["--command=lock table hookfold.payments", "--command=select pg_sleep(600)"])?;
        Ok(Process::spawn(&mut psql, &self.hookfold.path("lock.log"))?)
    }

    async fn administer(&self, command: Command) -> Result<()> {
        run_until_success(command, &self.hookfold.path("administrator.log")).await
    }

    fn psql(&self, args: &[&str]) -> Result<Command> {
        self.tool("psql", &[&["--single-transaction", "--no-psqlrc", "--set=ON_ERROR_STOP=1"], args].concat())
    }

    fn tool(&self, name: &str, args: &[&str]) -> Result<Command> {
        let mut command = Command::new(postgres_program(name)?);
        command.current_dir(&self.hookfold.folder).env_clear().args(args).arg(self.postgres.url());
        Ok(command)
    }
}
