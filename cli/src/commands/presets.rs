//! `hookfold presets`

use anyhow::{Context, Result};
use hookfold_providers::Preset;
use itertools::Itertools;
use serde_json::json;

use crate::output::{self, say};

#[derive(clap::Args)]
pub struct Args {
    /// Print this one, as a table to copy into the configuration
    name: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let Some(name) = &args.name else {
        let about = |preset: &Preset| json!(preset.toml.parse::<toml::Table>().unwrap_or_default().get("comment"));
        return Ok(output::table(
            &["preset", "each row is"],
            Preset::ALL.iter().map(|it| [json!(it.name), about(it)]),
        )?);
    };
    let known = || Preset::ALL.iter().map(|preset| preset.name).join(", ");
    let preset = Preset::named(name).with_context(|| format!("there is no such preset; use one of: {}", known()))?;
    let table = preset.name.split_once('.').map_or(preset.name, |(_, table)| table);
    Ok(say!("[projections.{table}]\n{}", preset.toml.trim_end())?)
}
