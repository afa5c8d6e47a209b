//! What the tests share: scenarios, and a whole system on private servers.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

pub mod api;
pub mod events;
pub mod feed;
pub mod keys;
pub mod providers;
mod receiver;
pub mod scenario;
mod storage;
mod system;

use std::time::{Duration, Instant};

pub use receiver::{Received, Receiver};
pub use system::{Node, PUBLIC_URL, SECRET, System, hookfold};

/// [`events::START`], as hookfold writes it.
pub const START_TIME: &str = "2026-01-01T00:00:00Z";
pub const PUSH_SECRET: &str = "whsec_dGVzdHMgb25seSwgYW5kIG5vdCBhIHNlY3JldA==";

/// Polls until `check` gives a value, and fails the test after a minute.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    eventually(what, async || check().await.then_some(())).await;
}

pub fn json_lines(text: &str) -> Vec<serde_json::Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}
