//! Made-up merchant histories, as the events that a provider would send, with the rows that they must give.
//!
//! Invariant: the rows come from what happened in the story, never from reading its events, so they
//! are an independent check of the fold. A story only puts two events of one object in the same second
//! if their contents tell their order, so no row of a whole history is in doubt.

mod checkout;
mod dispute;
mod invoice;
mod order;
mod others;
mod payment;
mod refund;
mod story;
mod subscription;
mod told;

pub use told::History;

use story::Story;

impl History {
    /// The providers that have histories.
    pub const PROVIDERS: [&str; 7] = ["stripe", "adyen", "gocardless", "paddle", "paypal", "razorpay", "square"];

    /// A history at one of [`Self::PROVIDERS`], each event a request's body. Adyen's assume `capture = "manual"`.
    pub fn generate_at(provider: &str, seed: u64) -> Option<Self> {
        if provider == "stripe" { Some(Self::generate(seed)) } else { others::generate(provider, seed) }
    }

    /// A history at Stripe. The same seed gives the same history.
    /// No id occurs under two seeds, so histories can share a source.
    pub fn generate(seed: u64) -> Self {
        let mut story = Story::new(seed);
        for _ in 0..story.dice.between(1, 2) {
            story.begin_chapter();
            match story.dice.between(1, 10) {
                1..=5 => order::in_a_shop(&mut story),
                6 | 7 => subscription::direct(&mut story),
                8 => invoice::one_off(&mut story),
                _ => checkout::session(&mut story),
            }
        }
        story.into_history()
    }
}
