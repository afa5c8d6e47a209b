//! `doctor` and `status`.

use axum::Json;
use chrono::{TimeDelta, Utc};
use hookfold_providers::{Draft, Options, Secret};
use hookfold_tests::{
    Receiver, SECRET, System,
    events::{payment, unreadable},
    json_lines,
    scenario::provider_named,
};
use serde_json::json;

/// The level and the check of each finding that is not ok, and whether the doctor was content.
async fn findings(system: &System) -> (Vec<String>, bool) {
    let output = system.output(&["doctor", "--json"]).await;
    let all = json_lines(str::from_utf8(&output.stdout).unwrap());
    let bad = all
        .iter()
        .filter(|it| it["level"] != "ok")
        .map(|it| format!("{} {}", it["level"], it["check"]).replace('"', ""));
    (bad.collect(), output.status.success())
}

#[tokio::test]
async fn each_fault_is_found_and_warnings_alone_pass() {
    let mut system = System::unmigrated("");
    system.change_nats("max_payload: 9MB", "max_payload: 2MB");
    let sound = "sources.stripe.livemode = true\nsources.generic.livemode = false\n";
    let check = async |system: &System, settings: &str, expected: &[&str]| {
        system.configure(settings);
        let (found, is_content) = findings(system).await;
        assert_eq!(found, expected, "{settings}");
        assert_eq!(is_content, !expected.iter().any(|it| it.starts_with("error")));
    };
    check(&system, sound, &["error streams", "error schema"]).await;
    system.run(&["migrate"]).await;
    check(&system, sound, &["warning engine"]).await;
    let engine = system.spawn("engine").await;
    engine.logged(&["this engine is active"]).await;
    check(&system, sound, &[]).await;
    check(&system, "", &["warning definitions", "warning definitions"]).await;
    check(&system, "typo = 1", &["error configuration"]).await;
    check(&system, &format!("{sound}ingest.max_body = '8 MiB'"), &["warning nats"]).await;
    for (days, finding) in [(3, "warning secrets"), (-3, "error secrets")] {
        let secret = format!("{{ value = 'a', expires = '{}' }}", (Utc::now() + TimeDelta::days(days)).to_rfc3339());
        check(
            &system,
            &format!("{sound}sources.old = {{ provider = 'stripe', livemode = true, secrets = [{secret}] }}"),
            &[finding],
        )
        .await;
    }

    // A real server's own answer, with a clock that is wrong.
    let mut varz: serde_json::Value =
        engine.http.get(system.nats.monitor_url() + "/varz").send().await.unwrap().json().await.unwrap();
    varz["now"] = json!(Utc::now() + TimeDelta::minutes(10));
    let skewed = Receiver::start().await;
    skewed.answer(move |_| Some(Json(varz.clone())));
    system.set_variable("HOOKFOLD_NATS__MONITOR_URLS", &format!("[\"{}\"]", skewed.url));
    check(&system, sound, &["warning clock"]).await;
    system.set_variable("HOOKFOLD_NATS__MONITOR_URLS", &format!("[\"{}\"]", system.nats.monitor_url()));

    drop(engine);
    system.change_nats(", sync_interval: always", "");

    system.postgres.crash();
    check(&system, sound, &["error sync", "error postgres"]).await;
}

#[tokio::test]
async fn it_says_why_a_signature_fails() {
    let others =
        "sources.other = { provider = 'stripe', secrets = ['theirs', { value = 'old', expires = 2020-01-01 }] }";
    let (system, body) = (System::unmigrated(others), "{\n  \"type\": \"a\",\n  \"id\": \"evt_1\"\n}");
    let capture = |source: &str, secret: &str, age: i64| {
        let (secret, options) = (Secret::new(secret.into(), None).unwrap(), Options::default());
        let draft = Draft {
            body: body.as_bytes(),
            now: Utc::now() - TimeDelta::seconds(age),
            secret: &secret,
            options: &options,
            private_key: None,
        };
        let (name, value) = provider_named("stripe").sign(&draft).unwrap().headers.remove(0);
        format!("POST /webhooks/{source} HTTP/1.1\nContent-Length: {}\n{name}: {value}\n\n{body}", body.len())
    };
    let good = capture("stripe", SECRET, 0);
    let cases = [
        (format!("\u{feff}{good}\n"), true, "it is valid"),
        (capture("stripe", SECRET, 900), true, "secret and body are right"),
        (good.replace('\n', "\r\n"), false, "line ends were changed"),
        (good.replace(body, r#"{"type":"a","id":"evt_1"}"#), false, "laid out anew"),
        (good.replace("evt_1", "evt_2"), false, "no unexpired secret matches"),
        (good.replace("-Signature", "-Other").replace("-signature", "-other"), false, "is missing"),
        (capture("stripe", "theirs", 0), false, "a secret of the source other"),
        (capture("other", "old", 0), false, "has expired"),
        (body.into(), false, "it is no HTTP request"),
    ];
    for (request, passes, cause) in cases {
        system.write("request.http", request);
        let output = system.output(&["doctor", "--request", "request.http"]).await;
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() == passes && said.contains(cause) && !said.contains(SECRET), "{cause}: {said}");
    }
}

#[tokio::test]
async fn status_shows_the_backlog_and_then_what_came_of_it() {
    let system = System::start("").await;
    let events = [
        payment("pay_1", "captured", 1),
        payment("pay_1", "authorized", 0),
        payment("pay_1", "failed", 2),
        unreadable("pay_2", ""),
    ];
    system.spawn("ingest").await.deliver("generic", &events).await;
    let status = async || json_lines(&system.run(&["status", "--json"]).await).remove(0);
    let before = status().await;
    assert!(
        before["lag"] == 4
            && before["sources"][0]["lag_seconds"].as_f64() > Some(0.0)
            && before["sources"][1]["lag_seconds"] == 0.0
    );
    assert!(system.run(&["status"]).await.contains("No engine is active"));

    let _engine = system.spawn("engine").await;
    system.settle().await;
    let after = status().await;
    assert_eq!(["events", "late", "failed"].map(|count| after["sources"][0][count].clone()), [4, 1, 2]);
    assert_eq!((&after["lag"], &after["in_doubt"]), (&json!(0), &json!({"payment": 1})));
    assert!(system.run(&["status"]).await.contains("1 dead letter of event from generic"));
    assert!(system.run(&["completions", "bash"]).await.contains("dead-letters"));
}
