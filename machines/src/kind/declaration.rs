//! A kind that is described at run time, and the rules for its names.

use std::collections::BTreeSet;

use super::{Column, ColumnType, Description, InTies, Kind, Link, Privacy};
use crate::lifecycle::StepTable;

/// Postgres allows 63 bytes, and an index's name adds to that of its table.
const MAX_NAME_BYTES: usize = 48;
/// Ordering has one bit of 128 for each.
const MAX_COLUMNS: usize = 110;
const MAX_STATES: usize = 64;

/// hookfold's other tables, views and routes, and the words that erasure uses beside the kinds.
const RESERVED_KINDS: &str = "
    amendments any billed_amounts billed_mrr_by_month changes changes_pruned checkpoint collection_pauses commands
    customer dead_letters dismissed_letters dropped_indexes differing_entities differing_records
    erasures event events facts fetches healthz held_changes invoice_line invoice_lines live_sources
    metrics migrations milestones money money_by_account money_by_day movements mrr_by_month overwrites parked_objects payout_checks
    platform_sources projections readyz records recovery_by_month reference report_settings rows_in_doubt search
    subscription_history traffic traffic_counted transitions v1";

/// Postgres's own columns, and the keys that commands print beside a row's.
const RESERVED_COLUMNS: &str = "cmax cmin ctid tableoid xmax xmin events explanation table";

/// A kind's name, which is also that of its table, with its columns and its steps.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Declaration {
    name: String,
    comment: Option<String>,
    columns: Vec<DeclaredColumn>,
    steps: Vec<(String, String)>,
    is_announced: bool,
}

/// It is compared in ties.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeclaredColumn {
    name: String,
    column_type: ColumnType,
    in_ties: InTies,
    link: Option<Link>,
    privacy: Privacy,
    is_indexed: bool,
    comment: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidDeclaration {
    #[error("{0:?} is no name; use up to {MAX_NAME_BYTES} small letters, digits and underscores, a letter first")]
    NotAName(String),
    #[error("the name {0:?} is reserved; choose another")]
    NameTaken(String),
    #[error("a kind may have at most {MAX_COLUMNS} columns; leave some out")]
    TooManyColumns,
    #[error("a machine may have at most {MAX_STATES} states; leave some out")]
    TooManyStates,
    #[error("this process has been given {} different definitions; restart it", super::declared::MAX_DECLARED)]
    TooManyDeclarations,
}

impl Declaration {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), comment: None, columns: Vec::new(), steps: Vec::new(), is_announced: true }
    }

    pub fn comment(self, comment: Option<&str>) -> Self {
        Self { comment: comment.map(Into::into), ..self }
    }

    pub fn column(mut self, column: DeclaredColumn) -> Self {
        self.columns.push(column);
        self
    }

    /// A step from a state to itself only names the state.
    pub fn step(mut self, from: &str, to: &str) -> Self {
        self.steps.push((from.into(), to.into()));
        self
    }

    /// Its rows make no changes on the feed.
    pub fn unannounced(self) -> Self {
        Self { is_announced: false, ..self }
    }

    /// In the order in which the steps first name them.
    fn states(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        let named = self.steps.iter().flat_map(|(from, to)| [from.as_str(), to.as_str()]);
        named.filter(|state| seen.insert(*state)).collect()
    }

    pub fn check(&self) -> Result<(), InvalidDeclaration> {
        let states = self.states();
        if self.columns.len() > MAX_COLUMNS {
            return Err(InvalidDeclaration::TooManyColumns);
        }
        if states.len() > MAX_STATES {
            return Err(InvalidDeclaration::TooManyStates);
        }
        states.into_iter().try_for_each(check_name)?;

        let built_in = Kind::ALL.iter().flat_map(|kind| [kind.name(), kind.table()]);
        claim(&self.name, &mut built_in.chain(RESERVED_KINDS.split_whitespace()).collect())?;

        let common = Description::OF_EVERY_MACHINE.iter().map(|column| column.name);
        let mut taken = common.chain(RESERVED_COLUMNS.split_whitespace()).collect();
        self.columns.iter().try_for_each(|column| claim(&column.name, &mut taken))
    }

    pub(super) fn describe(&self) -> Description {
        let name = intern(&self.name);
        let states = Vec::from_iter(self.states().into_iter().map(intern));
        let interned = |name: &str| states.iter().copied().find(|state| *state == name);
        let steps = Vec::from_iter(self.steps.iter().filter_map(|(from, to)| interned(from).zip(interned(to))));
        Description {
            name,
            table: name,
            comment: self.comment.as_deref().map(intern),
            own_columns: self.columns.iter().map(DeclaredColumn::describe).collect(),
            common_columns: if states.is_empty() { Description::OF_EVERY_TABLE } else { Description::OF_EVERY_MACHINE },
            lifecycle: StepTable::declared(&states, &steps),
            is_announced: self.is_announced,
        }
    }
}

impl DeclaredColumn {
    pub fn new(name: &str, column_type: ColumnType) -> Self {
        Self {
            name: name.into(),
            column_type,
            in_ties: InTies::Compared,
            link: None,
            privacy: Privacy::Public,
            is_indexed: false,
            comment: None,
        }
    }

    pub fn rises(self) -> Self {
        Self { in_ties: InTies::Rises, ..self }
    }

    /// It says whose row it is.
    pub fn of_customer(self) -> Self {
        Self { link: Some(Link::Customer), ..self }
    }

    pub fn personal(self) -> Self {
        Self { privacy: Privacy::Personal, ..self }
    }

    pub fn indexed(self) -> Self {
        Self { is_indexed: true, ..self }
    }

    pub fn comment(self, comment: Option<&str>) -> Self {
        Self { comment: comment.map(Into::into), ..self }
    }

    fn describe(&self) -> Column {
        Column {
            in_ties: self.in_ties,
            link: self.link,
            privacy: self.privacy,
            is_indexed: self.is_indexed,
            comment: self.comment.as_deref().map(intern),
            ..Column::new(intern(&self.name), self.column_type)
        }
    }
}

fn claim<'a>(name: &'a str, taken: &mut BTreeSet<&'a str>) -> Result<(), InvalidDeclaration> {
    check_name(name)?;
    if taken.insert(name) { Ok(()) } else { Err(InvalidDeclaration::NameTaken(name.into())) }
}

fn check_name(name: &str) -> Result<(), InvalidDeclaration> {
    let starts_well = name.starts_with(|first: char| first.is_ascii_lowercase());
    let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    if starts_well && is_plain && name.len() <= MAX_NAME_BYTES {
        return Ok(());
    }
    Err(InvalidDeclaration::NotAName(name.into()))
}

fn intern(name: &str) -> &'static str {
    name.to_owned().leak()
}
