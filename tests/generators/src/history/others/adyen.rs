//! Adyen: each event is the outcome of one operation, with that operation's amount. Cards are captured by hand.

use serde_json::{Map, Value, json};

use super::common::{Ledger, instant};
use crate::{calendar::DAY, history::story::Story, json::with};

const CARD: &str = "visa";

struct Payment {
    money: Ledger,
    reference: String,
    method: &'static str,
}

pub fn chapter(story: &mut Story) {
    let (amount, reference) = (story.price(), story.dice.id("order"));
    if story.dice.one_in(6) {
        return order_in_parts(story, amount, &reference);
    }
    // Each attempt is a payment of its own.
    for _ in 0..story.dice.pick(&[0, 0, 0, 1, 2]) {
        let mut refused = Payment::new(story, amount, &reference, CARD);
        refused.authorise(story, false);
        refused.finish(story);
    }
    let kind = story.dice.between(1, 12);
    let method = if kind <= 4 { local_method(story) } else { CARD };
    let mut payment = Payment::new(story, if kind == 5 { 0 } else { amount }, &reference, method);
    match kind {
        1 => {
            story.now += DAY / 2;
            payment.tell(story, "OFFER_CLOSED", json!({}));
            payment.money.uncaptured = "failed";
        }
        2 => {
            payment.tell(story, "PENDING", json!({}));
            story.later();
            if !story.dice.one_in(4) {
                let clears = !story.dice.one_in(3);
                payment.authorise(story, clears);
            }
        }
        3..=5 => payment.authorise(story, true),
        _ => payment.hold(story),
    }
    payment.finish(story);
}

/// These take the money with the authorisation, whatever the capture setting.
fn local_method(story: &Story) -> &'static str {
    match story.currency {
        "PLN" => "blik",
        "SEK" => "swish",
        _ => "ideal",
    }
}

fn notify(story: &mut Story, code: &str, id: &str, amount: i64, more: Value) {
    story.soon();
    let item = json!({
        "eventCode": code, "pspReference": id, "success": "true", "reason": "", "additionalData": {},
        "amount": {"currency": story.currency, "value": amount}, "merchantAccountCode": "SandboxShop",
        "eventDate": instant(story.now + 3600).format("%Y-%m-%dT%H:%M:%S+01:00").to_string(),
    });
    story.send(json!({"live": "false", "notificationItems": [{"NotificationRequestItem": with(item, more)}]}));
}

/// Adyen only has an order when the buyer pays in parts.
fn order_in_parts(story: &mut Story, amount: i64, reference: &str) {
    let (id, first) = (story.code(""), story.part_of(amount));
    notify(story, "ORDER_OPENED", &id, amount, json!({"merchantReference": reference}));
    let (state, count) = story.dice.pick(&[("paid", 2), ("paid", 2), ("open", 1), ("expired", 1), ("expired", 0)]);
    let (mut parts, mut listed) = (Vec::new(), Map::new());
    for (number, amount) in (1..=count).zip([first, amount - first]) {
        let method = story.dice.pick(&[CARD, local_method(story)]);
        let mut part = Payment::new(story, amount, reference, method);
        part.authorise(story, true);
        let major = format!("{} {}.{:02}", story.currency, amount / 100, amount % 100);
        let fields = [
            ("pspReference", &*part.money.id),
            ("paymentAmount", &major),
            ("paymentMethod", method),
            ("success", "true"),
        ];
        listed.extend(fields.map(|(name, value)| (format!("order-{number}-{name}"), value.into())));
        parts.push(part);
    }
    if state == "expired" {
        story.now += DAY;
    }
    if state != "open" {
        let success = (state == "paid").to_string();
        let more = json!({"merchantReference": reference, "success": success, "additionalData": listed});
        notify(story, "ORDER_CLOSED", &id, amount, more);
    }
    // A card is only held when the order closes, and no later event is about the order.
    let is_held = state == "paid" && parts.iter().any(|part| part.method == CARD);
    for mut part in parts {
        let amount = part.money.amount;
        match (state, part.method) {
            ("paid", CARD) => drop(part.capture(story, amount)),
            ("expired", CARD) => part.cancel(story, "CANCELLATION", json!({})),
            ("expired", _) => part.refund(story, "REFUND", amount, json!({})),
            _ => {}
        }
        part.money.vouch(story, json!({"reference": reference}));
    }
    let state = if is_held { "completed" } else { state };
    let row = json!({"id": id, "state": state, "amount": amount, "currency": story.currency, "reference": reference});
    story.row("checkouts", row);
}

impl Payment {
    fn new(story: &mut Story, amount: i64, reference: &str, method: &'static str) -> Self {
        Self { money: Ledger::new(story.code(""), amount), reference: reference.into(), method }
    }

    /// An event under the payment's own id.
    fn tell(&self, story: &mut Story, code: &str, more: Value) {
        let own = json!({"merchantReference": self.reference, "paymentMethod": self.method});
        notify(story, code, &self.money.id, self.money.amount, with(own, more));
    }

    /// An event under the id of a capture, cancellation, refund or dispute.
    fn operate(&self, story: &mut Story, code: &str, id: &str, amount: i64, more: Value) {
        let own = json!({"pspReference": id, "originalReference": self.money.id});
        let amount = json!({"amount": {"currency": story.currency, "value": amount}});
        self.tell(story, code, with(with(own, amount), more));
    }

    fn authorise(&mut self, story: &mut Story, success: bool) {
        let reason = if success { "" } else { "Refused" };
        self.tell(story, "AUTHORISATION", json!({"success": success.to_string(), "reason": reason}));
        self.money.uncaptured = if success { "authorized" } else { "failed" };
        if success && self.method != CARD {
            self.money.capture();
        }
    }

    fn hold(&mut self, story: &mut Story) {
        self.authorise(story, true);
        story.later();
        if story.dice.one_in(8) {
            self.money.amount += story.price();
            let id = story.code("");
            self.operate(story, "AUTHORISATION_ADJUSTMENT", &id, self.money.amount, json!({}));
        }
        let (amount, id) = (self.money.amount, story.code(""));
        let part = story.part_of(amount);
        match story.dice.between(1, 16) {
            1 => self.operate(story, "CAPTURE", &id, amount, json!({"success": "false", "reason": "Internal error"})),
            2 => {
                let code = story.dice.pick(&["CANCELLATION", "TECHNICAL_CANCEL"]);
                self.cancel(story, code, json!({}));
            }
            3 => self.cancel(story, "CANCEL_OR_REFUND", json!({"additionalData": {"modification.action": "cancel"}})),
            4 => self.expire(story),
            5 | 6 => {
                self.capture(story, part);
                story.later();
                if story.dice.one_in(2) {
                    self.capture(story, amount - part);
                } else {
                    self.expire(story);
                }
            }
            // The card scheme rejects the capture, and Adyen tries again.
            7 => {
                let id = self.capture(story, amount);
                story.days_later();
                self.operate(story, "CAPTURE_FAILED", &id, amount, json!({"reason": "Capture failed"}));
                self.money.captured = 0;
                story.later();
                self.capture(story, amount);
            }
            // A refund asked for too early waits for the capture.
            8 => {
                self.operate(story, "POSTPONED_REFUND", &id, part, json!({}));
                self.capture(story, amount);
                self.operate(story, "REFUND", &id, part, json!({}));
                self.money.refunded += part;
                self.money.vouch_refund(story, &id, "succeeded", part);
            }
            _ => drop(self.capture(story, amount)),
        }
    }

    fn capture(&mut self, story: &mut Story, amount: i64) -> String {
        let id = story.code("");
        self.operate(story, "CAPTURE", &id, amount, json!({}));
        self.money.captured += amount;
        id
    }

    fn cancel(&mut self, story: &mut Story, code: &str, more: Value) {
        let id = story.code("");
        self.operate(story, code, &id, self.money.amount, more);
        self.money.uncaptured = "canceled";
    }

    /// The event has the whole authorised amount, even if a part was captured.
    fn expire(&mut self, story: &mut Story) {
        story.now += 28 * DAY;
        self.tell(story, "EXPIRE", json!({}));
        self.money.uncaptured = "canceled";
    }

    fn refund(&mut self, story: &mut Story, code: &str, amount: i64, more: Value) {
        let id = story.code("");
        self.operate(story, code, &id, amount, more);
        self.money.refunded += amount;
        self.money.vouch_refund(story, &id, "succeeded", amount);
    }

    fn fail_to_refund(&self, story: &mut Story, amount: i64) {
        let id = story.code("");
        if story.dice.one_in(2) {
            self.operate(story, "REFUND", &id, amount, json!({"success": "false", "reason": "Insufficient balance"}));
        } else {
            self.operate(story, "REFUND", &id, amount, json!({}));
            story.days_later();
            // These report a failure with `success` "true".
            let code = story.dice.pick(&["REFUND_FAILED", "REFUNDED_REVERSED"]);
            self.operate(story, code, &id, amount, json!({}));
        }
        self.money.vouch_refund(story, &id, "failed", amount);
    }

    fn dispute(&self, story: &mut Story) {
        const ASKED: (&str, &str) = ("REQUEST_FOR_INFORMATION", "Unresponded");
        const NOTIFIED: (&str, &str) = ("NOTIFICATION_OF_CHARGEBACK", "Undefended");
        const TAKEN: (&str, &str) = ("CHARGEBACK", "Undefended");
        const DEFENDED: (&str, &str) = ("INFORMATION_SUPPLIED", "Pending");
        const RETURNED: (&str, &str) = ("CHARGEBACK_REVERSED", "Pending");
        let (state, steps): (_, &[_]) = match story.dice.between(1, 10) {
            1 => ("open", &[ASKED]),
            2 => ("closed", &[ASKED, ("INFORMATION_SUPPLIED", "Responded"), ("REQUEST_FOR_INFORMATION", "Expired")]),
            3 => ("open", &[ASKED, NOTIFIED, TAKEN]),
            4 => ("lost", &[NOTIFIED, TAKEN, ("DISPUTE_DEFENSE_PERIOD_ENDED", "Undefended")]),
            5 => ("lost", &[NOTIFIED, ("CHARGEBACK", "Accepted")]),
            6 => ("under_review", &[NOTIFIED, TAKEN, DEFENDED, RETURNED]),
            7 => ("won", &[NOTIFIED, TAKEN, DEFENDED, RETURNED, ("ISSUER_RESPONSE_TIMEFRAME_EXPIRED", "Won")]),
            8 => ("won", &[NOTIFIED, TAKEN, DEFENDED, RETURNED, ("PREARBITRATION_WON", "Won")]),
            _ => ("lost", &[NOTIFIED, TAKEN, DEFENDED, RETURNED, ("SECOND_CHARGEBACK", "Lost")]),
        };
        let (id, claim) = (story.code(""), story.all_or_part_of(self.money.kept()));
        let mut amount = claim;
        for &(code, status) in steps {
            story.days_later();
            if code == "SECOND_CHARGEBACK" {
                amount = story.all_or_part_of(claim);
            }
            let reason = if code == ASKED.0 { "rfiReasonCode" } else { "chargebackReasonCode" };
            let more = json!({"reason": "Not received", "additionalData": {"disputeStatus": status, reason: "13.1"}});
            self.operate(story, code, &id, amount, more);
        }
        let row = json!({
            "id": id, "state": state, "payment_id": self.money.id, "currency": story.currency,
            "amount_lost": (state == "lost").then_some(amount),
        });
        // After a smaller second chargeback, either amount could be called the claim.
        story.row("disputes", if amount == claim { with(row, json!({"amount": claim})) } else { row });
    }

    fn finish(mut self, story: &mut Story) {
        for _ in 0..story.dice.pick(&[0, 0, 1, 2]) {
            if self.money.kept() == 0 {
                break;
            }
            story.later();
            let amount = story.all_or_part_of(self.money.kept());
            if story.dice.one_in(3) {
                self.fail_to_refund(story, amount);
            } else if amount == self.money.amount && story.dice.one_in(2) {
                let more = json!({"additionalData": {"modification.action": "refund"}});
                self.refund(story, "CANCEL_OR_REFUND", amount, more);
            } else {
                self.refund(story, "REFUND", amount, json!({}));
            }
        }
        if self.method == CARD && self.money.kept() > 0 && story.dice.one_in(2) {
            self.dispute(story);
        }
        self.money.vouch(story, json!({"reference": self.reference}));
    }
}
