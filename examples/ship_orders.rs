//! Ships each order once, when its checkout is first paid. It needs only a NATS client.
//!
//!     cargo run --example ship_orders -- "$(cat hookfold-data/url)" shipments
//!
//! Adyen and GoCardless have no checkout for an ordinary sale. Name such sources after the folder, and their orders
//! ship when the payment is first captured. A test order does not ship.

use std::{env, error::Error, fs, io::ErrorKind, path::Path};

use async_nats::{
    ConnectOptions, ServerAddr,
    jetstream::{self, consumer::pull},
};
use futures_util::TryStreamExt;
use serde::Deserialize;

#[derive(Deserialize)]
struct Change {
    source: String,
    subject: String,
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    source: String,
    kind: String,
    first_reached: Vec<String>,
    row: Option<Row>,
}

#[derive(Deserialize)]
struct Row {
    reference: Option<String>,
    mode: Option<String>,
    livemode: Option<bool>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let (url, folder) =
        env::args().nth(1).zip(env::args().nth(2)).ok_or("usage: ship_orders NATS_URL FOLDER [SOURCE...]")?;
    let without_checkouts: Vec<String> = env::args().skip(3).collect();
    fs::create_dir_all(&folder)?;

    let mut filter_subjects = vec!["hookfold.changes.*.checkout".to_owned()];
    filter_subjects.extend(without_checkouts.iter().map(|source| format!("hookfold.changes.{source}.payment")));
    let config = pull::Config {
        durable_name: Some("shipping".into()),
        filter_subjects,
        // One at a time, so that a redelivery cannot overtake a later change.
        max_ack_pending: 1,
        ..Default::default()
    };
    let feed = jetstream::new(connect(&url).await?).get_stream("HOOKFOLD_CHANGES").await?;
    let mut messages = feed.get_or_create_consumer("shipping", config).await?.messages().await?;

    while let Some(message) = messages.try_next().await? {
        let change: Change = serde_json::from_slice(&message.payload)?;
        if means_ship(&change.data, &without_checkouts) {
            ship(Path::new(&folder), change)?;
        }
        // Last, so that a crash brings the change again.
        message.double_ack().await?;
    }
    Ok(())
}

/// This client does not send the URL's user and password by itself.
async fn connect(url: &str) -> Result<async_nats::Client, Box<dyn Error + Send + Sync>> {
    let server: ServerAddr = url.parse()?;
    let options = match server.username().zip(server.password()) {
        Some((user, password)) => ConnectOptions::with_user_and_password(user.into(), password.into()),
        None => ConnectOptions::new(),
    };
    Ok(options.connect(server).await?)
}

fn means_ship(data: &Data, without_checkouts: &[String]) -> bool {
    let (kind, state) =
        if without_checkouts.contains(&data.source) { ("payment", "captured") } else { ("checkout", "paid") };
    // A checkout of another mode is a signup, or only saves a card.
    let is_order = data.row.as_ref().and_then(|row| row.mode.as_deref()).is_none_or(|mode| mode == "payment");
    // A subject cannot tell a sandbox from a live source.
    let is_test = data.row.as_ref().is_some_and(|row| row.livemode == Some(false));
    data.kind == kind && data.first_reached.iter().any(|reached| reached == state) && is_order && !is_test
}

/// A change may come twice, so the shipment has a key. Here a file's name stands in for your table's unique index.
fn ship(folder: &Path, change: Change) -> std::io::Result<()> {
    let key = format!("{} {}", change.source, change.subject).replace('%', "%25").replace('/', "%2F");
    let order = change.data.row.and_then(|row| row.reference).unwrap_or(change.subject);
    match fs::File::create_new(folder.join(key)) {
        Ok(_) => println!("shipped {order:?}"),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
