//! A peer: the npm package `@supabase/stripe-sync-engine`, behind Node's own HTTP server.

use std::{process::Command, time::Instant};

use hookfold_servers::free_port;
use hookfold_tests::{Corpus, SECRET, System};

use crate::{load::flood, measure::Figures, npm};

const EVENTS: usize = 8000;

/// It answers once its rows are committed. Its client for Stripe's API is replaced, so it can reach nothing.
const SERVER: &str = r#"
    const { StripeSync, runMigrations } = require("@supabase/stripe-sync-engine");
    const { URL: databaseUrl, PORT, SECRET } = process.env;
    runMigrations({ databaseUrl, schema: "stripe" }).then(() => {
      const sync = new StripeSync({
        stripeSecretKey: "none", stripeWebhookSecret: SECRET, backfillRelatedEntities: false,
        poolConfig: { connectionString: databaseUrl, max: 10 },
      });
      sync.stripe = { webhooks: sync.stripe.webhooks };
      require("node:http").createServer((request, answer) => request.toArray()
        .then((parts) => sync.processWebhook(Buffer.concat(parts), request.headers["stripe-signature"]))
        .then(() => answer.writeHead(204).end(), (error) => answer.writeHead(500, { cause: encodeURI(error) }).end())
      ).listen(PORT, "127.0.0.1", () => console.log("listening"));
    });"#;

pub async fn measure(corpus: &Corpus, figures: &mut Figures) {
    let (system, port, mut node) = (System::unmigrated(""), free_port().unwrap(), Command::new("node"));
    node.current_dir(npm::install("sync-engine", &["@supabase/stripe-sync-engine@0.48.5", "stripe@23"]))
        .args(["--eval", SERVER]);
    let mut peer =
        system.background(node.env("URL", system.postgres.url()).env("PORT", port.to_string()).env("SECRET", SECRET));
    peer.wait_until("the peer", |it| it.log().contains("listening")).unwrap();
    let url = format!("http://127.0.0.1:{port}");
    // Lets Node compile what is hot.
    flood(&url, 50, 0..2000, |n| corpus.event(n)).await;
    for (connections, first) in [(256, 2000), (50, 2000 + EVENTS)] {
        let started = Instant::now();
        let answers = flood(&url, connections, first..first + EVENTS, |n| corpus.event(n)).await;
        figures.note_rate(&format!("stripe-sync-engine, webhook to row, {connections} connections"), EVENTS, started);
        figures.note_time(&format!("stripe-sync-engine, p99 of the answer, {connections} connections"), answers, 99);
    }
    let intents = corpus.intents_among(2000 + 2 * EVENTS);
    assert_eq!(system.value("select count(*) from stripe.payment_intents").await, intents);
}
