//! Real Stripe events from public repositories. They belong to others, so they are read in place.

use std::{env, fs, path::PathBuf};

use chrono::DateTime;
use hookfold_machines::{Statement, Time};
use hookfold_providers::Ignored;
use serde_json::{Value, json};

use crate::run::{Run, decode};

/// `expected.jsonl` has a line per file, with fields read off its object and not interpreted.
#[test]
#[ignore = "needs HOOKFOLD_SAMPLES, a folder of payloads that is not part of the project"]
fn every_stripe_sample_gives_its_row_or_is_ignored_for_a_reason() {
    let folder = PathBuf::from(env::var_os("HOOKFOLD_SAMPLES").expect("HOOKFOLD_SAMPLES is not set")).join("stripe");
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
