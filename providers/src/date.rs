//! Dates that have no time of day.

use chrono::{NaiveDate, NaiveTime};
use hookfold_machines::Time;

/// Midnight in UTC.
pub(crate) fn start_of(date: NaiveDate) -> Option<Time> {
    Time::try_from(date.and_time(NaiveTime::MIN).and_utc()).ok()
}
