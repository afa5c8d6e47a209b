//! A generated year of a business, whose figures are known from its story.

use hookfold_generators::{ApiVersion, business::Year};
use hookfold_tests::{Receiver, System, api, json_lines, scenario::shuffled};
use serde_json::{Value, json};

fn cents(amount: &Value) -> Value {
    amount.as_f64().map(|amount| (amount * 100.0).round() as i64).into()
}

/// Every figure of the reports that is not the true one.
async fn errors_in(system: &System, year: &Year, args: &[&str]) -> Vec<String> {
    let rows = json_lines(&system.run(&[&["report", "--json"], args].concat()).await);
    let mut errors = Vec::new();
    for it in &year.months {
        let month = it.month.format("%Y-%m").to_string();
        let figures = [
            ("mrr", "mrr", it.mrr),
            ("mrr", "subscriptions", it.subscriptions),
            ("mrr", "new_mrr", it.new),
            ("mrr", "expansion_mrr", it.expansion),
            ("mrr", "contraction_mrr", it.contraction),
            ("mrr", "churned_mrr", it.churned),
            ("mrr", "reactivated_mrr", it.reactivated),
            ("money", "captured", it.captured),
            ("money", "refunded", it.refunded),
            ("money", "disputed", it.disputed),
            ("money", "net", it.net),
            ("money", "fees", it.fees),
            ("recovery", "failed_invoices", it.failed_invoices),
            ("recovery", "recovered_invoices", it.recovered_invoices),
        ];
        for (report, column, truth) in figures {
            let is_its =
                |row: &&Value| row["report"] == report && row["month"] == month && row["currency"] == it.currency;
            let is_count = column == "subscriptions" || report == "recovery";
            let reported =
                rows.iter().find(is_its).map(|row| if is_count { row[column].clone() } else { cents(&row[column]) });
            if reported.as_ref().unwrap_or(&json!(0)) != truth {
                errors.push(format!("{month} {} {column}: {} for {truth}", it.currency, json!(reported)));
            }
        }
    }
    for it in &year.payouts {
        let row = rows.iter().find(|row| row["id"] == it.id).unwrap();
        let reported =
            json!([row["state"], row["currency"], cents(&row["amount"]), cents(&row["fees"]), row["adds_up"]]);
        if reported != json!(["paid", it.currency, it.amount, it.fees, true]) {
            errors.push(format!("{row} for {it:?}"));
        }
    }
    errors
}

async fn comes_out_exact(seed: u64, version: ApiVersion, order: impl Fn(&[Value]) -> Vec<&Value>) {
    let (year, api) = (Year::generate(seed, version), Receiver::start().await);
    let objects = api::objects_of(&year);
    api.answer(move |request| Some(api::answer(&objects, request)));
    let system = System::start(&api::settings("stripe", &api)).await;
    let node = system.spawn("serve").await;
    node.flood("stripe", order(&year.events)).await;
    system.settle_fetches().await;
    assert_eq!(errors_in(&system, &year, &[]).await, [""; 0], "seed {seed}");

    let in_payouts = "
        select json_build_array(payout_id, array_agg(payment_id order by payment_id)) from hookfold.balance_entries
        where category = 'payment' group by payout_id";
    let in_payouts = system.column(in_payouts).await;
    for payout in year.payouts.iter().filter(|payout| !payout.payment_ids.is_empty()) {
        assert!(in_payouts.contains(&json!([payout.id, payout.payment_ids])), "{payout:?}");
    }
    let unbalanced = "
        select i.id from hookfold.invoices i join hookfold.invoice_lines l on (l.source, invoice_id) = (i.source, i.id)
        group by i.source, i.id
        having not lines_complete or total is distinct from sum(amount - l.discount + l.tax - tax_included)";
    assert_eq!(system.column(unbalanced).await, [""; 0]);
    assert_eq!(system.column("select id from hookfold.rows_in_doubt").await, [""; 0]);

    // What was fetched is in the log, so a copy needs no API.
    drop(api);
    system.run(&["rebuild", "--into", "copy"]).await;
    assert_eq!(errors_in(&system, &year, &["--in", "copy"]).await, [""; 0], "seed {seed}");
    assert!(system.run(&["rebuild"]).await.contains("changed nothing"));
}

/// `HOOKFOLD_YEARS` asks for more than one.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("HOOKFOLD_YEARS").map_or(1, |count| count.parse::<u64>().unwrap().max(1))
}

#[tokio::test]
async fn a_shuffled_year_before_basil_comes_out_exact() {
    for seed in seeds() {
        comes_out_exact(2 * seed + 1, ApiVersion::Acacia, |events| shuffled(events, seed)).await;
    }
}

#[tokio::test]
async fn a_year_in_basil_comes_out_exact_backwards() {
    for seed in seeds() {
        comes_out_exact(2 * seed + 2, ApiVersion::Basil, |events| events.iter().rev().collect()).await;
    }
}
