//! A made-up year, 2025 in UTC, of a subscription business on Stripe, with the figures that it must give.
//!
//! Invariant: the figures come from what happened in the story, never from reading its events, so they are an
//! independent check of the reports. No two events of one object share a second, and no money moves within
//! three hours of midnight.

mod billing;

mod catalog;
mod customer;

mod dispute;
mod fees;
mod invoice;

mod ledger;
mod line;
mod payment;
mod payout;
mod storylines;
mod stripe;
mod subscription;
#[cfg(test)]
mod tests;
mod truth;
mod year;

pub use year::Payout;

pub use year::Month;

pub use year::Year;

use crate::stripe::ApiVersion;
use stripe::Stripe;

impl Year {
    /// The seed alone decides the story, its ids and its figures. The version, from Acacia on, decides how Stripe tells it.
    pub fn generate(seed: u64, version: ApiVersion) -> Self {
        let mut stripe = Stripe::new(seed, version);
        storylines::tell_all(&mut stripe);
        payout::pay_out_all(&mut stripe);
        stripe.into_year()
    }
}
