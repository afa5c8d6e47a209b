//! The values of a kind's own columns.

use std::{collections::BTreeMap, fmt, marker::PhantomData, sync::Arc};

use serde::{Serialize, Serializer};

use super::{Column, ColumnType, Kind, Omission};
use crate::{Amount, Currency, Id, InvalidValue, Item, Metadata, Text, Time};

/// Each may be unknown, because no provider sends them all. It serializes as its part of a row.
#[derive(Clone, PartialEq)]
pub struct Values {
    kind: Kind,
    /// One for each of the kind's own columns.
    cells: Box<[Option<ColumnValue>]>,
}

/// One column of a kind in Rust, such as [`super::Payment::AMOUNT`], with the type of its values.
pub struct Field<T> {
    kind: Kind,
    index: usize,
    value: PhantomData<fn() -> T>,
}

/// A type that a column can hold.
pub trait ValueType: Sized {
    fn wrap(self) -> ColumnValue;
    fn within(value: &ColumnValue) -> Option<&Self>;
}

macro_rules! stored_as {
    ($type:ty) => {
        $type
    };
    ($type:ty, $shared:ty) => {
        $shared
    };
}

macro_rules! value_types {
    ($($variant:ident($type:ty) $(in $shared:ty)?,)+) => {
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum ColumnValue {
            $($variant(stored_as!($type $(, $shared)?)),)+
        }

        $(impl ValueType for $type {
            fn wrap(self) -> ColumnValue {
                ColumnValue::$variant(self.into())
            }

            fn within(value: &ColumnValue) -> Option<&Self> {
                if let ColumnValue::$variant(value) = value { Some(value) } else { None }
            }
        })+
    };
}

// A list is shared, since each later step of its object has it too.
value_types! {
    Id(Id),
    Ids(Vec<Id>) in Arc<Vec<Id>>,
    Text(Text),
    Currency(Currency),
    Amount(Amount),
    Signed(i64),
    Boolean(bool),
    Time(Time),
    Items(Vec<Item>) in Arc<Vec<Item>>,
    Json(Metadata),
}

/// The Rust type for each [`ColumnType`], under its name.
pub mod types {
    pub use crate::{Amount as Count, Amount as Exponent, Amount as Money, Currency, Id, Metadata as Json, Text, Time};

    pub type Boolean = bool;
    pub type Ids = Vec<Id>;
    pub type Items = Vec<crate::Item>;
    pub type SignedMoney = i64;
}

impl<T> Field<T> {
    pub const fn new(kind: Kind, index: usize) -> Self {
        Self { kind, index, value: PhantomData }
    }
}

impl Values {
    pub fn empty(kind: Kind) -> Self {
        Self { kind, cells: kind.description().own_columns.iter().map(|_| None).collect() }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// `None` also if the field is of another kind.
    pub fn get<T: ValueType>(&self, field: Field<T>) -> Option<&T> {
        if field.kind != self.kind {
            return None;
        }
        T::within(self.cells.get(field.index)?.as_ref()?)
    }

    /// A field of another kind is passed over.
    pub fn set<T: ValueType>(&mut self, field: Field<T>, value: Option<T>) {
        if field.kind == self.kind
            && let Some(cell) = self.cells.get_mut(field.index)
        {
            *cell = value.map(T::wrap);
        }
    }

    /// A long text, an integer and a number are [`ColumnValue::Json`].
    pub fn set_named(&mut self, name: &str, value: Option<ColumnValue>) {
        if let Some((_, cell)) = self.iter_mut().find(|(column, _)| column.name == name) {
            *cell = value;
        }
    }

    /// By column, the amounts of money that are known.
    pub(crate) fn amounts(&self) -> BTreeMap<String, i64> {
        let amount_of = |(column, value): (&Column, Option<&ColumnValue>)| match value.filter(|_| column.is_amount())? {
            ColumnValue::Amount(amount) => Some((column.name.into(), amount.get())),
            ColumnValue::Signed(amount) => Some((column.name.into(), *amount)),
            _ => None,
        };
        self.iter().filter_map(amount_of).collect()
    }

    pub(crate) fn set_amount(&mut self, name: &str, amount: i64) -> Result<(), InvalidValue> {
        match self.kind.description().column(name).map(|column| column.column_type) {
            Some(ColumnType::SignedMoney) => self.set_named(name, Some(amount.wrap())),
            _ => self.set_named(name, Some(Amount::try_from(amount)?.wrap())),
        }
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.iter().any(|(column, value)| column.name == name && value.is_some())
    }

    pub(crate) fn drop_personal(&mut self) {
        self.iter_mut().filter(|(column, _)| column.is_personal()).for_each(|(_, cell)| *cell = None);
    }

    /// The currency that the amounts are in.
    pub fn currency(&self) -> Option<&Currency> {
        self.find(|column| column.column_type == ColumnType::Currency)
    }

    /// The value of the first column that `is_wanted`.
    pub(crate) fn find<T: ValueType>(&self, is_wanted: impl Fn(&Column) -> bool) -> Option<&T> {
        let (_, value) = self.iter().find(|(column, _)| is_wanted(column))?;
        T::within(value?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static Column, Option<&ColumnValue>)> {
        self.kind.description().own_columns.iter().zip(self.cells.iter().map(Option::as_ref))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&'static Column, &mut Option<ColumnValue>)> {
        self.kind.description().own_columns.iter().zip(&mut self.cells)
    }

    /// Whether `earlier` has a lasting value that this lacks.
    pub(crate) fn omits_from(&self, earlier: &Self) -> bool {
        let mut pairs = self.iter().zip(&earlier.cells);
        pairs.any(|((column, cell), earlier)| column.omission == Omission::Keeps && cell.is_none() && earlier.is_some())
    }

    pub(crate) fn keep_lasting(&mut self, earlier: &Self) {
        for ((column, cell), earlier) in self.iter_mut().zip(&earlier.cells) {
            if column.omission == Omission::Keeps && cell.is_none() {
                cell.clone_from(earlier);
            }
        }
    }

    /// Takes from `earlier` each value that is neither stated here nor named in `cleared`.
    pub(crate) fn fill_from(&mut self, earlier: &Self, cleared: &[String]) {
        for ((column, cell), earlier) in self.iter_mut().zip(&earlier.cells) {
            if cell.is_none() && !cleared.iter().any(|name| name == column.name) {
                cell.clone_from(earlier);
            }
        }
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.iter().map(|(column, value)| (column.name, value)))
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().filter_map(|(column, value)| Some((column.name, value?)))).finish()
    }
}
