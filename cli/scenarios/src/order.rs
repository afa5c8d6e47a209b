//! What a history is about, and its limits.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, Utc};
use hookfold_machines::Currency;

use crate::scenario::Scenario;

/// That of Stripe's `client_reference_id`. A sale's id holds this much without being hashed.
const MAX_REFERENCE_BYTES: usize = 200;
/// Twelve digits, which every JSON reader holds exactly.
const MAX_AMOUNT: u64 = 999_999_999_999;
/// A history reaches some months to either side, and hookfold reads the years 1970 to 9999.
const YEARS: RangeInclusive<i32> = 1971..=9998;

#[derive(Debug, Clone)]
pub struct Order {
    /// The id of the order, or of the user who subscribes.
    pub reference: String,
    /// In the provider's minor units, as hookfold's tables have it. For a subscription, the price of a month.
    pub amount: u64,
    pub currency: String,
    /// The ids of all objects and events follow from it.
    pub nonce: u64,
    /// The time of the last event. A fraction of a second is dropped.
    pub now: DateTime<Utc>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidOrder {
    #[error("the reference is empty; give the id of an order or a user, such as order-1001")]
    EmptyReference,
    #[error("the reference is too long; give one of up to {MAX_REFERENCE_BYTES} bytes")]
    LongReference,
    #[error("the amount is out of range; give 1 to {MAX_AMOUNT} minor units, such as 1999 for 19.99")]
    Amount,
    #[error("an amount of 1 cannot be refunded in part; give 2 or more")]
    Indivisible,
    #[error("the currency is no ISO 4217 code; give three letters, such as EUR")]
    Currency,
    #[error("the time is out of range; give one in the years {} to {}", YEARS.start(), YEARS.end())]
    Time,
}

impl Order {
    /// Returns its currency, if all of it is fit for the scenario.
    pub(crate) fn check(&self, scenario: Scenario) -> Result<Currency, InvalidOrder> {
        if self.reference.trim().is_empty() {
            Err(InvalidOrder::EmptyReference)
        } else if self.reference.len() > MAX_REFERENCE_BYTES {
            Err(InvalidOrder::LongReference)
        } else if !(1..=MAX_AMOUNT).contains(&self.amount) {
            Err(InvalidOrder::Amount)
        } else if self.amount == 1 && scenario == Scenario::PartiallyRefunded {
            Err(InvalidOrder::Indivisible)
        } else if !YEARS.contains(&self.now.year()) {
            Err(InvalidOrder::Time)
        } else {
            let currency = Currency::try_from(self.currency.clone()).ok();
            currency.filter(|code| code.as_str().len() == 3).ok_or(InvalidOrder::Currency)
        }
    }
}
