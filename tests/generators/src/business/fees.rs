//! Moves money in the balance, less Stripe's fees.

use super::{
    catalog::{Currency, share},
    ledger::{Kind, Transaction},
    stripe::Stripe,
};
use crate::calendar::{DAY, midnight};

impl Transaction {
    /// Moves money now. Stripe keeps its fees when a charge is refunded or a dispute is won.
    pub fn book(stripe: &mut Stripe, kind: Kind, source: &str, currency: Currency, amount: i64) -> Self {
        let fee = match (&kind, currency) {
            (Kind::Charge { .. }, Currency::Eur) => share(amount, 15, 1000) + 25,
            (Kind::Charge { .. }, Currency::Usd) => share(amount, 29, 1000) + 30,
            (Kind::Dispute, Currency::Eur) => 2000,
            (Kind::Dispute, Currency::Usd) => 1500,
            _ => 0,
        };
        let (id, created) = (stripe.dice.id("txn"), stripe.now);
        let available_on = if kind == Kind::Refund { created } else { midnight(created) + 2 * DAY };
        let transaction = Self { id, kind, currency, amount, fee, created, available_on, source: source.into() };
        stripe.ledger.push(transaction.clone());
        transaction
    }
}
