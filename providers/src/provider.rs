//! A provider of a catalog: its dialect, and what is done alike for all.

use std::fmt;

use hookfold_machines::{Id, Kind, kind::Payment};
use http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};

use crate::{
    CannotSign, Context, DecodeError, Delivery, Dialect, Draft, Event, Input, Meaning, Misconfigured, Mode, Options,
    Piece, Secret, SignatureError, Signed, json, references, salvage,
};

/// A key of a [`Context`]: the receiver's settings had `livemode = true`, which the event may not say.
pub const RECEIVED_AS_LIVE: &str = "received-as-live";

/// Of one event. The largest that providers send has a few dozen.
const MAX_FACTS: usize = 1000;

#[derive(Clone, Copy)]
pub struct Provider {
    pub(crate) dialect: &'static dyn Dialect,
    /// Those of the catalog that are written in Rust.
    pub(crate) kinds: &'static [Kind],
}

impl Provider {
    /// A body that is no text counts as empty.
    pub(crate) fn input<'a>(self, body: &'a [u8], context: &'a Context, options: &'a Options) -> Input<'a> {
        Input { body: json::text_of(body).unwrap_or_default(), context, options, kinds: self.kinds }
    }

    pub fn name(self) -> &'static str {
        self.dialect.name()
    }

    pub fn check(self, options: &Options) -> Result<(), Misconfigured> {
        match options.particular().find(|key| !self.dialect.own_options().contains(key)) {
            Some(key) => Err(Misconfigured::new(key, format!("{self:?} has no use for it; remove it"))),
            None => references::check(options, self.kinds).and_then(|()| self.dialect.check(options, self.kinds)),
        }
    }

    /// Fails if the source lacks a key that no default can stand in for. A source from before that rule may.
    pub fn check_new(self, options: &Options) -> Result<(), Misconfigured> {
        if self.hides_mode(options) {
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

    /// Whether neither the source nor its events can tell a test from a sale.
    pub fn hides_mode(self, options: &Options) -> bool {
        self.dialect.mode() == Mode::Unstated && options.livemode.is_none()
    }

    /// Whether a row with an `account` is about someone else's money.
    pub fn has_connected_accounts(self) -> bool {
        self.dialect.has_connected_accounts()
    }

    pub fn needs_capture(self) -> bool {
        self.dialect.own_options().contains(&"capture")
    }

    /// Whether an event that states no mode is a sign that its source is live.
    pub fn is_live_unless_stated(self) -> bool {
        self.dialect.mode() == Mode::LiveUnlessStated
    }

    /// Fails with advice if no delivery could verify with `secret`, or any could.
    pub fn check_secret(self, secret: &Secret, options: &Options) -> Result<(), &'static str> {
        self.dialect.check_secret(secret, options)
    }

    /// The certificate that [`Provider::verify`] needs, if any. The URL is always one of the provider's own.
    pub fn certificate_url(self, headers: &HeaderMap, options: &Options) -> Result<Option<String>, SignatureError> {
        self.dialect.certificate_url(headers, options)
    }

    /// Accepts a request that any unexpired secret signed.
    pub fn verify(self, delivery: &Delivery) -> Result<(), SignatureError> {
        self.dialect.verify(delivery)
    }

    /// Where a signature binds the body only weakly: an id that must never come again with another body.
    pub fn transmission_id(self, headers: &HeaderMap) -> Option<&str> {
        self.dialect.transmission_id(headers)
    }

    /// The status that the provider demands, if it does not take any 2xx.
    pub fn only_acknowledgement(self) -> Option<StatusCode> {
        self.dialect.only_acknowledgement()
    }

    /// The request that the provider would send.
    pub fn sign(self, draft: &Draft) -> Result<Signed, CannotSign> {
        self.dialect.sign(draft)
    }

    /// The request in which a handler of the provider's webhooks expects this stored event. It has no signature yet.
    pub fn request(self, id: &Id, body: &[u8], context: &Context, options: &Options) -> Signed {
        let input = self.input(body, context, options);
        let request = self.dialect.request(&input, id).filter(|_| !input.body.is_empty());
        request.unwrap_or_else(|| Signed { headers: Vec::new(), body: body.into() })
    }

    /// As [`Provider::sign`], for the body of such a request.
    pub fn sign_event(self, draft: &Draft, id: &Id) -> Result<Signed, CannotSign> {
        self.dialect.sign_event(draft, id)
    }

    /// Cuts a body into its events. One without a readable, signed id is known by its SHA-256.
    pub fn pieces<'a>(self, headers: &HeaderMap, body: &'a [u8], options: &Options) -> Vec<Piece<'a>> {
        let piece = |(body, context)| Piece {
            id: self.id_of(body, &context, options),
            body,
            context: self.with_mode(context, options),
        };
        self.cut(headers, body, options).into_iter().map(piece).collect()
    }

    /// As [`Provider::pieces`] and then [`Provider::read`], for a body that came with no headers.
    pub fn read_all<'a>(self, body: &'a [u8], options: &Options) -> Vec<(Piece<'a>, Event)> {
        let read = |(body, beside): (&'a [u8], Context)| {
            let context = self.with_mode(beside.clone(), options);
            let event = self.read(body, &context, options);
            let id = event.id.clone().unwrap_or_else(|| self.id_of(body, &beside, options));
            (Piece { id, body, context }, event)
        };
        self.cut(&HeaderMap::new(), body, options).into_iter().map(read).collect()
    }

    fn cut<'a>(self, headers: &HeaderMap, body: &'a [u8], options: &Options) -> Vec<(&'a [u8], Context)> {
        match json::text_of(body).ok().and_then(|text| self.dialect.split(text)) {
            Some(parts) => parts.into_iter().map(|(part, context)| (part.as_bytes(), context)).collect(),
            None => vec![(body, self.dialect.context(headers, options))],
        }
    }

    fn id_of(self, body: &[u8], context: &Context, options: &Options) -> Id {
        let stated = self.dialect.event_id(&self.input(body, context, options));
        // One body may be sent as several types of event, with only a header to tell them apart.
        let hash = || context.values().fold(Sha256::new(), Digest::chain_update).chain_update(body).finalize();
        stated.unwrap_or_else(|| Id::from_sha256(hash().into()))
    }

    fn with_mode(self, mut context: Context, options: &Options) -> Context {
        if options.livemode == Some(true) && self.dialect.mode() != Mode::Stated {
            context.insert(RECEIVED_AS_LIVE.into(), "true".into());
        }
        context
    }

    /// Decodes one event. `body` and `context` are those of a [`Piece`].
    pub fn read(self, body: &[u8], context: &Context, options: &Options) -> Event {
        let text = json::text_of(body);
        let input = Input { body: text.clone().unwrap_or_default(), context, options, kinds: self.kinds };
        if let Some(event) = self.dialect.decode_unmapped(&input) {
            return event;
        }
        let decoded = text.and_then(|body| {
            let mut event = salvage::decode(self.dialect, &input)?;
            if let Meaning::Facts(facts) = &mut event.meaning {
                if let Some(stranger) = facts.iter().map(|fact| fact.key().kind).find(|kind| !self.kinds.contains(kind))
                {
                    return Err(DecodeError::new(format!(
                        "the catalog lacks the kind {stranger}; add its machine, then retry"
                    )));
                }
                references::apply(options, facts)?;
                if facts.len() > MAX_FACTS {
                    event.meaning = Meaning::Unreadable(DecodeError::new(format!(
                        "it is about more than {MAX_FACTS} objects, which is the limit"
                    )));
                }
            }
            let (mut extra, mut gaps) = match options.extra.is_empty() {
                true => (None, Vec::new()),
                false => options.extra_in(body, &self.dialect.object_pointer(&input)),
            };
            for observation in event.observations_mut() {
                observation.keep_to_limits();
                observation.gaps.append(&mut gaps);
                observation.common.livemode = observation.common.livemode.or(options.livemode);
                observation.common.exponent =
                    observation.now.values.currency().map(|currency| self.dialect.exponent(currency));
                observation.common.extra = extra.take();
                let kind = observation.now.kind();
                observation.is_announced_on_request = kind == Kind::PAYOUT || self.kinds_on_request().contains(&kind);
                let values = &mut observation.now.values;
                let fee_exponent =
                    values.get(Payment::FEE_CURRENCY).map(|currency| self.dialect.exponent(currency).into());
                values.set(Payment::FEE_EXPONENT, fee_exponent);
            }
            Ok(event)
        });
        decoded.unwrap_or_else(Event::unreadable)
    }

    /// The kinds that it has gained since its first release. Their rows make changes only for a source that asks.
    pub fn kinds_on_request(self) -> &'static [Kind] {
        self.dialect.kinds_on_request()
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
