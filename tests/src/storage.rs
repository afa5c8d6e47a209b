//! What the servers hold, and losing it.

use std::{fs, path::Path, process::Command};

use hookfold_sandbox::{Nats, free_port, postgres_program};
use serde_json::Value;

use crate::{System, json_lines, output_of};

impl System {
    pub async fn export(&self) -> Vec<Value> {
        json_lines(&self.run(&["log", "export"]).await)
    }

    /// The whole database, as SQL that [`System::execute`] can run.
    pub async fn dump(&self) -> String {
        let mut pg_dump = Command::new(postgres_program("pg_dump").unwrap());
        pg_dump.args(["--rows-per-insert=100", "--no-owner", &self.postgres.url()]);
        let output = output_of(pg_dump).await;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let is_sql = |line: &&str| !line.is_empty() && !line.starts_with("--") && !line.starts_with('\\');
        String::from_utf8(output.stdout).unwrap().lines().filter(is_sql).map(|line| format!("{line}\n")).collect()
    }

    pub async fn lose_database(&self) {
        self.execute("drop schema hookfold cascade").await;
    }

    /// Replaces NATS with an empty server, which has no streams yet.
    pub fn lose_nats(&mut self, settings: &str) {
        let port = free_port().unwrap();
        self.nats = Nats::start(&self.folder().join(format!("nats-{port}")), port).unwrap();
        self.configure(settings);
    }

    /// Whether any of NATS's files holds `text`.
    pub fn nats_files_hold(&self, text: &str) -> bool {
        fn holds(path: &Path, text: &str) -> bool {
            match fs::read_dir(path) {
                Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), text)),
                Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(text),
            }
        }
        holds(self.nats.folder(), text)
    }
}
