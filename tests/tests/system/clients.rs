//! Real clients, from `tests/clients` and in Chromium, against the feed and the API.

use std::{fs, process::Command};

use hookfold_servers::free_port;
use hookfold_tests::{
    PUSH_SECRET, System,
    browser::Browser,
    events::{generic, payment, purchase},
    json_lines, output_of, repository, tool, until,
};
use serde_json::{Value, json};

pub fn node(args: &[&str]) -> Command {
    let folder = repository("tests/clients");
    assert!(folder.join("node_modules").exists(), "found no node_modules; run scripts/setup --tools");
    let mut command = Command::new(tool("node"));
    command.current_dir(folder).args(args).env("NODE_NO_WARNINGS", "1");
    command
}

async fn printed_by(args: &[&str]) -> String {
    let output = output_of(node(args)).await;
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{args:?}: {printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

#[tokio::test]
#[ignore = "needs Chromium and Node.js"]
async fn event_sources_miss_nothing_across_a_restart_and_an_outage_of_postgres() {
    let mut system = System::start("").await;
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let listen = [("HOOKFOLD_ADMIN__LISTEN", address.as_str())];
    let active = system.spawn("serve").await;
    active.deliver("generic", [&payment("pay_before", "captured", 0)]).await;
    system.settle().await;
    let mut standby = system.spawn_with("engine", &listen);

    let npm = format!("http://{address}/v1/changes?after=now&cursor_events=true");
    let npm = system.background(&mut node(&["events.mjs", &npm]));
    let browser = Browser::start(&system).await;
    browser.open(&format!("http://{address}/healthz")).await;
    let follow = "(() => {
        const feed = new EventSource('/v1/changes?after=now');
        window.heard = [];
        feed.onopen = () => heard.push('open');
        feed.onerror = () => heard.push(feed.readyState === feed.CLOSED ? 'gave up' : 'lost');
        feed.onmessage = (event) => heard.push(JSON.parse(event.data).subject);
    })()";
    browser.evaluate(follow).await;
    let logs = async || [npm.log(), browser.evaluate("heard.join('\\n')").await.as_str().unwrap().into()];
    let both_have = async |word: &str, count: usize| {
        until(&format!("both have {word} {count} times"), async || {
            let logs = logs().await;
            assert!(!logs.concat().contains("gave up"), "{logs:?}");
            logs.iter().all(|log| log.matches(word).count() >= count)
        })
        .await;
    };
    both_have("open", 1).await;

    // Neither has had a change yet, so only a cursor tells them where they were.
    standby.process.kill();
    active.deliver("generic", [&payment("pay_in_restart", "captured", 0)]).await;
    system.settle().await;
    let _standby = system.spawn_with("engine", &listen);
    both_have("pay_in_restart", 1).await;

    system.postgres.crash();
    active.deliver("generic", [&payment("pay_in_outage", "captured", 0)]).await;
    both_have("open", 3).await;
    system.postgres.restart().unwrap();
    active.deliver("generic", [&payment("pay_after", "captured", 0)]).await;
    both_have("pay_after", 1).await;
    for log in logs().await {
        let changes: Vec<_> = log.lines().filter(|line| line.starts_with("pay_")).collect();
        assert_eq!(changes, ["pay_in_restart", "pay_in_outage", "pay_after"]);
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_cloudevents_sdk_reads_a_push_and_ky_does_not_repeat_a_wait() {
    let port = free_port().unwrap().to_string();
    let system = System::start(&format!(
        "[destinations.shop]
        url = 'http://127.0.0.1:{port}'
        secrets = ['{PUSH_SECRET}']
        content_type = 'application/cloudevents+json'"
    ))
    .await;
    let sdk = system.background(&mut node(&["push.mjs", &port]));
    let server = system.spawn("serve").await;
    until("the SDK listens", async || sdk.log().contains("listening")).await;
    server.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    until("it has answered", async || sdk.log().matches('\n').count() > 1).await;
    let (read, sent) = (json_lines(sdk.log().trim_start_matches("listening\n")), system.feed().await);
    for field in ["id", "type", "subject", "cursor", "data"] {
        assert_eq!(read[0][field], sent[0][field], "{field}");
    }

    let wait = format!("{}/v1/payments/generic/pay_2?wait_for=captured&timeout=10ms", server.admin);
    assert_eq!(printed_by(&["retries.mjs", &wait]).await, "408 3\n");
    assert_eq!(printed_by(&["retries.mjs", &format!("{wait}&timeout_status=412")]).await, "412 1\n");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_generated_typescript_client_has_typed_rows_and_states() {
    let system = System::start(
        "[projections.notes]
        types = ['note.*']
        fields = { words = { at = '/words', type = 'integer', personal = false } }
        [projections.parcels]
        types = ['parcel.*']
        status = '/status'
        steps = { placed = ['shipped'] }",
    )
    .await;
    let server = system.spawn("serve").await;
    let data = json!({"id": "sub_1", "items": [{"price_id": "pro"}], "metadata": {"user_id": "42"}});
    let subscription =
        |state: &str, second| -> Value { generic(&format!("subscription.{state}"), second, data.clone()) };
    let events = [purchase("pay_1", "cus_1", "Ada"), subscription("active", 0), subscription("past_due", 1)];
    server.deliver("generic", &events).await;
    server.deliver("generic", [&generic("parcel.made", 0, json!({"id": "box_1", "status": "placed"}))]).await;
    system.settle().await;

    let document = system.write("openapi.json", server.json("/v1/openapi.json").await.to_string());
    fs::remove_dir_all(repository("tests/clients/generated")).ok();
    let generator = "node_modules/openapi-typescript/bin/cli.js";
    printed_by(&[generator, document.to_str().unwrap(), "--output", "generated/api.d.ts"]).await;
    printed_by(&["node_modules/typescript/bin/tsc", "--project", "tsconfig.typed.json"]).await;
    assert_eq!(
        printed_by(&["generated/client/typed.mjs", &server.admin]).await,
        "1000 captured {\"name\":\"Ada\"}\nundefined to active\nactive to past_due\nplaced {}\npro active,past_due\n"
    );
}
