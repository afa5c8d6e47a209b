//! How things stand, for whoever is on call. Each query is bounded, however large the tables are.

use chrono::{DateTime, Utc};
use hookfold_machines::Kind;
use itertools::Itertools;
use serde::Deserialize;

use crate::{Database, Error, schema::quoted};

#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    pub source: String,
    /// Which of the equal slices of the time, from 0 for the oldest.
    pub slice: usize,
    pub events: u64,
    pub late: u64,
    /// Rejected or dead.
    pub failed: u64,
}

#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Server {
    pub version: u32,
    pub now: DateTime<Utc>,
    /// Whether a commit waits for the disk.
    pub is_durable: bool,
    pub is_read_only: bool,
}

impl Database {
    /// The last 24 hours, or as much of them as the newest 50,000 events cover. Returns when that began.
    pub async fn traffic(&self, slices: u8) -> Result<(DateTime<Utc>, Vec<Traffic>), Error> {
        let sql = "
            with recent as (select source, received_at, outcome from $schema.events order by sequence desc limit $2),
            span as (
                select greatest(now() - interval '24 hours', case count(*) when $2 then min(received_at) end) as since
                from recent),
            scale as (select since, $1 / greatest(date_part('epoch', now() - since), 1) as per_second from span)
            select json_build_array(since, (
                select coalesce(json_agg(it), '[]') from (
                    select source,
                        least(floor(date_part('epoch', received_at - since) * per_second), $1 - 1)::int as slice,
                        count(*) as events, count(*) filter (where outcome = 'late') as late,
                        count(*) filter (where outcome in ('rejected', 'dead')) as failed
                    from recent where received_at >= since group by 1, 2) it))
            from scale";
        let query = self.select(sql).bind(i32::from(slices)).bind(50_000_i64);
        self.all_afresh(query).await?.pop().ok_or(Error::NotMigrated)
    }

    /// Live rows in doubt, counted by kind.
    pub async fn doubts(&self) -> Result<Vec<(Kind, u64)>, Error> {
        let of_kind = |kind: Kind| {
            let table = quoted(kind.table());
            format!("select '{kind}' as kind, count(*) from $schema.{table} where in_doubt and livemode is not false")
        };
        let counts = Kind::in_force().into_iter().map(of_kind).join(" union all ");
        let sql = format!("select json_build_array(kind, count) from ({counts}) it where count > 0 order by kind");
        self.all_afresh(self.select(&sql)).await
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
