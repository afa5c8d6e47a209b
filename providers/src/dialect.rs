//! What it takes to be a provider.

use hookfold_machines::{Currency, Id, Kind};
use http::{HeaderMap, StatusCode};

use crate::{
    AllowList, CannotSign, Context, DecodeError, Delivery, Dispensable, Draft, Event, Input, Layout, Misconfigured,
    Node, Options, Secret, SignatureError, Signed, routes::Routes,
};

/// How a provider's events tell a test from a sale.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Stated,
    /// Its sandbox sends the same events, so only the source can say.
    Unstated,
    LiveUnlessStated,
}

/// How one provider signs its webhooks, and what their bodies mean. Only the first seven methods are promised.
///
/// No method may do IO, read a clock or panic. The same bytes must always give the same facts.
pub trait Dialect: Send + Sync + 'static {
    /// For `provider` in a source's table. The log stores it with each event.
    fn name(&self) -> &'static str;

    /// Raise it when the same events would give other rows.
    fn version(&self) -> u32 {
        1
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError>;

    /// For `hookfold send`.
    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign>;

    /// Ingest calls this for every delivery, so it reads as little as it can. `None` leaves the body's hash.
    fn event_id(&self, input: &Input) -> Option<Id>;

    /// Fails only if the envelope is unreadable.
    fn decode(&self, input: &Input) -> Result<Event, DecodeError>;

    /// The fields that `decode` reads. Retention and erasure keep only those.
    fn allow_list(&self, input: &Input) -> AllowList;

    /// The parts that put a row in doubt if they are unreadable. Any other makes the event a dead letter.
    fn dispensable(&self) -> Vec<Dispensable> {
        Vec::new()
    }

    /// Whether an `account` is a seller's on the merchant's platform, and not one of the merchant's own.
    fn has_connected_accounts(&self) -> bool {
        false
    }

    /// Where in the body the event's own object is.
    fn object_pointer(&self, _: &Input) -> String {
        String::new()
    }

    /// Also for an event that no built-in table takes.
    fn layout(&self, input: &Input, _body: &Node, _event_type: &str) -> Layout {
        Layout::of_object(self.object_pointer(input))
    }

    /// The events of a body that holds several, each with what it needs of the envelope.
    fn split<'a>(&self, _body: &'a str) -> Option<Vec<(&'a str, Context)>> {
        None
    }

    /// The reverse of `split` and `context`: one stored event as a request of its own, not yet signed. `None` if
    /// that is the body alone.
    fn request(&self, _: &Input, _id: &Id) -> Option<Signed> {
        None
    }

    /// As `sign`, for a stored event, whose id the signature may cover.
    fn sign_event(&self, draft: &Draft, _id: &Id) -> Result<Signed, CannotSign> {
        self.sign(draft)
    }

    /// What decoding needs of the HTTP headers.
    fn context(&self, _: &HeaderMap, _: &Options) -> Context {
        Context::new()
    }

    /// For a source whose events are only kept, so that a body need not even be JSON.
    fn decode_unmapped(&self, _: &Input) -> Option<Event> {
        None
    }

    fn mode(&self) -> Mode {
        Mode::Unstated
    }

    /// The keys of [`Options`] that only this provider reads.
    fn own_options(&self) -> &'static [&'static str] {
        &[]
    }

    fn check(&self, _: &Options, _: &[Kind]) -> Result<(), Misconfigured> {
        Ok(())
    }

    fn check_secret(&self, _: &Secret, _: &Options) -> Result<(), &'static str> {
        Ok(())
    }

    fn certificate_url(&self, _: &HeaderMap, _: &Options) -> Result<Option<String>, SignatureError> {
        Ok(None)
    }

    fn transmission_id<'a>(&self, _: &'a HeaderMap) -> Option<&'a str> {
        None
    }

    fn only_acknowledgement(&self) -> Option<StatusCode> {
        None
    }

    /// The decimals in the provider's amounts.
    fn exponent(&self, currency: &Currency) -> u8 {
        currency.iso_exponent()
    }

    fn kinds_on_request(&self) -> &'static [Kind] {
        &[]
    }

    fn api(&self) -> Option<&'static dyn Routes> {
        None
    }
}
