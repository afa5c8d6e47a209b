//! Gathers a payment from its members: its own object, its charges, its refunds and its disputes.
//!
//! `rules.rs` and `disputes.rs` say how those give a state and its amounts. `history`, `row`, `movements` and `checks`
//! show the result, and doubt it. `shapes`, `ledger` and `upkeep` only save work, and decide nothing.

mod summary;
mod disputes;
mod member;
mod rules;

mod shapes;
mod flows;
mod history;
mod checks;
mod row;
mod movements;
mod unnamed;
mod orphan;

mod ledger;
mod upkeep;

#[cfg(test)]
mod tests;

pub(crate) use orphan::Orphan;
pub(crate) use upkeep::Payment;
