//! The configuration file, which some faults change.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use hookfold_providers::{Options, PrivateKey, Provider, Secret};
use itertools::Itertools;
use rcgen::{CertificateParams, KeyPair, PKCS_RSA_SHA256};
use serde_json::json;

use crate::{PARCELS, PEOPLE, PROBES, RETIRING, SHOP, others, sender::Signer};

const CERTIFICATE: &str = "paypal.pem";
/// Square signs it, and nothing connects to it.
const PUBLIC_URL: &str = "https://shop.invalid/webhooks/square";

pub(crate) struct Settings {
    folder: PathBuf,
    servers: String,
    secret: String,
    /// It stands in for PayPal's.
    key: KeyPair,
    /// Whether the definition of [`PEOPLE`] points at a field that nothing else keeps.
    pub has_extra: bool,
    pub has_retiring_source: bool,
    pub has_short_retention: bool,
}

impl Settings {
    pub fn new(folder: &Path, nats_ports: impl Iterator<Item = u16>, postgres_url: &str) -> Result<Self> {
        let key = KeyPair::generate_for(&PKCS_RSA_SHA256)?;
        fs::write(folder.join(CERTIFICATE), CertificateParams::default().self_signed(&key)?.pem())?;
        let nats_url = nats_ports.map(|port| format!("nats://127.0.0.1:{port}")).join(",");
        Ok(Self {
            key,
            folder: folder.into(),
            servers: format!("nats.url = '{nats_url}'\npostgres.url = '{postgres_url}'"),
            secret: format!("{:032x}", rand::random::<u128>()),
            has_extra: true,
            has_retiring_source: true,
            has_short_retention: false,
        })
    }

    /// It also rotates a spare secret, which makes the roles reload. SIGHUP would end one that is just starting.
    pub fn roll_out(&self) -> io::Result<()> {
        self.replace("hookfold.toml", &self.to_toml())?;
        self.replace("secret", &format!("{:032x}", rand::random::<u128>()))
    }

    fn replace(&self, name: &str, content: &str) -> io::Result<()> {
        let unfinished = self.folder.join("unfinished");
        fs::write(&unfinished, content)?;
        fs::rename(unfinished, self.folder.join(name))
    }

    /// For the source as [`Settings::to_toml`] describes it.
    pub fn signer_of(&self, source: &str) -> Result<Signer> {
        let mut options = Options::default();
        let (provider, secret) = match source {
            SHOP => ("stripe", self.secret.clone()),
            RETIRING => {
                options.signature = Some(serde_json::from_value(json!({"scheme": "standard_webhooks"}))?);
                ("custom", format!("whsec_{}", self.secret))
            }
            PEOPLE | PROBES => ("generic", self.secret.clone()),
            provider => (provider, self.secret.clone()),
        };
        options.public_url = Some(PUBLIC_URL.into());
        let private_key = PrivateKey::from_pem(self.key.serialize_pem().as_bytes())?;
        Ok(Signer {
            provider: provider.parse::<Provider>()?,
            options,
            secret: Secret::new(secret.into(), None)?,
            private_key,
        })
    }

    /// A short window lets repeats through to Postgres, and small batches put faults between commits.
    fn to_toml(&self) -> String {
        let servers = &self.servers;
        let secret = &self.secret;
        let spare = toml::Value::from(self.folder.join("secret").to_string_lossy().as_ref());
        let mut text = format!(
            "{servers}
            nats.replicas = 3
            nats.duplicate_window = '2s'
            engine.batch_size = 20
            sources.{SHOP} = {{ provider = 'stripe', secrets = ['{secret}'] }}
            sources.{PROBES} = {{ provider = 'generic', secrets = ['{secret}', {{ file = {spare} }}] }}
            sources.{PEOPLE}.provider = 'generic'
            sources.{PEOPLE}.secrets = ['{secret}']\n"
        );
        for name in others::providers() {
            text += &format!("sources.{name}.provider = '{name}'\nsources.{name}.secrets = ['{secret}']\n");
            text += &format!("sources.{name}.announce_since.checkout = 2000-01-01\n");
        }
        text += &format!(
            "sources.adyen.capture = 'manual'
            sources.paypal.certificate_file = '{CERTIFICATE}'
            sources.square.public_url = '{PUBLIC_URL}'\n"
        );
        if self.has_extra {
            text += &format!("sources.{PEOPLE}.extra.channel = '/channel'\n");
        }
        if self.has_short_retention {
            text += "payloads.retention = '1s'\n";
        }
        text += &format!(
            "[projections.{PARCELS}]
            sources = ['{PEOPLE}']
            types = ['parcel.*']
            customer_id = '/customer_id'
            steps = {{ placed = ['packed'], packed = ['shipped'] }}
            fields.recipient = '/recipient'
            fields.grams = {{ at = '/grams', type = 'integer', personal = false }}\n"
        );
        if self.has_retiring_source {
            text += &format!(
                "[sources.{RETIRING}]
                provider = 'custom'
                secrets = ['whsec_{secret}']
                signature.scheme = 'standard_webhooks'
                event = {{ type = '/type', time = '/at' }}
                [[sources.{RETIRING}.entities]]
                kind = 'payment'
                types = ['paid']
                id = '/order'
                statuses.paid = 'captured'
                fields = {{ amount = '/cents', currency = '/currency' }}\n"
            );
        }
        text
    }
}
