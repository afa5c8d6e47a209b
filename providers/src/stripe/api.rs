use hookfold_machines::{Fact, Id, Kind, Subject, kind::BuiltIn, lifecycle::InvoiceState};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{ApiRequest, DecodeError, Lookup, json, routes::Routes};

/// Each object's tag, and its path under `/v1`.
const RESOURCES: [(&str, &str); 8] = [
    ("payment_intent", "payment_intents"),
    ("charge", "charges"),
    ("refund", "refunds"),
    ("dispute", "disputes"),
    ("subscription", "subscriptions"),
    ("invoice", "invoices"),
    ("checkout.session", "checkout/sessions"),
    ("payout", "payouts"),
];

pub(super) const ENTRIES: &str = "balance_transactions";

/// The lists that belong to one object, whose id is the lookup's.
pub(super) const INVOICE_LINES: &str = "invoices/lines";
pub(super) const SESSION_LINES: &str = "checkout/sessions/line_items";
pub(super) const PAYOUT_ENTRIES: &str = "payouts/balance_transactions";

/// Starts the resource of a lookup whose `account` is a thin event's `context`, which has a header of its own.
const IN_CONTEXT: &str = "context.";

/// No one request lists both these and the active ones.
const INACTIVE_PRICES: &str = "prices/inactive";

/// The object that a thin event is about.
pub(super) fn related(tag: &str, id: &Id, context: Option<&Id>) -> Option<Lookup> {
    let (_, resource) = RESOURCES.iter().find(|(known, _)| *known == tag.trim_start_matches("v1."))?;
    let prefix = if context.is_some() { IN_CONTEXT } else { "" };
    Some(Lookup::new(&format!("{prefix}{resource}"), id, context))
}

pub(super) fn owner_of_lines(resource: &str) -> Option<Kind> {
    match resource {
        INVOICE_LINES => Some(Kind::INVOICE),
        SESSION_LINES => Some(Kind::CHECKOUT),
        _ => None,
    }
}

fn request(resource: &str, account: Option<&Id>) -> ApiRequest {
    let (header, resource) =
        resource.strip_prefix(IN_CONTEXT).map_or(("Stripe-Account", resource), |resource| ("Stripe-Context", resource));
    ApiRequest {
        path: ["v1"].into_iter().chain(resource.split('/')).map(Into::into).collect(),
        headers: account.iter().map(|id| (header, id.as_str().into())).collect(),
        ..ApiRequest::default()
    }
}

pub(super) struct StripeApi;

impl Routes for StripeApi {
    fn example_url(&self) -> &'static str {
        "https://api.stripe.com"
    }

    fn requests_per_second(&self) -> u32 {
        10
    }

    fn lookups(&self, fact: &Fact) -> Vec<Lookup> {
        let Some(object) = fact.observation() else { return Vec::new() };
        let lookup = |resource, id| Lookup::new(resource, id, fact.account());
        let resource = match object.now.kind().built_in() {
            Some(BuiltIn::Payment) if object.subject == Subject::Charge => {
                let intent = fact.parent_id().map(|intent| lookup("payment_intents", intent));
                return [lookup("charges", &fact.id)].into_iter().chain(intent).collect();
            }
            Some(BuiltIn::Payment) => "payment_intents",
            Some(BuiltIn::Refund) => "refunds",
            Some(BuiltIn::Dispute) => "disputes",
            Some(BuiltIn::Subscription) => "subscriptions",
            Some(BuiltIn::Invoice) if object.now.state() != Some(InvoiceState::Deleted.into()) => "invoices",
            Some(BuiltIn::Checkout) => "checkout/sessions",
            Some(BuiltIn::Payout) => "payouts",
            _ => return Vec::new(),
        };
        vec![lookup(resource, &fact.id)]
    }

    fn get(&self, lookup: &Lookup) -> ApiRequest {
        let mut request = request(&lookup.resource, lookup.account.as_ref());
        request.path.push(lookup.id.as_str().into());
        request
    }

    fn list_under(&self, lookup: &Lookup, after: Option<&str>) -> Option<ApiRequest> {
        let (id, account) = (lookup.id.as_str(), lookup.account.as_ref());
        if lookup.resource == PAYOUT_ENTRIES {
            let mut request = self.list(ENTRIES, account, after)?;
            request.query.push(("payout", id.into()));
            return Some(request);
        }
        owner_of_lines(&lookup.resource)?;
        let mut request = self.list(&lookup.resource, account, after)?;
        request.path.insert(request.path.len() - 1, id.into());
        Some(ApiRequest { keeps_page: true, ..request })
    }

    fn lists(&self) -> &'static [&'static str] {
        &["payment_intents", "charges", "refunds", "disputes", "subscriptions", "invoices", "checkout/sessions"]
    }

    fn lists_of_balance(&self) -> &'static [&'static str] {
        &["payouts", ENTRIES]
    }

    fn lists_on_request(&self) -> &'static [&'static str] {
        &["customers", "products", "prices", INACTIVE_PRICES, "credit_notes", "radar/early_fraud_warnings"]
    }

    fn list(&self, resource: &str, account: Option<&Id>, after: Option<&str>) -> Option<ApiRequest> {
        // Without it, canceled subscriptions are left out.
        let status = (resource == "subscriptions").then_some("all");
        let (resource, active) = if resource == INACTIVE_PRICES { ("prices", Some("false")) } else { (resource, None) };
        let query = [("limit", Some("100")), ("status", status), ("active", active), ("starting_after", after)];
        let query = query.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).collect();
        Some(ApiRequest { query, ..request(resource, account) })
    }

    fn objects<'a>(&self, request: &ApiRequest, body: &'a str) -> Result<(Vec<&'a RawValue>, bool), DecodeError> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            data: Vec<&'a RawValue>,
            has_more: bool,
        }

        if request.answers.is_some() && request.owner.is_none() {
            return Ok((vec![json::parse(body, "")?], false));
        }
        json::parse(body, "").map(|list: List| (list.data, list.has_more))
    }

    fn version_header(&self) -> Option<&'static str> {
        Some("stripe-version")
    }
}
