//! Leaves a server that is cut off from its cluster.
//!
//! Such a server keeps its clients' connections alive, and can store nothing for them. For a while it even
//! answers reads, from a log that is behind. So only a write that was stored counts as a sign of life.

use std::time::Duration;

use async_nats::connection::State;
use tokio::time::{Instant, sleep, timeout};

use crate::{Error, Log, connection::TIMEOUT, streams::POSITIONS};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Short enough that two wrong servers in a row are left within 15 s.
const PATIENCE: Duration = Duration::from_secs(4);
/// The client picks a server at random, and may pick the same one.
const MAX_PICKS: usize = 12;

impl Log {
    /// Runs for as long as the connection is in use.
    pub(crate) async fn avoid_cut_off_servers(self) {
        let mut alive_at = Instant::now();
        loop {
            sleep(LOOK_EVERY).await;
            let may_be_cut_off = self.is_in_cluster() && self.client.connection_state() == State::Connected;
            if !may_be_cut_off || self.writes.has_stored_within(LOOK_EVERY) || self.reaches_cluster().await {
                alive_at = Instant::now();
            } else if alive_at.elapsed() >= PATIENCE {
                let server = self.client.server_info().server_name;
                tracing::warn!(server, "nothing can be stored through this NATS server; trying another");
                self.change_server().await;
                alive_at = Instant::now();
            }
        }
    }

    /// By the last server's greeting, so it holds between two connections too.
    pub fn is_in_cluster(&self) -> bool {
        self.client.server_info().cluster.is_some()
    }

    async fn reaches_cluster(&self) -> bool {
        match timeout(LOOK_EVERY, self.write_probe()).await {
            Ok(Err(Error::NoAnswer)) => {
                matches!(timeout(LOOK_EVERY, self.stream(POSITIONS)).await, Ok(Err(Error::NotMigrated)))
            }
            Ok(Err(Error::Unavailable(_))) | Err(_) => false,
            // Even a refusal is the cluster's answer.
            Ok(_) => true,
        }
    }

    pub(crate) async fn change_server(&self) {
        let left = self.client.server_info().server_id;
        for _ in 0..MAX_PICKS {
            self.client.force_reconnect().await.ok();
            // A flush ends once it is connected again.
            timeout(TIMEOUT, self.client.flush()).await.ok();
            if self.client.server_info().server_id != left {
                return;
            }
        }
    }
}
