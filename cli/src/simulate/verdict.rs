//! Compares what the system made of the day with what truly happened.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use hookfold_engine::{CloudEvent, Engine, Start};
use hookfold_machines::{Id, Kind};
use hookfold_projections::{ChangeFilter, Columns, Listing, Outcome};
use hookfold_sandbox::history::History;
use itertools::Itertools;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{
    SOURCE,
    faults::see_through,
    rig::Rig,
    subscriber::{Heard, Subscriber},
};

const PATIENCE: Duration = Duration::from_secs(60);

/// Each claim, and what speaks against it.
pub(super) async fn check(
    rig: &mut Rig,
    truth: &History,
    mut subscriber: Subscriber,
) -> Result<[(&'static str, Vec<String>); 4]> {
    let engine = settle(rig).await?;
    let (announced, mut disagreements) = read_outbox(&engine).await?;
    // What it has not heard by then is reported below.
    timeout(PATIENCE, subscriber.heard.wait_for(|heard| heard.len() >= announced.len())).await.ok();
    let rebuilt = see_through(rig, &["rebuild", "--check"], rig.command(&["rebuild", "--check"])?).await;
    disagreements.extend(rebuilt.err().map(|error| error.to_string()));
    rig.ingests.iter_mut().chain(&mut rig.engines).try_for_each(|node| node.check_alive())?;
    let (events, rows) = (check_events(&engine, truth).await?, check_rows(&engine, truth).await?);
    Ok([
        ("every acknowledged event is recorded once", events),
        ("the rows equal the truth", rows),
        (
            "a subscriber heard each change once, and each first-reached state under one id",
            check_feed(&subscriber.heard.borrow(), &announced, truth),
        ),
        ("a rebuild agrees, and none had to correct a row", disagreements),
    ])
}

/// Waits for as long as the engines make progress.
async fn settle(rig: &Rig) -> Result<Engine> {
    let (engine, mut least, mut deadline) = (rig.config.engine().await?, u64::MAX, Instant::now() + PATIENCE);
    while least > 0 {
        if let Some(lag) = engine.vitals().await.ok().map(|it| it.lag).filter(|lag| *lag < least) {
            (least, deadline) = (lag, Instant::now() + PATIENCE);
        }
        ensure!(Instant::now() < deadline, "the engines are stuck, {least} records behind");
        sleep(Duration::from_millis(100)).await;
    }
    Ok(engine)
}

/// The changes' ids, and the corrections among them: a rebuild during the day would heal a fault, and so hide it.
async fn read_outbox(engine: &Engine) -> Result<(Vec<String>, Vec<String>)> {
    let mut corrections = Vec::new();
    let (mut follower, mut ids) = (engine.follow(Start::Oldest, ChangeFilter::default()).await?, Vec::new());
    loop {
        let page = follower.page(1000).await?;
        let corrected = page.changes.iter().filter(|change| change.correction);
        corrections.extend(corrected.map(|it| format!("{} {} was corrected", it.kind, it.entity_id.as_str())));
        ids.extend(page.changes.into_iter().map(|change| CloudEvent::from(change).id));
        if !page.has_more {
            return Ok((ids, corrections));
        }
    }
}

fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value.get(field).and_then(Value::as_str).unwrap_or_default()
}

async fn check_events(engine: &Engine, truth: &History) -> Result<Vec<String>> {
    let ids: Vec<_> = truth.events.iter().map(|event| Id::new(text(event, "id"))).try_collect()?;
    let rows = engine.database().events(Some(SOURCE), &ids).await?;
    let recorded = rows
        .iter()
        .filter(|row| !matches!(row.outcome, Outcome::Dead | Outcome::Rejected))
        .counts_by(|row| row.event_id.clone());
    let times = |id: &Id| recorded.get(id).copied().unwrap_or(0);
    Ok(ids
        .iter()
        .filter(|id| times(id) != 1)
        .map(|id| format!("{} took effect {} times", id.as_str(), times(id)))
        .collect())
}

async fn check_rows(engine: &Engine, truth: &History) -> Result<Vec<String>> {
    let mut rows = HashMap::<_, Columns>::new();
    for &kind in Kind::ALL {
        let mut listing = Listing { kind, equal: Vec::new(), reached: None, after: None, limit: 1000 };
        while let page @ [_, ..] = engine.database().list(&listing).await?.as_slice() {
            for row in page {
                let id = row.get("id").and_then(Value::as_str).context("a row has no id")?;
                listing.after = Some((SOURCE.into(), id.into()));
                rows.insert(format!("{} {id}", kind.table()), row.clone());
            }
        }
    }
    let mut problems = Vec::new();
    for expected in &truth.rows {
        let name = format!("{} {}", text(expected, "table"), text(expected, "id"));
        let Some(row) = rows.remove(&name) else {
            problems.push(format!("{name} is missing"));
            continue;
        };
        let columns = expected.as_object().into_iter().flatten().filter(|(column, _)| *column != "table");
        let wrong = columns.filter(|(column, value)| row.get(*column) != Some(value));
        problems.extend(wrong.map(|(column, value)| format!("{name}: {column} should be {value}")));
    }
    problems.extend(rows.into_keys().map(|name| format!("{name} should not exist")));
    Ok(problems)
}

fn check_feed(heard: &BTreeMap<u64, Heard>, announced: &[String], truth: &History) -> Vec<String> {
    let mut problems = Vec::new();
    if !heard.values().map(|change| &change.id).eq(announced) {
        problems.push(format!(
            "the outbox has {} changes, and {} were heard, or in another order",
            announced.len(),
            heard.len()
        ));
    }
    let mut ids = BTreeMap::<_, BTreeSet<_>>::new();
    for Heard { id, subject, data } in heard.values() {
        for state in &data.first_reached {
            ids.entry(format!("{}s {subject} {state}", data.kind)).or_default().insert(id);
        }
    }
    problems
        .extend(ids.iter().filter(|(_, ids)| ids.len() > 1).map(|(name, ids)| format!("{name} came under {ids:?}")));
    for row in &truth.rows {
        let was_heard = |state| ids.contains_key(&format!("{} {} {state}", text(row, "table"), text(row, "id")));
        let is_paid = text(row, "table") == "payments" && row.get("amount_captured").and_then(Value::as_i64) > Some(0);
        if !was_heard(text(row, "state")) || was_heard("captured") != is_paid {
            problems.push(format!("{} was not announced as it should have been", text(row, "id")));
        }
    }
    problems
}
