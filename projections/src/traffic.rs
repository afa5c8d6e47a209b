//! Each source's events by the hour. They are counted beside the fold, so a busy source crowds no other out.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use sqlx::query;

use crate::{Database, Error};

/// The most records that one statement reads.
const STEP: i64 = 100_000;

const COUNTS: &str = "
    date_trunc('hour', received_at, 'UTC') as hour, source, count(*) as events,
    count(*) filter (where outcome = 'late') as late,
    count(*) filter (where outcome in ('rejected', 'dead')) as failed, max(received_at) as last_at";

#[derive(Debug, Deserialize)]
pub struct Traffic {
    pub source: String,
    /// Which hour, from 0 for the oldest.
    pub slice: usize,
    pub events: u64,
    pub late: u64,
    /// Rejected or dead.
    pub failed: u64,
    /// When the last of them arrived.
    pub last_at: DateTime<Utc>,
}

/// How a source has been sending.
#[derive(Debug, Deserialize)]
pub struct Habit {
    pub source: String,
    /// The most hours from one with events to the next.
    pub longest_pause: u32,
}

impl Database {
    /// This hour and those before it, `slices` in all. Returns when the first began.
    pub async fn traffic(&self, slices: u8) -> Result<(DateTime<Utc>, Vec<Traffic>), Error> {
        let sql = format!(
            "with span as (select date_trunc('hour', now(), 'UTC') - make_interval(hours => $1 - 1) as since),
             uncounted as (
               select source, received_at, outcome from $schema.events
               where sequence > (table $schema.traffic_counted) order by sequence desc limit $2),
             hours as (
               select * from $schema.traffic where hour >= (table span)
               union all
               select {COUNTS} from uncounted where received_at >= (table span) group by 1, 2)
             select json_build_array(since, (
               select coalesce(json_agg(it), '[]') from (
                 select source, least(date_part('epoch', hour - since) / 3600, $1 - 1)::int as slice,
                   sum(events) as events, sum(late) as late, sum(failed) as failed, max(last_at) as last_at
                 from hours group by 1, 2) it))
             from span"
        );
        let query = self.select(&sql).bind(i32::from(slices)).bind(STEP);
        self.all_by_key(query).await?.pop().ok_or(Error::NotMigrated)
    }

    /// Counts the next records, and says whether more may wait. Two engines that try at once count them once.
    pub async fn count_traffic(&self) -> Result<bool, Error> {
        let sql = format!(
            "with span as (
               select through as after, least(through + $1, (select sequence from $schema.checkpoint)) as last
               from $schema.traffic_counted),
             claimed as (
               update $schema.traffic_counted set through = last from span where through = after and last > after
               returning after, last),
             counted as (
               insert into $schema.traffic as it
               select {COUNTS} from $schema.events
               where sequence > (select after from claimed) and sequence <= (select last from claimed)
               group by 1, 2
               on conflict (source, hour) do update set
                 events = it.events + excluded.events, late = it.late + excluded.late,
                 failed = it.failed + excluded.failed, last_at = greatest(it.last_at, excluded.last_at)
               returning source)
             select json_build_array(last - after = $1, array(select distinct source from counted)) from claimed"
        );
        let counted: Option<(bool, Vec<String>)> = self.all_by_key(self.select(&sql).bind(STEP)).await?.pop();
        let Some((has_more, sources)) = counted else { return Ok(false) };
        // By the source's own last hour, or a long silence would erase the habit that it breaks.
        let forget = "
            delete from $schema.traffic it using unnest($1::text[]) as counted (source)
            where it.source = counted.source and hour < (
              select max(hour) - interval '14 days' from $schema.traffic where source = counted.source and hour <= now())";
        query(self.schema.sql(forget)).bind(sources).execute(&self.pool).await?;
        Ok(has_more)
    }

    /// When each of these sources last had an event that is counted.
    pub async fn last_events(&self, sources: &[&str]) -> Result<HashMap<String, DateTime<Utc>>, Error> {
        let sql = "
            select json_build_array(name, last_at) from unnest($1::text[]) as name, lateral (
              select last_at from $schema.traffic where source = name and last_at <= now() order by hour desc limit 1) it";
        Ok(self.all_by_key(self.select(sql).bind(sources)).await?.into_iter().collect())
    }

    /// Of those of the sources that had events in twelve hours, or on five days, of their last two weeks.
    pub async fn habits(&self, sources: &[&str]) -> Result<Vec<Habit>, Error> {
        let sql = "
            select json_build_object('source', source, 'longest_pause', (date_part('epoch', max(pause)) / 3600)::int)
            from (
              select source, hour, hour - lag(hour) over (partition by source order by hour) as pause
              from $schema.traffic where source = any($1) and hour <= now()) it
            group by source having count(*) >= 12 or count(distinct hour::date) >= 5";
        self.all_afresh(self.select(sql).bind(sources)).await
    }
}
