//! A backfill's memory, against a stand-in that makes its objects up as it is asked.

use std::time::Instant;

use axum::Json;
use hookfold_tests::{
    Receiver, System,
    api::{intent, parameter, settings},
};
use serde_json::json;

use crate::measure::{rate, watch};

pub async fn run(count: usize) {
    let api = Receiver::start().await;
    api.answer(move |request| {
        let first = parameter(request, "starting_after")
            .map_or(0, |id| id.trim_start_matches("pi_").parse::<usize>().unwrap() + 1);
        let end = if request.uri.path() == "/v1/payment_intents" { count.min(first + 100) } else { 0 };
        let data: Vec<_> = (first..end).map(|n| intent(&format!("pi_{n}"), "succeeded")).collect();
        Some(Json(json!({"data": data, "has_more": end > 0 && end < count})))
    });
    let system = System::start(&settings("stripe", &api)).await;
    let started = Instant::now();
    let peak = watch(&system, &["backfill", "--source", "stripe"]).await;
    assert_eq!(system.event_count().await, count as u64);
    println!("backfill of {count} objects: {}/s, {peak} MB", rate(count, started));
}
