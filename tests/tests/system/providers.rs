//! Each provider, from a signed request to its rows.

use chrono::Utc;
use hookfold_tests::{
    PUBLIC_URL, SECRET, System,
    keys::RSA,
    providers::{self, adyen, gocardless, razorpay},
    scenario::check_rows,
};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

async fn system() -> System {
    let mut settings: String = providers::all().map(|it| System::source(it.provider, it.provider)).concat();
    settings +=
        &format!("sources.square.public_url = '{PUBLIC_URL}'\nsources.paypal.certificate_file = 'paypal.pem'\n");
    settings += &(System::source("adyen_basic", "adyen") + "sources.adyen_basic.basic_auth = 'adyen:pass:word'\n");
    settings += "sources.adyen.capture = 'immediate'\nsources.adyen_basic.capture = 'manual'\n";
    let system = System::start(&settings).await;
    system.write("paypal.pem", &RSA.certificate);
    system.write("paypal.key", &RSA.private_key);
    system
}

/// The same headers, with `from` replaced by `to` in the last place where the body has it.
pub fn tampered(request: RequestBuilder, from: &str, to: &str) -> RequestBuilder {
    let (client, request) = request.build_split();
    let request = request.unwrap();
    let body = String::from_utf8(request.body().unwrap().as_bytes().unwrap().into()).unwrap();
    let (before, after) = body.rsplit_once(from).unwrap();
    RequestBuilder::from_parts(client, request).body(format!("{before}{to}{after}"))
}

#[tokio::test]
async fn send_signs_for_each_and_the_rows_come_out_right() {
    let system = system().await;
    let node = system.spawn("serve").await;
    for examples in providers::all() {
        let (name, lifecycles) = (examples.provider, examples.lifecycles);
        let events = lifecycles.iter().flat_map(|it| &it.events).chain([&examples.unknown_type]);
        system.write("events.jsonl", events.map(|event| format!("{event}\n")).collect::<String>());
        let send = ["send", "--yes", "--source", name, "--url", &node.ingest, "--private-key", "paypal.key"];
        system.run(&[&send[..], &["--shuffle", "--seed", "1", "--repeat", "2", "events.jsonl"]].concat()).await;
        system.settle().await;

        let expected: Vec<_> = lifecycles.into_iter().flat_map(|it| it.expected).collect();
        let rows: Vec<_> = system.rows().await.into_iter().filter(|row| row["source"] == name).collect();
        check_rows(&expected, &rows).unwrap();
        // Adyen's rows depend on a setting.
        let by = if name == "adyen" { "--source" } else { "--provider" };
        check_rows(
            &expected,
            &hookfold_tests::json_lines(&system.run(&["fold", by, name, "--json", "events.jsonl"]).await),
        )
        .unwrap();

        let signed = |secret| node.signed(name, examples.unknown_status[0].to_string().as_bytes(), secret, Utc::now());
        let id = if name == "paddle" { "\"sub_1\"" } else { "\"X\"" };
        assert_eq!(tampered(signed(SECRET), id, "\"Y\"").send().await.unwrap().status(), 400, "{name}");
        assert_eq!(signed("0123").send().await.unwrap().status(), 400, "{name}");
        node.deliver(name, [&examples.unknown_type]).await;
    }
    assert_eq!(system.value("select count(*) from hookfold.events where outcome in ('dead', 'rejected')").await, 0);
    system.run(&["rebuild", "--check"]).await;
}

#[tokio::test]
async fn a_batch_is_cut_into_unaltered_events_and_one_bad_one_harms_no_other() {
    let system = system().await;
    let node = system.spawn("serve").await;
    let event = |n: i64| {
        serde_json::to_string_pretty(&gocardless::event("payments.confirmed", &format!("PM{n}"), 0)["events"][0])
            .unwrap()
    };
    let batch = |events: Vec<String>| format!("{{\"events\": [{}]}}", events.join(" , "));
    let events: Vec<_> = (0..250).map(event).chain([event(0), "7".into()]).collect();
    for body in [batch(events.clone()), batch(events.iter().rev().cloned().collect()), batch(Vec::new())] {
        assert_eq!(node.post("gocardless", body).await.status(), 204);
    }
    let stored: Vec<_> =
        system.export().await.iter().skip(1).map(|it| it["body"].as_str().unwrap().to_owned()).collect();
    assert!(stored.len() == 251 && events.iter().all(|event| stored.contains(event)));
    system.settle().await;
    assert_eq!(system.value("select count(*) from hookfold.payments").await, 250);
    assert_eq!(system.value("select count(*) from hookfold.dead_letters").await, 1);
    assert_eq!(node.post("gocardless", batch(vec!["{}".into(); 1001])).await.status(), 413);
}

#[tokio::test]
async fn adyen_has_every_item_checked_and_may_need_a_password() {
    let system = system().await;
    let node = system.spawn("serve").await;
    let item = |id| adyen::event("AUTHORISATION", id, 1000, 0)["notificationItems"][0].take();
    let body = json!({"live": "true", "notificationItems": [item("P1"), item("P2")]}).to_string();
    let signed = |source| node.signed(source, body.as_bytes(), SECRET, Utc::now());
    let cases = [
        (tampered(signed("adyen"), "1000", "9999"), 400),
        (signed("adyen").body(r#"{"notificationItems": []}"#), 400),
        (signed("adyen_basic"), 401),
        (signed("adyen_basic").basic_auth("adyen", Some("pass")), 401),
        (signed("adyen_basic").basic_auth("adyen", Some("pass:word")), 204),
    ];
    for (request, status) in cases {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    system.settle().await;
    assert_eq!(system.column("select id from hookfold.payments where livemode order by 1").await, ["P1", "P2"]);
}

#[tokio::test]
async fn a_razorpay_body_under_a_new_id_is_a_repeat() {
    let system = system().await;
    let node = system.spawn("ingest").await;
    let body: Value = razorpay::event("payment.captured", 0, &[razorpay::payment("pay_1", "captured", true, 0)]);
    for id in ["first", "forged"] {
        let request = node.signed("razorpay", body.to_string().as_bytes(), SECRET, Utc::now());
        assert_eq!(request.header("X-Razorpay-Event-Id", id).send().await.unwrap().status(), 204);
    }
    assert_eq!(system.last_sequence().await, 1);
}

#[tokio::test]
async fn a_source_that_could_not_work_is_refused_by_its_key() {
    let system = System::unmigrated("");
    let custom = |keys: &str| format!("provider = 'custom', secrets = ['s'], {keys}");
    let entity = |keys: &str| {
        custom(&format!(
            "signature.scheme = 'github', event.time = '/t', entities = [{{ kind = 'payment', id = '/id', {keys} }}]"
        ))
    };
    let cases = [
        ("provider = 'square', secrets = ['s']".into(), "public_url: Square signs it"),
        ("provider = 'stripe', secrets = ['s'], capture = 'manual'".into(), "capture: stripe has no use"),
        (
            "provider = 'adyen', secrets = ['not hex'], capture = 'manual'".into(),
            "secrets: Adyen's HMAC key is hexadecimal",
        ),
        ("provider = 'paypal', livemode = true, secrets = ['WEBHOOK_ID']".into(), "secrets: anyone can"),
        (
            "provider = 'paypal', livemode = true, secrets = ['s'], certificate_file = 'hookfold.toml'".into(),
            "certificate_file: it holds no",
        ),
        ("provider = 'stripe', secrets = ['s'], refetch = 'always'".into(), "refetch: it needs api.url"),
        ("provider = 'stripe', secrets = ['s'], api.key = 'k'".into(), "api: set it like"),
        (
            "provider = 'stripe', secrets = ['s'], api = { key = 'k', url = 'http://api.invalid' }".into(),
            "api.url: the key would",
        ),
        (custom(""), "signature: say how"),
        (custom("signature = { header = 'X-Mac', signed = '{timestamp}' }"), "signature.signed: it must hold {body}"),
        (custom("signature = { header = 'X-Mac', id_header = 'X-Id' }"), "signature.signed: {timestamp} goes with"),
        (entity("statuses = { ok = 'paid' }"), "entities.0.statuses.ok: use one of: pending"),
        (entity("statuses = {}, fields = { total = '/total' }"), "entities.0.fields.total: use one of: currency"),
    ];
    for (keys, advice) in cases {
        system.configure(&format!(
            "ingest.listen = '127.0.0.1:0'\nadmin.listen = '127.0.0.1:0'\nsources.it = {{ {keys} }}"
        ));
        let refusal = system.refusal(&["serve"]).await;
        assert!(refusal.contains(&format!("sources.it.{advice}")), "{keys}: {refusal}");
    }
}
