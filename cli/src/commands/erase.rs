//! `hookfold erase`

use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, ensure};
use hookfold_engine::{Erasure, Naming, Place, Subject};
use hookfold_log::Log;
use hookfold_machines::{Id, Kinds};
use itertools::Itertools;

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
    /// What --entity is, where it could be several things: payment, invoice or another kind, reference, or event
    #[arg(long, requires = "entity")]
    kind: Option<String>,
    /// Also erase these records, of those that it lists as uncertain
    #[arg(long, value_name = "SEQ", value_delimiter = ',')]
    also: Vec<u64>,
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

pub async fn run(args: Args, config: &Config) -> Result<()> {
    let subject = match args.customer {
        Some(id) => Subject::Customer(Id::new(id.trim())?),
        None => Subject::Entity(args.entity.unwrap_or_default().trim().into()),
    };
    let operator = config.operator().await?;
    let bar = Progress::new();
    let naming = args.kind.as_deref().map(|text| naming(text, &operator.database().kinds())).transpose()?;
    operator.known_sources().check_name(&args.source)?;
    let source = args.source.parse()?;
    let mut erasure = operator.plan_erasure(&source, &subject, naming, &|done, total| bar.show(done, total)).await?;
    bar.clear();
    for sequence in args.also {
        ensure!(erasure.include(sequence), "record {sequence} is not among the uncertain ones; leave it out of --also");
    }
    print_uncertain(&erasure)?;
    let is_empty = erasure.sequences.is_empty() && erasure.entities.is_empty();
    ensure!(!is_empty, "{source} holds nothing on that id; check the id and the source");
    print_plan(&erasure)?;
    ensure!(args.yes || is_confirmed()?, "nothing was erased; add --yes to go on");
    let elsewhere = erasure.elsewhere.clone();
    let counts = operator.erase(erasure).await?;
    say!(
        "Erased from the log. Changed in the tables: {}. States, amounts, ids and references stay.",
        differences::summary(&counts)
    )?;
    print_elsewhere(&elsewhere, config)
}

/// So that a later erasure can name it. A reader whom NATS lets write nothing still gets what it came for.
pub async fn note_place(place: Place, log: &Log) {
    if let Err(error) = place.note(log).await {
        remark!("`hookfold erase` will not know of this, since it could not be noted: {error}");
    }
}

fn print_elsewhere(places: &[Place], config: &Config) -> Result<()> {
    say!("The data may still be in:")?;
    for place in places {
        say!("  {}", printable(&place.to_string()))?;
    }
    if let Some(folder) = config.left_data_dir() {
        say!("  {}, the folder of the private NATS: delete it, if its log has moved", folder.display())?;
    }
    for name in config.destinations_with_personal_data() {
        say!("  the destination {name}, which is sent events, metadata or extra fields")?;
    }
    Ok(say!("  backups of NATS and Postgres, and exports that were piped or are older than a restore")?)
}

fn print_plan(Erasure { sequences, entities, dead_letters, .. }: &Erasure) -> Result<()> {
    say!("This removes personal data from {} records of the log, and from {} rows:", sequences.len(), entities.len())?;
    for entity in entities {
        say!("  {} {}", entity.kind, printable(entity.id.as_str()))?;
    }
    if *dead_letters > 0 {
        say!("{dead_letters} of the records are dead letters, which no retry can heal afterwards.")?;
    }
    Ok(())
}

fn print_uncertain(Erasure { uncertain, .. }: &Erasure) -> Result<()> {
    if !uncertain.is_empty() {
        say!("These records have one of the ids, and do not say what it is the id of: {}", uncertain.iter().join(","))?;
        say!("They are left alone. Read them with `hookfold log export`, and name the person's with --also.")?;
    }
    Ok(())
}

fn naming(text: &str, kinds: &Kinds) -> Result<Naming> {
    let all = || kinds.iter().copied().map(Naming::Id).chain([Naming::Reference, Naming::EventId]);
    let named = all().find(|naming| naming.name().eq_ignore_ascii_case(text.trim()));
    named.with_context(|| format!("--kind: use one of: {}", all().map(Naming::name).join(", ")))
}

fn is_confirmed() -> Result<bool> {
    let mut answer = String::new();
    if stdin().is_terminal() {
        remark!("It cannot be undone. Erase? [y/N]");
        stdin().read_line(&mut answer)?;
    }
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
