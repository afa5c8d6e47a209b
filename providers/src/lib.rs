//! Everything that differs between providers: how a webhook is signed, what its body means, and how to ask for more.
//!
//! Invariant: no IO and no clock, and no input panics. The same bytes always decode the same way.
//!
//! A provider is a folder that implements `Dialect`, and a line in [`Provider::ALL`].

mod adyen;
mod api;
mod audit;
mod certificate;
mod checkout;
mod custom;
mod date;
mod event;
mod fields;
mod generic;
mod gocardless;
mod json;
mod mentions;
mod money;
mod options;
mod paddle;
mod paypal;
mod pointer;
mod projection;
mod razorpay;
mod recurring;
mod reduce;
mod references;
mod salvage;
mod signature;
mod square;
mod stamp;
mod standard_webhooks;
mod stripe;

use std::{fmt, str::FromStr};

use hookfold_machines::{Currency, Id, Kind, kind::Payment};
use http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};

pub use api::{Api, ApiRequest, Lookup, Page};
pub use certificate::{Certificate, NotACertificate, NotAPrivateKey, PrivateKey};
pub use custom::{EntityMapping, EventMapping, Scheme};
use event::Input;
pub use event::{Context, DecodeError, Event, Ignored, Meaning, Piece};
pub use mentions::{Mention, Named};
pub use options::{Capture, Misconfigured, Options};
use pointer::Node;
pub use pointer::check_pointer;
use projection::Layout;
pub use projection::{Preset, Projected, Projection, ProjectionDefinition, Received};
use reduce::AllowList;
use salvage::Dispensable;
pub use signature::{BlankSecret, CannotSign, Delivery, Draft, Secret, SignatureError, Signed, TOLERANCE_SECONDS};
pub use standard_webhooks::{NotAStandardSecret, StandardSigner};

/// A key of a [`Context`]: the receiver's settings had `livemode = true`, which the event may not say.
pub const RECEIVED_AS_LIVE: &str = "received-as-live";

/// Of one event. The largest that providers send has a few dozen.
const MAX_FACTS: usize = 1000;

/// How a provider's events tell a test from a sale.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Stated,
    /// Its sandbox sends the same events, so only the source can say.
    Unstated,
    LiveUnlessStated,
}

trait Dialect: Sync {
    fn name(&self) -> &'static str;

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError>;

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign>;

    /// Ingest calls this for every delivery, so it reads as little as it can. `None` leaves the body's hash.
    fn event_id(&self, input: &Input) -> Option<Id>;

    /// Fails only if the envelope is unreadable.
    fn decode(&self, input: &Input) -> Result<Event, DecodeError>;

    /// The parts that put a row in doubt if they are unreadable. Any other makes the event a dead letter.
    fn dispensable(&self) -> Vec<Dispensable> {
        Vec::new()
    }

    /// Whether an `account` is a seller's on the merchant's platform, and not one of the merchant's own.
    fn has_connected_accounts(&self) -> bool {
        false
    }

    /// Where in the body the event's own object is.
    fn object_pointer(&self, input: &Input) -> String;

    /// Also for an event that no built-in table takes.
    fn layout(&self, input: &Input, _body: &Node, _event_type: &str) -> Layout {
        Layout::of_object(self.object_pointer(input))
    }

    fn allow_list(&self, input: &Input) -> AllowList;

    /// The events of a body that holds several, each with what it needs of the envelope.
    fn split<'a>(&self, _body: &'a str) -> Option<Vec<(&'a str, Context)>> {
        None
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

    fn check(&self, _: &Options) -> Result<(), Misconfigured> {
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

    fn api(&self) -> Option<&'static dyn api::Routes> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Provider(&'static dyn Dialect);

impl Provider {
    pub const ALL: &[Self] = &[
        Self(&stripe::Stripe),
        Self(&adyen::Adyen),
        Self(&gocardless::GoCardless),
        Self(&paddle::Paddle),
        Self(&paypal::PayPal),
        Self(&razorpay::Razorpay),
        Self(&square::Square),
        Self(&generic::Generic),
        Self(&custom::Custom),
    ];

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    pub fn check(self, options: &Options) -> Result<(), Misconfigured> {
        match options.particular().find(|key| !self.0.own_options().contains(key)) {
            Some(key) => Err(Misconfigured::new(key, format!("{self:?} has no use for it; remove it"))),
            None => references::check(options).and_then(|()| self.0.check(options)),
        }
    }

    /// Fails if the source lacks a key that no default can stand in for. A source from before that rule may.
    pub fn check_new(self, options: &Options) -> Result<(), Misconfigured> {
        if self.0.mode() == Mode::Unstated && options.livemode.is_none() {
            let advice = "events do not say whether they are tests; add `livemode = true`, or `false` for a sandbox";
            return Err(Misconfigured::new("livemode", format!("{self:?}'s {advice}")));
        }
        if self.needs_capture() && options.capture.is_none() {
            let advice = "no event says whether an authorization takes the money; \
                          add `capture = \"immediate\"` or `\"manual\"`, as the merchant account is set";
            return Err(Misconfigured::new("capture", advice));
        }
        Ok(())
    }

    /// Whether a row with an `account` is about someone else's money.
    pub fn has_connected_accounts(self) -> bool {
        self.0.has_connected_accounts()
    }

    pub fn needs_capture(self) -> bool {
        self.0.own_options().contains(&"capture")
    }

    /// Whether an event that states no mode is a sign that its source is live.
    pub fn is_live_unless_stated(self) -> bool {
        self.0.mode() == Mode::LiveUnlessStated
    }

    /// Fails with advice if no delivery could verify with `secret`, or any could.
    pub fn check_secret(self, secret: &Secret, options: &Options) -> Result<(), &'static str> {
        self.0.check_secret(secret, options)
    }

    /// The certificate that [`Provider::verify`] needs, if any. The URL is always one of the provider's own.
    pub fn certificate_url(self, headers: &HeaderMap, options: &Options) -> Result<Option<String>, SignatureError> {
        self.0.certificate_url(headers, options)
    }

    /// Accepts a request that any unexpired secret signed.
    pub fn verify(self, delivery: &Delivery) -> Result<(), SignatureError> {
        self.0.verify(delivery)
    }

    /// Where a signature binds the body only weakly: an id that must never come again with another body.
    pub fn transmission_id(self, headers: &HeaderMap) -> Option<&str> {
        self.0.transmission_id(headers)
    }

    /// The status that the provider demands, if it does not take any 2xx.
    pub fn only_acknowledgement(self) -> Option<StatusCode> {
        self.0.only_acknowledgement()
    }

    /// The request that the provider would send.
    pub fn sign(self, draft: &Draft) -> Result<Signed, CannotSign> {
        self.0.sign(draft)
    }

    /// Cuts a body into its events. One without a readable, signed id is known by its SHA-256.
    pub fn pieces<'a>(self, headers: &HeaderMap, body: &'a [u8], options: &Options) -> Vec<Piece<'a>> {
        let piece = |body: &'a [u8], mut context: Context| {
            let stated = self.0.event_id(&Input::lossy(body, &context, options));
            // One body may be sent as several types of event, with only a header to tell them apart.
            let hash = || context.values().fold(Sha256::new(), Digest::chain_update).chain_update(body).finalize();
            let id = stated.unwrap_or_else(|| Id::from_sha256(hash().into()));
            if options.livemode == Some(true) && self.0.mode() != Mode::Stated {
                context.insert(RECEIVED_AS_LIVE.into(), "true".into());
            }
            Piece { id, body, context }
        };
        match json::text_of(body).ok().and_then(|text| self.0.split(text)) {
            Some(parts) => parts.into_iter().map(|(part, context)| piece(part.as_bytes(), context)).collect(),
            None => vec![piece(body, self.0.context(headers, options))],
        }
    }

    /// Decodes one event. `body` and `context` are those of a [`Piece`].
    pub fn read(self, body: &[u8], context: &Context, options: &Options) -> Event {
        let text = json::text_of(body);
        if let Some(event) = self.0.decode_unmapped(&Input { body: text.clone().unwrap_or_default(), context, options })
        {
            return event;
        }
        let decoded = text.and_then(|body| {
            let input = Input { body, context, options };
            let mut event = salvage::decode(self.0, &input)?;
            if let Meaning::Facts(facts) = &mut event.meaning {
                references::apply(options, facts)?;
                if facts.len() > MAX_FACTS {
                    event.meaning = Meaning::Unreadable(DecodeError::new(format!(
                        "it is about more than {MAX_FACTS} objects, which is the limit"
                    )));
                }
            }
            let (mut extra, mut gaps) = match options.extra.is_empty() {
                true => (None, Vec::new()),
                false => options.extra_in(body, &self.0.object_pointer(&input)),
            };
            for observation in event.observations_mut() {
                observation.keep_to_limits();
                observation.gaps.append(&mut gaps);
                observation.common.livemode = observation.common.livemode.or(options.livemode);
                observation.common.exponent =
                    observation.now.values.currency().map(|currency| self.0.exponent(currency));
                observation.common.extra = extra.take();
                let kind = observation.now.kind();
                observation.is_announced_on_request = kind == Kind::Payout || self.kinds_on_request().contains(&kind);
                let values = &mut observation.now.values;
                let fee_exponent = values.get(Payment::FEE_CURRENCY).map(|currency| self.0.exponent(currency).into());
                values.set(Payment::FEE_EXPONENT, fee_exponent);
            }
            Ok(event)
        });
        decoded.unwrap_or_else(Event::unreadable)
    }

    /// The kinds that it has gained since its first release. Their rows make changes only for a source that asks.
    pub fn kinds_on_request(self) -> &'static [Kind] {
        self.0.kinds_on_request()
    }

    /// `None` if hookfold cannot ask this provider anything.
    pub fn api(self) -> Option<Api> {
        self.0.api().map(|routes| Api::new(self, routes))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown provider; use one of: {}", Provider::ALL.iter().map(|it| it.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownProvider;

impl FromStr for Provider {
    type Err = UnknownProvider;

    fn from_str(name: &str) -> Result<Self, UnknownProvider> {
        Self::ALL.iter().copied().find(|provider| provider.name().eq_ignore_ascii_case(name)).ok_or(UnknownProvider)
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
