//! Every wait in a test has a deadline, so that a fault fails one test by name and holds up no other.

use std::{
    process::{Command, Output},
    time::Duration,
};

use reqwest::{Client, ClientBuilder};
use tokio::time::{sleep, timeout};

const PATIENCE: Duration = Duration::from_secs(60);

pub async fn within_patience<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

/// Polls until `check` gives a value.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    within_patience(what, async {
        loop {
            match check().await {
                Some(value) => return value,
                None => sleep(Duration::from_millis(20)).await,
            }
        }
    })
    .await
}

pub async fn until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    eventually(what, async || check().await.then_some(())).await;
}

/// Runs a command to its end.
pub async fn output_of(command: Command) -> Output {
    let mut command = tokio::process::Command::from(command);
    let output = timeout(2 * PATIENCE, command.kill_on_drop(true).output()).await;
    output.unwrap_or_else(|_| panic!("{:?} did not end", command.as_std())).unwrap()
}

/// For loopback: it uses no proxy, and trusts no certificate until it is given one.
pub fn http() -> ClientBuilder {
    // A node closes a connection that has idled for 15 s, and a request sent just then would be lost.
    Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).pool_idle_timeout(Duration::from_secs(5))
}
