//! Billed MRR: what each subscription's invoices charge for a month. `docs/money.md` states the rules.
//!
//! It has two stages. The fold sums each invoice's lines into [`InvoicePeriod`]s. Then [`spans`] reads all the rows of
//! one subscription, puts `prices` on them, and weighs those against its states and pauses.

mod cycle;
mod periods;
mod rows;
mod bills;
mod prices;
mod spans;

#[cfg(test)]
mod tests;

pub use periods::InvoicePeriod;
pub use rows::Billing;
pub use spans::{Span, spans};
