//! Runs ingest and the engine until a signal, then lets them finish what they have in hand.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use axum::{Router, routing::get, serve::ListenerExt};
use hookfold_engine::Engine;
use hookfold_log::Log;
use tokio::{
    net::TcpListener,
    select,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    config::Config,
    telemetry::{self, RenderMetrics},
};

/// Shorter than the 30 s that Kubernetes allows.
const DRAIN: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub enum Role {
    Ingest,
    Engine,
}

pub struct Roles {
    tasks: JoinSet<Result<()>>,
    stop: CancellationToken,
    render_metrics: RenderMetrics,
}

/// Is cancelled by SIGINT or SIGTERM.
pub fn stop_signal() -> Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        drop(guard);
    });
    Ok(stop)
}

impl Roles {
    /// Returns once the ports are open. The servers need not be up yet.
    pub async fn start(config: &Config, roles: &[Role], stop: CancellationToken) -> Result<Self> {
        let mut running = Self { tasks: JoinSet::new(), stop, render_metrics: telemetry::start_metrics()? };
        for role in roles {
            // One each, so that a backlog on its way to the engine does not delay an acknowledgement.
            let log = Log::connect_in_background(&config.nats_url()?).await;
            let log = log.with_context(|| config.path.display().to_string())?;
            match role {
                Role::Ingest => running.start_ingest(config, log).await?,
                Role::Engine => running.start_engine(config, log).await?,
            }
        }
        Ok(running)
    }

    async fn start_ingest(&mut self, config: &Config, log: Log) -> Result<()> {
        let router = hookfold_ingest::router(log, config.ingest_settings()?).await?;
        self.serve(config, "ingest.listen", config.ingest.listen, router).await?;
        if let Some(address) = config.ingest.metrics_listen {
            let render = self.render_metrics.clone();
            let router = Router::new().route("/metrics", get(async move || render()));
            self.serve(config, "ingest.metrics_listen", address, router).await?;
        }
        Ok(())
    }

    async fn start_engine(&mut self, config: &Config, log: Log) -> Result<()> {
        let engine = Engine::new(log, config.database()?, config.engine_settings()?);
        let (render_metrics, stop) = (self.render_metrics.clone(), self.stop.clone());
        let settings = hookfold_admin::Settings { tokens: config.tokens()?, render_metrics, stop };
        let router = hookfold_admin::router(engine.for_readers(), settings);
        self.serve(config, "admin.listen", config.admin.listen, router).await?;
        let stop = self.stop.clone();
        self.tasks.spawn(async move { Ok(engine.run(stop).await?) });
        Ok(())
    }

    async fn serve(&mut self, config: &Config, key: &str, address: SocketAddr, router: Router) -> Result<()> {
        let listener = TcpListener::bind(address).await.map_err(|error| {
            config.fault(key, format!("cannot listen on {address} ({error}); free that port, or choose another"))
        })?;
        tracing::info!(port = key, address = %listener.local_addr()?, "listening");
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let server = axum::serve(listener, router).with_graceful_shutdown(self.stop.clone().cancelled_owned());
        self.tasks.spawn(async { Ok(server.await?) });
        Ok(())
    }

    /// Waits for the signal, or for a role to fail, and drains the rest.
    pub async fn finish(mut self) -> Result<()> {
        let first = self.stop.run_until_cancelled(self.tasks.join_next()).await.flatten();
        self.stop.cancel();
        tracing::info!("stopping");
        let rest = timeout(DRAIN, self.tasks.join_all()).await.unwrap_or_else(|_| {
            tracing::warn!("gave up waiting; what was not acknowledged or committed will be done again");
            Vec::new()
        });
        first.transpose()?.into_iter().chain(rest).collect()
    }
}
