//! `hookfold scenario`

use anyhow::{Context, Result};
use chrono::Utc;
use hookfold_scenarios::{Order, Scenario, history};
use itertools::Itertools;
use serde_json::json;
use strum::VariantArray;

use crate::output::{self, remark, say};

#[derive(clap::Args)]
pub struct Args {
    /// What happens. Without it, the names are listed
    #[arg(requires = "provider")]
    name: Option<String>,
    /// Whose events to print
    #[arg(long)]
    provider: Option<String>,
    /// Your order's id, or for a subscription your user's [default: a new one each time]
    #[arg(long)]
    reference: Option<String>,
    /// In minor units, such as 4900 for 49.00
    #[arg(long, default_value_t = 4900)]
    amount: u64,
    /// As in ISO 4217
    #[arg(long, default_value = "EUR")]
    currency: String,
}

pub fn run(Args { name, provider, reference, amount, currency }: Args) -> Result<()> {
    let Some((name, provider)) = name.zip(provider) else {
        return Ok(output::table(&[], Scenario::VARIANTS.iter().map(|it| [json!(it.to_string()), json!(it.about())]))?);
    };
    let scenario: Option<Scenario> = name.trim().to_lowercase().replace('_', "-").parse().ok();
    let scenario =
        scenario.with_context(|| format!("no such scenario; use one of: {}", Scenario::VARIANTS.iter().join(", ")))?;
    let nonce = rand::random();
    let reference = reference.unwrap_or_else(|| format!("scenario-{}", nonce % 1_000_000_000));
    let history = history(
        scenario,
        &provider.trim().to_lowercase(),
        &Order { reference, amount, currency, nonce, now: Utc::now() },
    )?;
    history.bodies.iter().try_for_each(|body| say!("{body}"))?;
    if let Some(remark) = history.remark {
        remark!("{remark}");
    }
    Ok(())
}
