//! The fold: facts about payments go in, in any order, and rows come out.
//!
//! Invariant: a row is a function of the *set* of facts. Nothing here reads a clock, does IO or
//! knows a provider.
//!
//! The [`FactStore`] keeps related objects together, as an `aggregate`, and reports what each event changed.
//! The facts of one provider object are put in their true `order` and run through its [`lifecycle`], which
//! gives the history of that `object`. A `payment` then gathers its charges, refunds and disputes.
//!
//! Two files are worth reading first: `kind/built_in.rs` describes each table, and `payment/machine.rs` has
//! the rules of a payment.

mod aggregate;
mod change;
mod collections;
mod doubt;
mod entity;
pub mod evidence;
mod fact;
mod horizon;
pub mod kind;
pub mod lifecycle;
mod lines;
mod object;
mod order;
mod payment;
mod resolution;
mod store;
mod values;

pub use change::{Announced, Change, Update};
pub use doubt::{CauseOfDoubt, Doubt};
pub use entity::{Edits, Entity, MonthlyAmount, Movement, MovementKind, Pause, Row, Transition};
pub use fact::{
    Common, Coverage, Entry, Fact, Gap, GapCause, Observation, Occasion, Parent, Share, Standing, Statement, Subject,
};
pub use horizon::{Horizon, Since};
pub use kind::{Image, Key, Kind};
pub use lifecycle::Rejection;
pub use lines::{Line, Lines};
pub use resolution::{Decision, Resolution, Unresolvable};
pub use store::{Effect, FactStore};
pub use values::{Amount, Currency, Id, InvalidValue, Item, Metadata, Text, Time};
