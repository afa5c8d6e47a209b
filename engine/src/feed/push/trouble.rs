//! Whether a destination's changes get through. It is saved with the position, so a restart forgets no failure.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use hookfold_projections::Cursor;
use serde::{Deserialize, Serialize};

const WORRYING_FAILURES: u8 = 3;
const WORRYING_WAIT: TimeDelta = TimeDelta::minutes(5);

/// Of the changes that are on their way. A dead one has its letter to speak for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trouble {
    changes: BTreeMap<Cursor, Underway>,
    /// Of the last failure that was counted.
    cause: Option<String>,
    /// By `Retry-After`. Nothing is sent before then.
    #[serde(default)]
    pub paused_until: Option<DateTime<Utc>>,
    /// It has answered 410 Gone. Nothing is sent until a person decides on that dead letter.
    #[serde(default)]
    pub is_gone: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Underway {
    recorded_at: DateTime<Utc>,
    /// It stops at what is worrying, so that an outage does not keep rewriting the position.
    failures: u8,
}

impl Trouble {
    pub fn begin(&mut self, change: Cursor, recorded_at: DateTime<Utc>) {
        self.changes.entry(change).or_insert(Underway { recorded_at, failures: 0 });
    }

    pub fn fail(&mut self, change: Cursor, cause: String) {
        if let Some(underway) = self.changes.get_mut(&change) {
            underway.failures = underway.failures.saturating_add(1).min(WORRYING_FAILURES);
            self.cause = Some(cause);
        }
    }

    /// Forgets the changes that are no longer on their way.
    pub fn retain(&mut self, is_underway: impl Fn(&Cursor) -> bool) {
        self.changes.retain(|change, _| is_underway(change));
    }

    /// `None` while all is well.
    pub fn describe(&self, now: DateTime<Utc>) -> Option<String> {
        let is_late = self.changes.values().any(|it| now - it.recorded_at > WORRYING_WAIT);
        let failures = self.changes.values().map(|it| it.failures).max().unwrap_or(0);
        match &self.cause {
            _ if self.is_gone => {
                Some("it answered 410 Gone, so nothing more is sent; mend its url, and retry its dead letter".into())
            }
            Some(cause) if failures >= WORRYING_FAILURES || failures > 0 && is_late => {
                Some(format!("{cause}; check the service, and its url and secrets"))
            }
            _ => {
                is_late.then(|| "it is over 5 minutes behind; make the service faster, or raise its concurrency".into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_failures_or_five_minutes_of_one_change_are_trouble() {
        let (stuck, other) = (Cursor::after_record(1), Cursor::after_record(2));
        let now = Utc::now();
        let mut trouble = Trouble::default();
        trouble.begin(stuck, now);
        assert_eq!(trouble.describe(now), None);
        assert!(trouble.describe(now + TimeDelta::minutes(6)).unwrap().contains("5 minutes behind"));

        for _ in 0..3 {
            assert_eq!(trouble.describe(now), None);
            trouble.fail(stuck, "it answered 500".into());
            trouble.begin(other, now);
            trouble.retain(|change| *change != other);
        }
        assert!(trouble.describe(now).unwrap().starts_with("it answered 500"));
        trouble.retain(|_| false);
        assert_eq!(trouble.describe(now), None);
    }
}
