//! New secrets and sources, with no restart.

use std::{cell::Cell, fs};

use chrono::Utc;
use hookfold_tests::{
    System,
    events::{generic, payment},
    feed::EventStream,
    until,
};
use serde_json::json;

#[tokio::test]
async fn it_follows_sighup_and_secret_files_and_drops_no_request() {
    let rotating = "sources.generic_2 = { provider = 'generic', secrets = [{ file = 'secret' }] }\n";
    let system = System::start(rotating).await;
    let secret = system.write("secret", "first");
    let (node, is_over, sent) = (system.spawn("serve").await, Cell::new(false), Cell::new(0));
    let accepts =
        async |secret| node.signed("generic_2", b"{}", secret, Utc::now()).send().await.unwrap().status() == 204;
    let traffic = async {
        while !is_over.get() {
            node.deliver("generic", [&payment(&format!("pay_{}", sent.replace(sent.get() + 1)), "captured", 0)]).await;
        }
    };
    let changes = async {
        fs::rename(system.write("next", "second\n"), &secret).unwrap();
        until("the new secret works", async || accepts("second").await).await;
        assert!(!accepts("first").await);

        fs::write(&secret, "").unwrap();
        node.logged(&["kept the old configuration", "sources.generic_2.secrets: it is empty"]).await;
        system.configure("this is not TOML");
        node.process.hang_up();
        node.logged(&["kept the old configuration", "not valid TOML"]).await;
        assert!(accepts("second").await);

        system.configure(&(System::source("generic_3", "generic") + "sources.generic_3.reference_key = 'cart'"));
        node.process.hang_up();
        let event = generic("payment.captured", 0, json!({"id": "pay_new", "metadata": {"cart": "c-1"}})).to_string();
        until("the new source works", async || node.post("generic_3", &event).await.status() == 204).await;
        assert_eq!(node.json("/v1/payments/generic_3/pay_new?wait_for=captured&timeout=30s").await["reference"], "c-1");
        assert_eq!(node.post("generic_2", "{}").await.status(), 404);
        is_over.set(true);
    };
    tokio::join!(traffic, changes);
    assert_eq!(system.feed().await.len(), sent.get() + 1);
}

#[tokio::test]
async fn a_token_that_is_removed_loses_its_open_stream_and_others_keep_theirs() {
    let system = System::start("admin.read_tokens = ['leaked', 'kept']").await;
    let node = system.spawn("serve").await;
    let open = async |token| {
        let request = node.http.get(format!("{}/v1/changes", node.admin)).header("Accept", "text/event-stream");
        request.bearer_auth(token).send().await.unwrap()
    };
    let (leaked, mut kept) = (open("leaked").await, EventStream::new(open("kept").await));
    system.configure("admin.read_tokens = ['kept']");
    node.process.hang_up();
    assert!(!leaked.text().await.unwrap().contains("data:"));
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    assert_eq!(kept.next().await.1["subject"], "pay_1");
    assert_eq!(open("leaked").await.status(), 401);
}
