//! How things stand, for whoever is on call. Each query is bounded, however large the tables are.

use chrono::{DateTime, Utc};
use hookfold_machines::Kind;
use itertools::Itertools;
use serde::Deserialize;

use crate::{Database, Error, schema::quoted};

#[derive(Debug, Deserialize)]
pub struct Server {
    pub version: u32,
    pub now: DateTime<Utc>,
    /// Whether a commit waits for the disk.
    pub is_durable: bool,
    pub is_read_only: bool,
}

impl Database {
    /// Live rows in doubt, counted by kind.
    pub async fn doubts(&self) -> Result<Vec<(Kind, u64)>, Error> {
        let of_kind = |kind: Kind| {
            let table = quoted(kind.table());
            format!("select '{kind}' as kind, count(*) from $schema.{table} where in_doubt and livemode is not false")
        };
        let kinds = self.kinds();
        let counts = kinds.iter().copied().map(of_kind).join(" union all ");
        let sql = format!("select json_build_array(kind, count) from ({counts}) it where count > 0 order by kind");
        let found: Vec<(String, u64)> = self.all_by_key(self.select(&sql)).await?;
        Ok(found.into_iter().filter_map(|(name, count)| Some((kinds.named(&name)?, count))).collect())
    }

    /// The process whose lock one of hookfold's sessions is waiting for, and the table, unless it is a row's.
    pub async fn blocking_lock(&self) -> Result<Option<(i32, Option<String>)>, Error> {
        let sql = "
            select json_build_array(blocker, relation::regclass::text)
            from pg_locks join pg_stat_activity using (pid), unnest(pg_blocking_pids(pid)) as blocker
            where not granted and application_name = 'hookfold' and datname = current_database()
            order by cardinality(pg_blocking_pids(blocker)) limit 1";
        Ok(self.all(self.select(sql)).await?.pop())
    }

    pub async fn server(&self) -> Result<Server, Error> {
        let sql = "
            select json_build_object(
                'version', current_setting('server_version_num')::int / 10000, 'now', clock_timestamp(),
                'is_read_only', current_setting('transaction_read_only') = 'on',
                'is_durable', current_setting('fsync') = 'on' and current_setting('synchronous_commit') <> 'off')";
        self.all(self.select(sql)).await?.pop().ok_or(Error::NotMigrated)
    }
}
