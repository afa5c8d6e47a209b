//! The values of `balance_entries.category`.

use super::{BalanceEntry, Values};
use crate::Text;

/// What moved the balance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum EntryCategory {
    Payment,
    Refund,
    Dispute,
    /// A fee that belongs to no payment. It is the entry's `gross`.
    Fee,
    Payout,
    Other,
}

impl EntryCategory {
    pub fn of(entry: &Values) -> Option<Self> {
        entry.get(BalanceEntry::CATEGORY)?.as_str().parse().ok()
    }

    pub fn text(self) -> Option<Text> {
        Text::new(self.into()).ok()
    }
}
