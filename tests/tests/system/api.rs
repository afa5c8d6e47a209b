//! The admin port, as a service uses it.

use hookfold_tests::{
    Node, System,
    events::{generic, histories, payment},
    feed::EventStream,
    until,
};
use serde_json::{Value, json};

async fn all_pages(node: &Node, path: &str) -> Vec<Value> {
    let (mut all, mut page) = (Vec::new(), node.json(path).await);
    loop {
        all.extend(page["data"].as_array().unwrap().clone());
        if page["has_more"] == false {
            return all;
        }
        page = node.json(&format!("{path}&after={}", page["next"].as_str().unwrap())).await;
    }
}

#[tokio::test]
async fn rows_lists_and_pages_agree_with_the_tables_and_the_stream() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("stripe", &histories(0..60).events).await;
    node.deliver("generic", &hookfold_tests::events::payout_with_entry()).await;
    let feed = system.feed().await;
    assert_eq!(all_pages(&node, "/v1/changes?limit=7").await, feed);
    let mut captures = feed.clone();
    captures.retain(|it| it["data"]["kind"] == "payment" && hookfold_tests::feed::has_reached(it, "captured"));
    assert_eq!(all_pages(&node, "/v1/changes?limit=2&source=stripe&kind=payment&reached=captured").await, captures);

    let document = node.json("/v1/openapi.json").await;
    for kind in hookfold_machines::Kind::BUILT_IN {
        let table = kind.table();
        let rows = system.query(&format!("select * from hookfold.{table} order by source, id")).await;
        assert_eq!(all_pages(&node, &format!("/v1/{table}?limit=3")).await, rows);
        let path = format!("/v1/{table}/{}/{}", rows[0]["source"].as_str().unwrap(), rows[0]["id"].as_str().unwrap());
        assert_eq!(node.json(&path).await, rows[0]);
        let history = node.json(&format!("{path}/history")).await;
        assert_eq!(history["transitions"].as_array().unwrap().last().unwrap()["state"], rows[0]["state"]);

        let schema = &document["paths"][format!("/v1/{table}/{{source}}/{{id}}")]["get"]["responses"]["200"];
        let schema = document
            .pointer(&schema["content"]["application/json"]["schema"]["$ref"].as_str().unwrap().replace('#', ""));
        assert!(schema.unwrap()["properties"].as_object().unwrap().keys().eq(rows[0].as_object().unwrap().keys()));
    }
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }
    for column in ["state", "customer_id", "reference"] {
        let value = system.value(&format!("select max({column}) from hookfold.payments")).await;
        let value = value.as_str().unwrap();
        let rows =
            system.query(&format!("select * from hookfold.payments where {column} = '{value}' order by id")).await;
        assert_eq!(all_pages(&node, &format!("/v1/payments?{column}={value}&limit=1")).await, rows);
    }
}

#[tokio::test]
async fn bad_requests_get_a_problem_that_names_the_cause() {
    let system = System::start("").await;
    let node = system.spawn("engine").await;
    let cases = [
        ("/v1/changes?after=yesterday", 400, "after: not a cursor"),
        ("/v1/changes?after=9223372036854775807-1", 400, "after: not a cursor"),
        ("/v1/changes?after=7-1", 400, "beyond the end"),
        ("/v1/changes?kind=payments", 400, "unknown kind"),
        ("/v1/changes?source=strpie", 400, "unknown source"),
        ("/v1/changes?kind=refund&reached=captured", 400, "unknown state"),
        ("/v1/changes?limit=0", 400, "limit"),
        ("/v1/changes?state=paid", 400, "unknown field"),
        ("/v1/payments?limit=many", 400, "limit"),
        ("/v1/payments?after=!", 400, "after: not a cursor"),
        ("/v1/payments?state=paid", 400, "state: unknown state"),
        ("/v1/payments?reference=%00", 400, "NUL"),
        ("/v1/refunds?customer_id=cus_1", 400, "no such column"),
        ("/v1/payments/generic/p?wait_for=shipped", 400, "wait_for: unknown state"),
        ("/v1/payments/generic/p?wait_for=captured&timeout=soon", 400, "timeout"),
        ("/v1/payments/generic/p?wait_for=captured&timeout=1h", 400, "at most 60s"),
        ("/v1/payments/generic/p?wait_for=captured&timeout=20ms", 408, "ask again"),
        ("/v1/payments?reference=r&wait_for=captured&timeout=0s", 408, "ask again"),
        ("/v1/payments/generic/%FF", 400, "UTF-8"),
        ("/v1/payments/generic/p'--", 404, "no such payment"),
        ("/v1/orders", 404, "no such table"),
        ("/v2", 404, "no such"),
        ("/v1/dead-letters/x/retry", 405, "openapi"),
    ];
    for (path, status, cause) in cases {
        let answer = node.get(path).await;
        assert_eq!(answer.headers()["content-type"], "application/problem+json", "{path}");
        assert_eq!(answer.status(), status, "{path}");
        let problem: Value = answer.json().await.unwrap();
        assert!(
            problem["status"] == status && problem["detail"].as_str().unwrap().contains(cause),
            "{path}: {problem}"
        );
    }
    let rebound = node.http.get(format!("{}/v1/payments", node.admin)).header("Host", "shop.example");
    assert_eq!(rebound.send().await.unwrap().status(), 403);
    let cross_site =
        node.http.post(format!("{}/v1/dead-letters/x/retry", node.admin)).header("Origin", "http://shop.example");
    assert_eq!(cross_site.send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn a_token_guards_all_but_health_and_a_services_token_only_reads() {
    let system = System::start("admin.token = 'operator'\nadmin.read_tokens = ['service']").await;
    let node = system.spawn("engine").await;
    let status = async |method: &str, path: &str, token: &str| {
        let request = node.http.request(method.parse().unwrap(), format!("{}{path}", node.admin));
        request.bearer_auth(token).send().await.unwrap().status().as_u16()
    };
    for path in ["/metrics", "/v1/openapi.json", "/v1/changes", "/v1/payments", "/v1/dead-letters"] {
        assert_eq!(node.get(path).await.status(), 401, "{path}");
        for (token, expected) in [("", 401), ("operato", 401), ("service", 200), ("operator", 200)] {
            assert_eq!(status("GET", path, token).await, expected, "{path} {token}");
        }
    }
    assert_eq!(node.get("/healthz").await.status(), 200);
    assert_eq!(status("POST", "/v1/dead-letters/x/retry", "service").await, 403);
    assert_eq!(status("POST", "/v1/dead-letters/x/retry", "operator").await, 404);
}

#[tokio::test]
async fn a_standby_holds_requests_until_the_state_is_reached() {
    let system = System::start("").await;
    let active = system.spawn("serve").await;
    active.logged(&["this engine is active"]).await;
    let standby = system.spawn("engine").await;
    let by_id = standby.json("/v1/checkouts/generic/cs_1?wait_for=paid&timeout=59s");
    let by_reference = standby.json("/v1/payments?reference=order-1&wait_for=captured&timeout=59s");
    let webhooks = async {
        let early = standby.get("/v1/checkouts/generic/cs_1?wait_for=paid&timeout=200ms").await;
        assert_eq!(early.status(), 408);
        let checkout = json!({"id": "cs_1", "payment_id": "pay_1", "reference": "order-1"});
        let (open, paid) = (generic("checkout.open", 0, json!({"id": "cs_1"})), generic("checkout.paid", 2, checkout));
        active.deliver("generic", [&open, &payment("pay_1", "refunded", 9), &paid]).await;
    };
    // Half of their own timeout: they must be woken, and not merely look again at the end.
    let all =
        tokio::time::timeout(std::time::Duration::from_secs(30), async { tokio::join!(by_id, by_reference, webhooks) });
    let (checkout, payments, ()) = all.await.unwrap();
    assert_eq!(checkout["state"], "paid");
    assert_eq!(payments["data"][0]["state"], "refunded");
    assert_eq!(active.json("/v1/payments/generic/pay_1?wait_for=captured&timeout=0s").await["state"], "refunded");
}

#[tokio::test]
async fn an_event_stream_resumes_and_one_that_is_not_read_holds_nothing_up() {
    let system = System::start("").await;
    let mut node = system.spawn("serve").await;
    let open = async |last_id: &str| {
        let request = node.http.get(format!("{}/v1/changes?reached=captured", node.admin));
        EventStream::new(
            request.header("Accept", "text/event-stream").header("Last-Event-ID", last_id).send().await.unwrap(),
        )
    };
    let (mut stream, _unread) = (open("").await, open("").await);
    node.deliver("generic", &[payment("pay_1", "authorized", 0), payment("pay_1", "captured", 1)]).await;
    let (id, change) = stream.next().await;
    assert!(id == "3-1" && change == system.feed().await[1]);
    drop(stream);

    node.deliver("generic", [&payment("pay_2", "captured", 0)]).await;
    assert_eq!(open(&id).await.next().await.1["subject"], "pay_2");
    assert!(node.process.terminate().unwrap().success());
    assert!(!node.process.log().contains("gave up waiting"));
}

#[tokio::test]
async fn processed_answers_200_once_projected_and_202_without_an_engine() {
    let system = System::start("sources.generic.respond = 'processed'").await;
    let ingest = system.spawn("ingest").await;
    assert_eq!(ingest.post("generic", payment("pay_0", "captured", 0).to_string()).await.status(), 202);

    let (_engine, mut count) = (system.spawn("engine").await, 0);
    until("an event is answered 200", async || {
        count += 1;
        ingest.post("generic", payment(&format!("pay_{count}"), "captured", 0).to_string()).await.status() == 200
    })
    .await;
    assert_eq!(system.value("select count(*) from hookfold.payments").await, count + 1);
}
