//! `hookfold show`

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{DateTime, SubsecRound, Utc};
use hookfold_engine::{Cutoff, Deliveries, Explanation, Operator, Timeline, members_in, with_its_projections};
use hookfold_machines::{Id, kind::Author};
use hookfold_projections::{By, Database, EntityId, EventRow, Window};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::destinations::{ATTEMPT, cells_of};
use crate::{
    config::Config,
    output::{self, printable, remark, say},
};

const MAX_OF_CUSTOMER: u16 = 50;
/// Only what is still owed needs NATS.
const NATS_PATIENCE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The id of an entity, a charge, an event or a customer, or an order's reference
    id: String,
    /// Look in this source only
    #[arg(long)]
    source: Option<String>,
    /// Show it as of this time, by the provider's clock
    #[arg(long, value_name = "TIME", value_parser = crate::time::parse_or_ago)]
    at: Option<DateTime<Utc>>,
    /// Make --at go by what had been received
    #[arg(long, requires = "at")]
    received: bool,
    /// Print each row as a line of JSON, with its `events`
    #[arg(long)]
    json: bool,
}

pub async fn run(args: &Args, config: &Config) -> Result<()> {
    let database = config.database()?;
    let database = with_its_projections(&database, &config.catalog).await?;
    let id = args.id.trim();
    let source = args.source.as_deref();
    let mut found = database.find(id).await?;
    found.retain(|entity| source.is_none_or(|source| source == entity.source));
    if found.is_empty() {
        found = of_customer(id, source, &database).await?;
    }
    // An order's or a user's own row says the most.
    found.sort_by_key(|entity| entity.kind.author() != Author::Derived);
    let cutoff = args.at.map(if args.received { Cutoff::Received } else { Cutoff::Occurred });
    let operator = match config.has_destinations() && cutoff.is_none() {
        true => timeout(NATS_PATIENCE, config.operator()).await.ok().and_then(Result::ok),
        false => None,
    };
    for entity in &found {
        let Some((timeline, explanation)) = Timeline::explained(entity, cutoff, &database).await? else {
            remark!("{} {} had no row yet.", entity.kind, printable(entity.id.as_str()));
            continue;
        };
        let deliveries = match cutoff {
            None => deliveries_of(entity, &timeline.events, operator.as_ref(), &database).await?,
            Some(_) => Deliveries::default(),
        };
        if args.json {
            let Timeline { mut row, events } = timeline;
            row.insert("table".into(), entity.kind.table().into());
            row.insert("events".into(), json!(events));
            row.insert("explanation".into(), json!(explanation));
            row.entry("deliveries").or_insert(json!(deliveries));
            output::json_line(&row)?;
            continue;
        }
        print_heading(entity, &timeline, &explanation)?;
        if deliveries.has_receipts() {
            print_deliveries(&deliveries)?;
        } else if deliveries.knows_what_is_owed && Some(entity) == found.first() {
            say!("No destination's filters take any change of this {} that is still kept.", entity.kind)?;
            deliveries.caveats().try_for_each(|caveat| say!("{caveat}"))?;
            say!()?;
        }
        print_timeline(entity, &timeline, &explanation, &database)?;
        if let Some(overdue) = database.overdue_row(entity).await?.filter(|_| cutoff.is_none()) {
            say!("Overdue since {}. {}\n", overdue.overdue_since.format("%FT%TZ"), overdue.reason.meaning())?;
        }
    }
    if found.is_empty() {
        // An event that is ignored or dead is behind no row.
        let events = database.events(source, Id::new(id).ok().as_slice()).await?;
        ensure!(!events.is_empty(), "nothing is known as `{id}`; check the id, and that an engine is running");
        if args.json {
            events.iter().try_for_each(output::json_line)?;
        } else {
            print_events(&events, &Explanation::default())?;
        }
    }
    Ok(())
}

async fn deliveries_of(
    entity: &EntityId,
    events: &[EventRow],
    operator: Option<&Operator>,
    database: &Database,
) -> Result<Deliveries> {
    Ok(match operator {
        Some(operator) => operator.deliveries(entity, events).await?,
        None => Deliveries::recorded(entity, events, database).await?,
    })
}

fn print_deliveries(deliveries: &Deliveries) -> Result<()> {
    let mut rows = Vec::new();
    for message in &deliveries.messages {
        let of_message =
            || vec![json!(message.cursor), json!(message.recorded_at.trunc_subsecs(0)), json!(message.summary)];
        rows.extend(message.receipts.is_empty().then(of_message));
        for receipt in &message.receipts {
            let of_receipt =
                || [of_message(), vec![json!(receipt.destination), json!(receipt.standing.to_string())]].concat();
            rows.extend(receipt.attempts.is_empty().then(of_receipt));
            rows.extend(receipt.telling_attempts().map(|attempt| [of_receipt(), cells_of(attempt).into()].concat()));
        }
    }
    output::table(&[["change", "made", "what", "destination", "delivery"].as_slice(), &ATTEMPT].concat(), rows)?;
    deliveries.caveats().try_for_each(|caveat| say!("{caveat}"))?;
    Ok(say!()?)
}

/// The newest rows of each kind.
async fn of_customer(id: &str, source: Option<&str>, database: &Database) -> Result<Vec<EntityId>> {
    let mut equal = vec![(By::CustomerId, id.to_owned())];
    equal.extend(source.map(|source| (By::Source, source.to_owned())));
    let mut found = Vec::new();
    for kind in database.kinds().iter().copied().filter(|kind| By::CustomerId.applies_to(*kind)) {
        let rows = database.newest(kind, &equal, Window::Newest, MAX_OF_CUSTOMER + 1).await?;
        if rows.len() > MAX_OF_CUSTOMER.into() {
            remark!("Only the newest {MAX_OF_CUSTOMER} {} are shown. The console lists all.", kind.table());
        }
        for row in rows.iter().take(MAX_OF_CUSTOMER.into()) {
            let text = |column| row.get(column).and_then(Value::as_str).unwrap_or_default();
            found.push(EntityId { source: text("source").into(), kind, id: Id::new(text("id"))? });
        }
    }
    Ok(found)
}

fn print_heading(entity: &EntityId, timeline: &Timeline, explanation: &Explanation) -> Result<()> {
    let state = timeline.row.get("state").map(|state| format!(": {}", output::cell(state))).unwrap_or_default();
    say!("{} {} of {}{state}\n", entity.kind, printable(entity.id.as_str()), entity.source)?;
    if let Some(reason) = explanation.reason {
        say!("{reason}\n")?;
    }
    Ok(())
}

fn print_timeline(
    entity: &EntityId,
    Timeline { row, events }: &Timeline,
    explanation: &Explanation,
    database: &Database,
) -> Result<()> {
    let members = members_in(entity.kind, row, database);
    let is_elsewhere =
        |name: &str| ["id", "source", "state"].contains(&name) || name == "members" && !members.is_empty();
    let known = row.iter().filter(|(name, value)| !value.is_null() && !is_elsewhere(name));
    let members =
        members.iter().map(|it| [json!("member"), json!(format!("{} {} of {}", it.kind, it.id.as_str(), it.source))]);
    output::table(&[], known.map(|(name, value)| [json!(name), value.clone()]).chain(members))?;
    say!()?;
    print_events(events, explanation)?;
    if let Some(doubt) = &explanation.doubt {
        say!("\nIn doubt: {}\n{}", doubt.meaning, doubt.remedy)?;
    }
    Ok(say!()?)
}

pub fn print_events(events: &[EventRow], explanation: &Explanation) -> Result<()> {
    let rows = Timeline::arrivals(events).map(|(event, arrived)| {
        let reason = event.reason.as_deref().or(explanation.note_of(event));
        let reason = match (explanation.is_behind_doubt(event), reason) {
            (true, Some(reason)) => json!(format!("{reason} (behind the doubt)")),
            (true, None) => json!("(behind the doubt)"),
            (false, reason) => json!(reason),
        };
        [
            json!(event.occurred_at),
            json!(event.kind),
            json!(event.event_id),
            json!(arrived),
            json!(event.outcome),
            reason,
        ]
    });
    Ok(output::table(&["occurred", "type", "event", "arrived", "outcome", "reason"], rows)?)
}
