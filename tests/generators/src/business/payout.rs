//! Automatic payouts: of dollars every Monday, and of euros twice a month.

use std::cmp::Reverse;

use chrono::{Datelike, Weekday};
use serde_json::json;

use super::{
    Payout,
    catalog::Currency,
    ledger::{Kind, Transaction},
    stripe::Stripe,
};
use crate::{
    calendar::{DAY, END, HOUR, START, date},
    json::with,
};

pub fn pay_out_all(stripe: &mut Stripe) {
    for currency in Currency::ALL {
        let destination = stripe.dice.id("ba");
        let mut waiting = stripe.ledger.clone();
        waiting.retain(|transaction| transaction.currency == currency);
        waiting.sort_by_key(|transaction| Reverse(transaction.created));
        for day in (START..END).step_by(DAY as usize).filter(|day| is_payday(currency, *day)) {
            let is_available = |transaction: &Transaction| transaction.available_on <= day;
            let available: Vec<_> = waiting.iter().filter(|transaction| is_available(transaction)).cloned().collect();
            // A balance that is not positive carries over.
            if available.iter().map(Transaction::net).sum::<i64>() > 0 {
                waiting.retain(|transaction| !is_available(transaction));
                pay_out(stripe, currency, &destination, day, &available);
            }
        }
    }
}

fn is_payday(currency: Currency, day: i64) -> bool {
    match currency {
        Currency::Eur => matches!(date(day).day(), 1 | 15),
        Currency::Usd => date(day).weekday() == Weekday::Mon,
    }
}

fn pay_out(stripe: &mut Stripe, currency: Currency, destination: &str, day: i64, transactions: &[Transaction]) {
    let (id, amount) = (stripe.dice.id("po"), transactions.iter().map(Transaction::net).sum::<i64>());
    stripe.now = stripe.dice.daytime(day);
    let own = Transaction::book(stripe, Kind::Payout, &id, currency, -amount);
    let created = json!({
        "id": id, "object": "payout", "status": "in_transit", "reconciliation_status": "in_progress",
        "amount": amount, "currency": currency.code(), "automatic": true, "balance_transaction": own.id,
        "created": stripe.now, "arrival_date": own.available_on, "description": "STRIPE PAYOUT",
        "type": "bank_account", "method": "standard", "source_type": "card", "destination": destination,
        "failure_code": null, "failure_message": null, "failure_balance_transaction": null,
        "original_payout": null, "reversed_by": null, "metadata": {}, "livemode": true,
    });
    stripe.emit("payout.created", &created);

    stripe.now += stripe.dice.between(60, HOUR);
    let reconciled = with(created, json!({"reconciliation_status": "completed"}));
    stripe.emit("payout.reconciliation_completed", &reconciled);

    stripe.now = stripe.dice.daytime(own.available_on);
    stripe.emit("payout.paid", &with(reconciled, json!({"status": "paid"})));

    let listed = [&own].into_iter().chain(transactions).map(|transaction| transaction.to_json(stripe.now));
    stripe.year.balance_transactions.insert(id.clone(), listed.collect());
    let fees = transactions.iter().map(|transaction| transaction.fee).sum();
    let payment_ids = payment_ids(transactions);
    stripe.year.payouts.push(Payout { id, currency: currency.upper_case(), amount, fees, payment_ids });
}

fn payment_ids(transactions: &[Transaction]) -> Vec<String> {
    let ids = transactions.iter().filter_map(|transaction| match &transaction.kind {
        Kind::Charge { payment_intent } => Some(payment_intent.clone()),
        _ => None,
    });
    let mut ids: Vec<_> = ids.collect();
    ids.sort();
    ids
}
