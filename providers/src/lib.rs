//! Everything that differs between providers: how a webhook is signed, what its body means, and how to ask for more.
//!
//! Invariant: no IO and no clock, and no input panics. The same bytes always decode the same way.
//!
//! A provider is a folder that implements [`Dialect`], and a line in `catalog.rs`.

mod checkout;
mod date;
mod error;
mod money;
mod parts;
mod json;
mod recurring;
mod certificate;
mod fields;
mod pointer;
mod options;
mod input;
mod references;
mod signature;
mod lookup;
mod standard_webhooks;
mod event;
mod routes;
mod audit;
mod dialect;
mod stamp;
mod adyen;
mod generic;
mod gocardless;
mod paypal;
mod razorpay;
mod salvage;
mod square;
mod stripe;
mod custom;
mod provider;
mod api;
mod mentions;
mod projection;
mod paddle;
mod reduce;
mod catalog;

pub use api::{Api, Page, asked_at, id_of_fetch};
pub use catalog::{Catalog, InvalidCatalog, UnknownProvider};
pub use certificate::{Certificate, NotACertificate, NotAPrivateKey, PrivateKey};
pub use dialect::Dialect;
use dialect::Mode;
pub use error::{DecodeError, Misconfigured};
pub use event::{Event, Ignored, Meaning};
pub use input::{Context, Input, Piece};
pub use lookup::Lookup;
pub use mentions::{Mention, Named};
pub use options::{CaptureMode, Encoding, EntityMapping, EventMapping, Options, Scheme};
pub use parts::AllowList;
use parts::{Dispensable, Layout};
use pointer::Node;
pub use pointer::check_pointer;
pub use projection::{Preset, Projected, Projection, ProjectionDefinition, Received, is_type_pattern, matches_type};
pub use provider::{Provider, RECEIVED_AS_LIVE};
pub use routes::{ApiRequest, Authentication, Endpoint, ListQuery};
pub use signature::{BlankSecret, CannotSign, Delivery, Draft, Secret, SignatureError, Signed, TOLERANCE_SECONDS};
pub use stamp::Stamp;
pub use standard_webhooks::{NotAStandardSecret, StandardSigner};
