//! Who was told of a row's changes, and sending one again.

use hookfold_engine::{Deliveries, Message, Operator, Receipt, Standing, Timeline};
use hookfold_projections::{Cursor, EntityId};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    destinations::outcome,
    page::{self, path, table, ticket, with_code},
    values::{badge, time},
};
use crate::problem::Problem;

#[derive(Deserialize)]
pub(super) struct Submitted {
    pub ticket: Option<String>,
    destination: String,
    change: Cursor,
    /// The mark of its last attempt, when the form was shown.
    seen: i64,
}

pub(super) fn section(entity: &EntityId, deliveries: &Deliveries) -> Markup {
    let without_receipts = if deliveries.knows_what_is_owed { "for no destination" } else { "unknown" };
    let rows = html! {
        @for message in &deliveries.messages {
            @if message.receipts.is_empty() { tr { (change(message)) td.hint { (without_receipts) } td {} } }
            @for receipt in &message.receipts {
                tr {
                    (change(message))
                    td.lead {
                        a href=(path(["destinations", &receipt.destination])) { (receipt.destination) }
                        " " (badge(&receipt.standing.to_string()))
                    }
                    td.lead.wide {
                        @for attempt in receipt.attempts.iter().rev() { div { (outcome(attempt)) } }
                        @if deliveries.knows_what_is_owed && can_resend(receipt) { (form(entity, message, receipt)) }
                    }
                }
            }
        }
    };
    html! {
        h2 { "Deliveries" }
        @if deliveries.messages.is_empty() { p { "No change of it is kept." } }
        @else { (table("Deliveries", &["change", "destination", "attempts"], rows)) }
        @for caveat in deliveries.caveats() { p.hint { (with_code(caveat)) } }
    }
}

fn change(message: &Message) -> Markup {
    html! { td.lead { (message.summary) .aside { span.id { (message.cursor) } " " (time(message.recorded_at)) } } }
}

fn can_resend(receipt: &Receipt) -> bool {
    !matches!(receipt.standing, Standing::Owed | Standing::Waiting | Standing::Repeating)
}

fn last_mark(receipt: &Receipt) -> i64 {
    receipt.attempts.last().map_or(0, |attempt| attempt.started_at.timestamp_micros())
}

fn form(entity: &EntityId, message: &Message, receipt: &Receipt) -> Markup {
    html! {
        details {
            summary { @if receipt.standing == Standing::Failing { "Try it now…" } @else { "Send it again…" } }
            p { "It keeps its id. A service that does not drop duplicates will act on it again, as by shipping." }
            form method="post" action=(path([entity.kind.table(), &entity.source, entity.id.as_str(), "resend"])) {
                (ticket())
                input type="hidden" name="destination" value=(receipt.destination);
                input type="hidden" name="change" value=(message.cursor);
                input type="hidden" name="seen" value=(last_mark(receipt));
                button { "Send to " (receipt.destination) }
            }
        }
    }
}

/// Does nothing if the change has been tried since its form was shown.
pub(super) async fn resend(entity: &EntityId, submitted: Submitted, operator: &Operator) -> Result<Markup, Problem> {
    let Submitted { destination, change, seen, .. } = submitted;
    let events = Timeline::of(entity, operator.database()).await?.map(|timeline| timeline.events).unwrap_or_default();
    let messages = operator.deliveries(entity, &events).await?.messages;
    let mut receipts = messages.iter().filter(|it| it.cursor == change).flat_map(|it| &it.receipts);
    let receipt = receipts.find(|receipt| receipt.destination == destination);
    let receipt = receipt.ok_or_else(|| Problem::not_found("This row has no such change for that destination."))?;
    // One that is failing has new attempts all the time, and is tried only until it is taken.
    let is_as_seen = last_mark(receipt) == seen || receipt.standing == Standing::Failing;
    if !can_resend(receipt) || !is_as_seen {
        return Ok(page::result(
            html! { "Nothing more was sent, since " (change) " has been tried or asked for meanwhile." },
        ));
    }
    operator.resend_one(&destination, change).await?;
    Ok(page::result(
        html! { "The engine is asked to send " (change) " to " (destination) " again. Reload to see the answer." },
    ))
}
