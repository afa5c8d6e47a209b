//! Real events from public repositories. They belong to others, so they are read in place.

use std::{collections::HashMap, env, fs, path::PathBuf};

use chrono::DateTime;
use hookfold_machines::{Statement, Time};
use hookfold_providers::{CaptureMode, Ignored, Options};
use hookfold_tests::scenario::provider_named;
use serde_json::{Value, json};

use crate::run::{Decoded, Run, decode};

pub fn folder(provider: &str) -> PathBuf {
    PathBuf::from(env::var_os("HOOKFOLD_SAMPLES").expect("HOOKFOLD_SAMPLES is not set")).join(provider)
}

/// The state that each sample must give, by its event type or else by its object's status.
const STATES: &str = "
    AUTHORISATION=authorized CANCELLATION=canceled CANCEL_OR_REFUND=canceled EXPIRE=canceled CAPTURE=captured
    CAPTURE_FAILED=failed REFUND:true=succeeded REFUND:false=failed REFUND_FAILED=failed CHARGEBACK=open
    NOTIFICATION_OF_CHARGEBACK=open REQUEST_FOR_INFORMATION=open INFORMATION_SUPPLIED=under_review CHARGEBACK_REVERSED=won
    PREARBITRATION_WON=won DISPUTE_DEFENSE_PERIOD_ENDED=lost
    subscriptions.created=active payments.cancelled=canceled payments.chargeback_settled=captured payments.failed=failed
    payments.charged_back=captured payments.paid_out=captured payments.submitted=pending payments.confirmed=captured
    refunds.created=pending transaction.payment_failed=failed CUSTOMER.DISPUTE.RESOLVED=lost invoice.deleted=deleted
    BILLING.SUBSCRIPTION.PAYMENT.FAILED=past_due
    payment/draft=pending payment/ready=pending payment/billed=pending payment/pending=pending payment/past_due=failed
    payment/denied=failed payment/authorized=authorized payment/approved=authorized payment/paid=captured
    payment/completed=captured payment/captured=captured payment/canceled=canceled
    refund/pending_approval=pending refund/pending=pending refund/approved=succeeded refund/completed=succeeded
    refund/processed=succeeded refund/failed=failed
    dispute/open=open dispute/evidence_required=open dispute/under_review=under_review dispute/won=won
    subscription/pending=incomplete subscription/active=active subscription/past_due=past_due subscription/halted=unpaid
    subscription/paused=paused subscription/suspended=paused subscription/canceled=canceled subscription/cancelled=canceled
    invoice/draft=draft invoice/unpaid=open invoice/paid=paid invoice/canceled=void invoice/cancelled=void";

#[test]
#[ignore = "needs HOOKFOLD_SAMPLES, a folder of payloads that is not part of the project"]
fn every_other_providers_sample_gives_its_entity_state_and_amount() {
    for name in hookfold_tests::providers::all().map(|it| it.provider) {
        let provider = provider_named(name);
        let options = Options { capture: Some(CaptureMode::Manual), ..Options::default() };
        let samples = hookfold_tests::json_lines(&fs::read_to_string(folder(name).join("expected.jsonl")).unwrap());
        for of_file in samples.chunk_by(|a, b| a["file"] == b["file"]) {
            let body = fs::read(folder(name).join(of_file[0]["file"].as_str().unwrap())).unwrap();
            let pieces = provider.pieces(&Default::default(), &body, &options);
            assert_eq!(pieces.len(), of_file.len());
            of_file
                .iter()
                .zip(pieces)
                .for_each(|(sample, piece)| check(sample, &Decoded::of(provider, piece, &options)));
        }
    }
}

fn check(sample: &Value, event: &Decoded) {
    let [entity, kind, status] =
        ["entity", "event_type", "provider_status"].map(|it| sample[it].as_str().unwrap_or_default());
    assert!(sample["event_id"].is_null() || sample["event_id"] == event.id.as_str(), "{sample}: {:?}", event.id);
    // The samples' notes are older than orders.
    if entity == "none" && ["CHECKOUT.ORDER.", "order.", "payment_link."].iter().any(|it| kind.starts_with(it)) {
        let rows = Run::of([event]).rows();
        return assert!(rows.iter().any(|row| row["table"] == "checkouts" && row["in_doubt"] == false), "{sample}");
    }
    // They are older than payouts too.
    if kind == "payouts.paid" {
        let rows = Run::of([event]).rows();
        return assert!(rows.iter().any(|row| row["table"] == "payouts" && row["state"] == "paid"), "{sample}");
    }
    if entity == "none" {
        return assert_eq!(event.ignored, Some(Ignored::UntrackedObject), "{sample}");
    }
    let rows = Run::of([event]).rows();
    let row = rows.iter().find(|row| row["table"] == format!("{entity}s") && row["id"] == sample["entity_id"]);
    let row = row.unwrap_or_else(|| panic!("{sample}: {rows:?}"));

    // A capture of zero takes nothing, and does not tell what was authorised.
    if kind == "CAPTURE" && sample["amount_minor"] == 0 {
        return assert_eq!([&row["state"], &row["amount_captured"]], [&json!("authorized"), &json!(0)], "{sample}");
    }
    let states: HashMap<_, _> = STATES.split_whitespace().filter_map(|it| it.split_once('=')).collect();
    let keys = [kind.into(), format!("{kind}:{status}"), format!("{entity}/{}", status.to_lowercase())];
    let expected = json!({
        "state": keys.iter().find_map(|key| states.get(key.as_str())).unwrap_or_else(|| panic!("{sample}")),
        // PayPal's own example is dated in month 19.
        "in_doubt": sample["file"] == "hookdeck--BILLING.SUBSCRIPTION.ACTIVATED.json",
        "currency": sample["currency"],
        if entity == "invoice" { "amount_due" } else { "amount" }: sample["amount_minor"].as_i64().map(i64::abs),
    });
    for (column, value) in expected.as_object().unwrap().iter().filter(|(_, value)| !value.is_null()) {
        assert_eq!(&row[column], value, "{column} of {sample}");
    }
    if ["refund", "dispute"].contains(&entity) {
        assert_eq!(row["payment_id"], sample["payment_id"], "{sample}");
    }
}

/// `expected.jsonl` has a line per file, with fields read off its object and not interpreted.
#[test]
#[ignore = "needs HOOKFOLD_SAMPLES, a folder of payloads that is not part of the project"]
fn every_stripe_sample_gives_its_row_or_is_ignored_for_a_reason() {
    let folder = folder("stripe");
    let lines = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
    let files = fs::read_dir(&folder).unwrap().filter(|it| it.as_ref().unwrap().path().extension().unwrap() == "json");
    assert_eq!(lines.lines().count(), files.count());

    for line in lines.lines() {
        let sample: Value = serde_json::from_str(line).unwrap();
        let file = sample["file"].as_str().unwrap();
        // Samples reuse ids, so each is folded alone.
        let decoded = decode("stripe", [&serde_json::from_slice(&fs::read(folder.join(file)).unwrap()).unwrap()]);
        assert_eq!(sample["event_id"], decoded[0].id.as_str(), "{file}");
        let run = Run::of(&decoded);
        assert_eq!(run.rejections, [].into(), "{file}");

        match (sample["object"].as_str(), expected_row(&sample)) {
            (Some("invoice_payment"), _) => {
                let Statement::InvoicePayment { payment_id } = &decoded[0].facts[0].says else { panic!("{file}") };
                assert_eq!(sample["payment_intent"], payment_id.as_str(), "{file}");
            }
            (_, None) => assert_eq!(decoded[0].ignored, Some(Ignored::UntrackedObject), "{file}"),
            _ if sample["object_id"].is_null() => {
                assert_eq!(decoded[0].ignored, Some(Ignored::ObjectWithoutId), "{file}");
            }
            (_, Some(expected)) => {
                let rows = run.rows();
                let row = rows.iter().find(|row| row["table"] == expected["table"]).expect(file);
                assert!(row["state"].is_string() && row["in_doubt"] == false, "{file}: {row}");
                for (column, value) in expected.as_object().unwrap().iter().filter(|(_, value)| !value.is_null()) {
                    assert_eq!(&row[column], value, "{file}: {column}");
                }
            }
        }
    }
}

/// `None` for an object that has no table. A null says nothing.
fn expected_row(sample: &Value) -> Option<Value> {
    let (amount, intent) = (&sample["amount"], &sample["payment_intent"]);
    let mut row = match sample["object"].as_str()? {
        "payment_intent" => json!({"table": "payments", "amount": amount}),
        "charge" => json!({
            "table": "payments", "amount": amount, "amount_captured": sample["amount_captured"],
            "amount_refunded": sample["amount_refunded"],
        }),
        "refund" => json!({"table": "refunds", "amount": amount, "payment_id": intent}),
        "dispute" => json!({"table": "disputes", "amount": amount, "payment_id": intent}),
        "invoice" => json!({"table": "invoices", "amount_due": amount, "subscription_id": sample["subscription"]}),
        "payout" => json!({"table": "payouts", "amount": amount}),
        "checkout.session" => json!({"table": "checkouts", "amount": amount, "payment_id": intent}),
        "subscription" => {
            let end = sample["current_period_end"].as_i64().and_then(|end| DateTime::from_timestamp(end, 0));
            json!({"table": "subscriptions", "current_period_end": end.map(|end| Time::try_from(end).unwrap())})
        }
        _ => return None,
    };
    row["id"] = if sample["object"] == "charge" && !intent.is_null() { intent } else { &sample["object_id"] }.clone();
    row["provider_status"] = sample["provider_status"].clone();
    row["currency"] = sample["currency"].as_str().map(str::to_uppercase).into();
    row["customer_id"] = sample["customer"].clone();
    Some(row)
}
