//! PayPal's certificate. hookfold is given a loopback proxy, which answers for PayPal's host itself.

use std::sync::{Arc, Mutex};

use chrono::Utc;
use hookfold_tests::{SECRET, System, keys::RSA, providers::paypal, until};
use rcgen::generate_simple_self_signed;
use serde_json::json;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs::default_provider},
};

const FOLDER: &str = "https://api.paypal.com/v1/notifications/certs";

async fn first_line(stream: &mut (impl AsyncBufRead + Unpin)) -> String {
    let mut head = String::new();
    while stream.read_line(&mut head).await.unwrap() > 2 {}
    head.lines().next().unwrap().into()
}

/// Returns its address, the certificate to trust it by, and the first line of each request.
async fn proxy() -> (String, String, Arc<Mutex<Vec<String>>>) {
    let own = generate_simple_self_signed(["api.paypal.com".into()]).unwrap();
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], own.signing_key.into());
    let (tls, listener) =
        (TlsAcceptor::from(Arc::new(config.unwrap())), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (address, asked) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let log = asked.clone();
    tokio::spawn(async move {
        loop {
            let mut tunnel = BufReader::new(listener.accept().await.unwrap().0);
            let connect = first_line(&mut tunnel).await;
            log.lock().unwrap().push(connect);
            tunnel.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut stream = BufReader::new(tls.accept(tunnel).await.unwrap());
            let answer = match first_line(&mut stream).await.split([' ', '/']).nth(5).unwrap() {
                "CERT-good" => {
                    format!("200 OK\r\nContent-Length: {}\r\n\r\n{}", RSA.certificate.len(), RSA.certificate)
                }
                "CERT-moved" => format!("302 Found\r\nLocation: {FOLDER}/CERT-good\r\nContent-Length: 0\r\n\r\n"),
                _ => "404 Not Found\r\nContent-Length: 0\r\n\r\n".into(),
            };
            stream.write_all(format!("HTTP/1.1 {answer}").as_bytes()).await.unwrap();
            stream.shutdown().await.ok();
        }
    });
    (address, own.cert.pem(), asked)
}

/// Another body with the same CRC-32: the polynomial is laid over five of its bytes.
fn colliding(body: &str) -> Vec<u8> {
    let mut forged = body.as_bytes().to_vec();
    forged.iter_mut().skip(10).zip([0x41, 0x06, 0x71, 0xdb, 0x01]).for_each(|(byte, mask)| *byte ^= mask);
    forged
}

#[tokio::test]
async fn it_is_fetched_once_and_only_from_paypals_own_hosts() {
    let (address, trusted, asked) = proxy().await;
    let system = System::start(&System::source("paypal", "paypal")).await;
    let trusted = system.write("trusted.pem", trusted);
    let variables = [
        ("HTTPS_PROXY", &*address),
        ("https_proxy", &address),
        ("ALL_PROXY", &address),
        ("NO_PROXY", ""),
        ("no_proxy", ""),
    ];
    let node = system.spawn_with("ingest", &[&variables[..], &[("SSL_CERT_FILE", trusted.to_str().unwrap())]].concat());
    until("it is ready", async || node.status_of(&format!("{}/readyz", node.ingest)).await == Some(200)).await;
    let (body, now) =
        (paypal::event("PAYMENT.CAPTURE.COMPLETED", "C1", "COMPLETED", 0, json!({})).to_string(), Utc::now());
    let naming = |url: &str| node.signed("paypal", body.as_bytes(), SECRET, now).header("PayPal-Cert-Url", url);

    for url in [
        "http://api.paypal.com/v1/notifications/certs/CERT-good",
        "https://api.paypal.com.example.invalid/v1/notifications/certs/CERT-good",
        "https://api.paypal.com@example.invalid/v1/notifications/certs/CERT-good",
        "https://api.paypal.com:8443/v1/notifications/certs/CERT-good",
        "https://api.sandbox.paypal.com/v1/notifications/certs/CERT-good",
        &format!("{FOLDER}/../../CERT-good"),
        &format!("{FOLDER}/CERT-good?to=elsewhere"),
    ] {
        assert_eq!(naming(url).send().await.unwrap().status(), 400, "{url}");
    }
    assert!(asked.lock().unwrap().is_empty());

    for (name, status) in [("CERT-none", 400), ("CERT-moved", 503), ("CERT-good", 204), ("CERT-good", 204)] {
        assert_eq!(naming(&format!("{FOLDER}/{name}")).send().await.unwrap().status(), status, "{name}");
    }
    assert_eq!(*asked.lock().unwrap(), ["CONNECT api.paypal.com:443 HTTP/1.1"; 3]);

    let forged = naming(&format!("{FOLDER}/CERT-good")).body(colliding(&body)).send().await.unwrap();
    assert!(forged.text().await.unwrap().contains("came before with another body"));
    assert_eq!(system.last_sequence().await, 1);
}
