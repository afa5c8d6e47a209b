//! Mends stored facts that cannot be read.

use itertools::Itertools;

use super::{tables::Tables, writer::Writer};
use crate::{
    error::Error,
    records::{Erased, MAX_NAMED},
};

/// Writes the facts of these records again, from the log. The work that met them is then tried again.
pub(super) async fn repair_facts(writer: &mut Writer, spoiled: &[u64]) -> Result<(), Error> {
    let sequences = spoiled.iter().copied().take(MAX_NAMED).collect_vec();

    tracing::warn!(first = sequences.first(), count = sequences.len(), "repairing stored facts from the log");
    let Tables { log, database, registry, .. } = &writer.tables;
    let erased = Erased::load(database).await?;
    let definitions = registry.current();
    let mut facts = Vec::new();
    for event in writer.keeping_lease(erased.decode_again(log, &sequences, &definitions)).await? {
        facts.extend(event.fact_rows(&event.row()));
    }
    let mut commit = writer.begin(writer.mark(), definitions).await?;
    commit.tx.replace_facts(&sequences, &facts).await?;
    commit.finish().await?;
    writer.compare_with_feed().await
}
