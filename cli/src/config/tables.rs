//! Every key of the file, as types.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::{NonZeroU8, NonZeroU16, NonZeroU32},
    path::PathBuf,
    time::Duration,
};

use bytesize::ByteSize;
use hookfold_engine::{Accounts, CheckoutMode, ContentType, Include, Refetch, Retention};
use hookfold_log::SourceName;
use hookfold_machines::{
    Currency, Time,
    derived::{Entitlements, Sales},
};
use hookfold_projections::Schema;
use hookfold_providers::{
    CaptureMode, Catalog, EntityMapping, EventMapping, Options, ProjectionDefinition, Provider, Scheme,
};
use serde::Deserialize;

use super::{network::Network, secret::Secret};

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Postgres {
    pub(super) url: Option<Secret>,
    pub schema: Schema,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Ingest {
    pub listen: SocketAddr,
    pub metrics_listen: Option<SocketAddr>,
    pub max_body: ByteSize,
    pub(super) trusted_proxies: Vec<Network>,
}

impl Default for Ingest {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            metrics_listen: None,
            max_body: ByteSize::mib(1),
            trusted_proxies: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Admin {
    pub listen: SocketAddr,
    pub(super) token: Option<Secret>,
    pub(super) read_tokens: Vec<Secret>,
}

impl Default for Admin {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8081).into(), token: None, read_tokens: Vec::new() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Engine {
    pub(super) batch_size: NonZeroU16,
}

impl Default for Engine {
    fn default() -> Self {
        Self { batch_size: NonZeroU16::MIN.saturating_add(999) }
    }
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub(super) struct Changes {
    #[serde(with = "humantime_serde")]
    pub retention: Option<Duration>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub(super) struct Payloads {
    pub retention: Option<Retention>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub(super) struct Reports {
    pub time_zone: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Telemetry {
    pub log_format: Option<LogFormat>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Json,
    Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Alerts {
    pub(super) url: Option<Secret>,
    pub(super) format: Format,
    pub(super) secrets: Vec<Secret>,
    #[serde(with = "humantime_serde")]
    pub(super) repeat_after: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    Json,
    Slack,
}

impl Default for Alerts {
    fn default() -> Self {
        Self { url: None, format: Format::Json, secrets: Vec::new(), repeat_after: Duration::from_hours(1) }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a url and a key")]
pub struct Api {
    pub(super) url: Option<Secret>,
    pub(super) key: Secret,
    /// As the provider has it, for `doctor`.
    pub(super) endpoint: Option<String>,
    pub(super) requests_per_second: Option<NonZeroU32>,
    pub(super) max_attempts: Option<NonZeroU8>,
    #[serde(default, with = "humantime_serde")]
    pub(super) first_retry: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    pub(super) timeout: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a url and secrets")]
pub struct Destination {
    pub(super) url: Secret,
    pub(super) secrets: Vec<Secret>,
    #[serde(default)]
    pub(super) sources: Vec<String>,
    #[serde(default)]
    pub(super) kinds: Vec<String>,
    #[serde(default)]
    pub(super) reached: Vec<String>,
    #[serde(default)]
    pub(super) modes: Vec<CheckoutMode>,
    #[serde(default)]
    pub(super) include: Vec<Include>,
    pub(super) events: Option<Vec<String>>,
    pub(super) sign_as: Option<SignAs>,
    #[serde(default)]
    pub(super) content_type: ContentType,
    pub(super) max_attempts: Option<NonZeroU8>,
    #[serde(default, with = "humantime_serde")]
    pub(super) first_retry: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    pub(super) timeout: Option<Duration>,
    pub(super) concurrency: Option<NonZeroU8>,
}

/// A second signature, beside hookfold's own.
#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
pub(super) enum SignAs {
    Provider,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Nats {
    pub(super) url: Option<Secret>,
    pub data_dir: Option<PathBuf>,
    pub(super) credentials_file: Option<PathBuf>,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) certificate_file: Option<PathBuf>,
    pub(super) key_file: Option<PathBuf>,
    pub(super) monitor_urls: Vec<url::Url>,
    pub assume_synced: bool,
    pub replicas: Option<usize>,
    #[serde(with = "humantime_serde")]
    pub(super) duplicate_window: Option<Duration>,
    pub max_bytes: Option<ByteSize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a provider and secrets")]
pub struct SourceTable {
    pub(super) provider: String,
    #[serde(default)]
    pub(super) secrets: Vec<Secret>,
    pub(super) path: Option<SourceName>,
    pub(super) livemode: Option<bool>,
    #[serde(default, deserialize_with = "crate::time::deserialize")]
    pub(super) live_since: Option<Time>,
    #[serde(default)]
    pub(super) announce_since: AnnounceSince,
    pub(super) reference_key: Option<String>,
    #[serde(default)]
    pub(super) reference_keys: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) extra: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) respond: hookfold_ingest::Respond,
    pub(super) allow_from: Option<Vec<Network>>,
    pub(super) basic_auth: Option<Secret>,
    pub(super) api: Option<Api>,
    pub(super) refetch: Option<Refetch>,
    /// How often, or never.
    pub(super) catch_up: Option<Retention>,
    #[serde(default)]
    pub(super) line_items: bool,
    pub(super) accounts: Option<Accounts>,
    pub(super) public_url: Option<String>,
    pub(super) capture: Option<CaptureMode>,
    pub(super) settlement_currency: Option<Currency>,
    pub(super) certificate_file: Option<PathBuf>,
    pub(super) signature: Option<Scheme>,
    pub(super) event: Option<EventMapping>,
    #[serde(default)]
    pub(super) entities: Vec<EntityMapping>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table like { checkout = 2027-01-01 }")]
pub(super) struct AnnounceSince {
    #[serde(deserialize_with = "crate::time::deserialize")]
    pub checkout: Option<Time>,
    #[serde(deserialize_with = "crate::time::deserialize")]
    pub payout: Option<Time>,
}

/// One endpoint of one provider.
pub struct Source {
    pub provider: Provider,
    pub options: Options,
    /// For the keys that are no part of its definition.
    pub(super) table: SourceTable,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    #[serde(skip)]
    pub path: PathBuf,
    pub nats: Nats,
    pub postgres: Postgres,
    pub ingest: Ingest,
    pub admin: Admin,
    pub engine: Engine,
    pub telemetry: Telemetry,
    pub(super) changes: Changes,
    pub(super) payloads: Payloads,
    pub(super) alerts: Alerts,
    pub(super) reports: Reports,
    #[serde(rename = "sources")]
    pub(super) source_tables: BTreeMap<SourceName, SourceTable>,
    /// `source_tables`, once their providers are known.
    #[serde(skip)]
    pub sources: BTreeMap<SourceName, Source>,
    pub(super) destinations: BTreeMap<SourceName, Destination>,
    pub(super) projections: BTreeMap<String, ProjectionDefinition>,
    pub(super) sales: BTreeMap<SourceName, Sales>,
    pub(super) entitlements: BTreeMap<SourceName, Entitlements>,
    /// The program's, with `projections`, `sales` and `entitlements`.
    #[serde(skip)]
    pub catalog: Catalog,
}
