//! `hookfold dev`

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use hookfold_providers::Catalog;
use hookfold_servers::{Nats, Postgres, Process, free_port, port_or_free};
use itertools::Itertools;
use secrecy::ExposeSecret;
use tokio::time::timeout;
use toml::{Table, Value, toml};

use super::{
    console, demo,
    init::{write_private, write_secret_once},
    migrate::{Consent, migrate},
};
use crate::{
    config::{self, Config, location},
    output::say,
    private_nats,
    reload::Triggers,
    roles::{Role, Roles, stop_signal},
    telemetry,
};

const STRIPE_SECRET: &str = "STRIPE_WEBHOOK_SECRET";
const TOKEN_FILE: &str = "token";

#[derive(clap::Args)]
pub struct Args {
    /// Send an example history twice and backwards, and show the rows
    #[arg(long)]
    demo: bool,
    /// Run three NATS servers, a second ingest node and a standby engine, with data of their own
    #[arg(long)]
    cluster: bool,
    /// Where the servers keep their data
    #[arg(long, default_value = location::DEV_FOLDER)]
    dir: PathBuf,
}

pub async fn run(args: Args, named: Option<&Path>, catalog: &Catalog) -> Result<()> {
    let stop = stop_signal()?;
    let _claim = location::claim_for_dev(&args.dir)?;
    fs::write(args.dir.join(".gitignore"), "*\n")?;
    let path = args.dir.join(location::DEV_FILE);
    let users_file = || location::named_or_default(named);
    let checked_settings = || {
        let table = settings(&args, users_file().as_deref())?;
        // So that a mistake is told by the name of the user's file, and before any server starts.
        Config::from_table(table.clone(), users_file().as_deref().unwrap_or(&path), catalog)?.ingest_settings()?;
        anyhow::Ok(table)
    };
    let mut table = checked_settings()?;

    let data = std::path::absolute(if args.cluster { args.dir.join("cluster") } else { args.dir.clone() })?;
    let (nats, nats_url, _cluster) = start_nats(&args, &data)?;
    let postgres = Postgres::start(&data.join("postgres"), port_or_free(15432)?)?;
    table.insert("nats".into(), nats.into());
    table.insert("postgres".into(), toml! { url = (postgres.url()) }.into());
    write_settings(&path, &table)?;
    let triggers = Triggers::of(&path)?.ending_with_terminal();
    let config = Config::load(&path, catalog)?;
    let is_private = config.nats_access()?.url.expose_secret() == nats_url
        && config.postgres_url()?.expose_secret() == postgres.url();
    ensure!(is_private, "`dev` runs its own servers; unset HOOKFOLD_NATS__URL and HOOKFOLD_POSTGRES__URL");
    migrate(&config, Consent::Withheld).await?;
    make_own_tables(&config).await?;

    // The demo's rows are easier to read without a log line for each delivery.
    telemetry::start_logs(if args.demo { "warn" } else { "debug" }, config.telemetry.log_format);
    let roles = Roles::start(&config, &[Role::Ingest, Role::Engine], stop).await?;
    wait_for_engine(&config).await?;
    if args.demo {
        demo::run(&config).await?;
    }
    let others = if args.cluster { &["ingest", "engine"][..] } else { &[] };
    let others: Vec<_> = others.iter().map(|role| start_another(role, &path, &data)).try_collect()?;
    print_guide(&config, &nats_url, &postgres, &args)?;
    let reload = || {
        // With no file of the user's, it is `dev.toml` that they have edited.
        if users_file().is_some() {
            write_settings(&path, &with_addresses_of(&table, checked_settings()?))?;
        }
        others.iter().for_each(Process::hang_up);
        // The engine takes a new projection up as soon as it has its table.
        let config = Config::load(&path, catalog)?;
        tokio::spawn(async move {
            make_own_tables(&config).await.inspect_err(|error| tracing::error!("{error:#}")).ok();
        });
        Config::load(&path, catalog)
    };
    roles.finish(triggers, reload).await
}

/// Returns `[nats]`, the URL, and the servers of a cluster.
fn start_nats(args: &Args, data: &Path) -> Result<(Table, String, Vec<Nats>)> {
    if args.cluster {
        let servers = Nats::start_cluster(data)?;
        let url = servers.iter().map(Nats::url).join(",");
        let monitor_urls = servers.iter().map(Nats::monitor_url).collect_vec();
        return Ok((toml! { url = (url.clone()) monitor_urls = monitor_urls }, url, servers));
    }
    let folder = data.join("nats");
    let url = private_nats::join(&folder, Some(14222))?.url.expose_secret().to_owned();
    Ok((toml! { data_dir = (folder.to_string_lossy().into_owned()) }, url, Vec::new()))
}

/// An event that overtook the definitions would be missing from the projections.
async fn wait_for_engine(config: &Config) -> Result<()> {
    let log = config.log().await?;
    let mut progress = log.watch_progress().await?;
    let is_active = timeout(Duration::from_secs(30), progress.wait_for(|it| it.checkpoint > 0)).await.is_ok();
    ensure!(is_active, "the engine did not start; its log lines above say why");
    Ok(())
}

async fn make_own_tables(config: &Config) -> Result<()> {
    config.operator().await?.make_own_tables().await.map(drop).map_err(|error| config.locate(error))
}

fn write_settings(path: &Path, table: &Table) -> Result<()> {
    Ok(write_private(path, &format!("# Written by `hookfold dev` at each start.\n\n{table}"))?)
}

/// Servers and ports stay as they are until a restart.
fn with_addresses_of(running: &Table, mut table: Table) -> Table {
    for name in ["nats", "postgres"] {
        table.extend(running.get(name).map(|section| (name.to_owned(), section.clone())));
    }
    for name in ["ingest", "admin"] {
        let listen = running.get(name).and_then(|section| section.get("listen"));
        if let Some((section, listen)) = table.get_mut(name).and_then(Value::as_table_mut).zip(listen) {
            section.insert("listen".into(), listen.clone());
        }
    }
    table
}

fn start_another(role: &str, config: &Path, data: &Path) -> Result<Process> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut command = Command::new(env::current_exe()?);
    command
        .args([role, "--config"])
        .arg(config)
        .env("HOOKFOLD_INGEST__LISTEN", &address)
        .env("HOOKFOLD_ADMIN__LISTEN", &address);
    let process = Process::spawn(&mut command, &data.join(format!("{role}.log")))?;
    say!("A second {role} runs as process {}, at http://{address}", process.id())?;
    Ok(process)
}

/// The user's file if there is one, with free ports, and sources and sales to try, wherever it is silent.
fn settings(args: &Args, users_file: Option<&Path>) -> Result<Table> {
    let mut table = users_file.map(config::read_table).transpose()?.unwrap_or_default();
    for (name, port) in [("ingest", 8080), ("admin", 8081)] {
        let address = format!("127.0.0.1:{}", port_or_free(port)?);
        section(&mut table, name)?.entry("listen").or_insert(address.into());
    }

    let admin = section(&mut table, "admin")?;
    if !admin.contains_key("token") {
        let token = std::path::absolute(args.dir.join(TOKEN_FILE))?;
        write_secret_once(&token, "")?;
        admin.insert("token".into(), toml! { file = (token.to_string_lossy().into_owned()) }.into());
    }

    write_secret_once(&args.dir.join("secret"), "whsec_")?;
    let secret = Value::from(fs::read_to_string(args.dir.join("secret"))?);
    let source = |provider: &str, secrets: Vec<Value>| Value::from(toml! { provider = provider secrets = secrets });
    // A projection may have the name.
    let may_sell = table.get("projections").is_none_or(|own| own.get("sales").or(own.get("sale")).is_none());
    let sources = section(&mut table, "sources")?;
    let mut sales = Table::new();
    if sources.is_empty() {
        let from_stripe = env::var_os(STRIPE_SECRET).map(|_| toml! { env = STRIPE_SECRET }.into());
        sources.insert("stripe".into(), source("stripe", [secret.clone()].into_iter().chain(from_stripe).collect()));
        sources.insert("generic".into(), source("generic", vec![secret.clone()]));
        sales.insert("shop".into(), toml! { sources = ["stripe", "generic"] }.into());
    }
    if args.demo {
        sources.insert(demo::SOURCE.into(), source("stripe", vec![secret]));
        sales.insert(demo::SOURCE.into(), toml! { sources = [(demo::SOURCE)] }.into());
    }
    for (name, declaration) in sales.into_iter().filter(|_| may_sell) {
        section(&mut table, "sales")?.entry(name).or_insert(declaration);
    }
    Ok(table)
}

fn section<'a>(table: &'a mut Table, name: &str) -> Result<&'a mut Table> {
    let section = table.entry(name).or_insert(Table::new().into()).as_table_mut();
    section.with_context(|| format!("`{name}` in the configuration is no table; write it as [{name}]"))
}

fn print_guide(config: &Config, nats_url: &str, postgres: &Postgres, args: &Args) -> Result<()> {
    say!("hookfold is running, with its data in {}. Ctrl-C stops it.\n", args.dir.display())?;
    for (name, source) in &config.sources {
        say!("  Webhooks  http://{}/webhooks/{}", config.ingest.listen, source.path_or(name))?;
    }
    say!("  Console   {}", console::link(config)?)?;
    say!("  NATS      {nats_url}")?;
    say!("  Postgres  {}", postgres.url())?;
    say!("  Secrets   {}\n", config.path.display())?;

    let program = env::args().next().unwrap_or_else(|| "hookfold".into());
    let is_shadowed = location::named_or_default(None).is_some();
    let flag = if is_shadowed { format!(" --config {}", config.path.display()) } else { String::new() };
    say!("Try, in another terminal:\n")?;
    if args.demo {
        say!("  {program} show{flag} {}", demo::REFERENCE)?;
    }
    if let Some((name, source)) =
        config.sources.iter().find(|(_, it)| ["generic", "stripe"].contains(&it.provider.name()))
    {
        let scenario = format!("scenario refunded --provider {} --reference order-7", source.provider.name());
        say!("  {program} {scenario} | {program} send{flag} --source {name} -")?;
        say!("  {program} show{flag} order-7\n")?;
    } else {
        say!("  {program} send{flag} --source NAME FILE")?;
        say!("  {program} show{flag} ID\n")?;
    }
    Ok(())
}
