//! Stripe's versions and its envelope, for every story.

use serde_json::{Value, json};

use crate::json::with;

/// The API versions between which the shape of events changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ApiVersion {
    /// Refunds are listed inside their charge, and only have events of their own when they change.
    Of2020,
    /// Every refund has its own events. As before, a released hold makes one.
    Acacia,
    /// Holds make no refunds, periods are on items, and invoices and payments do not name each other.
    #[default]
    Basil,
}

pub(crate) struct Envelope<'a> {
    pub id: String,
    pub version: ApiVersion,
    pub created: i64,
    pub livemode: bool,
    pub account: Option<&'a str>,
}

impl Envelope<'_> {
    pub fn around(self, event_type: &str, data: Value) -> Value {
        let api_version = match self.version {
            ApiVersion::Of2020 => "2020-08-27",
            ApiVersion::Acacia => "2025-02-24.acacia",
            ApiVersion::Basil => "2025-03-31.basil",
        };
        let event = json!({
            "id": self.id, "object": "event", "api_version": api_version, "created": self.created,
            "type": event_type, "data": data, "livemode": self.livemode, "pending_webhooks": 1,
            "request": {"id": null, "idempotency_key": null},
        });
        match self.account {
            Some(account) => with(event, json!({"account": account})),
            None => event,
        }
    }
}
