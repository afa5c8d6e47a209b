//! The merchant's account: its clock, its balance, and the events that it sends.

use serde_json::{Value, json};

use super::{Year, ledger::Transaction, truth::Truth};
use crate::{
    calendar::{DAY, START},
    dice::Dice,
    json::previous_attributes,
    stripe::{ApiVersion, Envelope},
};

pub struct Stripe {
    pub version: ApiVersion,
    pub dice: Dice,
    /// Storylines are told one after another, so each sets the clock back.
    pub now: i64,
    pub ledger: Vec<Transaction>,
    pub truth: Truth,
    pub year: Year,
}

impl Stripe {
    pub fn new(seed: u64, version: ApiVersion) -> Self {
        let (ledger, truth, year) = Default::default();
        Self { version, dice: Dice::new(seed, 'y'), now: START, ledger, truth, year }
    }

    /// A daytime between `low` and `high` days from now.
    pub fn in_days(&mut self, low: i64, high: i64) -> i64 {
        let day = self.now + self.dice.between(low, high) * DAY;
        self.dice.daytime(day)
    }

    pub fn emit(&mut self, event_type: &str, object: &Value) {
        self.push_event(event_type, json!({"object": object}));
    }

    pub fn emit_change(&mut self, event_type: &str, before: &Value, after: &Value) {
        let previous = previous_attributes(before, after);
        self.push_event(event_type, json!({"object": after, "previous_attributes": previous}));
    }

    /// The event takes its id and its second in either version, so that both tell the same story.
    pub fn emit_since_basil(&mut self, event_type: &str, object: &Value) {
        self.emit(event_type, object);
        if self.version != ApiVersion::Basil {
            self.year.events.pop();
        }
    }

    /// Each event takes a second, so that time alone orders the events of an object.
    fn push_event(&mut self, event_type: &str, data: Value) {
        let envelope = Envelope {
            id: self.dice.id("evt"),
            version: self.version,
            created: self.now,
            livemode: true,
            account: None,
        };
        self.year.events.push(envelope.around(event_type, data));
        self.now += 1;
    }

    pub fn into_year(mut self) -> Year {
        self.year.events.sort_by_key(|event| event.get("created").and_then(Value::as_i64));
        Year { months: self.truth.months(&self.ledger), ..self.year }
    }
}
