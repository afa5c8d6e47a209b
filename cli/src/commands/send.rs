//! `hookfold send`

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU16,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use chrono::Utc;
use futures_util::{StreamExt, TryStreamExt, stream};
use hookfold_providers::{Draft, Options, PrivateKey, Provider, Secret};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use reqwest::{
    Client, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect::Policy,
};
use secrecy::{ExposeSecret, SecretString};

use crate::{
    config::Config,
    event_files,
    output::{printable, say},
    progress::Progress,
};

#[derive(clap::Args)]
pub struct Args {
    /// The source to post to
    #[arg(long)]
    source: String,
    /// Send in a random order
    #[arg(long)]
    shuffle: bool,
    /// Makes --shuffle give the same order again
    #[arg(long, requires = "shuffle")]
    seed: Option<u64>,
    /// Send each event this many times
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU16,
    /// How many requests may be in flight; above 1, the order is not kept
    #[arg(long, value_name = "N", default_value = "1")]
    concurrency: NonZeroU16,
    /// Send each file as one body, whatever it holds
    #[arg(long)]
    raw: bool,
    /// Where ingest listens [default: ingest.listen]
    #[arg(long)]
    url: Option<Url>,
    /// For PayPal: the RSA key, in PEM, of the source's certificate_file
    #[arg(long, value_name = "FILE")]
    private_key: Option<PathBuf>,
    /// One more header, such as "X-Shopify-Topic: orders/paid"; may be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = header)]
    header: Vec<(HeaderName, HeaderValue)>,
    /// Send even to a source that is live, or may be
    #[arg(long)]
    yes: bool,
    /// One event, an array, a provider's list page or JSON Lines; `-` is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub async fn run(args: Args, config: &Config) -> Result<()> {
    if !args.yes {
        require_not_live(&args.source, config)?;
    }
    let mut sender = Sender::new(config, &args.source, args.url.clone())?;
    sender.headers.extend(args.header.iter().cloned());
    if let Some(path) = &args.private_key {
        let read = || anyhow::Ok(PrivateKey::from_pem(&fs::read(path)?)?);
        sender.private_key = Some(read().with_context(|| format!("cannot use {}", path.display()))?);
    }

    let events = read_all(&args)?;
    ensure!(!events.is_empty(), "there are no events in those files");
    let mut deliveries: Vec<_> = (0..args.repeat.get()).flat_map(|_| &events).collect();
    if args.shuffle {
        deliveries.shuffle(&mut StdRng::seed_from_u64(args.seed.unwrap_or_else(rand::random)));
    }

    let bar = Progress::new();
    bar.show(0, deliveries.len() as u64);
    stream::iter(deliveries.iter().inspect(|_| bar.add(1)))
        .map(async |(place, body)| sender.post(body.clone()).await.with_context(|| place.clone()))
        .buffered(args.concurrency.get().into())
        .try_collect::<()>()
        .await?;
    bar.clear();
    Ok(say!("Acknowledged: {} deliveries of {} events, at {}", deliveries.len(), events.len(), sender.url)?)
}

fn require_not_live(name: &str, config: &Config) -> Result<()> {
    let (_, source) = config.source(name)?;
    ensure!(
        source.options.livemode != Some(true),
        "`{name}` is live, and services will act on what you send; add --yes to go on"
    );
    ensure!(
        !source.provider.hides_mode(&source.options),
        "`{name}` may be live, and its provider's events cannot say that they are tests; \
         set `livemode = false` if it is a sandbox, or add --yes to go on"
    );
    Ok(())
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').context("write it as NAME: VALUE")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}

/// All are read first, so that a bad file sends nothing.
fn read_all(args: &Args) -> Result<Vec<(String, Bytes)>> {
    let mut events = Vec::new();
    for path in &args.files {
        if args.raw {
            let name = path.display().to_string();
            let body = fs::read(path).with_context(|| format!("cannot read {name}"))?;
            events.push((name, body.into()));
        } else {
            for event in event_files::read(path)? {
                events.push(event.map(|event| (event.place, event.json.into()))?);
            }
        }
    }
    Ok(events)
}

pub struct Sender {
    client: Client,
    url: Url,
    provider: Provider,
    options: Options,
    secret: Secret,
    private_key: Option<PrivateKey>,
    basic_auth: Option<SecretString>,
    headers: HeaderMap,
}

impl Sender {
    pub fn new(config: &Config, name: &str, base: Option<Url>) -> Result<Self> {
        let (name, source) = config.source(name)?;
        let usable =
            config.secrets_of(name, source).find(|it| it.as_ref().map_or(true, |it| it.is_valid_at(Utc::now())));
        let expired = || config.fault(&format!("sources.{name}.secrets"), "all have expired; add a current one");
        let secret = usable.ok_or_else(expired)??;

        let base = base.map_or_else(|| local_url(config.ingest.listen), Ok)?;
        let client = Client::builder().no_proxy().redirect(Policy::none()).timeout(Duration::from_secs(30)).build()?;
        Ok(Self {
            client,
            url: base.join(&format!("/webhooks/{}", source.path_or(name)))?,
            provider: source.provider,
            options: source.options.clone(),
            secret,
            private_key: None,
            basic_auth: config.basic_auth_of(name, source)?,
            headers: [(CONTENT_TYPE, HeaderValue::from_static("application/json"))].into_iter().collect(),
        })
    }

    pub async fn post(&self, body: Bytes) -> Result<()> {
        let Self { secret, options, private_key, .. } = self;
        let signed = self.provider.sign(&Draft {
            body: &body,
            now: Utc::now(),
            secret,
            options,
            private_key: private_key.as_ref(),
        })?;
        let mut request = self.client.post(self.url.clone()).headers(self.headers.clone());
        for (name, value) in signed.headers {
            request = request.header(name, value);
        }
        if let Some((user, password)) = self.basic_auth.as_ref().and_then(|it| it.expose_secret().split_once(':')) {
            request = request.basic_auth(user, Some(password));
        }
        let url = &self.url;
        let answer = request.body(signed.body).send().await.ok();
        let answer =
            answer.with_context(|| format!("no answer from {url}; start `hookfold serve` or `dev`, or give --url"))?;
        let status = answer.status();
        ensure!(status.is_success(), "{url} answered {status}: {}", printable(answer.text().await?.trim()));
        Ok(())
    }
}

fn local_url(mut address: SocketAddr) -> Result<Url> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("http://{address}").parse()?)
}
