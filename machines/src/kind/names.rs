//! The rules for the names of a kind, its columns, its states and its rejections.

use std::collections::BTreeSet;

use super::{column::Column, description::Description};

/// Postgres allows 63 bytes, and an index's name adds to that of its table.
const MAX_NAME_BYTES: usize = 48;
/// Ordering has one bit of 128 for each.
const MAX_COLUMNS: usize = 110;
const MAX_STATES: usize = 64;

/// hookfold's other tables, views and routes, and the words that erasure uses beside the kinds.
const RESERVED_KINDS: &str = "
    amendments any awaited_rows billed_amounts billed_mrr_by_month billed_spans changes changes_pruned checkpoint collection_pauses commands
    customer dead_letters derived_deadlines derived_members derived_ties destinations
    dismissed_letters dropped_indexes differing_entities differing_records
    erasures event events facts fetches healthz held_changes held_members invoice_line invoice_lines invoice_periods live_sources
    metrics migrations milestones money money_by_account money_by_day movements mrr_by_month overdue_rows overwrites parked_objects payout_checks
    platform_sources projections push_attempts readyz records recovery_by_month reference report_settings rows_in_doubt search
    subscription_history traffic traffic_counted transitions v1 view_files";

/// Postgres's own columns, the one that no fold gives, and the keys that commands print beside a row's.
const RESERVED_COLUMNS: &str = "cmax cmin ctid tableoid xmax xmin row_version events explanation table";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidKind {
    #[error("{0:?} is no name; use up to {MAX_NAME_BYTES} small letters, digits and underscores, a letter first")]
    NotAName(String),
    #[error("the name {0:?} is reserved; choose another")]
    NameTaken(String),
    #[error("a kind may have at most {MAX_COLUMNS} columns; leave some out")]
    TooManyColumns,
    #[error("a machine may have at most {MAX_STATES} states; leave some out")]
    TooManyStates,
    #[error(
        "{kind} can go from {from} to {to} by way of {between}, and not in one step; allow that step, since an event may be lost"
    )]
    NoShortcut { kind: &'static str, from: &'static str, between: &'static str, to: &'static str },
    #[error(
        "{kind} does not stay {state} when an event says so again; return `Handled`, since a provider may repeat itself"
    )]
    NoRepeat { kind: &'static str, state: &'static str },
    #[error("{kind}.{column} is money; add the column `currency: Currency`")]
    NoCurrency { kind: &'static str, column: &'static str },
}

/// Whether hookfold has a table, a view or a route of that name.
pub fn is_reserved(name: &str) -> bool {
    RESERVED_KINDS.split_whitespace().any(|reserved| reserved == name)
}

pub(super) fn check_kind(name: &str) -> Result<(), InvalidKind> {
    claim(name, &mut RESERVED_KINDS.split_whitespace().collect())
}

pub(super) fn check_states(states: &[&str]) -> Result<(), InvalidKind> {
    if states.len() > MAX_STATES {
        return Err(InvalidKind::TooManyStates);
    }
    states.iter().copied().try_for_each(check_name)
}

pub(super) fn check_columns(own: &[Column], common: &[Column]) -> Result<(), InvalidKind> {
    if own.len() > MAX_COLUMNS {
        return Err(InvalidKind::TooManyColumns);
    }
    let common = common.iter().chain(Description::OF_EVERY_MACHINE).map(|column| column.name);
    let mut taken = common.chain(RESERVED_COLUMNS.split_whitespace()).collect();
    own.iter().try_for_each(|column| claim(column.name, &mut taken))
}

fn claim<'a>(name: &'a str, taken: &mut BTreeSet<&'a str>) -> Result<(), InvalidKind> {
    check_name(name)?;
    if taken.insert(name) { Ok(()) } else { Err(InvalidKind::NameTaken(name.into())) }
}

pub(super) fn check_name(name: &str) -> Result<(), InvalidKind> {
    let starts_well = name.starts_with(|first: char| first.is_ascii_lowercase());
    let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    if starts_well && is_plain && name.len() <= MAX_NAME_BYTES {
        return Ok(());
    }
    Err(InvalidKind::NotAName(name.into()))
}
