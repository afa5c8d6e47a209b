//! hookfold's fold as a library. `docs/library.md` shows how to add a machine and a provider, and lists what is
//! promised.
//!
//! Invariant: nothing here, or in what it depends on, talks to a server.

mod fold;
mod any_order;

pub use any_order::{Fault, check_any_order};
pub use fold::{Fold, Folded, Row};
pub use hookfold_machines::{
    Amount, Change, Common, Currency, Id, Metadata, Occasion, Rejection, Text, Time, kind, lifecycle,
    lifecycle::{Verdict, reject},
};
pub use hookfold_providers::{
    AllowList, CannotSign, Catalog, DecodeError, Delivery, Dialect, Draft, Encoding, Event, Input, InvalidCatalog,
    SignatureError, Signed, Stamp, UnknownProvider,
};
/// The version that [`lifecycle!`] is written for.
pub use statig;
