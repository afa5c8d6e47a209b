//! Histories at the providers other than Stripe, and what they share.
//!
//! They are written from the providers' documents, never from the decoders that they check.

mod adyen;
mod common;
mod gocardless;
mod paddle;
mod paypal;
mod razorpay;
mod square;

use super::History;
use crate::history::story::Story;

pub fn generate(provider: &str, seed: u64) -> Option<History> {
    let (chapter, currencies): (fn(&mut Story), &[&str]) = match provider {
        "adyen" => (adyen::chapter, &["EUR", "EUR", "PLN", "SEK"]),
        "gocardless" => (gocardless::chapter, &["GBP"]),
        "paddle" => (paddle::chapter, &["USD", "EUR", "GBP", "JPY"]),
        "paypal" => (paypal::chapter, &["USD", "EUR", "GBP", "JPY"]),
        "razorpay" => (razorpay::chapter, &["INR"]),
        "square" => (square::chapter, &["USD", "USD", "GBP", "JPY"]),
        _ => return None,
    };
    let mut story = Story::new(seed);
    story.currency = story.dice.pick(currencies);
    for _ in 0..story.dice.between(1, 2) {
        story.begin_chapter();
        chapter(&mut story);
    }
    Some(story.into_history())
}
