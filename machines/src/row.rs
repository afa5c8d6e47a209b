//! An entity's row, and its columns.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{
    Common, Doubt, Gap, Id, Item, Metadata, Text, Time,
    kind::{Column, ColumnValue, Presence, Values},
};

/// A row of an entity table. It serializes to the table's columns, less `source`.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub id: Id,
    /// `None` while the provider has sent only statuses that we do not know.
    pub state: Option<&'static str>,
    pub provider_status: Option<Text>,
    pub in_doubt: bool,
    /// The first of `doubts`.
    pub doubt: Option<Doubt>,
    pub(crate) doubts: Vec<Doubt>,
    pub(crate) gaps: Vec<Gap>,
    /// The time of the event that left it in its state.
    pub state_since: Option<Time>,
    pub(crate) values: Values,
    pub(crate) common: Common,
    pub updated_at: Time,
}

/// A column's value in one row. It serializes as the column does.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Cell<'a> {
    Null,
    Text(&'a str),
    Boolean(bool),
    Integer(i64),
    Time(Time),
    Ids(&'a [Id]),
    Items(&'a [Item]),
    Json(&'a Value),
}

/// A row without its personal data, as the feed has it.
#[derive(Debug, Clone, Copy)]
pub struct PublicRow<'a>(pub &'a Row);

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.cells().map(|(column, cell)| (column.name, cell)))
    }
}

impl Serialize for PublicRow<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.cells())
    }
}

impl<'a> PublicRow<'a> {
    pub(crate) fn cells(self) -> impl Iterator<Item = (&'static str, Cell<'a>)> {
        self.0.cells().filter(|(column, _)| !column.is_personal()).map(|(column, cell)| (column.name, cell))
    }

    pub fn to_columns(self) -> Map<String, Value> {
        self.cells().map(|(name, cell)| (name.into(), cell.into())).collect()
    }
}

impl<'a> From<&'a ColumnValue> for Cell<'a> {
    fn from(value: &'a ColumnValue) -> Self {
        match value {
            ColumnValue::Id(id) => Self::Text(id.as_str()),
            ColumnValue::Ids(ids) => Self::Ids(ids),
            ColumnValue::Text(text) => Self::Text(text.as_str()),
            ColumnValue::Currency(currency) => Self::Text(currency.as_str()),
            ColumnValue::Amount(amount) => Self::Integer(amount.get()),
            ColumnValue::Signed(amount) => Self::Integer(*amount),
            ColumnValue::Boolean(flag) => Self::Boolean(*flag),
            ColumnValue::Time(time) => Self::Time(*time),
            ColumnValue::Items(items) => Self::Items(items),
            ColumnValue::Json(json) => json.into(),
        }
    }
}

impl<'a> From<&'a Metadata> for Cell<'a> {
    fn from(json: &'a Metadata) -> Self {
        if json.as_json().is_null() { Self::Null } else { Self::Json(json.as_json()) }
    }
}

impl From<Cell<'_>> for Value {
    fn from(cell: Cell) -> Self {
        // Strings, numbers and JSON always serialize.
        serde_json::to_value(cell).unwrap_or_default()
    }
}

impl Row {
    pub(crate) fn set_doubts(&mut self, mut doubts: Vec<Doubt>) {
        doubts.sort_unstable();
        doubts.dedup();
        self.doubt = doubts.first().copied();
        self.in_doubt = self.doubt.is_some();
        self.doubts = doubts;
    }

    pub(crate) fn add_doubt(&mut self, doubt: Doubt) {
        self.set_doubts([self.doubts.as_slice(), &[doubt]].concat());
    }

    pub fn is_test(&self) -> bool {
        self.common.livemode == Some(false)
    }

    /// The fields behind its doubt, if that is about any.
    pub fn doubtful_fields(&self) -> Vec<&str> {
        let behind = self.gaps.iter().filter(|gap| Some(gap.doubt()) == self.doubt);
        BTreeSet::from_iter(behind.map(|gap| gap.field.as_str())).into_iter().collect()
    }

    /// Whether the provider could tell us something that the row needs.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.in_doubt
            || self.values.iter().any(|(column, value)| column.presence == Presence::Expected && value.is_none())
    }

    /// Each of its table's columns but `source`, in the order of the kind's description.
    pub fn cells(&self) -> impl Iterator<Item = (&'static Column, Cell<'_>)> {
        let own = self.values.iter().map(|(column, value)| (column, value.map(Cell::from)));
        let common = self.values.kind().description().common_columns().iter().filter(|it| it.name != "source");
        let all = own.chain(common.map(|column| (column, self.common_cell(column.name))));
        all.map(|(column, cell)| (column, cell.unwrap_or(Cell::Null)))
    }

    fn common_cell(&self, column: &str) -> Option<Cell<'_>> {
        let Common { livemode, account, reference, metadata, created_at, exponent, extra } = &self.common;
        Some(match column {
            "id" => Cell::Text(self.id.as_str()),
            "state" => Cell::Text(self.state?),
            "provider_status" => Cell::Text(self.provider_status.as_ref()?.as_str()),
            "state_since" => Cell::Time(self.state_since?),
            "in_doubt" => Cell::Boolean(self.in_doubt),
            "doubt" => Cell::Text(self.doubt?.into()),
            "livemode" => Cell::Boolean((*livemode)?),
            "account" => Cell::Text(account.as_ref()?.as_str()),
            "reference" => Cell::Text(reference.as_ref()?.as_str()),
            "created_at" => Cell::Time((*created_at)?),
            "exponent" => Cell::Integer((*exponent)?.into()),
            "metadata" => metadata.as_ref()?.into(),
            "extra" => extra.as_ref()?.into(),
            "updated_at" => Cell::Time(self.updated_at),
            _ => return None,
        })
    }

    pub fn to_columns(&self) -> Map<String, Value> {
        self.cells().map(|(column, cell)| (column.name.into(), cell.into())).collect()
    }
}
