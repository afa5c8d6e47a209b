//! What the servers can do with no hookfold in between.

use std::time::Instant;

use async_nats::{
    HeaderMap,
    jetstream::{Context, consumer::pull::OrderedConfig, stream::Config},
};
use axum::body::Bytes;
use futures_util::StreamExt;
use hookfold_machines::Kind;
use hookfold_tests::{Corpus, System};
use sqlx::{AssertSqlSafe, Connection};

use crate::measure::Figures;

/// With a stream on the subject `raw`.
pub async fn stream(system: &System) -> Context {
    let jetstream = system.jetstream().await;
    let config =
        Config { name: "RAW".into(), subjects: vec!["raw".into()], allow_atomic_publish: true, ..Config::default() };
    jetstream.create_stream(config).await.unwrap();
    jetstream
}

/// The tables hold what `events` events made.
pub async fn measure(system: &System, corpus: &Corpus, events: usize, figures: &mut Figures) {
    let (jetstream, body, started) = (stream(system).await, Bytes::from(corpus.event(0)), Instant::now());
    let publish = async |_| drop(jetstream.publish("raw", body.clone()).await.unwrap().await.unwrap());
    futures_util::stream::iter(0..5000).for_each_concurrent(50, publish).await;
    figures.note_rate("Ceiling: single publishes, 50 in flight", 5000, started);

    let started = Instant::now();
    for (batch, place) in (0..100).flat_map(|batch| (1..=250).map(move |place| (batch, place))) {
        let mut headers = HeaderMap::new();
        headers.insert("Nats-Batch-Id", batch.to_string());
        headers.insert("Nats-Batch-Sequence", place.to_string());
        if place < 250 {
            jetstream.client().publish_with_headers("raw", headers, body.clone()).await.unwrap();
        } else {
            headers.insert("Nats-Batch-Commit", "1");
            jetstream.publish_with_headers("raw", headers, body.clone()).await.unwrap().await.unwrap();
        }
    }
    figures.note_rate("Ceiling: atomic batches of 250", 25_000, started);

    let (started, consumer) = (Instant::now(), jetstream.create_consumer_on_stream(OrderedConfig::default(), "RAW"));
    consumer.await.unwrap().messages().await.unwrap().take(30_000).for_each(async |it| drop(it.unwrap())).await;
    figures.note_rate("Ceiling: reading", 30_000, started);
    inserts(system, events, figures).await;
}

/// The final rows, ready-made, into empty twins of the tables, in as many transactions as the engine's batches.
async fn inserts(system: &System, events: usize, figures: &mut Figures) {
    let others = ["events", "facts", "transitions", "movements", "subscription_history", "milestones", "changes"];
    let (batches, mut db, mut tables) = (events / 1000, system.connect().await, Vec::new());
    system.execute("create schema plain").await;
    for table in Kind::BUILT_IN.iter().map(|kind| kind.table()).chain(others) {
        system.execute(&format!("create table plain.{table} (like hookfold.{table} including all)")).await;
        let sql = format!(
            "select array_agg(it)::text from (select it, ntile({batches}) over () from hookfold.{table} it) parts group by ntile order by ntile"
        );
        let parts: Vec<String> = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut db).await.unwrap();
        tables.push((format!("insert into plain.{table} select * from unnest($1::text::plain.{table}[])"), parts));
    }
    let started = Instant::now();
    for batch in 0..batches {
        let mut tx = db.begin().await.unwrap();
        for (sql, rows) in tables.iter().filter_map(|(sql, parts)| Some((sql, parts.get(batch)?))) {
            sqlx::query(AssertSqlSafe(sql.as_str())).bind(rows).execute(&mut *tx).await.unwrap();
        }
        tx.commit().await.unwrap();
    }
    figures.note_rate("Ceiling: plain inserts of the same rows", events, started);
}
