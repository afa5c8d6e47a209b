//! What a provider says of its API: what to ask, and where the objects are in an answer.

use hookfold_machines::{Fact, Id};
use serde_json::value::RawValue;

use crate::{DecodeError, Lookup};

/// Two lists that are not of objects with rows.
pub(crate) const EVENTS: &str = "events";
pub(crate) const ACCOUNTS: &str = "accounts";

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
    /// date, and is stored once however often it is fetched.
    pub fn has_owner(&self) -> bool {
        self.owner.is_some()
    }
}

pub trait Routes: Sync {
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

    /// The resources that a backfill lists. Events and accounts are not among them.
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
