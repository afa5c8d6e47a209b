//! A provider's API as data: what to ask, and how to cut up the answer. The caller does the asking.

use std::fmt;

use chrono::{DateTime, SubsecRound, Utc};
use hookfold_machines::{Fact, Id, Time};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{Context, DecodeError, Input, Options, Piece, Provider};

const FETCHED_AT: &str = "fetched-at";
const RESOURCE: &str = "resource";
const ACCOUNT: &str = "account";
const VERSION: &str = "version";
const ANSWERS: &str = "answers";
const OWNER: &str = "owner";
const AFTER: &str = "after";

/// One object to ask for, or a list that belongs to it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lookup {
    /// The provider's name for its kind of object. It is stored.
    pub resource: String,
    pub id: Id,
    pub account: Option<Id>,
}

impl Lookup {
    pub(crate) fn new(resource: &str, id: &Id, account: Option<&Id>) -> Self {
        Self { resource: resource.into(), id: id.clone(), account: account.cloned() }
    }

    /// The lookup, as it is displayed, that a record with this context is the answer to.
    pub fn answered_by(context: &Context) -> Option<&str> {
        context.get(ANSWERS).map(String::as_str)
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.resource, self.id.as_str())
    }
}

/// A GET, with the API key as a bearer token.
#[derive(Debug, Default)]
pub struct ApiRequest {
    /// Segments after the base URL, not yet escaped.
    pub path: Vec<String>,
    pub query: Vec<(&'static str, String)>,
    pub headers: Vec<(&'static str, String)>,
    pub(crate) resource: String,
    pub(crate) account: Option<Id>,
    pub(crate) answers: Option<String>,
    /// For a list that belongs to one object: that object, and the cursor.
    pub(crate) owner: Option<Id>,
    pub(crate) after: Option<String>,
    /// The answer is stored as it is, and not object by object.
    pub(crate) keeps_page: bool,
}

impl ApiRequest {
    /// Whether it asks for a list that belongs to one object. Such a list does not change back, so it needs no
    /// [`Piece::dated`], and is stored once however often it is fetched.
    pub fn has_owner(&self) -> bool {
        self.owner.is_some()
    }
}

pub struct Page<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

pub(crate) trait Routes: Sync {
    /// The live address, for messages. It is never a default.
    fn example_url(&self) -> &'static str;

    /// Well under the provider's limit, which the merchant's own code shares.
    fn requests_per_second(&self) -> u32;

    /// What to ask for, to settle what `fact` is about.
    fn lookups(&self, fact: &Fact) -> Vec<Lookup>;

    fn get(&self, lookup: &Lookup) -> ApiRequest;

    /// `None` unless `lookup` is for a list that belongs to its object, such as an invoice's lines.
    fn list_under(&self, _lookup: &Lookup, _after: Option<&str>) -> Option<ApiRequest> {
        None
    }

    /// The resources that a backfill lists. [`Api::EVENTS`] and [`Api::ACCOUNTS`] are not among them.
    fn lists(&self) -> &'static [&'static str] {
        &[]
    }

    /// Those of payouts and balance entries.
    fn lists_of_balance(&self) -> &'static [&'static str] {
        &[]
    }

    /// Those that it lists only for a projection that takes them.
    fn lists_on_request(&self) -> &'static [&'static str] {
        &[]
    }

    /// `None` if there is no such list.
    fn list(&self, _resource: &str, _account: Option<&Id>, _after: Option<&str>) -> Option<ApiRequest> {
        None
    }

    /// The objects in an answer, and whether more pages follow.
    fn objects<'a>(&self, request: &ApiRequest, body: &'a str) -> Result<(Vec<&'a RawValue>, bool), DecodeError>;

    /// The header that names the version which an answer is in.
    fn version_header(&self) -> Option<&'static str> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Api {
    provider: Provider,
    routes: &'static dyn Routes,
}

impl Api {
    pub const EVENTS: &str = "events";
    pub const ACCOUNTS: &str = "accounts";

    pub(crate) fn new(provider: Provider, routes: &'static dyn Routes) -> Self {
        Self { provider, routes }
    }

    pub fn provider(self) -> Provider {
        self.provider
    }

    pub fn example_url(self) -> &'static str {
        self.routes.example_url()
    }

    pub fn requests_per_second(self) -> u32 {
        self.routes.requests_per_second()
    }

    pub fn lookups(self, fact: &Fact) -> Vec<Lookup> {
        self.routes.lookups(fact)
    }

    pub fn get(self, lookup: &Lookup) -> ApiRequest {
        let (resource, account) = (lookup.resource.clone(), lookup.account.clone());
        ApiRequest { resource, account, answers: Some(lookup.to_string()), ..self.routes.get(lookup) }
    }

    /// A page of the list that `lookup` is for. `None` if it is for a single object.
    pub fn list_under(self, lookup: &Lookup, after: Option<&str>) -> Option<ApiRequest> {
        Some(ApiRequest {
            resource: lookup.resource.clone(),
            account: lookup.account.clone(),
            answers: Some(lookup.to_string()),
            owner: Some(lookup.id.clone()),
            after: after.map(Into::into),
            ..self.routes.list_under(lookup, after)?
        })
    }

    /// The kinds of object that can be listed. Empty if the provider has no backfill.
    pub fn lists(self) -> &'static [&'static str] {
        self.routes.lists()
    }

    /// More lists that a backfill reads. A reconciliation leaves them out, since no webhook tells of a balance entry.
    pub fn lists_of_balance(self) -> &'static [&'static str] {
        self.routes.lists_of_balance()
    }

    /// More lists, which a backfill reads if a projection has `fetched.` and their name among its types.
    pub fn lists_on_request(self) -> &'static [&'static str] {
        self.routes.lists_on_request()
    }

    pub fn list(self, resource: &str, account: Option<&Id>, after: Option<&str>) -> Option<ApiRequest> {
        let request = self.routes.list(resource, account, after)?;
        Some(ApiRequest { resource: resource.into(), account: account.cloned(), ..request })
    }

    /// Cuts up the answer to a request that was sent at `sent_at`. An event keeps its id. An object's id is
    /// that of its bytes, and [`Piece::dated`] makes it that of this one fetch.
    pub fn page<'a>(
        self,
        request: &ApiRequest,
        sent_at: DateTime<Utc>,
        headers: &http::HeaderMap,
        body: &'a [u8],
    ) -> Result<Page<'a>, DecodeError> {
        let text = crate::json::text_of(body)?;
        let (objects, has_more) = self.routes.objects(request, text)?;
        let header = |name| headers.get(name)?.to_str().ok();
        let mut context = Context::from_iter(request.account.iter().map(|id| (ACCOUNT.into(), id.as_str().into())));
        if request.resource != Self::EVENTS {
            // If our clock is ahead of the provider's, a later date would mask the webhooks that follow.
            let answered_at = header("date").and_then(|date| DateTime::parse_from_rfc2822(date).ok());
            let at = answered_at.map_or(sent_at, |answered_at| sent_at.min(answered_at.to_utc())).trunc_subsecs(0);
            let fields = [
                (FETCHED_AT, Some(at.to_rfc3339())),
                (RESOURCE, Some(request.resource.clone())),
                (VERSION, self.routes.version_header().and_then(header).map(Into::into)),
                (OWNER, request.owner.as_ref().map(|id| id.as_str().into())),
                (AFTER, request.after.clone().filter(|_| request.keeps_page)),
            ];
            context.extend(fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        }

        // An object counts once by itself, and once in its owner's list.
        let hash = |body: &str| {
            let place = [OWNER, AFTER].into_iter().filter_map(|name| context.get(name));
            Id::from_sha256(place.fold(Sha256::new(), Digest::chain_update).chain_update(body).finalize().into())
        };
        let (options, mut pieces, mut last) = (Options::default(), Vec::new(), None);
        for body in objects.into_iter().map(RawValue::get) {
            let id = match request.resource.as_str() {
                Self::EVENTS => self.provider.0.event_id(&Input { body, context: &context, options: &options }),
                _ => crate::json::parse(body, "").ok().map(|it: crate::json::Identity| it.id),
            };
            let own = id.clone().filter(|_| [Self::EVENTS, Self::ACCOUNTS].contains(&request.resource.as_str()));
            pieces.push(Piece {
                id: own.unwrap_or_else(|| hash(body)),
                body: body.as_bytes(),
                context: context.clone(),
            });
            last = id.or(last);
        }
        if request.keeps_page {
            pieces = vec![Piece { id: hash(text), body: text.as_bytes(), context: context.clone() }];
        }
        // Only with the last piece is the whole answer in the log.
        if let Some((piece, lookup)) = pieces.last_mut().zip(request.answers.clone())
            && !(has_more && request.has_owner())
        {
            piece.context.insert(ANSWERS.into(), lookup);
        }
        let next =
            has_more.then(|| last.ok_or_else(|| DecodeError::new("a page has nothing, and says that more follows")));
        Ok(Page { pieces, next: next.transpose()?.map(|id| id.as_str().into()) })
    }
}

impl Piece<'_> {
    /// An object may look as it once did, and this fetch of it must still count.
    pub fn dated(self, at: DateTime<Utc>) -> Self {
        let id = Id::new(&format!("fetch:{}:{:.23}", at.timestamp_micros(), self.id.as_str()));
        Self { id: id.unwrap_or(self.id), ..self }
    }
}

/// What the context says of an object that came from the API.
pub(crate) struct Fetched<'a> {
    pub at: Time,
    pub resource: &'a str,
    pub version: Option<&'a str>,
}

/// Where in which object's list something was fetched.
pub(crate) struct Listing {
    pub owner: Id,
    pub after: Option<Id>,
}

impl<'a> Input<'a> {
    pub fn listing(&self) -> Option<Listing> {
        let id = |name| Id::new(self.beside(name)?).ok();
        Some(Listing { owner: id(OWNER)?, after: id(AFTER) })
    }

    pub fn fetched(&self) -> Option<Fetched<'a>> {
        let at = serde_json::Value::from(self.beside(FETCHED_AT)?).try_into().ok()?;
        Some(Fetched { at, resource: self.beside(RESOURCE)?, version: self.beside(VERSION) })
    }

    /// The connected account that the API was asked as.
    pub fn account(&self) -> Option<Id> {
        Id::new(self.beside(ACCOUNT)?).ok()
    }
}

impl Fetched<'_> {
    /// The `type` in the `events` table.
    pub fn kind(&self) -> Option<hookfold_machines::Text> {
        hookfold_machines::Text::new(&format!("fetched.{}", self.resource)).ok()
    }
}
