//! Catching up through restarts, faults and gaps, and what `doctor`, `backfill` and `reconcile` say of a provider.

use chrono::{TimeDelta, Utc};
use hookfold_stand_ins::{Endpoint, SECRET as KEY};
use hookfold_tests::{
    PUBLIC_URL, System, json_lines,
    scenario::provider_named,
    stand_in::{StandIn, Trouble, WITH_API},
    until,
};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::lost_webhooks::system_with;

const DAY: i64 = 86_400;
const EVERY_SECOND: &str = "sources.stripe.catch_up = '1s'\n";

/// A Stripe payment that succeeded so many seconds ago.
fn paid(id: &str, ago: i64) -> Value {
    let at = Utc::now().timestamp() - ago;
    let object = json!({"id": id, "object": "payment_intent", "status": "succeeded", "amount": 1000, "currency": "eur", "created": at, "livemode": true});
    json!({"id": format!("evt_{id}"), "object": "event", "type": "payment_intent.succeeded", "created": at, "livemode": true, "data": {"object": object}})
}

fn of_account(mut event: Value, account: &str) -> Value {
    event["account"] = account.into();
    event
}

async fn until_payments(system: &System, expected: &[&str]) {
    let sql = "select concat_ws(' ', id, account) from hookfold.payments where state = 'captured' order by id";
    until(&format!("the payments are {expected:?}"), async || system.column(sql).await == expected).await;
}

async fn rounds(stripe: &StandIn, count: usize) {
    let wanted = stripe.answered("/events") + count;
    until("the provider is asked for events", async || stripe.answered("/events") >= wanted).await;
}

#[tokio::test]
async fn it_reads_no_history_and_survives_a_crash_and_the_loss_of_postgres() {
    let stripe = StandIn::start("stripe").await;
    stripe.happen(&paid("pi_0", 30));
    let system = System::start(&(stripe.settings("stripe") + EVERY_SECOND + "nats.duplicate_window = '1s'")).await;
    let mut node = system.spawn("serve").await;
    rounds(&stripe, 3).await;
    assert_eq!(stripe.api.received().iter().map(|it| it.uri.path()).unique().collect_vec(), ["/v1/events"]);

    // Each is listed after a round has passed its time.
    stripe.state().account.largest_page = 2;
    let lost = [paid("pi_1", 2), paid("pi_2", 2), paid("pi_3", 2)];
    stripe.happen(&lost[0]);
    until_payments(&system, &["pi_1"]).await;
    node.counted("hookfold_catch_up_events_total{source=\"stripe\",type=\"payment_intent.succeeded\"} 1").await;
    node.process.kill();
    lost[1..].iter().for_each(|event| stripe.happen(event));
    system.lose_database().await;
    system.run(&["migrate"]).await;

    let node = system.spawn("serve").await;
    until_payments(&system, &["pi_1", "pi_2", "pi_3"]).await;
    rounds(&stripe, 3).await;
    let is_event = |record: &&Value| record["source"] == "stripe";
    assert_eq!(system.export().await.iter().filter(is_event).count(), 3);
    let (before, seconds) = (stripe.api.received().len(), Utc::now());
    node.deliver("stripe", &lost).await;
    rounds(&stripe, 3).await;
    // Though the overlap holds two pages.
    assert!(stripe.api.received().len() - before <= (Utc::now() - seconds).num_seconds() as usize + 1);
    assert_eq!(system.announced_as_paid().await.len(), 3);
    system.until_all_is_well().await;
}

#[tokio::test]
async fn a_bad_key_or_a_missing_permission_is_named_and_holds_up_nothing() {
    let stripe = StandIn::start("stripe").await;
    stripe.state().account.secret = "rolled".into();
    let system = System::start(&(stripe.settings("stripe") + EVERY_SECOND)).await;
    let node = system.spawn("serve").await;
    system.until_concern("catching up for stripe is failing: GET /v1/events: the provider answered 401").await;
    stripe.happen(&paid("pi_1", 0));
    node.deliver("stripe", [&paid("pi_2", 0)]).await;
    until_payments(&system, &["pi_2"]).await;
    assert_eq!(node.get("/readyz").await.status(), 200);

    stripe.state().account.forbidden = vec!["/v1/events".into()];
    stripe.state().account.secret = KEY.into();
    system.until_concern("It needs event_read").await;

    stripe.state().troubles.extend([Trouble::Throttled(1), Trouble::Broken]);
    stripe.state().account.forbidden.clear();
    until_payments(&system, &["pi_1", "pi_2"]).await;
    system.until_all_is_well().await;
    assert!(stripe.state().troubles.is_empty() && !node.process.log().contains(KEY));
}

#[tokio::test]
async fn it_waits_for_as_long_as_the_provider_asks() {
    for name in ["paddle", "gocardless"] {
        let provider = StandIn::start(name).await;
        provider.state().troubles.push_back(Trouble::Throttled(3));
        let system = System::start(&(System::source(name, name) + &provider.settings(name))).await;
        let _engine = system.spawn("engine").await;
        rounds(&provider, 1).await;
        let times = provider.state().times.clone();
        // GoCardless names a time, in whole seconds.
        assert!(times.len() == 2 && times[1] - times[0] >= TimeDelta::seconds(2), "{name}: {times:?}");
    }
}

#[tokio::test]
async fn connected_accounts_go_only_to_the_source_that_gets_their_webhooks() {
    let stripe = StandIn::start("stripe").await;
    let platform = stripe.settings("stripe") + EVERY_SECOND;
    let system = System::start(&platform).await;
    let node = system.spawn("serve").await;
    rounds(&stripe, 1).await;
    stripe.happen(&of_account(paid("pi_1", 0), "acct_1"));
    stripe.happen(&paid("pi_2", 0));
    until_payments(&system, &["pi_2"]).await;
    rounds(&stripe, 2).await;
    assert_eq!(stripe.answered("/accounts"), 0);

    let both = platform
        + &System::source("stripe_sellers", "stripe")
        + &stripe.settings("stripe_sellers")
        + "sources.stripe_sellers.catch_up = '1s'\n";
    system.reload(&node, &both).await;
    system.until_concern("stripe_sellers has the same API key").await;
    stripe.happen(&of_account(paid("pi_3", 0), "acct_1"));
    stripe.happen(&of_account(paid("pi_4", 0), "acct_2"));
    system
        .reload(&node, &(both + "sources.stripe.accounts = 'own'\nsources.stripe_sellers.accounts = 'connected'"))
        .await;
    until_payments(&system, &["pi_2", "pi_3 acct_1", "pi_4 acct_2"]).await;
    assert_eq!(system.column("select id from hookfold.payments where source = 'stripe'").await, ["pi_2"]);
    system.until_all_is_well().await;
}

#[tokio::test]
async fn a_type_that_the_endpoint_lacks_is_a_concern_until_its_webhooks_come() {
    let stripe = StandIn::start("stripe").await;
    let system = System::start(&(stripe.settings("stripe") + EVERY_SECOND)).await;
    let node = system.spawn("serve").await;
    rounds(&stripe, 1).await;
    for number in 1..=3 {
        assert!(system.output(&["status", "--check"]).await.status.success());
        stripe.happen(&paid(&format!("pi_{number}"), 0));
        system.until_row(&format!("pi_{number}")).await;
    }
    system.until_concern("only by catching up, and so minutes late: payment_intent.succeeded.").await;
    for number in 4..=5 {
        let event = paid(&format!("pi_{number}"), -1);
        node.deliver("stripe", [&event]).await;
        stripe.happen(&event);
        rounds(&stripe, 4).await;
    }
    system.until_all_is_well().await;
}

#[tokio::test]
async fn a_gap_that_is_older_than_the_providers_events_is_filled_from_objects() {
    let stripe = StandIn::start("stripe").await;
    stripe.state().clock = Some(Utc::now() - TimeDelta::days(60));
    let system =
        System::start(&(stripe.settings("stripe") + EVERY_SECOND + "sources.stripe.live_since = 2020-01-01")).await;
    let node = system.spawn("serve").await;
    rounds(&stripe, 3).await;
    drop(node);

    for (id, days) in [("pi_history", 70), ("pi_gone", 50), ("pi_kept", 5)] {
        stripe.happen(&paid(id, days * DAY));
    }
    stripe.state().clock = None;
    let _node = system.spawn("serve").await;
    system.until_concern("did not have its events").await;
    until_payments(&system, &["pi_gone", "pi_kept"]).await;
    let types = system.column("select type from hookfold.events order by sequence").await;
    assert_eq!(types, ["payment_intent.succeeded", "fetched.payment_intents"]);
    assert_eq!(system.announced_as_paid().await.len(), 2);
}

#[tokio::test]
async fn since_leaves_out_what_is_older_and_each_command_says_what_it_found() {
    let stripe = StandIn::start("stripe").await;
    let settings = "sources.stripe.catch_up = 'never'\nsources.stripe.live_since = 2020-01-01";
    let system = System::start(&(stripe.settings("stripe") + settings)).await;
    let _engine = system.spawn("engine").await;
    for (id, hours) in [("pi_1", 100), ("pi_2", 30), ("pi_3", 3)] {
        stripe.happen(&paid(id, hours * 3600));
    }
    let said = system.run(&["backfill", "--source", "stripe", "--since", "1d", "--events-only"]).await;
    assert!(said.contains("appended 1") && said.contains("1 payment_intent.succeeded"), "{said}");
    let said = system.refusal(&["reconcile", "--source", "stripe", "--since", "2d"]).await;
    assert!(said.contains("2 read; now payment_intents") && said.contains("in 2 objects: 1 in payments"), "{said}");
    system.run(&["reconcile", "--source", "stripe", "--since", "2d", "--fix"]).await;
    until_payments(&system, &["pi_2", "pi_3"]).await;
    assert!(system.refusal(&["reconcile", "--source", "stripe", "--since", "2999-01-01"]).await.contains("future"));
}

#[tokio::test]
async fn since_finds_an_older_payment_that_has_changed_lately() {
    let stripe = StandIn::start("stripe").await;
    let system = System::start(&(stripe.settings("stripe") + "sources.stripe.catch_up = 'never'")).await;
    let node = system.spawn("serve").await;
    let mut debit = paid("pi_1", 10 * DAY);
    (debit["id"], debit["type"]) = ("evt_0".into(), "payment_intent.processing".into());
    debit["data"]["object"]["status"] = "processing".into();
    node.deliver("stripe", [&debit]).await;
    let mut settled = paid("pi_1", 10 * DAY);
    settled["created"] = (Utc::now().timestamp() - 60).into();
    stripe.happen(&settled);
    let said = system.refusal(&["reconcile", "--source", "stripe", "--since", "1d"]).await;
    assert!(said.contains("1 in payments"), "{said}");
}

#[tokio::test]
async fn a_wrong_date_reads_no_history() {
    let stripe = StandIn::start("stripe").await;
    stripe.happen(&paid("pi_old", 3600));
    let system = System::start(&(stripe.settings("stripe") + EVERY_SECOND)).await;
    let _node = system.spawn("serve").await;
    rounds(&stripe, 2).await;
    stripe.state().clock = Some(Utc::now() - TimeDelta::days(1));
    stripe.state().troubles.push_back(Trouble::Broken);
    let asked = stripe.api.received().len();
    until("it is asked under the wrong date", async || stripe.api.received().len() >= asked + 4).await;
    stripe.state().clock = None;
    stripe.happen(&paid("pi_new", 0));
    rounds(&stripe, 3).await;
    until_payments(&system, &["pi_new"]).await;
}

#[tokio::test]
async fn a_long_pause_is_a_concern() {
    let paddle = StandIn::start("paddle").await;
    paddle.state().troubles.push_back(Trouble::Throttled(1800));
    let system = System::start(&(System::source("paddle", "paddle") + &paddle.settings("paddle"))).await;
    let _engine = system.spawn("engine").await;
    system.until_concern("has asked for no requests until").await;
}

#[tokio::test]
async fn a_connected_account_that_refuses_keeps_its_own_place() {
    let stripe = StandIn::start("stripe").await;
    let began = Utc::now() - TimeDelta::days(10);
    stripe.state().clock = Some(began);
    let system =
        System::start(&(stripe.settings("stripe") + EVERY_SECOND + "sources.stripe.accounts = 'connected'")).await;
    let _node = system.spawn("serve").await;
    until("it has begun", async || stripe.answered("/accounts") >= 3).await;
    stripe.state().refused_account = Some("acct_1");
    stripe.happen(&of_account(paid("pi_1", 5 * DAY), "acct_1"));
    stripe.happen(&of_account(paid("pi_2", 5 * DAY), "acct_2"));
    stripe.state().clock = None;
    until_payments(&system, &["pi_2 acct_2"]).await;
    system.until_concern("(as acct_1)").await;
    rounds(&stripe, 2).await;
    let received = stripe.api.received();
    let last = received.iter().rfind(|it| it.status == Some(200) && it.uri.path() == "/v1/events").unwrap();
    let since =
        url::form_urlencoded::parse(last.uri.query().unwrap().as_bytes()).find(|(name, _)| name == "created[gte]");
    assert!(since.unwrap().1.parse::<i64>().unwrap() > Utc::now().timestamp() - DAY);

    stripe.state().refused_account = None;
    until_payments(&system, &["pi_1 acct_1", "pi_2 acct_2"]).await;
    system.until_all_is_well().await;
}

#[tokio::test]
async fn what_happened_before_square_kept_events_is_a_gap() {
    let square = StandIn::start("square").await;
    square.state().account.secret = "rolled".into();
    let system = system_with(&(square.settings("square") + "sources.square.catch_up = '1s'")).await;
    let _node = system.spawn("serve").await;
    until("the key is refused for a while", async || square.api.received().len() >= 3).await;
    square.state().account.secret = KEY.into();
    system.until_concern("did not have its events").await;
    assert!(square.answered("/refunds") > 0);
}

#[tokio::test]
async fn doctor_checks_each_endpoint_at_its_provider() {
    let mut providers = Vec::new();
    for name in WITH_API {
        providers.push((name, StandIn::start(name).await));
    }
    let system = system_with(&providers.iter().map(|(name, it)| it.settings(name)).join("")).await;
    let findings = async |change: fn(&mut Endpoint)| {
        for (name, provider) in &providers {
            let url =
                if *name == "square" { PUBLIC_URL.into() } else { format!("https://shop.example.com/webhooks/{name}") };
            let api = provider_named(name).api().unwrap();
            let mut own = Endpoint {
                id: "own".into(),
                url,
                is_enabled: true,
                event_types: api.needed_events().map(Into::into).collect(),
            };
            let other = Endpoint { id: "other".into(), url: "https://crm.example.com/hook".into(), ..own.clone() };
            change(&mut own);
            let account = &mut provider.state().account;
            (account.endpoints, account.largest_page) = (vec![other, own], 1);
        }
        let all = json_lines(str::from_utf8(&system.output(&["doctor", "--json"]).await.stdout).unwrap());
        let own = all.iter().filter(|it| it["check"] == "endpoint" || it["check"] == "api");
        Vec::from_iter(own.map(|it| format!("{} {}", it["level"].as_str().unwrap(), it["detail"].as_str().unwrap())))
    };
    let each_says = |findings: Vec<String>, level: &str, words: &[&str]| {
        assert!(
            findings.len() == WITH_API.len() && findings[0].starts_with("ok not checked for gocardless"),
            "{findings:?}"
        );
        for finding in &findings[1..] {
            assert!(finding.starts_with(level) && words.iter().any(|it| finding.contains(it)), "{finding}");
        }
    };
    each_says(findings(|_| ()).await, "ok", &["endpoint own is enabled"]);
    each_says(findings(|own| own.url += "/old").await, "error", &["none of the provider's 2 endpoints"]);
    // PayPal has no such thing as a disabled one.
    each_says(findings(|own| own.is_enabled = false).await, "error", &["own is disabled", "leads to paypal"]);
    let without_refunds = |own: &mut Endpoint| {
        own.event_types
            .retain(|it| !["refund.created", "adjustment.created", "PAYMENT.CAPTURE.REFUNDED"].contains(&&**it))
    };
    each_says(
        findings(without_refunds).await,
        "warning",
        &["lacks refund.created;", "lacks adjustment.created;", "lacks PAYMENT.CAPTURE.REFUNDED;"],
    );

    let stripe = &providers[5].1;
    let mut staging = stripe.state().account.endpoints[1].clone();
    (staging.id, staging.url) = ("staging".into(), "https://staging.example.com/webhooks/stripe".into());
    stripe.state().account.endpoints.push(staging);
    let said = async || String::from_utf8(system.output(&["doctor"]).await.stdout).unwrap();
    assert!(said().await.contains("are on several hosts"));
    stripe.state().account.forbidden = vec!["/v1/events".into()];
    assert!(said().await.contains("It needs event_read"));
}
