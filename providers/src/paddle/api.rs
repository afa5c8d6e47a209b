use hookfold_machines::{Fact, Id, kind::BuiltIn};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Paddle;
use crate::{Api, ApiRequest, DecodeError, Lookup, json, routes::Routes};

/// Adjustments can only be listed, so they are asked for by a filter.
const ADJUSTMENT: &str = "adjustments?id";
const ADJUSTMENTS_OF_TRANSACTION: &str = "adjustments?transaction_id";

impl Routes for Paddle {
    fn example_url(&self) -> &'static str {
        "https://api.paddle.com"
    }

    fn requests_per_second(&self) -> u32 {
        2
    }

    fn lookups(&self, fact: &Fact) -> Vec<Lookup> {
        let resource = match fact.key().kind.built_in() {
            Some(BuiltIn::Refund) => ADJUSTMENT,
            Some(BuiltIn::Dispute) => ADJUSTMENTS_OF_TRANSACTION,
            Some(BuiltIn::Subscription) => "subscriptions",
            Some(BuiltIn::Payout) => return Vec::new(),
            _ => "transactions",
        };
        vec![Lookup::new(resource, &fact.id, None)]
    }

    fn get(&self, lookup: &Lookup) -> ApiRequest {
        let id = lookup.id.as_str().to_owned();
        let (path, query) = match lookup.resource.as_str() {
            ADJUSTMENT => (vec!["adjustments".into()], vec![("id", id)]),
            ADJUSTMENTS_OF_TRANSACTION => {
                (vec!["adjustments".into()], vec![("transaction_id", id), ("per_page", "50".into())])
            }
            resource => (vec![resource.into(), id], Vec::new()),
        };
        ApiRequest { path, query, ..ApiRequest::default() }
    }

    fn lists(&self) -> &'static [&'static str] {
        &["transactions", "adjustments", "subscriptions"]
    }

    /// An answer's `next` is a whole URL, and the key must not follow it elsewhere. So the cursor is the last id.
    fn list(&self, resource: &str, _: Option<&Id>, after: Option<&str>) -> Option<ApiRequest> {
        let most = match resource {
            Api::ACCOUNTS => return None,
            "transactions" => "30",
            "adjustments" => "50",
            _ => "200",
        };
        let query = [("order_by", Some("id[ASC]")), ("per_page", Some(most)), ("after", after)];
        let query = query.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).collect();
        Some(ApiRequest { path: vec![resource.into()], query, ..ApiRequest::default() })
    }

    fn objects<'a>(&self, _: &ApiRequest, body: &'a str) -> Result<(Vec<&'a RawValue>, bool), DecodeError> {
        #[derive(Deserialize)]
        struct Answer<'a> {
            #[serde(borrow)]
            data: &'a RawValue,
            #[serde(default)]
            meta: serde_json::Value,
        }

        let Answer { data, meta } = json::parse(body, "")?;
        let has_more = meta.pointer("/pagination/has_more").is_some_and(|more| *more == true);
        Ok((serde_json::from_str(data.get()).unwrap_or_else(|_| vec![data]), has_more))
    }
}
