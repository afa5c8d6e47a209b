//! Realistic histories of webhooks that end now, for `hookfold scenario`. Each provider has a file in `templates`.
//!
//! Invariant: the templates follow the providers' documents, and not our decoders. What a provider does not send is
//! left out, and a remark says so.

mod scenario;
mod order;
mod template;
mod provider;

pub use order::{InvalidOrder, Order};
pub use provider::{Error, History, history};
pub use scenario::Scenario;
