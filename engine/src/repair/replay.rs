//! Decodes stored events again, with today's code and definitions.

use chrono::Utc;
use hookfold_projections::{self as projections, Counts, Database, Difference, EventFilter, Outcome};

use crate::{
    control::Commands,
    error::Error,
    projector::{Corrector, Reach, Revision, Tables, add_counts},
    records::{Control, Erased, MAX_NAMED},
    runtime::Progress,
    sources::Definitions,
};

#[derive(Default)]
pub struct Replayed {
    pub events: usize,
    pub changed: Counts,
}

pub(crate) async fn replay(
    commands: &Commands,
    filter: &EventFilter,
    progress: Progress<'_>,
) -> Result<Replayed, Error> {
    let live = &commands.live;
    commands.agree_on_definitions().await?;
    live.catch_up().await?;
    let definitions = live.registry.refresh().await?;
    let submit = async |sequences| commands.submit(vec![Control::Replay { sequences }]).await;
    let replayed = in_pages::<Error>(&live.database, filter, progress, &definitions, submit).await?;
    commands.wait_for_slow_rows().await?;
    Ok(replayed)
}

pub(crate) async fn preview<E: From<Error> + From<projections::Error>>(
    live: &Tables,
    filter: &EventFilter,
    progress: Progress<'_>,
    mut each: impl FnMut(Difference) -> Result<(), E>,
) -> Result<Replayed, E> {
    let Tables { log, database, registry, sources, .. } = live;
    let definitions = registry.overlaid_with(sources).await?;
    let erased = Erased::load(database).await?;
    in_pages(database, filter, progress, &definitions, async |sequences| {
        let events = erased.decode_again(log, &sequences, &definitions).await?;
        let revision =
            Revision::of_records(&mut database.begin_reading().await?, &events, |_, _| true, Reach::All).await?;
        let mut corrector = Corrector::preview(definitions.clone());
        for difference in corrector.correct(revision).await?.differences {
            each(difference)?;
        }
        Ok(corrector.counts)
    })
    .await
}

async fn in_pages<E: From<Error> + From<projections::Error>>(
    database: &Database,
    filter: &EventFilter,
    progress: Progress<'_>,
    definitions: &Definitions,
    mut replay: impl AsyncFnMut(Vec<u64>) -> Result<Counts, E>,
) -> Result<Replayed, E> {
    // Without an end, a replay would chase live traffic.
    let filter = EventFilter { received_until: filter.received_until.or(Some(Utc::now())), ..filter.clone() };
    let mut replayed = Replayed::default();
    let mut after = 0;
    // Counting the events would cost a scan, so progress goes by their places in the log.
    let (mut first, end) = (None, database.checkpoint().await?.sequence);
    loop {
        let sequences = database.sequences(&filter, after, MAX_NAMED).await?;
        let Some(&last) = sequences.last() else { return Ok(replayed) };
        let mut events = database.begin_reading().await?.events_at(&sequences).await?.into_values();
        if let Some(event) = events.find(|it| it.outcome != Outcome::Dead && !definitions.governs(&it.source)) {
            let source =
                event.source.parse().map_err(|_| projections::Error::UnreadableRow("a source's name".into()))?;
            return Err(Error::Undefined(source).into());
        }
        replayed.events += sequences.len();
        add_counts(&mut replayed.changed, replay(sequences).await?);
        after = last;
        let first = *first.get_or_insert(last);
        progress(last - first, end.max(last) - first);
    }
}
