//! The recipe in `deploy/cells`.

use std::fs;

use hookfold_servers::free_port;
use hookfold_tests::{
    SECRET, System,
    api::{intent, stripe_event},
    events::START,
    repository, until,
};

use crate::deploy::{adapted, behind_nginx};

const MONITORS: &str = r#"["http://nats-1:8222", "http://nats-2:8222", "http://nats-3:8222"]"#;

#[tokio::test]
#[ignore = "needs nginx; `scripts/setup --tools` fetches it"]
async fn one_cell_s_backlog_or_failure_holds_up_no_other() {
    let mut system = System::unmigrated("");
    let passwords =
        ["$EUROPE_PASSWORD", "$AMERICA_PASSWORD", "$NATS_SYSTEM_PASSWORD"].map(|name| (name, "sesame".into()));
    let quota = [("max_file: 20GB", "max_file: 2MB".into())];
    system.replace_nats(&adapted("deploy/cells/accounts.conf", &[&passwords[..], &quota].concat()), "");

    let mut cells = Vec::new();
    for cell in ["europe", "america"] {
        let changes = [
            ("{ env = \"NATS_URL\" }", format!("'{}'", system.nats.url().replace("//", "//europe:sesame@"))),
            ("{ env = \"POSTGRES_URL\" }", format!("'{}'", system.postgres.url())),
            ("{ env = \"STRIPE_WEBHOOK_SECRET\" }", format!("'{SECRET}'")),
            (MONITORS, format!("['{}']", system.nats.monitor_url())),
            ("{ env = \"HOOKFOLD_TOKEN\" }", format!("'{SECRET}'")),
            ("europe", cell.into()),
        ];
        system.write("hookfold.toml", adapted("deploy/cells/europe.toml", &changes));
        system.run(&["migrate"]).await;
        cells.push(system.spawn("serve").await);
    }
    system.execute(&fs::read_to_string(repository("deploy/cells/views.sql")).unwrap()).await;

    let addresses = [("127.0.0.1:8080", cells[0].address().into()), ("127.0.0.1:8090", cells[1].address().into())];
    let port = free_port().unwrap();
    let site = adapted("deploy/nginx.conf", &[("http://hookfold", "http://$cell".into())]);
    let site = adapted("deploy/cells/nginx.conf", &addresses) + site.split_at(site.find("\nserver {").unwrap()).1;
    let _nginx = behind_nginx(&system, &site, port, &mut cells[1]).await;

    let post = async |proxy: &hookfold_tests::Node, source: &str, id: &str| {
        let mut object = intent(id, "succeeded");
        object["description"] = "x".repeat(20_000).into();
        let body = stripe_event("payment_intent.succeeded", START, object).to_string();
        let mut request = proxy.signed("stripe", body.as_bytes(), SECRET, chrono::Utc::now()).build().unwrap();
        request.url_mut().set_path(&format!("/webhooks/{source}"));
        proxy.http.execute(request).await.unwrap().status()
    };
    let has_row =
        async |id: &str| system.value(&format!("select count(*) from america.payments where id = '{id}'")).await == 1;

    // Europe's engine is stuck behind a lock, and then its backlog fills its quota.
    let lock = system.hold("lock table europe.events").await;
    let mut stored = 0;
    while post(&cells[1], "europe-shop", &format!("pi_{stored}")).await == 204 {
        stored += 1;
    }
    assert!(stored > 50, "{stored}");
    assert_eq!(post(&cells[1], "america-shop", "pi_a").await, 204);
    until("America's row is there", async || has_row("pi_a").await).await;
    assert_eq!(system.value("select count(*) from europe.payments").await, 0);

    drop(lock);
    let by_cell = "select count(*) from all_cells.payments group by cell order by cell";
    until("Europe has caught up", async || system.column(by_cell).await == [1, stored]).await;
    cells[0].process.kill();
    assert_eq!(post(&cells[1], "america-shop", "pi_b").await, 204);
    until("America's row is there", async || has_row("pi_b").await).await;
}
