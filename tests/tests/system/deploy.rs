//! The files in `deploy/` that can be run here.

use std::{fs, process::Command};

use chrono::Utc;
use hookfold_servers::{Process, free_port};
use hookfold_tests::{
    Node, SECRET, System, certificates::write_certificates, events::payment, http, output_of, repository, tool, until,
};

/// With this test's ports and paths in place of a real machine's.
pub fn adapted(file: &str, changes: &[(&str, String)]) -> String {
    let change = |text: String, (old, new): &(&str, String)| {
        assert!(text.contains(old), "{file} has no {old}");
        text.replace(old, new)
    };
    changes.iter().fold(fs::read_to_string(repository(file)).unwrap(), change)
}

/// Runs `site`, which is like `deploy/nginx.conf`, and makes `node` post through it.
pub async fn behind_nginx(system: &System, site: &str, port: u16, node: &mut Node) -> Process {
    write_certificates(system);
    let folder = system.folder().display().to_string();
    let site = site.replace("listen 443", &format!("listen 127.0.0.1:{port}")).replace("/etc/ssl/hookfold", &folder);
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {folder}/{it};"))
        .concat();
    let config = format!(
        "daemon off; pid {folder}/pid; error_log stderr; events {{}} http {{ access_log off; {temporary}\n{site} }}"
    );
    let nginx = system
        .background(Command::new(tool("nginx")).args(["-e", "stderr", "-c"]).arg(system.write("nginx.conf", config)));

    let authority = reqwest::Certificate::from_pem(&fs::read(system.folder().join("ca.pem")).unwrap()).unwrap();
    node.http = http().tls_certs_only([authority]).build().unwrap();
    node.ingest = format!("https://127.0.0.1:{port}");
    until("nginx answers", async || node.status_of(&node.ingest).await.is_some()).await;
    nginx
}

#[tokio::test]
#[ignore = "needs promtool; `scripts/setup --tools` fetches it"]
async fn each_alert_fires_when_it_should_and_names_a_runbook() {
    let mut promtool = Command::new(tool("promtool"));
    promtool.args(["test", "rules"]).arg(repository("deploy/prometheus/alerts_test.yml"));
    let output = output_of(promtool).await;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    let headings = adapted("docs/runbooks.md", &[]).to_lowercase().replace('\'', "").replace(' ', "-");
    for rest in adapted("deploy/prometheus/alerts.yml", &[]).split("runbook: ").skip(1) {
        let runbook = rest.split(' ').next().unwrap();
        assert!(headings.contains(&format!("##-{runbook}\n")), "{runbook}");
    }
}

#[tokio::test]
#[ignore = "needs nginx; `scripts/setup --tools` fetches it"]
async fn nginx_ends_tls_keeps_the_bytes_and_tells_the_true_address() {
    let allowed = "sources.generic.allow_from = ['127.0.0.1']\nsources.stripe.allow_from = ['192.0.2.1']\n";
    let system = System::start(&format!("{allowed}ingest.trusted_proxies = ['127.0.0.1']")).await;
    let mut node = system.spawn("ingest").await;
    let site = adapted("deploy/nginx.conf", &[("127.0.0.1:8080", node.address().into())]);
    let _nginx = behind_nginx(&system, &site, free_port().unwrap(), &mut node).await;
    assert_eq!(node.status_of(&format!("{}/readyz", node.ingest)).await, Some(404));
    let body = format!("{}\r\n{}", payment("pay_1", "captured", 0), " ".repeat(1_000_000));
    assert_eq!(node.post("generic", &body).await.status(), 204);
    assert!(system.export().await[0]["body"] == body);
    let claiming = node.signed("stripe", b"{}", SECRET, Utc::now()).header("X-Forwarded-For", "192.0.2.1");
    assert_eq!(claiming.send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn three_servers_with_the_nats_configuration_satisfy_the_doctor() {
    let system = System::unmigrated("");
    let [clients, monitors, routes] = [(); 3].map(|()| [(); 3].map(|()| format!("127.0.0.1:{}", free_port().unwrap())));
    let start = |n: usize| {
        let own = [
            ("0.0.0.0:4222", &clients[n]),
            ("0.0.0.0:8222", &monitors[n]),
            ("0.0.0.0:6222", &routes[n]),
            ("/var/lib/nats", &format!("data-{n}")),
        ];
        let changes = own.into_iter().chain(["nats-1:6222", "nats-2:6222", "nats-3:6222"].into_iter().zip(&routes));
        let config = adapted("deploy/nats.conf", &changes.map(|(old, new)| (old, new.clone())).collect::<Vec<_>>());
        let mut nats = Command::new(tool("nats-server"));
        nats.current_dir(system.folder()).env("SERVER_NAME", format!("n{n}")).env("NATS_PASSWORD", "sesame");
        nats.env("NATS_SYSTEM_PASSWORD", "barley");
        let mut server = system.background(nats.arg("--config").arg(system.write(&format!("n{n}.conf"), config)));
        server.wait_until("NATS", |it| it.log().contains("Server is ready")).unwrap();
        server
    };
    let (_servers, monitors) = ([0, 1, 2].map(start), monitors.each_ref().map(|it| format!("http://{it}")));
    let nats = format!("nats = {{ url = 'nats://hookfold:sesame@{}', monitor_urls = {monitors:?} }}", clients[0]);
    system.write(
        "hookfold.toml",
        format!("{nats}\npostgres.url = '{}'\n{}", system.postgres.url(), System::source("stripe", "stripe")),
    );
    system.run(&["migrate"]).await;
    let said = system.run(&["doctor"]).await;
    assert!(said.contains("3 replicas") && said.contains("NATS syncs before it acknowledges"), "{said}");

    let operator = async_nats::ConnectOptions::with_user_and_password("system".into(), "barley".into());
    operator.connect(&clients[0]).await.unwrap().request("$SYS.REQ.SERVER.PING.JSZ", "".into()).await.unwrap();
}
