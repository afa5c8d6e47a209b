//! The real binary on real servers, private to one test.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_nats::jetstream;
use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};
use hookfold_machines::Kind;
use hookfold_providers::{Catalog, Draft, Options, PrivateKey, Secret};
use hookfold_servers::{Nats, Postgres, Process, free_port};
use reqwest::{Client, RequestBuilder, Response, Url};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, types::Json};
use tempfile::TempDir;

use crate::{
    basics::PUSH_SECRET, eventually, http, keys::RSA, output_of, sign_in::quick_verifier, until, within_patience,
};

pub const PUBLIC_URL: &str = "https://shop.example.com/hooks";

/// Hexadecimal, as Adyen needs.
pub const SECRET: &str = "5ec2e75ec2e7";

/// It also runs on the tables of a release that parked nothing.
const HAS_PARKED: &str = "
    select case when to_regclass('hookfold.parked_objects') is null then false
    else query_to_xml('table hookfold.parked_objects', false, true, '')::text <> '' end";

/// The binary, as `cargo test --workspace` has just built it. `HOOKFOLD_UNDER_TEST` names another, to show
/// that a test fails without its fix.
pub fn under_test() -> PathBuf {
    env::var_os("HOOKFOLD_UNDER_TEST").map_or_else(|| built("hookfold"), PathBuf::from)
}

/// A program of the same build. Tests and benchmarks are one folder further down.
pub fn built(name: &str) -> PathBuf {
    let own = env::current_exe().unwrap();
    own.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().join(name)
}

pub fn hookfold() -> Command {
    command_of(&under_test())
}

fn command_of(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_remove("RUST_LOG");
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_")) {
        command.env_remove(name);
    }
    command
}

pub struct System {
    pub nats: Nats,
    pub postgres: Postgres,
    program: Mutex<PathBuf>,
    variables: Mutex<BTreeMap<String, String>>,
    folder: TempDir,
}

/// A running role.
pub struct Node {
    pub process: Process,
    pub ingest: String,
    pub admin: String,
    pub http: Client,
}

impl System {
    /// Migrated, with the sources `stripe` and `generic`, and whatever `settings` adds in dotted keys.
    pub async fn start(settings: &str) -> Self {
        let system = Self::unmigrated(settings);
        let url = Url::parse(&system.postgres.url()).unwrap();
        system.execute(&format!("alter role postgres password '{}'", quick_verifier(url.password().unwrap()))).await;
        system.run(&["migrate"]).await;
        system
    }

    pub fn unmigrated(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let nats = Nats::start(&folder.path().join("nats"), free_port().unwrap()).unwrap();
        let postgres = Postgres::start(&folder.path().join("postgres"), free_port().unwrap()).unwrap();
        let system = Self { nats, postgres, program: under_test().into(), variables: Mutex::default(), folder };
        system.configure(settings);
        system
    }

    /// Takes effect for what starts afterwards.
    pub fn configure(&self, settings: &str) {
        let (nats, monitor, postgres) = (self.nats.url(), self.nats.monitor_url(), self.postgres.url());
        let servers = format!("nats.url = '{nats}'\nnats.monitor_urls = ['{monitor}']\npostgres.url = '{postgres}'\n");
        let sources = Self::source("stripe", "stripe") + &Self::source("generic", "generic");
        self.write("hookfold.toml", servers + &sources + settings);
    }

    /// Another binary for what starts afterwards.
    pub fn use_program(&self, program: PathBuf) {
        *self.program.lock().unwrap() = program;
    }

    /// For what starts afterwards.
    pub fn set_variable(&self, name: &str, value: &str) {
        self.variables.lock().unwrap().insert(name.into(), value.into());
    }

    /// The settings of one more source. It is live, if its events cannot say.
    pub fn source(name: &str, provider: &str) -> String {
        let is_told = ["gocardless", "paddle", "paypal", "razorpay", "square"].contains(&provider);
        Self::bare_source(name, provider)
            + &if is_told { format!("sources.{name}.livemode = true\n") } else { String::new() }
    }

    pub fn bare_source(name: &str, provider: &str) -> String {
        format!("sources.{name}.provider = '{provider}'\nsources.{name}.secrets = ['{SECRET}']\n")
    }

    /// The settings of the custom source `acme`. `entities` are inline tables, with commas between them.
    pub fn custom_source(entities: &str) -> String {
        format!(
            "[sources.acme]
            provider = 'custom'
            secrets = ['{PUSH_SECRET}']
            signature.scheme = 'standard_webhooks'
            event = {{ type = '/type', time = '/at' }}
            entities = [{entities}]"
        )
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = command_of(&self.program.lock().unwrap());
        command.current_dir(self.folder()).envs(&*self.variables.lock().unwrap()).args(args);
        command
    }

    /// Runs a command that must succeed, and returns its stdout.
    pub async fn run(&self, args: &[&str]) -> String {
        let output = self.output(args).await;
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must fail, and returns its stderr.
    pub async fn refusal(&self, args: &[&str]) -> String {
        let output = self.output(args).await;
        assert!(matches!(output.status.code(), Some(1 | 2)), "{args:?} ended with {}", output.status);
        String::from_utf8(output.stderr).unwrap()
    }

    pub async fn output(&self, args: &[&str]) -> Output {
        output_of(self.command(args)).await
    }

    /// Starts a command in the background.
    pub fn background(&self, command: &mut Command) -> Process {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        Process::spawn(command, &self.folder().join(format!("{}.log", STARTED.fetch_add(1, Ordering::Relaxed))))
            .unwrap()
    }

    /// Starts `ingest`, `engine` or `serve` on ports of its own, and waits until it is ready.
    pub async fn spawn(&self, role: &str) -> Node {
        let node = self.spawn_unready(role);
        for address in [(role != "engine").then_some(&node.ingest), (role != "ingest").then_some(&node.admin)] {
            let Some(address) = address else { continue };
            node.wait_until_ready(address).await;
        }
        node
    }

    pub fn spawn_unready(&self, role: &str) -> Node {
        self.spawn_with(role, &[])
    }

    /// With these variables, and without waiting until it is ready.
    pub fn spawn_with(&self, role: &str, variables: &[(&str, &str)]) -> Node {
        let [ingest, admin] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port().unwrap()));
        let mut command = self.command(&[role]);
        command.env("HOOKFOLD_INGEST__LISTEN", &ingest).env("HOOKFOLD_ADMIN__LISTEN", &admin);
        let mut process = self.background(command.envs(variables.iter().copied()));
        let ports = if role == "serve" { 2 } else { 1 };
        process.wait_until("hookfold", |process| process.log().matches("listening").count() >= ports).unwrap();
        let http = http().build().unwrap();
        Node { process, ingest: format!("http://{ingest}"), admin: format!("http://{admin}"), http }
    }

    pub async fn jetstream(&self) -> jetstream::Context {
        jetstream::new(async_nats::connect(self.nats.url()).await.unwrap())
    }

    pub async fn last_sequence(&self) -> u64 {
        self.jetstream().await.get_stream("HOOKFOLD_EVENTS").await.unwrap().cached_info().state.last_sequence
    }

    /// Waits until the tables reflect the whole log. On a busy machine that takes long, so only a standstill fails.
    pub async fn settle(&self) {
        let last = self.last_sequence().await;
        let checkpoint = async || self.value("select sequence from hookfold.checkpoint").await.as_u64();
        let mut reached = None;
        while reached < Some(last) {
            let next = async || checkpoint().await.filter(|now| Some(*now) != reached);
            reached = Some(eventually("the engine gains on the log", next).await);
        }
        until("no slow aggregate is behind", async || self.value(HAS_PARKED).await == false).await;
    }

    /// Waits until the provider has been asked for all that is wanted, and its answers are in the tables.
    pub async fn settle_fetches(&self) {
        until("nothing is left to fetch", async || {
            self.settle().await;
            let idle_at = "select sequence from hookfold.checkpoint where not exists (select from hookfold.fetches)";
            self.value(idle_at).await == self.last_sequence().await
        })
        .await;
    }

    pub async fn connect(&self) -> PgConnection {
        within_patience("Postgres answers", PgConnection::connect(&self.postgres.url())).await.unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        let mut db = self.connect().await;
        within_patience("the statement ends", sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut db)).await.unwrap();
    }

    /// The rows of a query as JSON, with times as hookfold writes them. `row_version` is left out, as no two folds agree on it.
    pub async fn query(&self, sql: &str) -> Vec<Value> {
        let sql = format!("select replace(to_json(it)::text, '+00:00\"', 'Z\"')::json from ({sql}) it");
        let mut db = self.connect().await;
        let rows = within_patience("the query ends", sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut db)).await;
        let mut rows: Vec<Value> = rows.unwrap().into_iter().map(|Json(row)| row).collect();
        rows.iter_mut().filter_map(Value::as_object_mut).for_each(|row| _ = row.remove("row_version"));
        rows
    }

    /// The one column of a query's rows.
    pub async fn column(&self, sql: &str) -> Vec<Value> {
        let rows = self.query(&format!("select * from ({sql}) as it (value)")).await;
        rows.into_iter().map(|mut row| row["value"].take()).collect()
    }

    /// The one value that a query gives, or null.
    pub async fn value(&self, sql: &str) -> Value {
        self.column(sql).await.pop().unwrap_or_default()
    }

    /// Every entity of every source, each with its `table`, in a fixed order.
    pub async fn rows(&self) -> Vec<Value> {
        self.rows_in("hookfold").await
    }

    pub async fn rows_in(&self, schema: &str) -> Vec<Value> {
        self.rows_of(Kind::BUILT_IN, schema).await
    }

    pub async fn rows_of(&self, kinds: &[Kind], schema: &str) -> Vec<Value> {
        let mut rows = Vec::new();
        for table in kinds.iter().map(|kind| kind.table()) {
            rows.extend(
                self.query(&format!("select '{table}' as table, * from {schema}.{table} order by source, id")).await,
            );
        }
        rows
    }
}

impl Node {
    /// A request signed as of `at`. The source's name starts with its provider's.
    pub fn signed(&self, source: &str, body: &[u8], secret: &str, at: DateTime<Utc>) -> RequestBuilder {
        let provider = Catalog::built_in().providers().find(|provider| source.starts_with(provider.name())).unwrap();
        let (secret, mut options) = (Secret::new(secret.into(), None).unwrap(), Options::default());
        options.public_url = Some(PUBLIC_URL.into());
        let key = source.starts_with("paypal").then(|| PrivateKey::from_pem(RSA.private_key.as_bytes()).unwrap());
        let draft = Draft { body, now: at, secret: &secret, options: &options, private_key: key.as_ref() };
        let hookfold_providers::Signed { headers, body } = provider.sign(&draft).unwrap();
        let request = self.http.post(format!("{}/webhooks/{source}", self.ingest)).body(body);
        headers.into_iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    pub async fn post(&self, source: &str, body: impl AsRef<[u8]>) -> Response {
        self.signed(source, body.as_ref(), SECRET, Utc::now()).send().await.unwrap()
    }

    /// Posts the events one after another. Each must be acknowledged.
    pub async fn deliver<'a>(&self, source: &str, events: impl IntoIterator<Item = &'a Value>) {
        for event in events {
            let expected = if source.starts_with("paddle") { 200 } else { 204 };
            assert_eq!(self.post(source, event.to_string()).await.status(), expected);
        }
    }

    pub async fn get(&self, path: &str) -> Response {
        self.http.get(format!("{}{path}", self.admin)).send().await.unwrap()
    }

    /// The body of an answer that must be a 200.
    pub async fn json(&self, path: &str) -> Value {
        let answer = self.get(path).await;
        assert!(answer.status() == 200, "{path}: {}", answer.text().await.unwrap());
        answer.json().await.unwrap()
    }

    pub async fn status_of(&self, url: &str) -> Option<u16> {
        Some(self.http.get(url).send().await.ok()?.status().as_u16())
    }

    pub async fn wait_until_ready(&self, url: &str) {
        until("the role is ready", async || self.status_of(&format!("{url}/readyz")).await == Some(200)).await;
    }

    /// Waits until `/readyz` fails, for a cause that has `words`.
    pub async fn wait_until_unready(&self, url: &str, words: &str) {
        until(&format!("/readyz fails with {words:?}"), async || {
            let answer = self.http.get(format!("{url}/readyz")).send().await.unwrap();
            answer.status() == 503 && answer.text().await.unwrap().contains(words)
        })
        .await;
    }

    /// As [`Node::deliver`], fifty at a time.
    pub async fn flood<'a>(&self, source: &str, events: impl IntoIterator<Item = &'a Value>) {
        stream::iter(events).for_each_concurrent(50, |event| self.deliver(source, [event])).await;
    }

    /// Delivers it as a provider would: again, until it is acknowledged.
    pub async fn deliver_patiently(&self, source: &str, event: &Value) {
        until("the event is stored", async || self.post(source, event.to_string()).await.status().is_success()).await;
    }

    pub fn address(&self) -> &str {
        self.ingest.trim_start_matches("http://")
    }

    /// A field of `/proc/PID/status`, such as `VmHWM:`, in MB.
    pub fn memory_mb(&self, field: &str) -> u64 {
        crate::status_mb(self.process.id(), field)
    }

    /// Waits for a line of its log that has all of `words`.
    pub async fn logged(&self, words: &[&str]) {
        let has_all = |line: &str| words.iter().all(|word| line.contains(word));
        until(&format!("the log has {words:?}"), async || self.process.log().lines().any(has_all)).await;
    }

    /// Waits until `/metrics` has `text`.
    pub async fn counted(&self, text: &str) {
        let has_it = async || self.get("/metrics").await.text().await.unwrap().contains(text);
        until(&format!("the metrics have {text}"), has_it).await;
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.process.log();
            let troubles: Vec<_> = log.lines().filter(|line| !line.contains("\"INFO\"")).collect();
            eprintln!("--- {}\n{}", self.admin, troubles.rchunks(20).next().unwrap_or_default().join("\n"));
        }
    }
}
