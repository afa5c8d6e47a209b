//! `hookfold erase`

use std::io::{IsTerminal, stdin};

use anyhow::{Result, ensure};
use hookfold_engine::Subject;
use hookfold_machines::Id;

use super::differences;
use crate::{
    config::Config,
    output::{printable, remark, say},
    progress::Progress,
};

#[derive(clap::Args)]
pub struct Args {
    /// The source that knows the person
    #[arg(long)]
    source: String,
    /// The provider's id for the customer
    #[arg(long, value_name = "ID", required_unless_present = "entity")]
    customer: Option<String>,
    /// An entity's id or an order's reference, for a buyer with no customer id
    #[arg(long, value_name = "ID", conflicts_with = "customer")]
    entity: Option<String>,
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

pub async fn run(args: Args, config: &Config) -> Result<()> {
    let (source, _) = config.source(&args.source)?;
    let subject = match args.customer {
        Some(id) => Subject::Customer(Id::new(id.trim())?),
        None => Subject::Entity(args.entity.unwrap_or_default().trim().into()),
    };
    let (engine, bar) = (config.engine().await?, Progress::new());
    let erasure = engine.plan_erasure(source, &subject, &|done, total| bar.show(done, total)).await?;
    bar.clear();
    let records = erasure.sequences.len();
    ensure!(records + erasure.entities.len() > 0, "{source} holds nothing on that id; check the id and the source");

    say!("This removes personal data from {records} records of the log, and from {} rows:", erasure.entities.len())?;
    for entity in &erasure.entities {
        say!("  {} {}", entity.kind, printable(entity.id.as_str()))?;
    }
    ensure!(args.yes || is_confirmed()?, "nothing was erased; add --yes to go on");
    let counts = engine.erase(erasure).await?;
    Ok(say!("Erased, and changed {}. States, amounts, ids and references stay.", differences::summary(&counts))?)
}

fn is_confirmed() -> Result<bool> {
    let mut answer = String::new();
    if stdin().is_terminal() {
        remark!("It cannot be undone. Erase? [y/N]");
        stdin().read_line(&mut answer)?;
    }
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
