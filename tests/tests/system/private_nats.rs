//! Without `nats.url`, hookfold needs only Postgres.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use axum::http::StatusCode;
use futures_util::future::join_all;
use hookfold_servers::free_port;
use hookfold_tests::{
    PUSH_SECRET, Receiver, SECRET, System,
    events::{payment, purchase},
    eventually, output_of, repository, under_test, until,
};

fn with_only_postgres() -> System {
    let system = System::unmigrated("");
    let source = System::source("generic", "generic");
    system.write("hookfold.toml", format!("postgres.url = '{}'\n{source}", system.postgres.url()));
    system
}

fn data_dir(system: &System) -> PathBuf {
    system.folder().join("hookfold-data")
}

/// The ids of the NATS servers that run in this folder.
fn servers_in(folder: &Path) -> Vec<String> {
    let is_server = |process: &PathBuf| {
        fs::read_link(process.join("cwd")).is_ok_and(|it| it == folder)
            && fs::read_to_string(process.join("comm")).is_ok_and(|name| name.starts_with("nats-server"))
    };
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes.filter(is_server).map(|process| process.file_name().unwrap().to_str().unwrap().into()).collect()
}

async fn kill_server(system: &System) {
    let [server] = &servers_in(&data_dir(system))[..] else { panic!("not one server") };
    let mut kill = Command::new("bash");
    kill.args(["-c", &format!("kill -9 {server}")]);
    assert!(output_of(kill).await.status.success());
}

#[tokio::test]
async fn commands_at_once_share_one_server_which_ends_with_the_last() {
    let system = with_only_postgres();
    join_all([(); 4].map(|()| system.run(&["migrate"]))).await;
    until("it has stopped", async || servers_in(&data_dir(&system)).is_empty()).await;

    let (mut ingest, mut engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    let server = servers_in(&data_dir(&system));
    assert_eq!(server.len(), 1);
    ingest.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    ingest.process.kill();
    system.until_row("pay_1").await;
    assert!(system.run(&["doctor"]).await.contains("syncs before it acknowledges"));
    assert_eq!(servers_in(&data_dir(&system)), server);

    let url = fs::read_to_string(data_dir(&system).join("url")).unwrap();
    assert!(async_nats::connect(url.trim().split('@').nth(1).unwrap()).await.is_err(), "it takes no password");
    assert_eq!(fs::metadata(data_dir(&system)).unwrap().permissions().mode() & 0o077, 0);
    engine.process.kill();
    until("it has stopped", async || servers_in(&data_dir(&system)).is_empty()).await;
}

#[tokio::test]
async fn a_killed_server_is_started_again_with_its_data() {
    let system = with_only_postgres();
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    kill_server(&system).await;
    node.deliver_patiently("generic", &payment("pay_2", "captured", 0)).await;
    system.until_row("pay_2").await;
    assert_eq!(system.event_count().await, 2);
}

#[tokio::test]
async fn a_file_that_has_lost_its_nats_url_begins_no_second_log() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    system.settle().await;
    let source = System::source("generic", "generic");
    for nats in ["", "nats.data_dir = 'elsewhere'"] {
        system.write("hookfold.toml", format!("{nats}\npostgres.url = '{}'\n{source}", system.postgres.url()));
        assert!(system.refusal(&["migrate"]).await.contains("the tables come from a log that is not here"));
    }
}

#[tokio::test]
async fn a_move_to_another_nats_keeps_an_owed_push_and_leaves_the_old_log_no_webhooks() {
    let (system, service) = (with_only_postgres(), Receiver::start().await);
    service
        .answer(|push| Some(if push.json()["subject"] == "owed" { StatusCode::BAD_GATEWAY } else { StatusCode::OK }));
    let destination = format!("destinations.shipping = {{ url = '{}', secrets = ['{PUSH_SECRET}'] }}", service.url);
    let old_file = fs::read_to_string(system.folder().join("hookfold.toml")).unwrap() + &destination;
    system.write("hookfold.toml", &old_file);
    system.run(&["migrate"]).await;
    let mut node = system.spawn("serve").await;
    node.deliver("generic", &[purchase("pushed", "cus_1", "a name"), payment("owed", "captured", 0)]).await;
    until("one is owed", async || service.received().len() > 2).await;
    node.process.terminate();

    system.run(&["log", "export", "-o", "all.jsonl"]).await;
    system.configure(&destination);
    system.run(&["migrate"]).await;
    system.run(&["log", "import", "--restore", "all.jsonl"]).await;
    service.answer(|_| Some(StatusCode::OK));
    let _node = system.spawn("serve").await;
    until("it is pushed", async || service.taken().len() > 1).await;
    assert_eq!(Vec::from_iter(service.taken().iter().map(|push| push["subject"].clone())), ["pushed", "owed"]);

    let said = system.run(&["erase", "--source", "generic", "--customer", "cus_1", "--yes"]).await;
    assert!(said.contains("all.jsonl") && said.contains("hookfold-data"), "{said}");
    system.write("hookfold.toml", old_file);
    assert!(system.refusal(&["ingest"]).await.contains("the tables come from a log that is not here"));
}

#[tokio::test]
async fn the_readme_takes_a_webhook_to_its_row_and_its_push_also_after_a_kill() {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let section = readme.split("## On your own servers").nth(1).unwrap().split("\n## ").next().unwrap();
    let blocks = Vec::from_iter(section.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()));
    let [install, start, try_out] = blocks[..] else { panic!("{section}") };

    let (system, service) = (System::unmigrated(""), Receiver::start().await);
    let ports = [(); 2].map(|()| format!("127.0.0.1:{}", free_port().unwrap()));
    let shell = |block: &str| {
        let ours = block.lines().filter(|line| line.starts_with("hookfold"));
        let script = Vec::from_iter(ours).join("\n").replace("hookfold serve", "exec hookfold serve");
        let path = format!("{}:{}", under_test().parent().unwrap().display(), env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-ec", &script]).current_dir(system.folder()).env("PATH", path);
        shell.env("STRIPE_WEBHOOK_SECRET", SECRET).env("SHIPPING_SECRET", PUSH_SECRET);
        shell.env("HOOKFOLD_INGEST__LISTEN", &ports[0]).env("HOOKFOLD_ADMIN__LISTEN", &ports[1]);
        shell
    };
    let file = system.folder().join("hookfold.toml");
    fs::remove_file(&file).unwrap();
    assert!(output_of(shell(install)).await.status.success());
    let written = fs::read_to_string(&file).unwrap();
    let (head, destination) = written.split_at(written.find("# [destinations.shipping]").unwrap());
    let filled = head.replace("postgres://postgres@127.0.0.1/postgres", &system.postgres.url())
        + &destination.replace("# ", "").replace("https://shipping.example.com/hookfold", &service.url);
    fs::write(&file, filled).unwrap();

    for reference in ["order-first", "order-second"] {
        let mut serve = system.background(&mut shell(start));
        serve.wait_until("serve", |serve| serve.log().contains("this engine is active")).unwrap();
        let shown = eventually("the README's commands pass", async || {
            let output = output_of(shell(&try_out.replace("order-1001", reference))).await;
            let shown = String::from_utf8(output.stdout).unwrap();
            (output.status.success() && shown.contains(&format!("sale test:{reference}"))).then_some(shown)
        })
        .await;
        assert!(shown.contains("paid"), "{shown}");
        until("it is pushed", async || {
            service.taken().iter().any(|push| push["subject"] == format!("test:{reference}"))
        })
        .await;
        kill_server(&system).await;
        serve.kill();
    }
    assert_eq!(system.column("select state from hookfold.sales").await, ["paid", "paid"]);
}
