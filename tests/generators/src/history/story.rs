//! What every story has: a clock, a customer, its events and its rows.

use serde_json::{Map, Value, json};

use super::History;
use crate::{
    calendar::DAY,
    dice::Dice,
    json::with,
    stripe::{ApiVersion, Envelope},
};

/// 2026-01-01T00:00:00Z.
const START: i64 = 1_767_225_600;

/// A Stripe object that remembers what its last change replaced.
pub struct Object {
    fields: Map<String, Value>,
    previous: Map<String, Value>,
}

impl Object {
    pub fn new(fields: Value) -> Self {
        Self { fields: into_map(fields), previous: Map::new() }
    }

    pub fn get(&self, field: &str) -> &Value {
        self.fields.get(field).unwrap_or(&Value::Null)
    }

    pub fn set(&mut self, changes: Value) -> &Self {
        self.previous.clear();
        for (field, value) in into_map(changes) {
            let old = self.fields.insert(field.clone(), value.clone()).unwrap_or_default();
            if old != value {
                self.previous.insert(field, old);
            }
        }
        self
    }

    pub fn to_json(&self) -> Value {
        self.fields.clone().into()
    }
}

pub struct Story {
    pub dice: Dice,
    events: Vec<Value>,
    rows: Vec<Value>,
    account: Option<String>,
    pub now: i64,
    pub api: ApiVersion,
    pub customer: String,
    pub currency: &'static str,
}

impl Story {
    pub fn new(seed: u64) -> Self {
        let (events, rows, account, api, customer) = Default::default();
        let mut story =
            Self { dice: Dice::new(seed, 'n'), events, rows, account, now: START, api, customer, currency: "" };
        story.customer = story.dice.id("cus");
        story.currency = story.dice.pick(&["usd", "usd", "eur", "gbp", "jpy"]);
        story.account = story.dice.one_in(8).then(|| story.dice.id("acct"));
        story
    }

    pub fn begin_chapter(&mut self) {
        self.now += self.dice.between(1, 30 * DAY);
        self.api = self.dice.pick(&[ApiVersion::Of2020, ApiVersion::Acacia, ApiVersion::Basil]);
    }

    pub fn into_history(self) -> History {
        History { events: self.events, rows: self.rows }
    }

    /// At least a second passes.
    pub fn later(&mut self) {
        let longest = self.dice.pick(&[2, 60, 3 * DAY]);
        self.now += self.dice.between(1, longest);
    }

    /// Half the time, the next thing happens in the same second.
    pub fn maybe_later(&mut self) {
        if self.dice.one_in(2) {
            self.later();
        }
    }

    pub fn emit(&mut self, event_type: &str, object: &Object) {
        self.push_event(event_type, json!({"object": object.fields}));
    }

    /// An event with the `previous_attributes` of the object's last change.
    pub fn emit_change(&mut self, event_type: &str, object: &Object) {
        self.push_event(event_type, json!({"object": object.fields, "previous_attributes": object.previous}));
    }

    fn push_event(&mut self, event_type: &str, data: Value) {
        // Stripe sometimes makes two events for one change.
        let copies = if self.dice.one_in(25) { 2 } else { 1 };
        for data in std::iter::repeat_n(data, copies) {
            let (id, account) = (self.dice.id("evt"), self.account.as_deref());
            let envelope = Envelope { id, version: self.api, created: self.now, livemode: false, account };
            self.events.push(envelope.around(event_type, data));
        }
        // A change told twice and undone within the second would read as done, undone and done again.
        if copies > 1 && event_type == "customer.subscription.updated" {
            self.now += 1;
        }
    }

    /// An event in another provider's envelope.
    pub fn send(&mut self, body: Value) {
        self.events.push(body);
    }

    /// Notes a final row of another provider, where not every event tells the currency, mode or account.
    pub fn row(&mut self, table: &str, columns: Value) {
        self.rows.push(with(json!({"table": table, "in_doubt": false}), columns));
    }

    /// Notes a final row.
    pub fn vouch(&mut self, table: &str, columns: Value) {
        let known = json!({"livemode": false, "account": self.account, "currency": self.currency.to_uppercase()});
        self.row(table, with(known, columns));
    }
}

fn into_map(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}
