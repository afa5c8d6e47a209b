//! Ships each order once, when its checkout is first paid. It needs only a NATS client.
//!
//!     cargo run --example ship_orders -- nats://127.0.0.1:14222 shipments

use std::{env, error::Error, fs, io::ErrorKind, path::Path};

use async_nats::jetstream::{self, consumer::pull};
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
    first_reached: Vec<String>,
    row: Option<Checkout>,
}

#[derive(Deserialize)]
struct Checkout {
    reference: Option<String>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let (url, folder) = env::args().nth(1).zip(env::args().nth(2)).ok_or("usage: ship_orders NATS_URL FOLDER")?;
    fs::create_dir_all(&folder)?;

    let config = pull::Config {
        durable_name: Some("shipping".into()),
        filter_subject: "hookfold.changes.*.checkout".into(),
        // One at a time, so that a redelivery cannot overtake a later change.
        max_ack_pending: 1,
        ..Default::default()
    };
    let feed = jetstream::new(async_nats::connect(url).await?).get_stream("HOOKFOLD_CHANGES").await?;
    let mut messages = feed.get_or_create_consumer("shipping", config).await?.messages().await?;

    while let Some(message) = messages.try_next().await? {
        let change: Change = serde_json::from_slice(&message.payload)?;
        if change.data.first_reached.iter().any(|state| state == "paid") {
            ship(Path::new(&folder), change)?;
        }
        // Last, so that a crash brings the change again.
        message.double_ack().await?;
    }
    Ok(())
}

/// A change may come twice, so the shipment has a key. Here a file's name stands in for your table's unique index.
fn ship(folder: &Path, change: Change) -> std::io::Result<()> {
    let key = format!("{} {}", change.source, change.subject).replace('%', "%25").replace('/', "%2F");
    let order = change.data.row.and_then(|checkout| checkout.reference).unwrap_or(change.subject);
    match fs::File::create_new(folder.join(key)) {
        Ok(_) => println!("shipped {order:?}"),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
