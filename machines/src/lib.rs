//! The fold: facts about payments go in, in any order, and rows come out.
//!
//! Invariant: a row is a function of the *set* of facts. Nothing here reads a clock, does IO or
//! knows a provider.
//!
//! The [`FactStore`] keeps related objects together, as an `aggregate`, and reports what each event changed.
//! The facts of one provider object are put in their true `order` and run through its [`lifecycle`], which
//! gives the history of that `object`. A `payment` then gathers its charges, refunds and disputes.
//! Sales, entitlements and deadlines are [`derived`] from those rows, in a second stage.
//!
//! Two files are worth reading first: `kind/built_in.rs` describes each table, and `payment/rules.rs` has
//! the rules of a payment.

// Unit tests share their random histories with those in `tests`.
#[cfg(test)]
extern crate self as hookfold_machines;

pub mod evidence;
mod values;
mod wording;
mod collections;
mod doubt;
pub mod lifecycle;
pub mod kind;
mod fact;
pub mod billing;
mod order;
mod resolution;
mod background;
mod wait;
mod row;
mod entity;
mod horizon;
mod object;
mod change;
mod payment;
mod aggregate;
mod store;

pub mod derived;

pub use change::{Announced, Change, Update};
pub use doubt::{CauseOfDoubt, Doubt};
pub use entity::{Edits, Entity, MonthlyAmount, Movement, MovementKind, Pause, Transition};
pub use fact::{
    Common, Connections, Coverage, Entry, Expectation, Fact, Gap, GapCause, Line, Lines, Observation, Occasion, Parent,
    Provenance, Share, Standing, Statement, Subject,
};
pub use horizon::{Horizon, Since};
pub use kind::{EntityId, Image, Key, Kind, Kinds};
pub use lifecycle::Rejection;
pub use resolution::{Decision, Resolution, Unresolvable};
pub use row::{Cell, PublicRow, Row};
pub use store::{Effect, FactStore};
pub use values::{Amount, Currency, Id, InvalidValue, Item, Metadata, Text, Time};
pub use wait::{Overdue, Waiting};
pub use wording::counted;

/// What [`kind!`] and [`lifecycle!`] expand to.
#[doc(hidden)]
pub mod for_macros {
    pub use pastey::paste;
    pub use strum::VariantArray;
}
