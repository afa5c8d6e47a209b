//! Constants and small helpers that most tests need.

/// [`events::START`], as hookfold writes it.
pub const START_TIME: &str = "2026-01-01T00:00:00Z";

pub const PUSH_SECRET: &str = "whsec_dGVzdHMgb25seSwgYW5kIG5vdCBhIHNlY3JldA==";

/// A file of this repository.
pub fn repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

pub fn json_lines(text: &str) -> Vec<serde_json::Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

pub fn status_mb(process: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or("0");
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}

/// A program that `scripts/setup --tools` fetches, or else the one on PATH.
pub fn tool(name: &str) -> std::path::PathBuf {
    hookfold_servers::installed(name).next().unwrap_or_else(|| panic!("found no {name}; run scripts/setup --tools"))
}
