//! `hookfold doctor`: what is wrong with a deployment or with one request, and how to fix it.

mod endpoints;
mod engine;
mod request;
mod room;
mod servers;
mod settings;

use std::{fmt::Display, path::PathBuf};

use anyhow::{Result, ensure};
use hookfold_machines::counted;
use serde::Serialize;

use crate::{
    config::Config,
    output::{self, printable, say},
};

#[derive(clap::Args)]
pub struct Args {
    /// Instead, say why this request's signature fails. The file holds it as it was sent, headers and all
    #[arg(long, value_name = "FILE")]
    request: Option<PathBuf>,
    /// The request's source [default: the end of its path]
    #[arg(long, requires = "request")]
    source: Option<String>,
    /// Print one finding a line
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

#[derive(Serialize)]
struct Finding {
    level: Level,
    check: &'static str,
    /// Unless it is ok, this ends with the fix.
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    Warning,
    Error,
}

impl Findings {
    fn add(&mut self, level: Level, check: &'static str, detail: impl Display) {
        self.0.push(Finding { level, check, detail: format!("{detail:#}") });
    }

    /// Our errors say what to do next, so each is a finding as it stands.
    fn require<T>(&mut self, check: &'static str, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.add(Level::Error, check, error)).ok()
    }

    fn pass<T>(&mut self, check: &'static str, result: Result<T, impl Display>, detail: &str) -> Option<T> {
        self.require(check, result).inspect(|_| self.add(Level::Ok, check, detail))
    }
}

pub async fn run(args: &Args, config: Result<Config>) -> Result<()> {
    let mut findings = Findings::default();
    match (findings.require("configuration", config), &args.request) {
        (Some(config), Some(path)) => findings.check_request(&config, path, args.source.as_deref())?,
        (Some(config), None) => {
            findings.check_settings(&config);
            findings.check_servers(&config).await;
            findings.check_endpoints(&config).await;
        }
        (None, _) => {}
    }
    for finding in &findings.0 {
        let level = output::cell(&serde_json::to_value(finding.level)?);
        if args.json {
            output::json_line(finding)?
        } else {
            say!("{level:8}{:15}{}", finding.check, printable(&finding.detail))?
        }
    }
    let errors = findings.0.iter().filter(|finding| finding.level == Level::Error).count();
    ensure!(errors == 0, "{} failed; each says how to fix it", counted(errors, "check"));
    Ok(())
}
