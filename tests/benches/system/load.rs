//! Posts signed events as fast as they are answered. It speaks bare HTTP, since it shares its cores with the servers.

use std::{
    cell::Cell,
    ops::Range,
    sync::LazyLock,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use hookfold_providers::{Draft, Options, Provider, Secret};
use hookfold_tests::{SECRET, scenario::provider_named};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

static STRIPE: LazyLock<(Provider, Secret)> =
    LazyLock::new(|| (provider_named("stripe"), Secret::new(SECRET.into(), None).unwrap()));

/// The request that Stripe would send now.
fn signed(body: &str) -> String {
    let (provider, secret) = &*STRIPE;
    let options = &Options::default();
    let draft = Draft { body: body.as_bytes(), now: chrono::Utc::now(), secret, options, private_key: None };
    let (name, signature) = provider.sign(&draft).unwrap().headers.remove(0);
    format!(
        "POST /webhooks/stripe HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
         {name}: {signature}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub struct Connection {
    stream: BufReader<TcpStream>,
}

impl Connection {
    pub async fn to(url: &str) -> Self {
        let stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream: BufReader::new(stream) }
    }

    /// Returns how long the answer took. It must be a 2xx.
    pub async fn post(&mut self, body: &str) -> Duration {
        self.ask(&signed(body)).await
    }

    pub async fn ask(&mut self, request: &str) -> Duration {
        let started = Instant::now();
        self.stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.stream.read_line(&mut head).await.unwrap() > 0, "the connection was closed");
        }
        assert!(head.starts_with("HTTP/1.1 2"), "{head}");
        let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        self.stream.read_exact(&mut vec![0; length.unwrap_or(0)]).await.unwrap();
        started.elapsed()
    }
}

/// Posts the body of each number, and returns how long each answer took.
pub async fn flood(
    url: &str,
    connections: usize,
    numbers: Range<usize>,
    body: impl Fn(usize) -> String,
) -> Vec<Duration> {
    flood_with(url, connections, numbers, |number| signed(&body(number))).await
}

/// As [`flood`], with the whole request for each number.
pub async fn flood_with(
    url: &str,
    connections: usize,
    numbers: Range<usize>,
    request: impl Fn(usize) -> String,
) -> Vec<Duration> {
    let next = Cell::new(numbers.start);
    let sender = async |_| {
        let (mut connection, mut answers) = (Connection::to(url).await, Vec::new());
        while next.get() < numbers.end {
            answers.push(connection.ask(&request(next.replace(next.get() + 1))).await);
        }
        answers
    };
    join_all((0..connections).map(sender)).await.concat()
}

pub struct Sent {
    pub number: usize,
    /// Times count from here, so that a stall is not hidden by the requests that it holds back.
    pub due: Instant,
    pub answered: Instant,
}

/// Posts the body of each number at a steady rate, whether or not earlier ones are answered.
pub async fn paced(url: &str, per_second: u32, numbers: Range<usize>, body: impl Fn(usize) -> String) -> Vec<Sent> {
    let connections = join_all((0..256).map(|_| Connection::to(url))).await;
    let (next, started) = (Cell::new(numbers.start), Instant::now());
    let sender = async |mut connection: Connection| {
        let mut sent = Vec::new();
        while next.get() < numbers.end {
            let number = next.replace(next.get() + 1);
            let due = started + Duration::from_secs(1) * (number - numbers.start) as u32 / per_second;
            tokio::time::sleep_until(due.into()).await;
            connection.post(&body(number)).await;
            sent.push(Sent { number, due, answered: Instant::now() });
        }
        sent
    };
    join_all(connections.into_iter().map(sender)).await.into_iter().flatten().collect()
}
