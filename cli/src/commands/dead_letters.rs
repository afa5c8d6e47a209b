//! `hookfold dead-letters`

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use hookfold_engine::Operator;
use hookfold_projections::{Database, DeadLetter, LetterCause, LetterKind, LetterList};
use serde_json::json;

use crate::{
    config::Config,
    output::{self, printable, remark, say},
};

const PAGE: u16 = 1000;

#[derive(Subcommand)]
pub enum Command {
    /// List them, oldest first
    List {
        /// Print one letter a line
        #[arg(long)]
        json: bool,
    },
    /// Count them by cause
    Causes {
        /// Those that were dismissed, and can be reopened
        #[arg(long)]
        dismissed: bool,
    },
    /// Show one, with its payload
    Show {
        id: String,
        /// Print it as a line of JSON
        #[arg(long)]
        json: bool,
    },
    /// Try them again: decode an event with today's code, send a push, or ask the provider
    Retry(Which),
    /// Give up on them
    Dismiss(Which),
    /// Undo the dismissal of letters on events
    Reopen(Which),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every letter with the same cause as this one
    #[arg(long, value_name = "ID")]
    like: Option<String>,
    /// Every dead letter
    #[arg(long)]
    all: bool,
}

pub async fn run(command: Command, config: &Config) -> Result<()> {
    match command {
        Command::List { json } => list(&config.database()?, json).await,
        Command::Show { id, json } => show(&config.operator().await?, &id, json).await,
        Command::Retry(which) => retry(&config.operator().await?, &which).await,
        Command::Dismiss(which) => {
            let operator = config.operator().await?;
            let dismiss = async |letters: &[DeadLetter]| Ok(operator.dismiss(letters).await?);
            let count = which.each_page(operator.database(), LetterList::Open, dismiss).await?;
            Ok(say!("Dismissed {count}.")?)
        }
        Command::Reopen(which) => {
            let operator = config.operator().await?;
            let reopen = async |letters: &[DeadLetter]| Ok(operator.reopen(letters).await?);
            let count = which.each_page(operator.database(), LetterList::Dismissed, reopen).await?;
            Ok(say!("Reopened {count}.")?)
        }
        Command::Causes { dismissed } => {
            let list = if dismissed { LetterList::Dismissed } else { LetterList::Open };
            let groups = config.database()?.causes_in(list).await?;
            let rows =
                groups.iter().map(|it| [json!(it.count), json!(it.example), json!(it.newest), json!(it.cause())]);
            Ok(output::table(&["letters", "such as", "newest", "cause"], rows)?)
        }
    }
}

async fn list(database: &Database, as_json: bool) -> Result<()> {
    let print = async |letters: &[DeadLetter]| {
        if as_json {
            return Ok(letters.iter().try_for_each(output::json_line)?);
        }
        let rows = letters.iter().map(|it| {
            let about = json!(it.topic.describe());
            [json!(it.id), json!(it.created_at), json!(it.source), json!(it.event_id), about, json!(it.reason)]
        });
        Ok(output::table(&["id", "since", "source", "event", "about", "reason"], rows)?)
    };
    if (Which { ids: Vec::new(), like: None, all: true }).each_page(database, LetterList::Open, print).await? == 0 {
        remark!("There are no dead letters.");
    }
    Ok(())
}

async fn show(operator: &Operator, id: &str, as_json: bool) -> Result<()> {
    let letter = find(operator.database(), LetterList::Open, id).await?;
    let payload = operator.payload_of(&letter).await?;
    let mut fields: serde_json::Map<_, _> = serde_json::from_value(json!(letter))?;
    if as_json {
        fields.insert("payload".into(), payload.into());
        return Ok(output::json_line(&fields)?);
    }
    output::table(
        &[],
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| [json!(name), value]),
    )?;
    say!()?;
    Ok(payload.lines().try_for_each(|line| say!("{}", printable(line)))?)
}

async fn retry(operator: &Operator, which: &Which) -> Result<()> {
    let mut still_dead = 0;
    let retry = async |letters: &[DeadLetter]| {
        operator.retry(letters).await?;
        for letter in letters.iter().filter(|letter| matches!(letter.kind, LetterKind::Event | LetterKind::Command)) {
            if let Some(DeadLetter { id, reason, .. }) = operator.database().dead_letter(&letter.id).await? {
                remark!("{id}: {reason}");
                still_dead += 1;
            }
        }
        Ok(())
    };
    let count = which.each_page(operator.database(), LetterList::Open, retry).await?;
    say!("Retried {count}.")?;
    ensure!(still_dead == 0, "{still_dead} still dead; fix the cause and retry, or dismiss");
    Ok(())
}

async fn find(database: &Database, list: LetterList, id: &str) -> Result<DeadLetter> {
    database.letter_in(list, id.trim()).await?.with_context(|| match list {
        LetterList::Dismissed => {
            format!("`{id}` is no dismissed letter on an event; for a push, use `hookfold resend`")
        }
        _ => format!("there is no dead letter `{id}`; `hookfold dead-letters list` shows their ids"),
    })
}

impl Which {
    /// Returns how many there were.
    async fn each_page(
        &self,
        database: &Database,
        list: LetterList,
        mut act: impl AsyncFnMut(&[DeadLetter]) -> Result<()>,
    ) -> Result<usize> {
        if !self.ids.is_empty() {
            let mut letters = Vec::new();
            for id in &self.ids {
                letters.push(find(database, list, id).await?);
            }
            return act(&letters).await.map(|()| letters.len());
        }
        let cause = match &self.like {
            Some(id) => Some(LetterCause::from(&find(database, list, id).await?)),
            None => None,
        };
        let mut after = None;
        let mut count = 0;
        loop {
            let letters = database.letters_in(list, cause.as_ref(), after, PAGE).await?;
            let Some(last) = letters.last() else { return Ok(count) };
            act(&letters).await?;
            after = Some((last.sequence, last.id.clone()));
            count += letters.len();
        }
    }
}
