//! A provider's API as data: what to ask, and how to cut up the answer. The caller does the asking.

use chrono::{DateTime, SubsecRound, Utc};
use hookfold_machines::{Fact, Id};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{
    ApiRequest, Context, DecodeError, Lookup, Options, Piece, Provider,
    input::{ACCOUNT, AFTER, ANSWERS, FETCHED_AT, OWNER, RESOURCE, VERSION},
    routes::{self, Routes},
};

pub struct Page<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Api {
    provider: Provider,
    routes: &'static dyn Routes,
}

impl Provider {
    /// `None` if hookfold cannot ask this provider anything.
    pub fn api(self) -> Option<Api> {
        self.dialect.api().map(|routes| Api { provider: self, routes })
    }
}

impl Api {
    pub const EVENTS: &str = routes::EVENTS;
    pub const ACCOUNTS: &str = routes::ACCOUNTS;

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
                Self::EVENTS => {
                    self.provider.dialect.event_id(&self.provider.input(body.as_bytes(), &context, &options))
                }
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
