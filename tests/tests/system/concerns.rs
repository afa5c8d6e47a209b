//! What needs attention, as the console, `status` and the alerts tell it.

use axum::http::StatusCode;
use chrono::{TimeDelta, Utc};
use hookfold_tests::{Node, PUSH_SECRET, Receiver, System, events::payment, json_lines, until};
use serde_json::json;

async fn page(node: &Node, path: &str) -> String {
    node.get(path).await.text().await.unwrap()
}

/// The console and `status` both say it.
async fn until_told(system: &System, node: &Node, words: &str) {
    until(&format!("the console says {words}"), async || page(node, "/").await.contains(words)).await;
    system.until_concern(words).await;
}

#[tokio::test]
async fn refusals_at_every_ingest_node_are_told_and_one_engine_alerts() {
    let pager = Receiver::start().await;
    let alerts = format!("alerts = {{ url = '{}', secrets = ['{PUSH_SECRET}'] }}", pager.url);
    let system = System::start(&format!("{alerts}\nsources.stripe.path = 'old'")).await;
    let nodes = [system.spawn("ingest").await, system.spawn("ingest").await];
    let (_active, standby) = (system.spawn("engine").await, system.spawn("engine").await);
    system.until_all_is_well().await;
    let fresh = page(&standby, "/").await;
    for words in ["Webhooks are being accepted", "No webhook has arrived yet", "/webhooks/old", "hookfold send"] {
        assert!(fresh.contains(words), "{words}: {fresh}");
    }

    for node in &nodes {
        assert_eq!(node.signed("generic", b"{}", "wrong", Utc::now()).send().await.unwrap().status(), 400);
    }
    until_told(&system, &standby, "2 requests to generic refused").await;
    assert!(page(&standby, "/payments").await.contains("Some webhooks were refused"));
    until("someone is paged", async || !pager.taken().is_empty()).await;
    let alert = pager.taken().remove(0);
    assert_eq!(
        json!([alert["type"], alert["data"]["name"], alert["data"]["source"]]),
        json!(["hookfold.concern", "refused", "generic"])
    );
    assert!(alert["text"].as_str().unwrap().contains("check the source's secrets"));

    drop(nodes);
    until_told(&system, &standby, "No ingest node answers").await;
    assert!(page(&standby, "/payments").await.contains("Webhooks are not being accepted"));
    until("that is paged too", async || pager.taken().len() > 1).await;
    let names = Vec::from_iter(pager.taken().iter().map(|alert| alert["data"]["name"].clone()));
    assert_eq!(names, ["refused", "no_ingest"]);
}

#[tokio::test]
async fn a_failing_destination_is_told_before_it_makes_a_dead_letter_and_until_it_recovers() {
    let service = Receiver::start().await;
    service.answer(|_| Some(StatusCode::BAD_GATEWAY));
    let destination = format!("url = '{}', secrets = ['{PUSH_SECRET}'], first_retry = '100ms'", service.url);
    let system = System::start(&format!("destinations.shipping = {{ {destination} }}")).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    until_told(&system, &node, "push to shipping is failing").await;
    let status = json_lines(&system.run(&["status", "--json"]).await).remove(0);
    assert!(status["concerns"][0]["text"].as_str().unwrap().contains("502"), "{status}");
    service.answer(|_| Some(StatusCode::OK));
    system.until_all_is_well().await;
}

#[tokio::test]
async fn one_failing_push_is_told_whatever_other_rows_do_and_after_a_restart() {
    let service = Receiver::start().await;
    service
        .answer(|push| Some(if push.json()["subject"] == "stuck" { StatusCode::BAD_GATEWAY } else { StatusCode::OK }));
    let destination = |first_retry: &str| {
        let to = format!("url = '{}', secrets = ['{PUSH_SECRET}']", service.url);
        format!("destinations.shipping = {{ {to}, first_retry = '{first_retry}' }}")
    };
    let system = System::start(&destination("100ms")).await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", [&payment("stuck", "captured", 0)]).await;
    until("it has failed often", async || service.received().len() > 4).await;
    node.deliver("generic", [&payment("other", "captured", 0)]).await;
    until("the other is delivered", async || !service.taken().is_empty()).await;
    let is_told = async || system.run(&["status"]).await.contains("push to shipping is failing");
    assert!(is_told().await);

    // The next engine makes one attempt, which tells nothing by itself.
    node.process.terminate();
    system.configure(&destination("1m"));
    let _node = system.spawn("serve").await;
    assert!(is_told().await);
}

#[tokio::test]
async fn a_log_with_little_room_and_then_none_is_told_with_no_delivery() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    let jetstream = system.jetstream().await;
    let mut info = jetstream.get_stream("HOOKFOLD_EVENTS").await.unwrap().cached_info().clone();
    for (spare, words) in [(10, "HOOKFOLD_EVENTS has only 10 B left"), (0, "The log cannot store webhooks")] {
        info.config.max_bytes = info.state.bytes.cast_signed() + spare;
        jetstream.update_stream(info.config.clone()).await.unwrap();
        until_told(&system, &node, words).await;
    }
    assert!(page(&node, "/refunds").await.contains("Webhooks are not being accepted"));
}

#[tokio::test]
async fn a_stalled_fold_is_told_with_its_cause_and_no_page_hangs() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.settle().await;
    let lock = system.hold("lock hookfold.events").await;
    for path in ["/", "/payments/generic/pay_1"] {
        let said = page(&node, path).await;
        assert!(said.contains("holds a lock on hookfold.events") && said.contains("are being accepted"), "{said}");
    }
    drop(lock);

    system.execute("alter role postgres set default_transaction_read_only = on").await;
    system.execute("select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'hookfold'").await;
    until("the lease lapses", async || {
        system.value("select held_until < now() from hookfold.checkpoint").await == true
    })
    .await;
    until_told(&system, &node, "The fold stands still: Postgres is read-only").await;
    assert!(!page(&node, "/").await.contains("No engine is active"));
}

#[tokio::test]
async fn a_source_is_silent_only_by_its_own_habit_and_keeps_its_day_beside_a_busy_one() {
    let mut system = System::start(&System::source("generic_daily", "generic")).await;
    // The oldest comes last, as after an import.
    let hourly = (9..40).rev().chain([40]).map(|hours| ("generic", hours));
    let daily = (0..13).rev().map(|days| ("generic_daily", 9 + 24 * days));
    let arrivals = Vec::from_iter(hourly.chain(daily));
    let node = system.spawn("serve").await;
    for (source, hours) in &arrivals {
        node.deliver(source, [&payment(&format!("pay_{hours}"), "captured", 0)]).await;
    }
    let mut records = system.export().await;
    let events = records.iter_mut().filter(|record| record["origin"] == "webhook");
    for (record, (_, hours)) in events.zip(&arrivals) {
        record["received_at"] = json!(Utc::now() - TimeDelta::hours(*hours));
    }
    drop(node);
    system.lose_database().await;
    system.lose_nats(&System::source("generic_daily", "generic"));
    system.run(&["migrate"]).await;
    system.run(&["log", "import", "--restore", system.write_lines("backup.jsonl", &records)]).await;

    let node = system.spawn("serve").await;
    until_told(&system, &node, "generic has sent nothing for 9 hours").await;
    assert!(!page(&node, "/").await.contains("generic_daily has sent nothing"));

    system
        .execute(
            "insert into hookfold.events (source, event_id, sequence, received_at, outcome, arrived_late)
             select 'stripe', n, 1000 + n, now(), 'ignored', false from generate_series(1, 52000) n",
        )
        .await;
    let status = json_lines(&system.run(&["status", "--json"]).await).remove(0);
    assert_eq!([0, 1, 2].map(|source| status["sources"][source]["events"].clone()), [15, 1, 52_000]);
}

#[tokio::test]
async fn the_overview_stays_small_with_2000_sources() {
    let system =
        System::start(&String::from_iter((0..2000).map(|n| System::source(&format!("shop_{n}"), "generic")))).await;
    let node = system.spawn("serve").await;
    system
        .execute(
            "insert into hookfold.traffic
             select date_trunc('hour', now()) - make_interval(hours => h), 'shop_' || n, n + 1, 0, h, now()
             from generate_series(0, 1999) n, generate_series(0, 23) h",
        )
        .await;
    until("it shows the busiest", async || page(&node, "/").await.contains("50 of 2002 are shown")).await;
    for path in ["/", "/payments"] {
        assert!(page(&node, path).await.len() < 300_000, "{path}");
    }
}

#[tokio::test]
async fn a_long_silence_is_told_and_its_source_is_listed_among_many() {
    let mut settings = String::from_iter((0..63).map(|n| System::source(&format!("shop_{n}"), "generic")));
    settings += "sources.generic.live_since = 2026-01-01T00:00:00Z\n";
    let system = System::start(&settings).await;
    let traffic = |source: &str, hours: &str| {
        format!(
            "insert into hookfold.traffic select date_trunc('hour', at), {source}, 1, 0, 0, at
             from generate_series(0, 62) n, generate_series({hours}) h, lateral (select now() - make_interval(hours => h) as at) it
             on conflict do nothing;"
        )
    };
    let (daily, hourly) = (traffic("'stripe'", "6 * 24, 13 * 24, 24"), traffic("'generic'", "16 * 24, 20 * 24"));
    system.execute(&(daily + &hourly + &traffic("'shop_' || n", "0, 0"))).await;
    let node = system.spawn("serve").await;
    system.import_aged("generic", 300, &[payment("pay_old", "captured", 0)]).await;
    system.settle().await;
    until("the import is counted", async || {
        system.value("table hookfold.traffic_counted").await == system.last_sequence().await
    })
    .await;

    until_told(&system, &node, "stripe has sent nothing for 144 hours, and its longest pause was about 24 hours").await;
    until_told(&system, &node, "generic has sent nothing for 384 hours, and its longest pause was about 1 hour.").await;
    node.page("/").await.shows(&["50 of 65 are shown", "6 days ago", "16 days ago"]);
}

#[tokio::test]
async fn a_frozen_server_is_named_and_refusals_are_counted_beside_their_source() {
    let mut system = System::start("").await;
    let node = system.spawn("serve").await;
    assert_eq!(node.signed("generic", b"{}", "wrong", Utc::now()).send().await.unwrap().status(), 400);
    assert!(page(&node, "/").await.contains(r#"data-label="refused"><span class="badge bad">1<"#));

    system.nats.process.freeze();
    node.page("/").await.shows(&["NATS is unavailable"]).lacks(&["No ingest node", "Postgres"]);
    system.nats.process.thaw();
    until("NATS is back", async || !page(&node, "/").await.contains("NATS is")).await;
    system.postgres.set_frozen(true);
    for path in ["/", "/payments"] {
        node.page(path).await.shows(&["Postgres ", "check that it runs"]).lacks(&["NATS"]);
    }
    system.postgres.set_frozen(false);
}
