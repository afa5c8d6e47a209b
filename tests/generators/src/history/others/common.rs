//! What the stories of these providers share.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use crate::{calendar::DAY, history::story::Story, json::with};

pub(super) const MONTH: i64 = 30 * DAY;

impl Story {
    /// An id in capitals and digits.
    pub fn code(&mut self, prefix: &str) -> String {
        self.dice.id(prefix).replace('_', "").to_uppercase()
    }

    pub fn price(&mut self) -> i64 {
        self.dice.between(500, 50_000)
    }

    /// Less than all, and at least one minor unit.
    pub fn part_of(&mut self, amount: i64) -> i64 {
        self.dice.between(amount / 4 + 1, amount * 3 / 4)
    }

    pub fn all_or_part_of(&mut self, amount: i64) -> i64 {
        if self.dice.one_in(2) { amount } else { self.part_of(amount) }
    }

    /// A few seconds pass. Every event waits so, which keeps two of them from sharing an instant.
    pub fn soon(&mut self) {
        self.now += self.dice.between(1, 4);
    }

    pub fn days_later(&mut self) {
        self.now += self.dice.between(DAY, 5 * DAY);
    }

    pub fn wait_until(&mut self, time: i64) {
        self.now = self.now.max(time);
    }
}

/// What became of a payment's money.
pub(super) struct Ledger {
    pub id: String,
    /// Its state for as long as nothing is captured.
    pub uncaptured: &'static str,
    pub amount: i64,
    pub captured: i64,
    pub refunded: i64,
}

impl Ledger {
    pub fn new(id: String, amount: i64) -> Self {
        Self { id, uncaptured: "pending", amount, captured: 0, refunded: 0 }
    }

    /// Takes the whole amount. If that is nothing, it was only a check of the card.
    pub fn capture(&mut self) {
        (self.uncaptured, self.captured) = ("authorized", self.amount);
    }

    pub fn kept(&self) -> i64 {
        self.captured - self.refunded
    }

    /// `links` are the further columns that the events tell. A null there is unknown, and is not vouched for.
    pub fn vouch(&self, story: &mut Story, links: Value) {
        let state = match (self.captured, self.refunded) {
            (0, _) => self.uncaptured,
            (_, 0) => "captured",
            _ if self.kept() > 0 => "partially_refunded",
            _ => "refunded",
        };
        let row = json!({
            "id": self.id, "state": state, "currency": story.currency, "amount": self.amount,
            "amount_captured": self.captured, "amount_refunded": self.refunded,
        });
        story.row("payments", with(row, without_nulls(links)));
    }

    pub fn vouch_refund(&self, story: &mut Story, id: &str, state: &str, amount: i64) {
        let row =
            json!({"id": id, "state": state, "payment_id": self.id, "currency": story.currency, "amount": amount});
        story.row("refunds", row);
    }

    /// `taken` only counts if the dispute is lost.
    pub fn vouch_dispute(&self, story: &mut Story, id: &str, state: &str, claim: i64, taken: i64) {
        let row = json!({
            "id": id, "state": state, "payment_id": self.id, "currency": story.currency, "amount": claim,
            "amount_lost": (state == "lost").then_some(taken),
        });
        story.row("disputes", row);
    }
}

/// For the providers that leave out a field that has no value.
pub(super) fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(name, it)| (name, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// A story counts whole seconds, so the fraction is made up from the second.
pub(super) fn instant(time: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(time * 1_000_000 + time * 618_033 % 1_000_000).unwrap_or_default()
}

pub(super) fn seconds(time: i64) -> String {
    instant(time).to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub(super) fn millis(time: i64) -> String {
    instant(time).to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub(super) fn micros(time: i64) -> String {
    instant(time).to_rfc3339_opts(SecondsFormat::Micros, true)
}

pub(super) fn date(time: i64) -> String {
    instant(time).date_naive().to_string()
}
