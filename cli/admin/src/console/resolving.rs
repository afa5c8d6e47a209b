//! A person's word on a row: the form, what it would do, and doing it.

use std::collections::BTreeMap;

use hookfold_engine::{Error, Timeline};
use hookfold_machines::Kind;
use hookfold_projections::{Columns, EntityId, EventRow};
use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::{
    page::{self, ticket, with_code, words},
    values::{cell, state, text},
};
use crate::{admin::Admin, api::resolve::Resolution, problem::Problem};

/// Before an amount's column, in the name of its field.
const AMOUNT: &str = "amount.";

/// The form's fields as they were typed.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Submitted(BTreeMap<String, String>);

/// How far a person has come with the form.
pub(super) enum Stage {
    Blank,
    /// With the row as it would be.
    Previewed(Submitted, Columns),
    Refused(Submitted, Problem),
}

impl Submitted {
    fn field(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn ticket(&self) -> Option<&str> {
        self.field("ticket")
    }

    pub fn is_preview(&self) -> bool {
        self.field("preview").is_some()
    }

    fn resolution(&self) -> Result<Resolution, Problem> {
        let amount = |(column, text): (&str, &str)| match text.parse() {
            Ok(amount) => Ok((column.to_owned(), amount)),
            Err(_) => Err(Problem::bad(&words(column), "give a whole number of minor units, such as 1500 for 15.00")),
        };
        let amounts = self.0.keys().filter_map(|name| Some((name.strip_prefix(AMOUNT)?, self.field(name)?)));
        Ok(Resolution {
            state: self.field("state").map(Into::into),
            amounts: amounts.map(amount).try_collect()?,
            dry_run: self.is_preview(),
            note: self.field("note").unwrap_or_default().into(),
        })
    }

    /// Returns the row, as it is now or as it would be.
    pub async fn carry_out(&self, entity: &EntityId, admin: &Admin) -> Result<Columns, Problem> {
        let timeline = Timeline::of(entity, admin.engine().database()).await?;
        if self.field("seen") != timeline.map(|it| newest_record(&it.events).to_string()).as_deref() {
            return Err(Error::RowHasMoved.into());
        }
        admin.resolve(entity, self.resolution()?).await
    }

    /// Says what came of it. The same words twice are a second click that has reached another engine.
    pub async fn resolve(&self, entity: &EntityId, admin: &Admin) -> Result<Markup, Problem> {
        let name = html! { (words(entity.kind)) " " (entity.id.as_str()) };
        let refusal = match self.carry_out(entity, admin).await {
            Ok(row) => {
                return Ok(page::result(html! {
                    "Resolved " (name) ": " (state(&row))
                    @if row.get("in_doubt") == Some(&Value::Bool(true)) { " It is in doubt again." }
                }));
            }
            Err(refusal) => refusal,
        };
        let Some((timeline, explanation)) = Timeline::explained(entity, None, admin.engine().database()).await? else {
            return Err(refusal);
        };
        let seen = self.field("seen").and_then(|seen| seen.parse().ok());
        let mut since = timeline.events.iter().filter(|event| Some(event.sequence) > seen);
        match since.any(|event| explanation.note_of(event).is_some_and(|note| Some(note) == self.field("note"))) {
            true => Ok(page::result(
                html! { "Resolved " (name) " a moment before, with this note. Nothing more was done." },
            )),
            false => Err(refusal),
        }
    }
}

fn newest_record(events: &[EventRow]) -> u64 {
    events.iter().map(|event| event.sequence).max().unwrap_or(0)
}

fn amounts_of(kind: Kind) -> Vec<&'static str> {
    if kind.is_derived() { Vec::new() } else { kind.amount_columns() }
}

pub(super) fn form(kind: Kind, Timeline { row, events }: &Timeline, stage: &Stage) -> Markup {
    let blank = Submitted::default();
    let typed = match stage {
        Stage::Blank => &blank,
        Stage::Previewed(typed, _) | Stage::Refused(typed, _) => typed,
    };
    html! {
        @if let Stage::Refused(_, problem) = stage {
            p.bad.sentence role="alert" { (with_code(&problem.detail)) }
        }
        form method="post" autocomplete="off" {
            input type="hidden" name="seen" value=(newest_record(events));
            input type="hidden" name="preview" value="true";
            @if kind.description().has_states() {
                label { "Its true state" select name="state" {
                    option value="" { "as it is" }
                    @for state in kind.states() { option selected[typed.field("state") == Some(state)] { (state) } }
                } }
            }
            @for column in amounts_of(kind) {
                @let name = format!("{AMOUNT}{column}");
                label {
                    (words(column)) ", in minor units"
                    input name=(name) value=[typed.field(&name)] inputmode="numeric" size="12" placeholder=[row.get(column).and_then(Value::as_i64)];
                }
            }
            label.grow {
                "What you checked. It is kept for ever, so leave personal data out"
                input name="note" value=[typed.field("note")] required;
            }
            button { "Resolve…" }
        }
        @if let Stage::Previewed(_, after) = stage { (confirmation(kind, typed, after)) }
        @else { p.hint { "Services act on a resolution, so it can ship an order or let a user in. You see what it would do first." } }
    }
}

/// It repeats what was previewed, whatever is typed above meanwhile.
fn confirmation(kind: Kind, typed: &Submitted, after: &Columns) -> Markup {
    let states =
        |list| after.get(list).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).join(", ");
    let (announces, retracts) = (states("announces"), states("retracts"));
    html! {
        h2 { "Nothing is changed yet. This is what it would do" }
        dl {
            @if !text(after, "state").is_empty() { dt { "state" } dd { (state(after)) } }
            @for column in kind.amount_columns() { dt { (words(column)) } dd { (cell(kind, after, column)) } }
            dt { "announces" } dd { @if announces.is_empty() { "no state" } @else { strong { (announces) } } }
            @if !retracts.is_empty() { dt { "retracts" } dd { strong { (retracts) } } }
        }
        p { "Services act on this row, and on any sale or entitlement that it is in. That can ship an order, which no later resolution undoes." }
        form method="post" {
            (ticket())
            @for (name, value) in typed.0.iter().filter(|(name, _)| !["preview", "ticket"].contains(&name.as_str())) {
                input type="hidden" name=(name) value=(value);
            }
            button { "Resolve" }
        }
    }
}
