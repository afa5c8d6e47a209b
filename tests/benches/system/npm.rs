//! Packages that only a benchmark needs.

use std::{fs, path::PathBuf, process::Command};

/// Returns the folder that holds their `node_modules`. None of their scripts runs.
pub fn install(name: &str, packages: &[&str]) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !folder.join("package-lock.json").exists() {
        fs::create_dir_all(&folder).unwrap();
        let mut npm = Command::new("npm");
        npm.args(["install", "--silent", "--ignore-scripts", "--prefix"]).arg(&folder).args(packages);
        assert!(npm.status().expect("npm is installed").success());
    }
    folder
}
