//! Histories for tests and benchmarks.
//!
//! Invariant: they are written from the providers' documents, and share no code with the decoders or the fold.

mod calendar;
mod dice;
mod json;
mod stripe;
pub mod business;
pub mod deliveries;
pub mod history;

pub use stripe::ApiVersion;
