//! A subscription as it stands at one moment.

use serde_json::{Value, json};

use super::{
    catalog::{Discount, Price, Scheme, TaxRate, share},
    customer::Customer,
};
use crate::{
    calendar::Period,
    json::{first_page, with},
    stripe::ApiVersion,
};

/// What becomes of invoices while collection is paused.
#[derive(Clone, Copy, PartialEq)]
pub enum Pause {
    Void,
    KeepAsDraft,
    MarkUncollectible,
}

impl Pause {
    fn behavior(self) -> &'static str {
        match self {
            Self::Void => "void",
            Self::KeepAsDraft => "keep_as_draft",
            Self::MarkUncollectible => "mark_uncollectible",
        }
    }
}

#[derive(Clone)]
pub struct Item {
    pub id: String,
    pub price: Price,
}

pub struct Subscription {
    pub id: String,
    pub customer: Customer,
    pub created: i64,
    pub status: &'static str,
    pub licensed: Item,
    pub seats: i64,
    pub metered: Option<Item>,
    pub discount: Option<Discount>,
    pub tax_rate: Option<TaxRate>,
    pub anchor: i64,
    pub period: Period,
    pub trial: Option<Period>,
    /// Without one, the subscription ends with its trial.
    pub payment_method: Option<String>,
    pub pause: Option<Pause>,
    pub cancel_at_period_end: bool,
    pub canceled_at: Option<i64>,
    pub cancellation_reason: Option<&'static str>,
    pub ended_at: Option<i64>,
    pub latest_invoice: String,
}

impl Subscription {
    /// A whole period of the seats, after the discount.
    pub fn cost(&self) -> i64 {
        let cost = self.licensed.price.cost(self.seats);
        cost - self.discount.as_ref().map_or(0, |discount| discount.on(cost))
    }

    /// Its MRR while it is billed.
    pub fn monthly_value(&self) -> i64 {
        let tax = self.tax_rate.as_ref().map_or(0, |rate| rate.within(self.cost()));
        share(self.cost() - tax, 1, self.licensed.price.months)
    }

    /// The fields that its invoices repeat.
    pub fn terms(&self, version: ApiVersion) -> Value {
        let (customer, discount) = (&self.customer, self.discount.as_ref());
        let terms = json!({
            "customer": customer.id, "currency": customer.currency.code(), "collection_method": "charge_automatically",
            "discounts": Vec::from_iter(discount.map(|discount| &discount.id)), "automatic_tax": {"enabled": false},
            "default_tax_rates": Vec::from_iter(self.tax_rate.as_ref().map(TaxRate::to_json)),
            "metadata": {}, "livemode": true,
        });
        match version {
            ApiVersion::Of2020 | ApiVersion::Acacia => {
                let discount = discount.map(|discount| discount.to_json(&customer.id, &self.id, customer.currency));
                with(terms, json!({"discount": discount}))
            }
            ApiVersion::Basil => terms,
        }
    }

    pub fn to_json(&self, version: ApiVersion) -> Value {
        let items = [&self.licensed].into_iter().chain(&self.metered);
        let items: Vec<_> = items.map(|item| self.item_to_json(item, version)).collect();
        let items = first_page(&items, format!("/v1/subscription_items?subscription={}", self.id));
        let only_item = self.metered.is_none().then_some(&self.licensed);
        let without_card = if self.payment_method.is_some() { "create_invoice" } else { "cancel" };
        let fields = json!({
            "id": self.id, "object": "subscription", "status": self.status, "created": self.created,
            "start_date": self.created, "billing_cycle_anchor": self.anchor, "items": items,
            "plan": only_item.and_then(|item| item.price.to_plan(version)), "quantity": only_item.map(|_| self.seats),
            "latest_invoice": self.latest_invoice, "default_payment_method": self.payment_method,
            "trial_start": self.trial.map(|trial| trial.start), "trial_end": self.trial.map(|trial| trial.end),
            "trial_settings": {"end_behavior": {"missing_payment_method": without_card}},
            "pause_collection": self.pause.map(|pause| json!({"behavior": pause.behavior(), "resumes_at": null})),
            "cancel_at_period_end": self.cancel_at_period_end, "canceled_at": self.canceled_at,
            "cancel_at": self.cancel_at_period_end.then_some(self.period.end), "ended_at": self.ended_at,
            "cancellation_details": {"comment": null, "feedback": null, "reason": self.cancellation_reason},
        });
        let subscription = with(self.terms(version), fields);
        match version {
            ApiVersion::Of2020 | ApiVersion::Acacia => with(subscription, self.current_period()),
            ApiVersion::Basil => subscription,
        }
    }

    fn item_to_json(&self, item: &Item, version: ApiVersion) -> Value {
        let mut fields = json!({
            "id": item.id, "object": "subscription_item", "subscription": self.id, "created": self.created,
            "price": item.price.to_json(version), "plan": item.price.to_plan(version),
            "discounts": [], "tax_rates": [], "metadata": {},
        });
        if item.price.scheme != Scheme::Metered {
            fields = with(fields, json!({"quantity": self.seats}));
        }
        match version {
            ApiVersion::Of2020 | ApiVersion::Acacia => fields,
            ApiVersion::Basil => with(fields, self.current_period()),
        }
    }

    fn current_period(&self) -> Value {
        json!({"current_period_start": self.period.start, "current_period_end": self.period.end})
    }
}
