//! Unix times in UTC.

use chrono::{DateTime, Months, NaiveDate, SecondsFormat, Utc};

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;
/// 2025-01-01T00:00:00Z.
pub const START: i64 = 1_735_689_600;
/// 2026-01-21T00:00:00Z, from when nothing renews.
pub const END: i64 = START + 385 * DAY;

#[derive(Clone, Copy)]
pub struct Period {
    pub start: i64,
    pub end: i64,
}

impl Period {
    /// Month 1 is January 2025.
    pub fn month(month: i64) -> Self {
        Self { start: add_months(START, month - 1), end: add_months(START, month) }
    }

    pub fn instant(time: i64) -> Self {
        Self { start: time, end: time }
    }

    pub fn seconds(self) -> i64 {
        self.end - self.start
    }

    pub fn contains(self, time: i64) -> bool {
        (self.start..self.end).contains(&time)
    }
}

/// A day that the month lacks becomes its last, as in Stripe's billing cycles.
pub fn add_months(time: i64, months: i64) -> i64 {
    let step = Months::new(months.unsigned_abs() as u32);
    if months < 0 { utc(time) - step } else { utc(time) + step }.timestamp()
}

pub fn midnight(time: i64) -> i64 {
    time - time % DAY
}

pub fn date(time: i64) -> NaiveDate {
    utc(time).date_naive()
}

/// As the descriptions of prorations have it.
pub fn in_words(time: i64) -> String {
    utc(time).format("%d %b %Y").to_string()
}

fn utc(time: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(time, 0).unwrap_or_default()
}

/// As rows have it.
pub fn rfc3339(time: i64) -> String {
    utc(time).to_rfc3339_opts(SecondsFormat::Secs, true)
}
