//! Runs ingest and the engine until a signal, then lets them finish what they have in hand.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{Router, routing::get, serve::ListenerExt};
use futures_util::FutureExt;
use hookfold_engine::Engine;
use hookfold_log::Log;
use tokio::{
    net::{TcpListener, TcpSocket},
    select,
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    config::Config,
    reload::{Reloadable, Triggers},
    telemetry::Telemetry,
};

/// Enough for a body that takes its 10 s and an append that takes its 3 s. The process ends within 15 s.
const DRAIN: Duration = Duration::from_secs(13);

/// Connections that wait to be accepted.
const BACKLOG: u32 = 4096;

#[derive(Clone, Copy)]
pub enum Role {
    Ingest,
    Engine,
}

pub struct Roles {
    tasks: JoinSet<Result<()>>,
    stop: CancellationToken,
    telemetry: Telemetry,
    reloadable: Reloadable,
}

/// Is cancelled by SIGINT or SIGTERM.
pub fn stop_signal() -> Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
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
        let mut running =
            Self { tasks: JoinSet::new(), stop, telemetry: Telemetry::start()?, reloadable: Reloadable::default() };
        // Each connection takes a file descriptor, and the usual soft limit is 1,024.
        rlimit::increase_nofile_limit(1 << 16)?;
        for role in roles {
            // One each, so that a backlog on its way to the engine does not delay an acknowledgement.
            let log = Log::connect_in_background(&config.nats_access()?).await;
            let log = log.with_context(|| config.path.display().to_string())?;
            if running.reloadable.log.is_none() {
                log.check_none_unsynced().await.with_context(|| config.path.display().to_string())?;
                config.check_new_sources(&log).await?;
                config.check_is_not_abandoned(&log).await?;
                running.reloadable.log = Some(log.clone());
            }
            match role {
                Role::Ingest => {
                    config.check_intake(&log).await?;
                    running.start_ingest(config, log)?;
                }
                Role::Engine => running.start_engine(config, log)?,
            }
        }
        Ok(running)
    }

    fn start_ingest(&mut self, config: &Config, log: Log) -> Result<()> {
        let settings = self.reloadable.ingest.insert(watch::Sender::new(config.ingest_settings()?.into())).subscribe();
        let listener = listen(config, "ingest.listen", config.ingest.listen)?;
        let stop = self.stop.clone();
        self.tasks.spawn(async { Ok(hookfold_ingest::serve(listener, log, settings, stop).await?) });
        if let Some(address) = config.ingest.metrics_listen {
            let render = self.telemetry.render_metrics.clone();
            let router = Router::new().route("/metrics", get(async move || render()));
            self.serve(config, "ingest.metrics_listen", address, router)?;
        }
        Ok(())
    }

    fn start_engine(&mut self, config: &Config, log: Log) -> Result<()> {
        let engine = Engine::new(log, config.database()?, config.engine_settings()?);
        let render_metrics = self.telemetry.render_metrics.clone();
        let stop = self.stop.clone();
        let current =
            hookfold_admin::Current { engine: Arc::new(engine.for_readers()), tokens: Arc::new(config.tokens()?) };
        let (worker, admin) = self.reloadable.engine.insert((watch::Sender::new(engine), watch::Sender::new(current)));
        if self.telemetry.pushes_metrics {
            let gauges = stop.clone().run_until_cancelled_owned(refresh_gauges(admin.subscribe()));
            self.tasks.spawn(gauges.map(|_| Ok(())));
        }
        let worker = worker.subscribe();
        let router = hookfold_admin::router(admin.subscribe(), hookfold_admin::Settings { render_metrics, stop });
        self.serve(config, "admin.listen", config.admin.listen, router)?;
        self.tasks.spawn(run_engine(worker, self.stop.clone()));
        Ok(())
    }

    fn serve(&mut self, config: &Config, key: &str, address: SocketAddr, router: Router) -> Result<()> {
        let listener = listen(config, key, address)?.tap_io(|connection| drop(connection.set_nodelay(true)));
        // A bare router would be copied, with all its routes, for each connection.
        let server = axum::serve(listener, router.into_make_service())
            .with_graceful_shutdown(self.stop.clone().cancelled_owned());
        self.tasks.spawn(async { Ok(server.await?) });
        Ok(())
    }

    /// Waits for the signal, or for a role to fail, and drains the rest.
    pub async fn finish(mut self, triggers: Triggers, load: impl Fn() -> Result<Config>) -> Result<()> {
        let first = select! {
            first = self.stop.run_until_cancelled(self.tasks.join_next()) => first.flatten(),
            () = self.reloadable.reload_on(triggers, load) => None,
        };
        self.stop.cancel();
        tracing::info!("stopping");
        let rest = timeout(DRAIN, self.tasks.join_all()).await.unwrap_or_else(|_| {
            tracing::warn!("gave up waiting; what was not acknowledged or committed will be done again");
            Vec::new()
        });
        self.telemetry.finish().await;
        first.transpose()?.into_iter().chain(rest).collect()
    }
}

fn listen(config: &Config, key: &str, address: SocketAddr) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let listener = bind().map_err(|error| {
        config.fault(key, format!("cannot listen on {address} ({error}); free that port, or choose another"))
    })?;
    tracing::info!(port = key, address = %listener.local_addr()?, "listening");
    Ok(listener)
}

/// With new settings it finishes its batch, and starts again from its checkpoint.
async fn run_engine(mut engines: watch::Receiver<Engine>, stop: CancellationToken) -> Result<()> {
    while !stop.is_cancelled() {
        let engine = engines.borrow_and_update().clone();
        let turn = stop.child_token();
        let mut run = Box::pin(engine.run(turn.clone()));
        select! {
            biased;
            Ok(()) = engines.changed() => {
                turn.cancel();
                run.await?;
            }
            result = &mut run => result?,
        }
    }
    Ok(())
}

async fn refresh_gauges(admin: watch::Receiver<hookfold_admin::Current>) {
    loop {
        let engine = admin.borrow().engine.clone();
        engine.record_gauges().await;
        sleep(Duration::from_secs(5)).await;
    }
}
