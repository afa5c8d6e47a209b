//! A NATS of one's own is refused until it is known to keep what it has acknowledged.

use hookfold_servers::Nats;
use hookfold_tests::System;

fn configure(system: &System, nats: &str) {
    let postgres = system.postgres.url();
    let source = System::source("generic", "generic");
    system.write("hookfold.toml", format!("nats = {{ {nats} }}\npostgres.url = '{postgres}'\n{source}"));
}

#[tokio::test]
async fn migrate_needs_proof_of_syncing_or_the_users_word() {
    let system = System::unmigrated("");
    let url = format!("url = '{}'", system.nats.url());
    let other = Nats::start(&system.folder().join("other"), hookfold_servers::free_port().unwrap()).unwrap();
    for monitors in [String::new(), format!(", monitor_urls = ['{}']", other.monitor_url())] {
        configure(&system, &format!("{url}{monitors}"));
        let refusal = system.refusal(&["migrate"]).await;
        assert!(refusal.contains("monitor_urls") && refusal.contains("assume_synced"), "{refusal}");
    }
    assert!(system.jetstream().await.get_stream("HOOKFOLD_EVENTS").await.is_err());

    configure(&system, &format!("{url}, assume_synced = true"));
    system.run(&["migrate"]).await;
}

#[tokio::test]
async fn a_server_that_stops_syncing_is_a_concern_and_starts_nothing() {
    let mut system = System::start("").await;
    let _node = system.spawn("serve").await;
    system.change_nats(", sync_interval: always", "");

    system.until_concern("can lose acknowledged events").await;
    system.configure("nats.assume_synced = true");
    for command in ["migrate", "ingest", "engine"] {
        assert!(system.refusal(&[command]).await.contains("sync_interval: always"), "{command}");
    }
}

#[tokio::test]
async fn migrate_lowers_no_replicas_unasked() {
    let system = System::unmigrated("");
    let servers = Nats::start_cluster(&system.folder().join("cluster")).unwrap();
    let monitors = Vec::from_iter(servers.iter().map(Nats::monitor_url));
    let cluster = format!("url = '{}', monitor_urls = {monitors:?}", servers[0].url());
    let jetstream = async_nats::jetstream::new(async_nats::connect(servers[0].url()).await.unwrap());
    let replicas = async || jetstream.get_stream("HOOKFOLD_EVENTS").await.unwrap().cached_info().config.num_replicas;

    for more in [", replicas = 3", ""] {
        configure(&system, &format!("{cluster}{more}"));
        system.run(&["migrate"]).await;
        assert_eq!(replicas().await, 3);
    }
    configure(&system, &format!("{cluster}, replicas = 1"));
    assert!(system.refusal(&["migrate"]).await.contains("from 3 replicas to 1"));
    assert_eq!(replicas().await, 3);
    system.run(&["migrate", "--yes"]).await;
    assert_eq!(replicas().await, 1);

    configure(&system, &format!("url = '{}', monitor_urls = {:?}", servers[0].url(), &monitors[..2]));
    assert!(system.refusal(&["migrate"]).await.contains("2 of its 3 servers"));
}
