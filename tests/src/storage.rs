//! What the servers hold, and losing it.

use std::{fs, path::Path, process::Command};

use hookfold_servers::{Nats, free_port, postgres_program};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::{System, basics::json_lines, output_of, until, within_patience};

impl System {
    pub async fn export(&self) -> Vec<Value> {
        json_lines(&self.run(&["log", "export"]).await)
    }

    /// How many of the log's records are neither commands nor definitions.
    pub async fn event_count(&self) -> u64 {
        self.export().await.iter().filter(|record| record["origin"] != "control").count() as u64
    }

    /// The whole database, as SQL that [`System::execute`] can run.
    pub async fn dump(&self) -> String {
        let mut pg_dump = Command::new(postgres_program("pg_dump").unwrap());
        pg_dump.args(["--rows-per-insert=100", "--no-owner", &self.postgres.url()]);
        let output = output_of(pg_dump).await;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let is_sql = |line: &&str| !line.is_empty() && !line.starts_with("--") && !line.starts_with('\\');
        String::from_utf8(output.stdout).unwrap().lines().filter(is_sql).map(|line| format!("{line}\n")).collect()
    }

    pub async fn lose_database(&self) {
        self.execute("drop schema hookfold cascade").await;
    }

    /// Replaces NATS with an empty server, which has no streams yet.
    pub fn lose_nats(&mut self, settings: &str) {
        self.replace_nats("", settings);
    }

    /// As [`System::lose_nats`], with `config` in the server's own file.
    pub fn replace_nats(&mut self, config: &str, settings: &str) {
        let port = free_port().unwrap();
        self.nats = Nats::start_with(&self.folder().join(format!("nats-{port}")), port, config).unwrap();
        self.configure(settings);
    }

    /// Edits the server's own file, and restarts it.
    pub fn change_nats(&mut self, old: &str, new: &str) {
        let file = self.nats.folder().join("nats.conf");
        fs::write(&file, fs::read_to_string(&file).unwrap().replace(old, new)).unwrap();
        self.nats.restart().unwrap();
    }

    /// Runs `sql` in a transaction that lasts until the connection is dropped.
    pub async fn hold(&self, sql: &str) -> PgConnection {
        let mut db = self.connect().await;
        let statements = sqlx::raw_sql(AssertSqlSafe(format!("begin; {sql}")));
        within_patience("the lock is taken", statements.execute(&mut db)).await.unwrap();
        db
    }

    pub async fn until_a_query_waits(&self, like: &str) {
        let sql =
            format!("select count(*) > 0 from pg_stat_activity where wait_event_type = 'Lock' and query like '{like}'");
        until("a query waits for the lock", async || self.value(&sql).await == true).await;
    }

    pub async fn until_row(&self, payment: &str) {
        let sql = format!("select count(*) from hookfold.payments where id = '{payment}'");
        until(&format!("{payment} has a row"), async || self.value(&sql).await == 1).await;
    }

    /// Writes one value to a line, and returns the file's name.
    pub fn write_lines<'a>(&self, name: &'a str, values: &[Value]) -> &'a str {
        self.write(name, values.iter().map(|value| format!("{value}\n")).collect::<String>());
        name
    }

    pub async fn message_count(&self, stream: &str) -> u64 {
        self.jetstream().await.get_stream(stream).await.unwrap().cached_info().state.messages
    }

    /// Whether any of NATS's files holds `text`.
    pub fn nats_files_hold(&self, text: &str) -> bool {
        fn holds(path: &Path, text: &str) -> bool {
            match fs::read_dir(path) {
                Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), text)),
                Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(text),
            }
        }
        holds(self.nats.folder(), text)
    }
}
