//! A service gets what it needs to act, in one message or one request.

use axum::http::StatusCode;
use chrono::{SecondsFormat, Utc};
use hookfold_tests::{
    Node, PUSH_SECRET, Receiver, System,
    events::{START, generic, payment, purchase},
    feed::EventStream,
    json_lines, until,
};
use serde_json::{Value, json};

fn destination(name: &str, receiver: &Receiver, settings: &str) -> String {
    let url = &receiver.url;
    format!("[destinations.{name}]\nurl = '{url}'\nsecrets = ['{PUSH_SECRET}']\nfirst_retry = '10ms'\n{settings}\n")
}

fn each(values: &[Value], field: &str) -> Vec<Value> {
    values.iter().map(|value| value[field].clone()).collect()
}

async fn listed(node: &Node, path: &str, field: &str) -> Vec<Value> {
    each(node.json(path).await["data"].as_array().unwrap(), field)
}

async fn stream(node: &Node, query: &str) -> reqwest::Response {
    let request = node.http.get(format!("{}/v1/changes?{query}", node.admin));
    request.header("Accept", "text/event-stream").send().await.unwrap()
}

#[tokio::test]
async fn included_values_are_read_at_delivery_and_only_for_those_who_ask() {
    let (plain, asking) = (Receiver::start().await, Receiver::start().await);
    asking.answer(|_| Some(StatusCode::SERVICE_UNAVAILABLE));
    let opt_ins = "include = ['metadata', 'extra']\ncontent_type = 'application/cloudevents+json'";
    let destinations = destination("plain", &plain, "") + &destination("asking", &asking, opt_ins);
    let system = System::start(&format!("sources.generic.extra.cents = '/amount'\n{destinations}")).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&purchase("pay_1", "cus_1", "Ada")]).await;

    until("both were sent it", async || !plain.received().is_empty() && !asking.received().is_empty()).await;
    let (push, stored) = (&asking.received()[0], system.feed().await);
    let current = json!({"metadata": {"name": "Ada"}, "extra": {"cents": 1000}});
    assert_eq!(push.json()["data"]["current"], current);
    assert_eq!(push.headers["content-type"], "application/cloudevents+json");
    standardwebhooks::Webhook::new(PUSH_SECRET).unwrap().verify(&push.body, &push.headers).unwrap();
    assert_eq!(plain.received()[0].headers["content-type"], "application/json");
    assert!(plain.taken() == stored && stored[0]["data"].get("current").is_none());
    assert_eq!(node.json("/v1/changes?include=extra,metadata").await["data"][0], push.json());
    let (_, streamed) = EventStream::new(stream(&node, "include=metadata").await).next().await;
    assert_eq!(streamed["data"]["current"], json!({"metadata": {"name": "Ada"}}));

    system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    let erased = json!({"metadata": null, "extra": null});
    until("a retry lacks it", async || asking.received().last().unwrap().json()["data"]["current"] == erased).await;
    assert_eq!(node.json("/v1/changes?include=extra,metadata").await["data"][0]["data"]["current"], erased);
}

#[tokio::test]
async fn a_filter_by_mode_keeps_signups_from_a_destination() {
    let receiver = Receiver::start().await;
    let filters = "kinds = ['checkout']\nreached = ['paid']\nmodes = ['payment']";
    let system = System::start(&destination("shipping", &receiver, filters)).await;
    let node = system.spawn("serve").await;
    let modes = [
        ("signup", json!("subscription")),
        ("card", json!("setup")),
        ("order", json!("payment")),
        ("bare", json!(null)),
    ];
    node.deliver("generic", &modes.map(|(id, mode)| generic("checkout.paid", 0, json!({"id": id, "mode": mode}))))
        .await;
    let linked = generic("checkout.paid", 0, json!({"id": "linked", "subscription_id": "sub_1"}));
    node.deliver("generic", [&linked, &payment("pay_1", "captured", 0)]).await;

    system.settle().await;
    assert_eq!(listed(&node, "/v1/changes?mode=subscription", "subject").await, ["signup", "linked", "pay_1"]);
    until("both orders are pushed", async || receiver.taken().len() >= 2).await;
    let mut shipped = each(&receiver.taken(), "subject");
    shipped.sort_by_key(Value::to_string);
    assert_eq!(shipped, ["bare", "order"]);
}

#[tokio::test]
async fn a_stream_that_begins_while_postgres_is_away_is_told_why_and_where_to_resume() {
    let mut system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.feed().await;
    system.postgres.crash();

    assert_eq!(node.get("/v1/changes?after=now").await.status(), 503);
    let answer = stream(&node, "after=now").await;
    assert_eq!(answer.status(), 200);
    let text = answer.text().await.unwrap();
    assert!(text.starts_with(": Postgres cannot be reached") && text.ends_with("\n\nid: 3-0\n\n"), "{text}");
    let text = stream(&node, "after=now&cursor_events=true").await.text().await.unwrap();
    assert!(text.ends_with("id: 3-0\nevent: cursor\ndata: 3-0\n\n"), "{text}");
    assert_eq!(stream(&node, "after=never").await.status(), 400);
}

#[tokio::test]
async fn a_feed_starts_at_a_time_and_resend_pushes_from_one_under_the_old_ids() {
    let (receiver, other) = (Receiver::start().await, Receiver::start().await);
    let destinations = destination("shop", &receiver, "kinds = ['payment']") + &destination("other", &other, "");
    let system = System::start(&destinations).await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_old", "captured", 0)]).await;
    let since = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
    let checkout = generic("checkout.paid", 0, json!({"id": "cs_1"}));
    node.deliver("generic", &[payment("pay_1", "authorized", 0), payment("pay_1", "captured", 1), checkout]).await;
    let feed = system.feed().await;

    assert_eq!(node.json(&format!("/v1/changes?since={since}")).await["data"], json!(feed[1..]));
    assert_eq!(node.json("/v1/changes?since=1h").await["data"], json!(feed));
    assert_eq!(node.json("/v1/changes?since=1h&after=4-1").await["data"], json!(feed[3..]));
    assert_eq!(node.json("/v1/changes?since=0s").await, json!({"data": [], "next": "6-0", "has_more": false}));
    assert_eq!(json_lines(&system.run(&["changes", "--json", "--since", &since]).await), feed[1..]);

    until("all is pushed", async || receiver.taken().len() == 3 && other.taken().len() == 4).await;
    let resend = ["resend", "--destination", "shop", "--since", &since, "--yes"];
    assert!(system.refusal(&resend[..5]).await.contains("add --yes"));
    assert!(system.refusal(&["resend", "--destination", "shpo", "--since", "1h"]).await.contains("other, shop"));
    assert!(system.run(&resend).await.contains("2 changes"));
    until("they are pushed again", async || receiver.taken().len() >= 5).await;
    assert_eq!(receiver.taken()[3..], feed[1..3]);

    // With no engine, the request waits for one.
    node.process.terminate().unwrap();
    system.run(&resend).await;
    let node = system.spawn("serve").await;
    until("they are pushed a third time", async || receiver.taken().len() >= 7).await;
    node.deliver("generic", [&payment("pay_1", "refunded", 2)]).await;
    until("the new change follows", async || receiver.taken().len() >= 8 && other.taken().len() >= 5).await;
    assert_eq!(receiver.taken()[5..7], feed[1..3]);
    assert_eq!(receiver.taken()[7]["data"]["state"], "refunded");
    assert_eq!(other.taken().len(), 5);
}

#[tokio::test]
async fn a_resend_tries_later_dead_pushes_again_and_leaves_earlier_ones_holding_their_entity() {
    let receiver = Receiver::start().await;
    receiver.answer(|_| Some(StatusCode::INTERNAL_SERVER_ERROR));
    let system = System::start(&destination("shop", &receiver, "max_attempts = 1")).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "authorized", 0)]).await;
    let since = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
    node.deliver("generic", &[payment("pay_1", "captured", 1), payment("pay_2", "captured", 0)]).await;
    let letters = async || system.column("select id from hookfold.dead_letters order by 1").await;
    until("both are dead", async || letters().await == ["push-shop-2-1", "push-shop-4-1"]).await;

    receiver.answer(|_| Some(()));
    system.run(&["resend", "--destination", "shop", "--since", &since, "--yes"]).await;
    until("one letter is left", async || letters().await == ["push-shop-2-1"] && !receiver.taken().is_empty()).await;
    system.run(&["dead-letters", "retry", "push-shop-2-1"]).await;
    until("the rest follows", async || receiver.taken().len() >= 3).await;
    assert_eq!(each(&receiver.taken(), "cursor"), ["4-1", "2-1", "3-1"]);
}

#[tokio::test]
async fn a_time_whose_changes_were_pruned_is_an_error() {
    let receiver = Receiver::start().await;
    let system = System::start(&format!("changes.retention = '1s'\n{}", destination("shop", &receiver, ""))).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", &["pay_1", "pay_2"].map(|id| payment(id, "captured", 0))).await;
    system.settle().await;
    until("the outbox is pruned", async || system.value("select count(*) from hookfold.changes").await == 0).await;
    assert_eq!(node.get("/v1/changes?since=1h").await.status(), 410);
    assert_eq!(node.get("/v1/changes?since=0s").await.status(), 200);
    let output = system.output(&["resend", "--destination", "shop", "--since", "1h", "--yes"]).await;
    assert!(!output.status.success() && String::from_utf8(output.stdout).unwrap().contains("pruned"));
}

#[tokio::test]
async fn one_indexed_request_tells_a_users_plan_and_since_when_it_is_past_due() {
    let system = System::start("").await;
    system
        .execute(
            "insert into hookfold.subscriptions (source, id, state, in_doubt, updated_at, metadata)
             select 'stripe', n, 'active', false, now(), jsonb_build_object('user_id', 'u' || n)
             from generate_series(1, 20000) n;
             analyze hookfold.subscriptions",
        )
        .await;
    let mut node = system.spawn("serve").await;
    let subscription = |id: &str, state: &str, second, user: Value| {
        let data = json!({"id": id, "plan_id": "pro", "account": format!("acct_{id}"), "metadata": {"user_id": user, "a'b": "%"}});
        generic(&format!("subscription.{state}"), second, data)
    };
    let events = [
        subscription("old", "canceled", 0, json!("42")),
        subscription("now", "active", 0, json!(42)),
        subscription("now", "past_due", 60, json!(42)),
        subscription("now", "past_due", 90, json!(42)),
        subscription("other", "active", 0, json!("042")),
    ];
    node.deliver("generic", &events).await;
    system.settle().await;

    let rows = node.json("/v1/subscriptions?metadata.user_id=42&state=trialing,active,past_due").await["data"].take();
    let answer = |row: &Value| json!([row["plan_id"], row["state"], row["state_since"]]);
    let answers = Vec::from_iter(rows.as_array().unwrap().iter().map(answer));
    assert_eq!(answers, [json!(["pro", "past_due", "2026-01-01T00:01:00Z"])]);
    for (query, ids) in [
        ("metadata.user_id=42", &["now", "old"][..]),
        ("metadata%5Buser_id%5D=042&metadata.a'b=%25", &["other"]),
        ("metadata.user_id=42&metadata.a'b=x", &[]),
        ("account=acct_old", &["old"]),
        ("source=generic&state=canceled,active", &["old", "other"]),
    ] {
        assert_eq!(listed(&node, &format!("/v1/subscriptions?{query}"), "id").await, ids, "{query}");
    }
    for (path, cause) in [
        ("subscriptions?state=active,paid", "unknown state"),
        ("subscriptions?metadata.user_id=%00", "NUL"),
        ("subscriptions?metdata.user_id=1", "unknown field"),
        ("subscriptions?wait_for=active&timeout_status=200", "use 408 or 412"),
        ("changes?include=email", "`metadata` or `extra`"),
        ("changes?since=yesterday", "since: write it like"),
    ] {
        let answer = node.get(&format!("/v1/{path}")).await;
        assert!(answer.status() == 400 && answer.text().await.unwrap().contains(cause), "{path}");
    }
    let wait = "/v1/subscriptions?metadata.user_id=7&wait_for=active&timeout=0s&timeout_status=412";
    assert_eq!(node.get(wait).await.status(), 412);

    // A connection reports its statistics as it closes.
    node.process.terminate().unwrap();
    let scans = "select idx_scan >= 5 from pg_stat_user_indexes where indexrelname = 'subscriptions_metadata_idx'";
    until("the index was used", async || system.value(scans).await == true).await;
}

#[tokio::test]
async fn only_an_admin_gets_a_payload_by_its_events_id() {
    let system = System::start("admin.token = 'operator'\nadmin.read_tokens = ['service']").await;
    let node = system.spawn("serve").await;
    let body = format!("{:#}\n", purchase("pay_1", "cus_1", "Ada"));
    assert_eq!(node.post("generic", &body).await.status(), 204);
    system.settle().await;
    let get = async |source: &str, token: &str| {
        let url = format!("{}/v1/events/{source}/pay_1-payment.captured-0/payload", node.admin);
        node.http.get(url).bearer_auth(token).send().await.unwrap()
    };
    assert_eq!(get("generic", "operator").await.text().await.unwrap(), body);
    assert_eq!(get("generic", "service").await.status(), 403);
    assert_eq!(get("stripe", "operator").await.status(), 404);

    system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    let answer = get("generic", "operator").await;
    assert_eq!(answer.headers()["hookfold-reduced"], "erasure");
    assert!(!answer.text().await.unwrap().contains("Ada"));
}

#[tokio::test]
async fn a_kind_with_its_own_reference_key_leaves_the_others_theirs_and_outlasts_an_erasure() {
    let system = System::start("sources.stripe.reference_keys.subscription = 'user_id'").await;
    let node = system.spawn("serve").await;
    let event = |kind: &str, mut object: Value| {
        (object["customer"], object["created"], object["currency"]) = (json!("cus_1"), json!(START), json!("eur"));
        let id = format!("evt_{}", object["id"].as_str().unwrap());
        json!({"id": id, "object": "event", "type": kind, "created": START, "data": {"object": object}})
    };
    let subscription = |id, metadata: Value| {
        event(
            "customer.subscription.created",
            json!({"id": id, "object": "subscription", "status": "active", "metadata": metadata}),
        )
    };
    let session = |id, subscription, metadata: Value| {
        let session = json!({
            "id": id, "object": "checkout.session", "status": "complete", "payment_status": "paid",
            "client_reference_id": "cart-9", "subscription": subscription, "metadata": metadata,
        });
        event("checkout.session.completed", session)
    };
    let both = json!({"order_id": "order-1", "user_id": "user-1", "name": "Ada"});
    let intent =
        json!({"id": "pi_1", "object": "payment_intent", "status": "succeeded", "amount": 5, "metadata": both});
    let events = [
        event("payment_intent.succeeded", intent),
        subscription("sub_1", both),
        session("cs_1", "sub_1", json!({"user_id": "user-9"})),
        subscription("sub_2", json!({})),
        session("cs_2", "sub_2", json!({"user_id": "user-2"})),
        subscription("sub_3", json!({"order_id": "order-3"})),
    ];
    node.deliver("stripe", &events).await;
    system.settle().await;

    let expected = [json!("order-1"), json!("user-1"), json!("user-2"), json!(null), json!("cart-9"), json!("cart-9")];
    assert_eq!(each(&system.rows().await, "reference"), expected);
    system.run(&["erase", "--source", "stripe", "--customer", "cus_1", "--yes"]).await;
    system.run(&["rebuild"]).await;
    assert_eq!(each(&system.rows().await, "reference"), expected);

    system.configure("sources.stripe.reference_keys.subscriptions = 'user_id'");
    assert!(system.refusal(&["status"]).await.contains("reference_keys.subscriptions: unknown kind"));
}
