//! A kind's table, columns and lifecycle.

use std::ops::Deref;

use serde_json::{Map, Value};

use super::{
    column::{BuiltIn, Column, ColumnType, Link, Prominence},
    timing::Timing,
};
use crate::lifecycle::StepTable;

pub struct Description {
    pub(super) name: &'static str,
    pub(super) table: &'static str,
    /// For a built-in kind, it is in the migrations.
    pub comment: Option<&'static str>,
    pub(super) author: Author,
    pub(super) own_columns: &'static [Column],
    pub(super) common_columns: &'static [Column],
    /// A machine in Rust is tried out when it is first needed.
    pub(crate) lifecycle: &'static (dyn Deref<Target = StepTable> + Sync),
    pub(super) is_announced: bool,
    pub timing: Option<&'static Timing>,
}

/// Who has described a kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    BuiltIn(BuiltIn),
    /// Someone else's Rust. Its version rises when the same events would give other rows.
    Compiled {
        version: u32,
    },
    /// A configuration file.
    Projection,
    /// hookfold, for rows that are worked out from other rows.
    Derived,
}

const SOURCE: Column =
    Column::new("source", ColumnType::Text).derived().never_null().about("The source in hookfold's configuration.");
const ID: Column = Column::new("id", ColumnType::Id).derived().never_null().about("The sender's id.");
const STATE: Column = Column::new("state", ColumnType::Text).derived().about("Null until an event has named one.");
const PROVIDER_STATUS: Column =
    Column::new("provider_status", ColumnType::Text).derived().about("The sender's own word for the state.");
const STATE_SINCE: Column = Column::new("state_since", ColumnType::Time)
    .derived()
    .added()
    .about("The sender's time for the first event that showed it in its present state.");
const IN_DOUBT: Column =
    Column::new("in_doubt", ColumnType::Boolean).derived().never_null().about("The row may be wrong. doubt says why.");
const DOUBT: Column = Column::new("doubt", ColumnType::Text)
    .derived()
    .added()
    .about("The name of the first reason for in_doubt. hookfold show explains it.");
const LIVEMODE: Column = Column::new("livemode", ColumnType::Boolean).about("False for the provider's test mode.");
const ACCOUNT: Column = Column::new("account", ColumnType::Id).about("The connected account, if any.");
const UPDATED_AT: Column = Column::new("updated_at", ColumnType::Time)
    .derived()
    .never_null()
    .about("The sender's time for the latest event behind the row.");
const REFERENCE: Column = Column::new("reference", ColumnType::Text).indexed().about("The merchant's own id for it.");
const CREATED_AT: Column = Column::new("created_at", ColumnType::Time).about("When the sender made it.");
const EXPONENT: Column =
    Column::new("exponent", ColumnType::Exponent).derived().about("An amount / 10 ^ exponent is in whole units.");

impl Description {
    /// The columns that every kind in Rust has. They are the fields of [`crate::Row`] and [`crate::Common`].
    pub(super) const COMMON: &[Column] = &[
        SOURCE,
        ID,
        STATE,
        PROVIDER_STATUS,
        IN_DOUBT,
        DOUBT,
        STATE_SINCE,
        LIVEMODE,
        ACCOUNT,
        REFERENCE,
        Column::new("metadata", ColumnType::Json).personal().about("The merchant's own JSON on the object."),
        CREATED_AT,
        EXPONENT,
        Column::new("extra", ColumnType::Json)
            .derived()
            .personal()
            .about("The values that the source's `extra` picks."),
        UPDATED_AT,
    ];

    /// Those of a projection, without steps and with them.
    pub(super) const OF_EVERY_TABLE: &[Column] = &[SOURCE, ID, IN_DOUBT, DOUBT, LIVEMODE, ACCOUNT, UPDATED_AT];
    pub(super) const OF_EVERY_MACHINE: &[Column] =
        &[SOURCE, ID, STATE, PROVIDER_STATUS, STATE_SINCE, IN_DOUBT, DOUBT, LIVEMODE, ACCOUNT, UPDATED_AT];

    const OF_EVERY_DERIVED: &[Column] = &[
        SOURCE.about("The name of its declaration in hookfold's configuration."),
        ID.about("The merchant's own id for the order or the user, or else the provider's."),
        STATE.about("Its place in its lifecycle."),
        IN_DOUBT,
        DOUBT,
        STATE_SINCE.about("When it entered its present state."),
        LIVEMODE,
        ACCOUNT,
        REFERENCE,
        CREATED_AT.about("When the first of its members was made."),
        EXPONENT,
        UPDATED_AT.about("The time of the last thing that happened to it."),
    ];

    /// [`kind!`](crate::kind!) calls it.
    pub const fn compiled(
        [name, table, comment]: [&'static str; 3],
        own_columns: &'static [Column],
        lifecycle: &'static (dyn Deref<Target = StepTable> + Sync),
    ) -> Self {
        Self {
            name,
            table,
            comment: Some(comment.trim_ascii()),
            author: Author::Compiled { version: 1 },
            own_columns,
            common_columns: Self::COMMON,
            lifecycle,
            is_announced: true,
            timing: None,
        }
    }

    /// Raise it when the same events would give other rows. It starts at 1.
    pub const fn version(self, version: u32) -> Self {
        Self { author: Author::Compiled { version }, ..self }
    }

    /// Its rows make no changes on the feed.
    pub const fn unannounced(self) -> Self {
        Self { is_announced: false, ..self }
    }

    pub(super) const fn built_in(self, kind: BuiltIn) -> Self {
        Self { author: Author::BuiltIn(kind), ..self }
    }

    pub(super) const fn derived(self) -> Self {
        Self { author: Author::Derived, common_columns: Self::OF_EVERY_DERIVED, ..self }
    }

    /// Every column of its table.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.own_columns.iter().chain(self.common_columns)
    }

    /// Those that other kinds need not have.
    pub fn own_columns(&self) -> &[Column] {
        self.own_columns
    }

    pub(crate) fn common_columns(&self) -> &[Column] {
        self.common_columns
    }

    pub fn has_states(&self) -> bool {
        !self.lifecycle.states.is_empty()
    }

    /// Whether its rows make changes on the feed.
    pub fn is_announced(&self) -> bool {
        self.is_announced
    }

    /// Leaves in `row` what may go on the feed, so that erasing a person never has to touch that.
    pub fn drop_personal_data(&self, row: &mut Map<String, Value>) {
        row.retain(|name, _| self.column(name).is_some_and(|column| !column.is_personal()));
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns().find(|column| column.name == name)
    }

    /// Whether a row differs from what it was by more than the filling of added columns.
    pub fn is_changed<'a>(
        &self,
        before: impl IntoIterator<Item = (&'a String, &'a Value)>,
        after: &Map<String, Value>,
    ) -> bool {
        let is_filled = |name: &str, new: &Value| match name {
            // A row of no mode has always counted as live.
            "livemode" => *new == Value::Bool(true),
            _ => self.column(name).is_some_and(Column::is_added),
        };
        let differs = |name: &str, old: &Value, new: &Value| new != old && !(old.is_null() && is_filled(name, new));
        before.into_iter().any(|(name, old)| after.get(name).is_some_and(|new| differs(name, old, new)))
    }

    /// The columns that point at something.
    pub fn links(&self) -> impl Iterator<Item = (&Column, Link)> {
        self.own_columns.iter().filter_map(|column| Some((column, column.link?)))
    }

    /// The column that says whose row it is.
    pub fn customer(&self) -> Option<&Column> {
        self.own_columns.iter().find(|column| column.link == Some(Link::Customer))
    }

    /// The column that names the entity which this one is folded with.
    pub fn parent(&self) -> Option<&Column> {
        self.own_columns.iter().find(|column| matches!(column.link, Some(Link::Parent(_))))
    }

    /// The amount that stands for a row in a list.
    pub fn headline(&self) -> Option<&Column> {
        self.own_columns.iter().find(|column| column.prominence != Prominence::Detail)
    }
}
