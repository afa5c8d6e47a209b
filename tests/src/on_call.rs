//! What an operator does and waits for.

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::{Node, System, until};

impl System {
    /// Gives a running role other settings.
    pub async fn reload(&self, node: &Node, settings: &str) {
        let reloads = || node.process.log().matches("reloaded the configuration").count();
        let before = reloads();
        self.configure(settings);
        node.process.hang_up();
        until("it has reloaded", async || reloads() > before).await;
    }

    /// Waits until the log has a definition of `source` with this value.
    pub async fn until_defined(&self, source: &str, key: &str, value: impl Into<Value>) {
        let value = value.into();
        let defines = |record: &Value| {
            let body: Value = serde_json::from_str(record["body"].as_str().unwrap_or_default()).unwrap_or_default();
            body["sources"][source][key] == value
        };
        until("the log has the definition", async || self.export().await.iter().any(defines)).await;
    }

    pub async fn until_all_is_reduced(&self) {
        let is_reduced = |record: &Value| record["reduced"] == "retention";
        until("every record is reduced", async || self.export().await.iter().all(is_reduced)).await;
    }

    pub async fn until_concern(&self, words: &str) {
        until(&format!("status says {words}"), async || {
            let output = self.output(&["status", "--check"]).await;
            !output.status.success()
                && String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains(words)
        })
        .await;
    }

    pub async fn until_all_is_well(&self) {
        until("all is well", async || self.output(&["status", "--check"]).await.status.success()).await;
    }

    /// Imports events as if they had arrived so many days ago.
    pub async fn import_aged(&self, source: &str, days: i64, events: &[Value]) {
        let arrived = (Utc::now() - TimeDelta::days(days)).timestamp();
        let row = |event: &Value| format!("\"{}\",{arrived}\n", event.to_string().replace('"', "\"\""));
        self.write("old.csv", "body,at\n".to_owned() + &String::from_iter(events.iter().map(row)));
        let columns = ["--payload-column", "body", "--received-column", "at"];
        self.run(&[&["log", "import", "--source", source, "old.csv"][..], &columns].concat()).await;
    }
}
