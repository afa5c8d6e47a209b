//! Random facts about a few related objects. Most histories are impossible, and many have ties.

use hookfold_machines::{
    Kind,
    kind::{BuiltIn, Column, ColumnType},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Map, Value, json};

use super::facts::{Event, Schema, image, schema_of, step, time};

pub const EVENTS: usize = 10;
pub const OF_PAYMENTS: [Kind; 6] =
    [Kind::PAYMENT, Kind::PAYMENT, Kind::PAYMENT, Kind::REFUND, Kind::REFUND, Kind::DISPUTE];
const PAYMENT_CLAIMS: [&str; 12] = [
    "pending",
    "authorized",
    "shows_hold",
    "captured",
    "captured",
    "shows_capture",
    "shows_capture",
    "partially_refunded",
    "refunded",
    "failed",
    "canceled",
    "released",
];

/// In the order of arrival.
pub fn history(seed: u64) -> Vec<Event> {
    history_within(schema_of(Kind::BUILT_IN), EVENTS, seed)
}

/// Half of the histories are of payments, with their refunds and disputes, if the schema has those.
pub fn history_within(schema: Schema, length: usize, seed: u64) -> Vec<Event> {
    let all = Vec::from_iter(schema.iter().map(|(kind, _)| *kind));
    let mut dice = Dice { rng: StdRng::seed_from_u64(seed), schema };
    let kinds = &match all.contains(&Kind::PAYMENT) && dice.one_in(2) {
        true => OF_PAYMENTS.into(),
        false => vec![dice.pick(&all)],
    };

    let habits = Habits::of(&mut dice);
    let mut second = 0;
    let mut events = Vec::new();
    for number in 0..length {
        second += dice.pick(&[-3, -1, 0, 0, 1, 1, 2, 3]);
        let kind = dice.pick(kinds);
        let mut facts = vec![dice.observation(kind, second, &habits)];
        if habits.has_sequences && !dice.one_in(12) {
            facts[0]["sequence"] = json!(number as i64 + dice.pick(&[-1, 0, 0, 1]));
        }
        if dice.one_in(8) {
            let kind = dice.pick(kinds);
            let mut copy = dice.observation(kind, second, &habits);
            copy["says"]["observed"]["occasion"] = json!("copy");
            facts.extend((copy["id"] != facts[0]["id"]).then_some(copy));
        }
        if dice.one_in(12) {
            facts = vec![dice.link(kind, second)];
        }
        events.push(Event::among(kinds, number, facts));
    }
    events
}

/// What one provider's events have in common.
struct Habits {
    has_sequences: bool,
    captures: &'static [Option<&'static str>],
    refund_total: Option<&'static str>,
    repayment: &'static str,
}

impl Habits {
    fn of(dice: &mut Dice) -> Self {
        Self {
            has_sequences: dice.one_in(5),
            captures: dice.pick(&[
                &[None][..],
                &[Some("total"), Some("total_so_far")],
                &[None, Some("operation"), Some("operation")],
                &[None, Some("operation"), Some("unreported")],
            ]),
            refund_total: dice.pick(&[None, Some("refunds"), Some("with_released_hold")]),
            repayment: dice.pick(&["may_be_released_hold", "may_be_lost_dispute"]),
        }
    }
}

struct Dice {
    rng: StdRng,
    schema: Schema,
}

impl Dice {
    fn one_in(&mut self, times: u32) -> bool {
        self.rng.random_ratio(1, times)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())].clone()
    }

    fn id(&mut self, kind: Kind) -> String {
        format!("{kind}_{}", self.pick(&[1, 1, 1, 2]))
    }

    fn link(&mut self, kind: Kind, second: i64) -> Value {
        let says = match kind.built_in() {
            Some(BuiltIn::Invoice) => json!({"invoice_payment": {"payment_id": self.id(Kind::PAYMENT)}}),
            _ => json!({"reference": {"kind": kind, "reference": self.pick(&["order 1", "order 2"])}}),
        };
        json!({"kind": kind, "id": self.id(kind), "at": time(second), "says": says})
    }

    fn observation(&mut self, kind: Kind, second: i64, habits: &Habits) -> Value {
        let mut now = self.image(kind);
        now["evidence"] = self.evidence(kind, &now["claim"], habits);
        let mut fact = step(&self.id(kind), second, now);
        let charge = self.pick(&["charge_1", "charge_2"]);
        let payment = json!({"payment": self.id(Kind::PAYMENT)});
        let is_charge = kind == Kind::PAYMENT && self.one_in(2);
        if is_charge {
            fact["id"] = json!(charge);
        }

        let observed = &mut fact["says"]["observed"];
        observed["occasion"] = json!(self.pick(&["created", "step", "step", "step", "update", "update", "fetched"]));
        observed["common"] = json!({
            "reference": self.pick(&[None, Some("own")]),
            "created_at": self.pick(&[Value::Null, time(-5), time(second)]),
        });
        if self.one_in(3) {
            observed["coverage"] = json!({"part": {"cleared": self.pick(&[&[][..], &["amount"], &["reference"]])}});
        }
        if self.one_in(4) {
            observed["before"] = self.image(kind);
        }
        if is_charge {
            observed["subject"] = json!("charge");
            observed["parent"] = if self.one_in(6) { Value::Null } else { payment };
        } else if kind.description().parent().is_some() {
            observed["parent"] = self.pick(&[payment.clone(), payment, json!({"charge": charge}), Value::Null]);
        }
        fact
    }

    fn image(&mut self, kind: Kind) -> Value {
        let claim = if kind == Kind::PAYMENT { self.pick(&PAYMENT_CLAIMS) } else { self.pick(&kind.states()) };
        let (_, columns) = self.schema.iter().find(|(known, _)| *known == kind).unwrap().clone();
        let values: Map<_, _> = columns.iter().map(|it| (it.name.into(), self.value(it))).collect();
        let mut image = image(kind, claim, values.into());
        if self.one_in(20) {
            image["claim"] = Value::Null;
        }
        image
    }

    fn value(&mut self, column: &Column) -> Value {
        match column.column_type {
            _ if self.one_in(4) => Value::Null,
            ColumnType::Money | ColumnType::Count => json!(self.pick(&[0, 30, 70, 100, 100])),
            ColumnType::SignedMoney => json!(self.pick(&[-30, 0, 70, 100])),
            ColumnType::Currency => json!("EUR"),
            ColumnType::Id | ColumnType::Text => json!(self.pick(&["a", "a", "a", "b"])),
            ColumnType::Ids => json!([self.pick(&["a", "b"])]),
            ColumnType::Boolean => json!(self.one_in(4)),
            ColumnType::Time => time(self.pick(&[100, 100, 200])),
            _ => Value::Null,
        }
    }

    fn evidence(&mut self, kind: Kind, claim: &Value, habits: &Habits) -> Value {
        let is_reversal = self.one_in(3);
        match kind.built_in() {
            Some(BuiltIn::Payment) => {
                let reversal = match claim.as_str() {
                    Some("failed") if is_reversal => Some("capture_failed"),
                    Some("pending") if is_reversal => Some("capture_suspended"),
                    _ => None,
                };
                json!({"capture": self.pick(habits.captures), "refund_total": habits.refund_total, "reversal": reversal})
            }
            Some(BuiltIn::Refund) => json!({"repayment": self.one_in(3).then_some(habits.repayment)}),
            Some(BuiltIn::Dispute) => json!({
                "dispute_stage": self.pick(&[None, Some("inquiry"), Some("chargeback")]),
                "reversal": is_reversal.then_some("reopened"),
            }),
            Some(BuiltIn::Invoice) => json!({"reversal": is_reversal.then_some("reopened")}),
            _ => json!({}),
        }
    }
}
