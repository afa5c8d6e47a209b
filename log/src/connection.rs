//! Connecting to NATS.

use std::{path::PathBuf, sync::Arc, time::Duration};

use async_nats::{ConnectOptions, Event, ServerAddr, connection::State, jetstream::ContextBuilder};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use tokio::{select, sync::watch, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Log, batch::MAX_ATOMIC};

/// Providers give up after 5 s, and should hear our 503 before that.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(3);

/// Where NATS is, and how to get in.
#[derive(Debug, Clone, Default)]
pub struct Access {
    /// It may hold a user and a password, or a token.
    pub url: SecretString,
    pub credentials_file: Option<PathBuf>,
    /// Naming one requires TLS.
    pub ca_file: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity_files: Option<(PathBuf, PathBuf)>,
    /// Each server's monitoring port.
    pub monitors: Vec<reqwest::Url>,
}

impl Log {
    /// For a command: fails if NATS cannot be reached now.
    pub async fn connect(access: &Access) -> Result<Self, Error> {
        let log = Self::open(access, ConnectOptions::new()).await?;
        if log.is_in_cluster() && log.jetstream.query_account().await.is_err() {
            log.change_server().await;
        }
        Ok(log)
    }

    /// For a role, which may start before NATS does: waits for the first try only, and keeps trying.
    pub async fn connect_in_background(access: &Access) -> Result<Self, Error> {
        let (failures, mut failed) = watch::channel(());
        let options = ConnectOptions::new().retry_on_initial_connect().event_callback(move |event| {
            match event {
                Event::Connected => tracing::info!("connected to NATS"),
                Event::Disconnected | Event::ServerError(_) => tracing::warn!(%event, "lost NATS; reconnecting"),
                Event::ClientError(_) => {
                    tracing::warn!(%event, "cannot connect to NATS; trying again");
                    failures.send_replace(());
                }
                _ => tracing::debug!(%event, "NATS"),
            }
            async {}
        });
        let log = Self::open(access, options).await?;
        // Or a healthy start would refuse its first requests, and log errors. A flush ends once it is connected.
        select! { _ = timeout(TIMEOUT, log.client.flush()) => {}, _ = failed.changed() => {} }
        let failover = AbortOnDropHandle::new(tokio::spawn(log.clone().avoid_cut_off_servers()));
        Ok(Self { _failover: Some(Arc::new(failover)), ..log })
    }

    async fn open(access: &Access, mut options: ConnectOptions) -> Result<Self, Error> {
        let servers: Result<Vec<ServerAddr>, _> =
            access.url.expose_secret().split(',').map(|url| url.trim().parse()).collect();
        let servers = servers.map_err(|_| Error::BadUrl)?;

        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => options.user_and_password(decode(user), decode(password)),
            Some((token, None)) => options.token(decode(token)),
            None => options,
        };
        if let Some(path) = &access.credentials_file {
            options = options
                .credentials_file(path)
                .await
                .map_err(|error| Error::BadCredentials(error.kind().to_string()))?;
        }
        if let Some(path) = &access.ca_file {
            options = options.add_root_certificates(path.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = &access.identity_files {
            options = options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
        }
        let client = options
            .name("hookfold")
            .connection_timeout(TIMEOUT)
            .ping_interval(Duration::from_secs(2))
            .reconnect_delay_callback(|attempts| Duration::from_millis(100) * attempts.saturating_sub(1).min(10) as u32)
            .connect(servers)
            .await?;
        let jetstream = ContextBuilder::new().timeout(TIMEOUT).ack_timeout(TIMEOUT).build(client.clone());
        Ok(Self {
            client,
            jetstream,
            monitors: access.monitors.as_slice().into(),
            writes: Arc::default(),
            max_atomic: Arc::new(MAX_ATOMIC.into()),
            _failover: None,
        })
    }

    /// The client would queue a request until it reconnects. Callers want to know now.
    pub(crate) fn require_connection(&self) -> Result<(), Error> {
        match self.client.connection_state() {
            State::Connected => Ok(()),
            _ => Err(Error::unavailable("not connected")),
        }
    }
}
