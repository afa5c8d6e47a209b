//! How long each report takes, with the rows of so many events.

use std::time::Instant;

use hookfold_generators::{ApiVersion, business::Year};
use hookfold_tests::{Receiver, System, api};
use serde_json::Value;

use crate::measure::Figures;

const TABLES: &str = "
    payments movements subscriptions subscription_history collection_pauses invoices invoice_lines payouts balance_entries
    invoice_periods billed_spans";

/// One generated year is folded, and its rows are copied under other ids, each copy a second later than the last.
pub async fn run(count: usize) {
    let (year, api) = (Year::generate(1, ApiVersion::Basil), Receiver::start().await);
    let objects = api::objects_of(&year);
    api.answer(move |request| Some(api::answer(&objects, request)));
    let system = System::start(&api::settings("stripe", &api)).await;
    let node = system.spawn("serve").await;
    node.flood("stripe", &year.events).await;
    system.settle_fetches().await;

    let copies = count / system.last_sequence().await as usize;
    for table in TABLES.split_whitespace() {
        let columns = format!(
            "select string_agg(case
               when data_type = 'text' and column_name ~ '(^|_)id$' then column_name || ' || ''.'' || n'
               when data_type like 'timestamp%' then column_name || ' + make_interval(secs => n)'
               else quote_ident(column_name) end, ', ' order by ordinal_position)
             from information_schema.columns where (table_schema, table_name) = ('hookfold', '{table}')"
        );
        // An earlier release lacks some.
        let Value::String(columns) = system.value(&columns).await else { continue };
        let copy = format!("select {columns} from generate_series(1, {copies}) n, hookfold.{table}");
        system.execute(&format!("insert into hookfold.{table} {copy}")).await;
        system.execute(&format!("vacuum analyze hookfold.{table}")).await;
        println!("{table}: {} rows", system.value(&format!("select count(*) from hookfold.{table}")).await);
    }

    let mut figures = Figures::default();
    for _ in 0..5 {
        for report in ["money", "mrr", "payouts", "recovery"] {
            for (period, month) in [("the year", "2025"), ("a month", "2025-06")] {
                let started = Instant::now();
                system.run(&["report", report, "--month", month, "--csv"]).await;
                figures.note(&format!("Report {report} for {period}, ms"), started.elapsed().as_millis() as f64);
            }
        }
        let started = Instant::now();
        system.query("select * from hookfold.billed_mrr_by_month").await;
        figures.note("The view billed_mrr_by_month, with default settings, ms", started.elapsed().as_millis() as f64);
        let started = Instant::now();
        let status = node.get("/money?month=2025-12").await.status();
        figures.note(&format!("The console's page, answered with {status}, ms"), started.elapsed().as_millis() as f64);
    }
    figures.print();
}
