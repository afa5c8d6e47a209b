//! Why one row says what it says, and a person's word on it.

use std::sync::Arc;

use axum::{
    Form,
    extract::State,
    http::{StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use hookfold_engine::{DoubtExplained, RowChange, Timeline};
use hookfold_machines::{
    Id, Kind,
    kind::{Author, BuiltIn},
};
use hookfold_projections::{By, Columns, Database, EntityId, EventRow, OverdueRow, Report, ReportScope};
use itertools::Itertools;
use maud::{Markup, html};

use super::{
    deliveries, derived, diagram,
    events::{self, MAX_EVENTS},
    letters,
    lines::{self, MAX_LINES},
    page::{Page, path, titled, with_code, words},
    payouts,
    resolving::{self, Stage},
    story,
    values::{cell, is_empty, state, time},
};
use crate::{
    admin::Admin,
    api::kind_of,
    problem::{Problem, Segments},
};

const IN_HEADING: [&str; 4] = ["id", "state", "in_doubt", "doubt"];
const IN_AMOUNTS: [&str; 4] = ["currency", "exponent", "fee_currency", "fee_exponent"];

type Address = Segments<(String, String, Id)>;

pub(super) async fn page(State(admin): State<Arc<Admin>>, address: Address, uri: Uri) -> Page {
    let entity = entity_at(&admin, address)?;
    show(&admin, &entity, admin.results.at(&uri).await, Stage::Blank).await
}

async fn show(admin: &Admin, entity: &EntityId, result: Option<Markup>, stage: Stage) -> Page {
    let engine = admin.engine();
    let (kind, id, database) = (entity.kind, entity.id.as_str(), engine.database());
    let (timeline, explanation) = Timeline::explained(entity, None, database).await?.ok_or_else(|| unknown(kind))?;
    let Timeline { row, events } = &timeline;
    let changes =
        RowChange::of_events(entity, events, if kind.is_derived() { 0 } else { MAX_EVENTS }, database).await?;
    let transitions = database.transitions(entity).await?;
    let states = transitions.iter().map(|it| it.state.clone()).collect_vec();
    let related = admin.pointing_at(|_| By::linking_to(kind), id, Some(&entity.source)).await?;
    let dead = engine.operator().dead_events_naming(id, Some(&entity.source)).await?;
    let overdue = database.overdue_row(entity).await?;
    let parts = parts_of(entity, row, database).await?;
    let deliveries = match engine.operator().has_destinations() {
        true => Some(engine.operator().deliveries(entity, events).await?),
        false => None,
    };

    let effect = |event: &EventRow| match kind.is_derived() {
        true => derived::effect(&transitions, event),
        false => story::tell(kind, changes.get(&event.event_id)),
    };
    let form = resolving::form(kind, &timeline, &stage);
    let notice = explanation.doubt.as_ref().map(of_doubt).or_else(|| overdue.as_ref().map(of_overdue));
    let is_form_due = notice.is_some() || !matches!(stage, Stage::Blank);
    let content = html! {
        h1 { span.hint { (words(kind)) } " " span.id { (id) } " " (state(row)) }
        @if let Some(result) = result { (result) }
        @if kind.is_derived() { (derived::verdict(kind, row, &explanation)) }
        @if is_form_due { section.notice { @if let Some(notice) = notice { p { (notice) } } (form) } }
        (letters::mentions(&dead))
        .columns {
            section { h2 { "Row" } (columns(kind, row)) }
            @if kind.description().has_states() { section { h2 { "Lifecycle" } (diagram::draw(kind, &states)) } }
        }
        (parts)
        @if let Some(deliveries) = &deliveries { (deliveries::section(entity, deliveries)) }
        @if kind.is_derived() { (derived::states(kind, &transitions)) }
        h2 { "Events, in their true order" }
        (events::table(&engine, Some(kind), events, &explanation, effect).await)
        @for found in &related { (found.section()) }
        @if !is_form_due && kind.description().has_states() { details.end { summary { "Correct this row…" } (form) } }
    };
    titled(id, content)
}

/// A refusal keeps the page, and what was typed.
pub(super) async fn resolve(
    State(admin): State<Arc<Admin>>,
    address: Address,
    Form(typed): Form<resolving::Submitted>,
) -> Result<Response, Problem> {
    let entity = entity_at(&admin, address)?;
    let refusal = if typed.is_preview() {
        match typed.carry_out(&entity, &admin).await {
            Ok(after) => return Ok(show(&admin, &entity, None, Stage::Previewed(typed, after)).await?.into_response()),
            Err(refusal) => refusal,
        }
    } else {
        let work = {
            let (typed, entity, admin) = (typed.clone(), entity.clone(), admin.clone());
            async move { typed.resolve(&entity, &admin).await }
        };
        match admin.results.once(&page_of(&entity), ("resolve", typed.ticket()), work).await {
            Ok(redirect) => return Ok(redirect.into_response()),
            Err(refusal) => refusal,
        }
    };
    let status = StatusCode::from_u16(refusal.status).unwrap_or(StatusCode::CONFLICT);
    Ok((status, show(&admin, &entity, None, Stage::Refused(typed, refusal)).await?).into_response())
}

pub(super) async fn resend(
    State(admin): State<Arc<Admin>>,
    address: Address,
    Form(submitted): Form<deliveries::Submitted>,
) -> Result<Redirect, Problem> {
    let entity = entity_at(&admin, address)?;
    let (page, ticket, engine) = (page_of(&entity), submitted.ticket.clone(), admin.engine());
    let work = async move { deliveries::resend(&entity, submitted, engine.operator()).await };
    admin.results.once(&page, ("resend", ticket.as_deref()), work).await
}

fn page_of(entity: &EntityId) -> String {
    path([entity.kind.table(), &entity.source, entity.id.as_str()])
}

/// An invoice's lines, whether a payout's entries add up, or a sale's members.
async fn parts_of(entity: &EntityId, row: &Columns, database: &Database) -> Result<Markup, Problem> {
    Ok(match entity.kind.built_in() {
        Some(BuiltIn::Invoice) => lines::section(row, &database.invoice_lines(entity, MAX_LINES + 1).await?),
        Some(BuiltIn::Payout) => {
            let scope = ReportScope {
                source: Some(entity.source.clone()),
                payout_id: Some(entity.id.as_str().into()),
                ..ReportScope::default()
            };
            payouts::sum_of_entries(&database.report(Report::Payouts, &scope).await?)
        }
        _ => derived::members(entity, row, database).await?,
    })
}

fn columns(kind: Kind, row: &Columns) -> Markup {
    let is_elsewhere = |name: &str| match kind.author() {
        _ if IN_HEADING.contains(&name) => true,
        Author::BuiltIn(_) => IN_AMOUNTS.contains(&name),
        Author::Derived => IN_AMOUNTS.contains(&name) || name == "members",
        _ => false,
    };
    let is_known = |name: &str| row.get(name).is_some_and(|value| !is_empty(value));
    let names = kind.description().columns().map(|it| it.name).filter(|name| is_known(name) && !is_elsewhere(name));
    html! { dl { @for name in names { dt { (words(name)) } dd { (cell(kind, row, name)) } } } }
}

fn of_doubt(doubt: &DoubtExplained) -> Markup {
    html! { strong { "In doubt. " } (doubt.meaning) " " (with_code(doubt.remedy)) " " span.id.hint { (doubt.name) } }
}

fn of_overdue(OverdueRow { reason, overdue_since, .. }: &OverdueRow) -> Markup {
    html! {
        strong { "Overdue since " (time(*overdue_since)) ". " } (with_code(reason.meaning()))
        " Check it at its sender. " span.id.hint { (<&str>::from(reason)) }
    }
}

fn entity_at(admin: &Admin, Segments((table, source, id)): Address) -> Result<EntityId, Problem> {
    Ok(EntityId { source, kind: kind_of(admin, &table)?, id })
}

fn unknown(kind: Kind) -> Problem {
    Problem::not_found(format!("That source has no such {}. Its webhook may be on the way.", words(kind)))
}
