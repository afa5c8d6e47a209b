//! Brings services up to date after tables were filled again from the feed.

use crate::{control::Commands, error::Error, feed::Published, projector::Tables, records::Control};

/// Announces the rows that are not what services were last told, once the tables have caught up with the feed.
pub(super) async fn announce_amendments(commands: &Commands) -> Result<(), Error> {
    let Tables { log, database, .. } = &commands.live;
    while !database.owed_amendments(1).await?.is_empty() {
        let published = Published::read(log).await?;
        if published.is_ahead_of(database.checkpoint().await?.sequence) || database.is_rebuild_due().await? {
            break;
        }
        commands.submit(vec![Control::Amend]).await?;
    }
    Ok(())
}
