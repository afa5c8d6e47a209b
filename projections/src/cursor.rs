//! A place in the feed.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Everything up to and including it has been seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor {
    pub(crate) version: i64,
    pub(crate) ordinal: i32,
}

#[derive(Debug, thiserror::Error)]
#[error("not a cursor; use the `next` of a page or the `cursor` of a change, such as 42-1")]
pub struct InvalidCursor;

/// The ordinal of a record's own event. It follows every change of that record.
const EVENT: i32 = i32::MAX;

impl Cursor {
    /// No log reaches it.
    pub const LAST: Self = Self { version: (1 << 62) - 1, ordinal: 0 };

    /// For a destination that is sent events, and not changes.
    pub fn of_event(sequence: u64) -> Self {
        Self { version: sequence.cast_signed(), ordinal: EVENT }
    }

    /// The record, if this names its event.
    pub fn event(self) -> Option<u64> {
        (self.ordinal == EVENT).then_some(self.version.cast_unsigned())
    }

    /// After every change of the records up to `sequence`.
    pub fn after_record(sequence: u64) -> Self {
        Self { version: sequence.cast_signed().saturating_add(1), ordinal: 0 }
    }

    /// The record whose change it names, and the place among that record's changes.
    pub fn parts(self) -> (u64, u32) {
        (self.version.cast_unsigned(), self.ordinal.cast_unsigned())
    }

    pub fn just_before(self) -> Self {
        Self { ordinal: (self.ordinal - 1).max(0), ..self }
    }

    /// The newest log record all of whose changes surely come before this cursor.
    pub fn last_whole_record(self) -> u64 {
        self.event().unwrap_or(self.version.cast_unsigned().saturating_sub(1))
    }

    /// The newest log record that had to exist for this cursor to be handed out.
    pub fn record(self) -> u64 {
        self.version.cast_unsigned().saturating_sub((self.ordinal == 0).into())
    }
}

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let (version, ordinal) = if text == "0" { ("0", "0") } else { text.split_once('-').ok_or(InvalidCursor)? };
        let ordinal = if ordinal == "event" { Some(EVENT) } else { ordinal.parse().ok() };
        let (version, ordinal) = version.parse().ok().zip(ordinal).ok_or(InvalidCursor)?;
        ((0..1 << 62).contains(&version) && ordinal >= 0).then_some(Self { version, ordinal }).ok_or(InvalidCursor)
    }
}

impl TryFrom<String> for Cursor {
    type Error = InvalidCursor;

    fn try_from(text: String) -> Result<Self, InvalidCursor> {
        text.parse()
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.event() {
            Some(sequence) => write!(f, "{sequence}-event"),
            None => write!(f, "{}-{}", self.version, self.ordinal),
        }
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}
