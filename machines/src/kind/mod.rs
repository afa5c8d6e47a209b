//! One description for each kind of entity: its table, its columns, its lifecycle and its links.
//!
//! Whatever stores, lists, shows or erases rows reads the [`Description`], so a new column or kind is
//! written down once, in `built_in.rs`.

#[macro_use]
mod generate;

mod built_in;
mod category;
mod column;
mod declaration;
mod declared;
mod description;
mod image;
mod name;
mod stored;
mod values;
pub(crate) mod whole;

pub use built_in::*;
pub use category::EntryCategory;
pub use column::{Column, ColumnType, InTies, Link};
pub(crate) use column::{Omission, Origin, Presence, Privacy, Prominence};
pub use declaration::{Declaration, DeclaredColumn, InvalidDeclaration};
pub use declared::InForce;
pub use description::Description;
pub(crate) use image::FieldSet;
pub use image::Image;
pub use stored::ValuesOf;
pub(crate) use stored::{ValuesOver, under_kind};
pub use values::{ColumnValue, Field, Values};

use crate::Id;

/// Names an entity, or a provider's object, within one source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub id: Id,
}

impl Key {
    pub(crate) fn payment(id: &Id) -> Self {
        Self { kind: Kind::Payment, id: id.clone() }
    }
}
