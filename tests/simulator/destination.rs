//! A service that has the changes of one source pushed to it, and that can be down.

use std::{collections::HashSet, net::SocketAddr};

use anyhow::Result;
use axum::{Json, Router, http::StatusCode};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use crate::subscriber::Received;

pub(crate) struct Destination {
    pub address: SocketAddr,
    pub is_down: watch::Sender<bool>,
    /// The ids of the changes that it has accepted.
    pub taken: watch::Receiver<HashSet<String>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Destination {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let (is_down, outage) = watch::channel(false);
        let (accepted, taken) = watch::channel(HashSet::new());
        let router = Router::new().fallback(async move |Json(change): Json<Received>| {
            if *outage.borrow() {
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            accepted.send_if_modified(|ids| ids.insert(change.id));
            StatusCode::OK
        });
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { address, is_down, taken, _server: AbortOnDropHandle::new(server) })
    }
}
