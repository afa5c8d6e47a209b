//! Times as people write them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use hookfold_machines::Time;
use serde::{Deserialize, Deserializer, de::Error};

/// A time with no zone is in UTC, and a date alone is its first moment.
pub fn parse(text: &str) -> Result<DateTime<Utc>, String> {
    let text = text.trim().to_uppercase().replacen(' ', "T", 1);
    let without_zone = || {
        let with_minutes = || NaiveDateTime::parse_from_str(text.trim_end_matches('Z'), "%Y-%m-%dT%H:%M");
        let date = || text.parse().map(|date: NaiveDate| date.and_time(NaiveTime::MIN));
        text.parse().or_else(|_| with_minutes()).or_else(|_| date()).map(|time| time.and_utc())
    };
    let time = text.parse().or_else(|_| without_zone()).ok();
    // Without this, 05-01-26 would be a day in the year 5.
    let time = time.filter(|time| *time >= DateTime::UNIX_EPOCH);
    time.ok_or_else(|| "not a time; write it like 2026-01-05 or 2026-01-05T14:22:29Z".into())
}

/// A time, or how long ago, such as `1h`.
pub fn parse_or_ago(text: &str) -> Result<DateTime<Utc>, String> {
    let ago = humantime::parse_duration(text)
        .ok()
        .and_then(|ago| Utc::now().checked_sub_signed(TimeDelta::from_std(ago).ok()?));
    ago.map_or_else(
        || parse(text).map_err(|advice| advice + ", or say how long ago, like 1h"),
        |time| Ok(time.max(DateTime::UNIX_EPOCH)),
    )
}

/// For serde.
pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let time = parse(&String::deserialize(input)?).map_err(D::Error::custom)?;
    time.try_into().map(Some).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_agree_and_doubtful_ones_are_refused() {
        let midnight: DateTime<Utc> = "2026-01-05T00:00:00Z".parse().unwrap();
        for text in ["2026-01-05", "2026-1-5", "2026-01-05 00:00", "2026-01-05t00:00:00z", "2026-01-05 01:00:00+01:00"]
        {
            assert_eq!(parse(text), Ok(midnight), "{text}");
        }
        for text in ["05-01-26", "05/01/2026", "yesterday", ""] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
