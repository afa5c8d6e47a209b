//! The public port, with strangers on it. All of it is on loopback.

use async_nats::jetstream::stream::Config;
use chrono::Utc;
use futures_util::{StreamExt, stream};
use hookfold_tests::{Node, SECRET, System, events::payment, http, until, within_patience};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

async fn begin(node: &Node, bytes: &[u8]) -> TcpStream {
    let mut connection = TcpStream::connect(node.address()).await.unwrap();
    // It may be evicted meanwhile.
    within_patience("the node has read it", connection.write_all(bytes)).await.ok();
    connection
}

async fn answer(mut connection: TcpStream) -> String {
    let mut answer = Vec::new();
    within_patience("the node hangs up", connection.read_to_end(&mut answer)).await.ok();
    String::from_utf8(answer).unwrap()
}

fn head(length: usize) -> String {
    let (now, mac) = (Utc::now().timestamp(), "0".repeat(64));
    format!(
        "POST /webhooks/generic HTTP/1.1\r\nX-Timestamp: {now}\r\nX-Signature: {mac}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    )
}

/// Each on a new connection, and one of them large.
async fn honest_deliveries_are_answered(node: &mut Node) {
    for padding in [0, 200_000] {
        node.http = http().build().unwrap();
        assert_eq!(
            node.post("generic", payment("pay_1", "captured", 0).to_string() + &" ".repeat(padding)).await.status(),
            204
        );
    }
}

#[tokio::test]
async fn idle_slow_and_forged_requests_leave_room_for_honest_ones() {
    assert!(rlimit::increase_nofile_limit(20_000).unwrap() >= 16_000, "this test needs a higher `ulimit -Hn`");
    let system = System::start("").await;
    let mut node = system.spawn("ingest").await;
    let long_header = format!("POST /webhooks/generic HTTP/1.1\r\nX-Padding: {}", "x".repeat(15_000));
    let most_of_a_body = head(1 << 20) + &" ".repeat(1_000_000);
    for (count, bytes) in [(10_000, ""), (5000, &long_header), (400, &most_of_a_body)] {
        let _open: Vec<_> = stream::iter(0..count).map(|_| begin(&node, bytes.as_bytes())).buffered(64).collect().await;
        honest_deliveries_are_answered(&mut node).await;
    }
    let forged = head(1 << 20) + &" ".repeat(1 << 20);
    let answers = stream::iter(0..150).map(async |_| answer(begin(&node, forged.as_bytes()).await).await).buffered(100);
    let (answers, ()) = tokio::join!(answers.collect::<Vec<_>>(), async {
        node.deliver("generic", [&payment("pay_2", "captured", 0)]).await
    });
    assert!(
        answers.iter().any(|it| it.starts_with("HTTP/1.1 400"))
            && !answers.iter().any(|it| it.starts_with("HTTP/1.1 2"))
    );
    assert!(node.memory_mb("VmHWM:") < 300, "{} MB", node.memory_mb("VmHWM:"));
    assert_eq!(system.last_sequence().await, 2);
}

#[tokio::test]
async fn headers_and_bodies_are_bounded_in_size_and_time_and_so_is_the_log() {
    let system = System::start("").await;
    let node = system.spawn("serve").await;
    let (silent, half_a_head, half_a_body) =
        (begin(&node, b"").await, begin(&node, b"POST / HT").await, begin(&node, head(9).as_bytes()).await);
    let huge = node.http.post(format!("{}/webhooks/generic", node.ingest)).header("X-Padding", "x".repeat(17 << 10));
    assert_eq!(huge.send().await.unwrap().status(), 431);

    for _ in 0..500 {
        assert_eq!(node.signed("generic", b"{}", "forged", Utc::now()).send().await.unwrap().status(), 400);
    }
    assert!(node.process.log().matches("signature refused").count() < 200);
    assert!(node.get("/metrics").await.text().await.unwrap().contains(r#"source="generic"} 500"#));
    assert!(answer(half_a_body).await.starts_with("HTTP/1.1 408"));
    assert_eq!((answer(silent).await, answer(half_a_head).await), (String::new(), String::new()));
}

#[tokio::test]
async fn an_address_counts_only_if_it_is_the_peers_or_a_trusted_proxy_says_so() {
    let system = System::start("").await;
    let allowed = "sources.generic.allow_from = ['192.0.2.0/24', '2001:db8::1']\n";
    for (proxies, statuses) in [("[]", [403, 403, 403, 403]), ("['127.0.0.1']", [204, 204, 403, 403])] {
        system.configure(&format!("{allowed}ingest.trusted_proxies = {proxies}"));
        let node = system.spawn("ingest").await;
        for (claim, status) in ["192.0.2.7", "2001:db8::1", "192.0.2.7, 198.51.100.1", ""].into_iter().zip(statuses) {
            let request = node.signed("generic", b"{}", SECRET, Utc::now()).header("X-Forwarded-For", claim);
            assert_eq!(request.send().await.unwrap().status(), status, "{proxies} {claim}");
        }
        assert_eq!(node.post("stripe", "{}").await.status(), 204);
    }
}

#[tokio::test]
async fn a_full_log_and_too_many_waiting_get_503_and_it_recovers() {
    let system = System::start(&System::source("gocardless", "gocardless")).await;
    let (node, jetstream) = (system.spawn("ingest").await, system.jetstream().await);
    let config = jetstream.get_stream("HOOKFOLD_EVENTS").await.unwrap().cached_info().config.clone();
    let event = |number: usize| payment(&format!("pay_{number}"), "captured", 0).to_string();
    jetstream.update_stream(Config { max_bytes: 20_000, ..config.clone() }).await.unwrap();
    let answers: Vec<_> =
        stream::iter(0..200).map(|number| node.post("generic", event(number))).buffered(50).collect().await;
    let (stored, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|it| it.status() == 204);
    assert!(
        !refused.is_empty() && refused.iter().all(|it| it.status() == 503 && it.headers().contains_key("Retry-After"))
    );
    assert_eq!(system.export().await.len(), stored.len());
    jetstream.update_stream(config).await.unwrap();
    assert_eq!(node.post("generic", event(199)).await.status(), 204);

    // Another node, whose log has lines to spare.
    let node = system.spawn("ingest").await;
    system.nats.process.freeze();
    let batch = format!(r#"{{"events": [{}]}}"#, ["{}"; 1000].join(","));
    stream::iter(0..6)
        .for_each_concurrent(6, async |_| assert_eq!(node.post("gocardless", &batch).await.status(), 503))
        .await;
    node.logged(&["too many deliveries are waiting"]).await;
    system.nats.process.thaw();
    until("it stores again", async || node.post("generic", event(200)).await.status() == 204).await;
}

#[tokio::test]
async fn a_request_that_its_sender_gives_up_is_counted_and_so_is_a_failed_readiness_check() {
    let port = hookfold_servers::free_port().unwrap();
    let system = System::start(&format!("ingest.metrics_listen = '127.0.0.1:{port}'")).await;
    let node = system.spawn("ingest").await;
    system.nats.process.freeze();
    until("both are counted", async || {
        let impatient =
            node.signed("generic", b"{}", SECRET, Utc::now()).timeout(std::time::Duration::from_millis(300));
        impatient.send().await.ok();
        node.status_of(&format!("{}/readyz", node.ingest)).await;
        let metrics =
            node.http.get(format!("http://127.0.0.1:{port}/metrics")).send().await.unwrap().text().await.unwrap();
        metrics.contains(r#"class="none""#) && metrics.contains("hookfold_ingest_readiness_failures_total")
    })
    .await;
}
