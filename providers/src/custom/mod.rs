//! Any other sender: its signature and its events are described in the source's configuration.

mod mapping;
mod scheme;

use hookfold_machines::{Id, Kind};
use http::HeaderMap;

use crate::{
    AllowList, CannotSign, Context, DecodeError, Delivery, Dialect, Draft, Event, Input, Layout, Meaning,
    Misconfigured, Mode, Node, Options, Secret, SignatureError, Signed, json,
};
use mapping::TYPE;

/// Its name in a record's context.
const ID: &str = "id";

const NO_SCHEME: &str = "say how the sender signs, like signature = { scheme = \"standard_webhooks\" }";

pub(crate) struct Custom;

impl Dialect for Custom {
    fn name(&self) -> &'static str {
        "custom"
    }

    fn own_options(&self) -> &'static [&'static str] {
        &["signature", "event", "entities"]
    }

    fn check(&self, options: &Options, kinds: &[Kind]) -> Result<(), Misconfigured> {
        options.signature.as_ref().ok_or_else(|| Misconfigured::new("signature", NO_SCHEME))?.check()?;
        mapping::check(options, kinds)
    }

    fn check_secret(&self, secret: &Secret, options: &Options) -> Result<(), &'static str> {
        options.signature.as_ref().ok_or(NO_SCHEME)?.check_secret(secret)
    }

    fn mode(&self) -> Mode {
        Mode::LiveUnlessStated
    }

    fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        delivery.options.signature.as_ref().ok_or(SignatureError::NoSecretMatches)?.verify(delivery)
    }

    fn sign(&self, draft: &Draft) -> Result<Signed, CannotSign> {
        let id = mapping::event_id(json::text_of(draft.body).unwrap_or_default(), draft.options);
        draft.options.signature.as_ref().ok_or(CannotSign(NO_SCHEME))?.sign(draft, id)
    }

    fn sign_event(&self, draft: &Draft, id: &Id) -> Result<Signed, CannotSign> {
        draft.options.signature.as_ref().ok_or(CannotSign(NO_SCHEME))?.sign(draft, Some(id.clone()))
    }

    fn request(&self, input: &Input, _: &Id) -> Option<Signed> {
        let header = (type_header(input.options)?.into(), input.beside(TYPE)?.into());
        Some(Signed { headers: vec![header], body: input.body.into() })
    }

    fn context(&self, headers: &HeaderMap, options: &Options) -> Context {
        let Some(scheme) = &options.signature else { return Context::new() };
        let kind = type_header(options).and_then(|name| headers.get(name)?.to_str().ok());
        let fields = [(ID, scheme.signed_id(headers)), (TYPE, kind)];
        let short = |(name, value): (&str, Option<&str>)| {
            Some((name.into(), value.filter(|it| it.len() <= Id::MAX_BYTES)?.into()))
        };
        fields.into_iter().filter_map(short).collect()
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        mapping::event_id(input.body, input.options).or_else(|| Id::new(input.beside(ID)?).ok())
    }

    fn decode_unmapped(&self, input: &Input) -> Option<Event> {
        let is_unmapped = input.options.entities.is_empty();
        is_unmapped.then(|| {
            mapping::decode(input)
                .unwrap_or_else(|_| Event::of(mapping::header_type(input), None, Ok(Meaning::UNTRACKED)))
        })
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        mapping::decode(input)
    }

    fn has_connected_accounts(&self) -> bool {
        true
    }

    fn layout(&self, input: &Input, _: &Node, _: &str) -> Layout {
        Layout { sequence: input.options.event.as_ref().and_then(|event| event.sequence.clone()), ..Layout::default() }
    }

    fn allow_list(&self, input: &Input) -> AllowList {
        mapping::allow_list(input.options, input.kinds)
    }
}

fn type_header(options: &Options) -> Option<&str> {
    let named = options.event.as_ref().and_then(|event| event.type_header.as_deref());
    named.or_else(|| options.signature.as_ref()?.type_header())
}
