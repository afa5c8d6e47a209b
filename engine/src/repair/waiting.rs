//! Folds the events that came before their source had a definition.

use hookfold_log::SourceName;
use itertools::Itertools;

use crate::{
    control::Commands,
    error::Error,
    records::{Control, MAX_NAMED, WAITS_FOR_DEFINITION},
    sources::Definitions,
};

/// The tables must have come as far as `definitions`, so that no more of their sources' events begin to wait.
pub(super) async fn fold_waiting_events(commands: &Commands, definitions: &Definitions) -> Result<(), Error> {
    let sources = definitions.names().map(SourceName::as_str).collect_vec();
    let mut after = 0;
    loop {
        let sequences = commands.live.database.dead_events_of(&sources, WAITS_FOR_DEFINITION, after, MAX_NAMED).await?;
        let Some(&last) = sequences.last() else { return Ok(()) };
        commands.submit(vec![Control::Replay { sequences }]).await?;
        after = last;
    }
}
