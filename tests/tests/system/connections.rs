//! Credentials, TLS and a pooler between hookfold and its servers.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    process::Command,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use hookfold_servers::{Nats, free_port};
use hookfold_tests::Link;
use hookfold_tests::{
    System,
    certificates::write_certificates,
    events::{histories, payment},
    providers::with,
    scenario::check_rows,
    until,
};
use nkeys::KeyPair;
use serde_json::{Value, json};

fn configure(system: &System, nats: &str, postgres_url: &str) {
    let sources = System::source("stripe", "stripe") + &System::source("generic", "generic");
    system.write(
        "hookfold.toml",
        format!("nats = {{ {nats}, assume_synced = true }}\npostgres.url = '{postgres_url}'\n{sources}"),
    );
}

async fn takes_an_event(system: &System, id: &str) {
    system.lose_database().await;
    system.run(&["migrate"]).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", [&payment(id, "captured", 0)]).await;
    node.json(&format!("/v1/payments/generic/{id}?wait_for=captured&timeout=30s")).await;
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, nats: Value) -> String {
    let encode = |json: Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": nats});
    let signed = format!("{}.{}", encode(json!({"typ": "JWT", "alg": "ed25519-nkey"})), encode(claims));
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// An account's limits in JetStream. -1 is no limit.
fn storage_of(disk_bytes: i64) -> Value {
    json!({"disk_storage": disk_bytes, "mem_storage": -1, "streams": -1, "consumer": -1})
}

/// Writes `user.creds`, and returns the server's configuration that accepts it.
fn write_credentials(system: &System, storage: Value) -> String {
    let (operator, own, account, user) =
        (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account(), KeyPair::new_user());
    let limits = with(json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "wildcards": true}), storage);
    let token = jwt(&account, &user, json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1}));
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n");
    system.write("user.creds", block("NATS USER JWT", token) + &block("USER NKEY SEED", user.seed().unwrap()));
    format!(
        "operator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{ {}: {}, {}: {} }}",
        jwt(&operator, &operator, json!({"type": "operator", "version": 2})),
        own.public_key(),
        own.public_key(),
        jwt(&operator, &own, json!({"type": "account", "version": 2})),
        account.public_key(),
        jwt(&operator, &account, json!({"type": "account", "version": 2, "limits": limits})),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_is_slow_to_reach_nats_refuses_nothing_and_logs_no_error() {
    let system = System::start("").await;
    let link = Link::slow_to(system.nats.port, Duration::from_millis(300)).await.unwrap();
    configure(&system, &format!("url = 'nats://127.0.0.1:{}'", link.port), &system.postgres.url());

    let node = system.spawn_unready("serve");

    node.deliver("generic", [&payment("pay_1", "captured", 0)]).await;
    node.json("/v1/payments/generic/pay_1?wait_for=captured&timeout=30s").await;
    assert!(!node.process.log().contains("ERROR"), "{}", node.process.log());
}

#[tokio::test]
async fn nats_takes_a_password_a_token_credentials_or_a_certificate() {
    let system = System::start("").await;
    write_certificates(&system);
    let tls = "tls { cert_file: '../own.pem', key_file: '../own.key', ca_file: '../ca.pem', verify: true }";
    let cases = [
        ("authorization { user: me, password: 'p@ss' }".into(), "me:p%40ss@", ""),
        ("authorization { token: sesame }".into(), "sesame@", ""),
        (write_credentials(&system, storage_of(-1)), "", ", credentials_file = 'user.creds'"),
        (tls.into(), "", ", ca_file = 'ca.pem', certificate_file = 'own.pem', key_file = 'own.key'"),
    ];
    for (number, (server, in_url, keys)) in cases.into_iter().enumerate() {
        let nats =
            Nats::start_with(&system.folder().join(format!("nats-{number}")), free_port().unwrap(), &server).unwrap();
        configure(&system, &format!("url = '{}'", nats.url()), &system.postgres.url());
        let refusal = system.refusal(&["migrate"]).await;
        assert!(refusal.contains("check the user and password") || refusal.contains("check nats.ca_file"), "{refusal}");
        configure(&system, &format!("url = 'nats://{in_url}127.0.0.1:{}'{keys}", nats.port), &system.postgres.url());
        takes_an_event(&system, "pay_1").await;
    }
}

/// Three servers whose one account has these tiers, as managed NATS has them.
async fn start_with_tiers(tiers: Value) -> (System, Vec<Nats>) {
    let system = System::start("").await;
    let account = write_credentials(&system, json!({"tiered_limits": tiers}));
    let ports = [(); 3].map(|()| free_port().unwrap());
    let routes = json!(ports.map(|port| format!("nats://127.0.0.1:{port}")));
    let start = |port: u16| {
        let cluster =
            format!("server_name: n{port}\ncluster {{ name: tiers, listen: '127.0.0.1:{port}', routes: {routes} }}");
        Nats::start_with(
            &system.folder().join(port.to_string()),
            free_port().unwrap(),
            &format!("{cluster}\n{account}"),
        )
        .unwrap()
    };
    let servers = Vec::from(ports.map(start));
    let monitors = json!(Vec::from_iter(servers.iter().map(Nats::monitor_url)));
    let nats = format!(
        "url = '{}', monitor_urls = {monitors}, credentials_file = 'user.creds', replicas = 3",
        servers[0].url()
    );
    let source = System::source("generic", "generic");
    system.write("hookfold.toml", format!("nats = {{ {nats} }}\npostgres.url = '{}'\n{source}", system.postgres.url()));
    system.lose_database().await;
    until("the cluster has a leader", async || system.output(&["migrate"]).await.status.success()).await;
    (system, servers)
}

#[tokio::test]
async fn an_account_needs_no_tier_for_a_single_replica() {
    let (system, _servers) = start_with_tiers(json!({"R3": storage_of(-1)})).await;
    let node = system.spawn_unready("serve");
    node.deliver_patiently("generic", &payment("pay_1", "captured", 0)).await;
    system.until_row("pay_1").await;
}

#[tokio::test]
async fn a_tier_that_is_two_fifths_full_is_no_concern() {
    const LIMIT: i64 = 10_000_000;
    let (system, servers) = start_with_tiers(json!({"R1": storage_of(-1), "R3": storage_of(LIMIT)})).await;
    let node = system.spawn("serve").await;
    for number in 0..5 {
        let event = with(payment(&format!("pay_{number}"), "captured", 0), json!({"padding": "x".repeat(800_000)}));
        node.deliver_patiently("generic", &event).await;
    }
    let user = async_nats::ConnectOptions::with_credentials_file(system.folder().join("user.creds")).await.unwrap();
    let jetstream = async_nats::jetstream::new(user.connect(servers[0].url()).await.unwrap());
    let used = async || jetstream.query_account().await.unwrap().tiers["R3"].storage;
    until("the server has counted every replica", async || used().await > LIMIT.cast_unsigned()).await;
    system.until_all_is_well().await;
}

#[tokio::test]
async fn postgres_is_verified_over_tls() {
    let system = System::start("").await;
    write_certificates(&system);
    let [ca, own, key] = ["ca.pem", "own.pem", "own.key"].map(|name| system.folder().join(name).display().to_string());
    chown(&key, Some(fs::metadata(system.folder().join("postgres")).unwrap().uid()), None).unwrap();
    fs::set_permissions(&key, fs::Permissions::from_mode(0o600)).unwrap();
    for setting in [format!("ssl_cert_file = '{own}'"), format!("ssl_key_file = '{key}'"), "ssl = on".into()] {
        system.execute(&format!("alter system set {setting}")).await;
    }
    system.execute("select pg_reload_conf()").await;
    until("Postgres offers TLS", async || {
        system.value("select ssl from pg_stat_ssl where pid = pg_backend_pid()").await == true
    })
    .await;

    let (nats, url) = (format!("url = '{}'", system.nats.url()), system.postgres.url() + "?sslmode=verify-full");
    configure(&system, &nats, &url);
    assert!(system.refusal(&["migrate"]).await.contains("certificate"));
    configure(&system, &nats, &format!("{url}&sslrootcert={ca}"));
    takes_an_event(&system, "pay_1").await;
}

#[tokio::test]
#[ignore = "needs PgBouncer 1.21 or newer; `scripts/setup --tools` fetches it"]
async fn everything_works_behind_pgbouncer_in_transaction_mode() {
    let (system, port) = (System::unmigrated(""), free_port().unwrap());
    let password = system.postgres.url().split([':', '@']).nth(2).unwrap().to_owned();
    let user = if nix::unistd::geteuid().is_root() { "user = nobody" } else { "" };
    // Few connections, handed out in turn, so that no two statements can count on the same one.
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=postgres password={password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n\
         server_round_robin = 1\nmax_prepared_statements = 200\n{user}\n",
        system.postgres.port
    );
    let mut pgbouncer =
        system.background(Command::new(hookfold_tests::tool("pgbouncer")).arg(system.write("pgbouncer.ini", settings)));
    pgbouncer.wait_until("PgBouncer", |it| it.log().contains("process up")).unwrap();
    configure(
        &system,
        &format!("url = '{}'", system.nats.url()),
        &format!("postgres://postgres@127.0.0.1:{port}/postgres"),
    );

    system.run(&["migrate"]).await;
    let (node, _standby, history) = (system.spawn("serve").await, system.spawn("engine").await, histories(0..20));
    let paths = ["/v1/payments?state=captured", "/v1/changes", "/v1/refunds?in_doubt=false"];
    let read = async |path| {
        for _ in 0..20 {
            node.json(path).await;
        }
    };
    tokio::join!(node.deliver("stripe", &history.events), join_all(paths.repeat(4).into_iter().map(read)));
    system.execute("update hookfold.payments set amount = 1").await;
    for command in [&["rebuild"][..], &["rebuild", "--check"], &["replay", "--source", "stripe"]] {
        system.run(command).await;
    }
    assert!(!system.feed().await.is_empty());
    check_rows(&history.rows, &system.rows().await).unwrap();
    assert!(!node.process.log().contains("ERROR"), "{}", node.process.log());
}
