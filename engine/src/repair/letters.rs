//! What a person can do with dead letters.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use hookfold_log::Log;
use hookfold_projections::{Database, DeadLetter, LetterId, LetterKind};
use tokio::time::sleep;

use crate::{
    control::Commands,
    error::Error,
    feed::CloudEvent,
    records::{Control, MAX_NAMED},
};

const MAX_SEARCHED: u16 = 500;
const SEARCH_TIME: Duration = Duration::from_secs(1);

pub struct Mentions {
    pub letters: Vec<DeadLetter>,
    /// False if only the newest dead events were read.
    pub is_complete: bool,
}

/// An event is decoded again. Any other letter goes back to the worker that made it.
pub(crate) async fn retry(commands: &Commands, letters: &[DeadLetter]) -> Result<(), Error> {
    let mut events = Vec::new();
    let mut others = Vec::new();
    for letter in letters {
        match letter.kind {
            LetterKind::Event => events.push(letter.sequence),
            _ => others.push(letter.id.clone()),
        }
    }
    let replays = events.chunks(MAX_NAMED).map(|sequences| Control::Replay { sequences: sequences.into() });
    let retries = others.chunks(MAX_NAMED).map(|ids| Control::Retry { dead_letters: ids.into() });
    commands.agree_on_definitions().await?;
    commands.submit(replays.chain(retries).collect()).await?;
    commands.wait_for_slow_rows().await
}

pub(crate) async fn dismiss(commands: &Commands, letters: &[DeadLetter]) -> Result<(), Error> {
    let ids: Vec<_> = letters.iter().map(|letter| letter.id.clone()).collect();
    let dismissals = ids.chunks(MAX_NAMED).map(|ids| Control::Dismiss { dead_letters: ids.into() });
    commands.agree_on_definitions().await?;
    commands.submit(dismissals.collect()).await?;
    Ok(())
}

pub(crate) async fn reopen(commands: &Commands, letters: &[DeadLetter]) -> Result<(), Error> {
    let ids: Vec<_> = letters.iter().filter(|it| it.kind == LetterKind::Event).map(|it| it.id.clone()).collect();
    let reopenings = ids.chunks(MAX_NAMED).map(|ids| Control::Retry { dead_letters: ids.into() });
    commands.agree_on_definitions().await?;
    commands.submit(reopenings.collect()).await?;
    Ok(())
}

pub(crate) async fn naming(log: &Log, database: &Database, id: &str, source: Option<&str>) -> Result<Mentions, Error> {
    let quoted = &serde_json::Value::from(id).to_string();
    let newest = database.newest_dead_events(source, MAX_SEARCHED).await?;
    let count = newest.len();
    let read = |letter: DeadLetter| async move {
        let body = log.get(letter.sequence).await.ok()??.record.body;
        Some((String::from_utf8_lossy(&body).contains(quoted), letter))
    };
    let read: Vec<_> = stream::iter(newest).map(read).buffered(16).take_until(sleep(SEARCH_TIME)).collect().await;
    Ok(Mentions {
        is_complete: read.iter().flatten().count() == count && count < MAX_SEARCHED.into(),
        letters: read.into_iter().flatten().filter_map(|(is_named, letter)| is_named.then_some(letter)).collect(),
    })
}

pub(crate) async fn payload_of(log: &Log, database: &Database, letter: &DeadLetter) -> Result<String, Error> {
    match letter.letter_id() {
        Some(LetterId::Push { cursor, .. }) if cursor.event().is_none() => {
            let change = database.change(cursor).await?;
            Ok(change.map(|change| CloudEvent::from(change).to_json()).unwrap_or_default())
        }
        Some(LetterId::MissedRebuild) => Ok(String::new()),
        _ => {
            let stored = log.require(letter.sequence).await?;
            Ok(String::from_utf8_lossy(&stored.record.body).into())
        }
    }
}
