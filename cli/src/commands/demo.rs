//! `hookfold dev --demo`: the worst that a provider does, and what comes of it.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result};
use chrono::Utc;
use hookfold_engine::Timeline;
use hookfold_machines::Kind;
use serde_json::Value;
use tokio::time::timeout;

use super::{fold::print_tables, send::Sender, show::print_events};
use crate::{config::Config, output::say};

pub const SOURCE: &str = "demo";
pub const REFERENCE: &str = "order-1001";
const REFERENCES: [&str; 3] = [REFERENCE, "order-1002", "order-1003"];
const HISTORY: &str = include_str!("demo.jsonl");

pub async fn run(config: &Config) -> Result<()> {
    let log = config.log().await?;
    let database = config.database()?.with_kinds(config.catalog.kinds());
    let sender = Sender::new(config, SOURCE, None)?;
    let mut progress = log.watch_progress().await?;
    say!("Sending {} Stripe events backwards, and then all of them again.\n", HISTORY.lines().count())?;
    let events = ending_now()?;
    for event in events.iter().rev().chain(events.iter().rev()) {
        sender.post(event.to_string().into()).await?;
    }
    let last = log.last_sequence().await?;
    let folded = timeout(Duration::from_secs(30), progress.wait_for(|it| it.checkpoint >= last)).await.map(drop);
    folded.context("the engine did not fold the demo; its log lines above say why")?;

    let mut entities = BTreeSet::new();
    for reference in REFERENCES {
        entities.extend(database.find(reference).await?.into_iter().filter(|entity| entity.source == SOURCE));
    }
    let mut timelines = Vec::new();
    for entity in entities {
        timelines.extend(Timeline::of(&entity, &database).await?.map(|timeline| (entity, timeline)));
    }
    timelines.sort_by_key(|(entity, _)| entity.kind != Kind::SALE);
    print_tables(timelines.iter().map(|(entity, timeline)| (entity.kind, timeline.row.clone())))?;
    if let Some((entity, timeline)) = timelines.iter().find(|(entity, _)| entity.kind == Kind::PAYMENT) {
        say!("The events behind {}, each counted once and put back in order:", entity.id.as_str())?;
        print_events(&timeline.events, &Default::default())?;
    }
    Ok(say!()?)
}

/// With its own dates, the subscription would be overdue.
fn ending_now() -> Result<Vec<Value>> {
    let mut events = HISTORY.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let last = events.iter().filter_map(|event| event.get("created")?.as_i64()).max().unwrap_or_default();
    let seconds = Utc::now().timestamp() - last;
    events.iter_mut().for_each(|event| postpone(event, seconds));
    Ok(events)
}

fn postpone(value: &mut Value, seconds: i64) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| postpone(item, seconds)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match field.as_i64() {
                    Some(time) if ["created", "current_period_end"].contains(&name.as_str()) => {
                        *field = (time + seconds).into()
                    }
                    _ => postpone(field, seconds),
                }
            }
        }
        _ => {}
    }
}
