//! Why one row says what it says.

use std::sync::Arc;

use axum::extract::State;
use hookfold_engine::Timeline;
use hookfold_machines::Id;
use hookfold_projections::{By, EntityId};
use itertools::Itertools;
use maud::{Markup, html};

use super::{
    diagram, events, lists,
    page::{self, Page},
    values::{cell, state},
};
use crate::{
    Admin,
    api::kind_of,
    problem::{Problem, Segments},
};

const IN_HEADING: [&str; 4] = ["id", "state", "in_doubt", "doubt"];
const IN_AMOUNTS: [&str; 2] = ["currency", "exponent"];

pub(super) async fn page(
    State(admin): State<Arc<Admin>>,
    Segments((table, source, id)): Segments<(String, String, Id)>,
) -> Page {
    let kind = kind_of(&table)?;
    let (engine, entity) = (admin.engine(), EntityId { source, kind, id });
    let unknown = || Problem::not_found(format!("That source has no such {kind}. Its webhook may be on the way."));
    let (Timeline { row, events }, explanation) =
        Timeline::explained(&entity, None, engine.database()).await?.ok_or_else(unknown)?;
    let path = engine.database().transitions(&entity).await?.into_iter().map(|it| it.state).collect_vec();
    let related = admin.pointing_at(&By::linking_to(kind), entity.id.as_str(), Some(&entity.source)).await?;

    let is_elsewhere = |name: &str| IN_HEADING.contains(&name) || !kind.is_declared() && IN_AMOUNTS.contains(&name);
    let columns = row.iter().filter(|(name, value)| !value.is_null() && !is_elsewhere(name));
    let content = html! {
        h1 { span.hint { (kind) } " " span.id { (entity.id.as_str()) } " " (state(&row)) }
        @if let Some(doubt) = &explanation.doubt {
            p.notice { (doubt.meaning) " " (with_code(doubt.remedy)) " " span.id.hint { (doubt.name) } }
        }
        .columns {
            section {
                h2 { "Row" }
                dl { @for (name, _) in columns { dt { (name.replace('_', " ")) } dd { (cell(kind, &row, name)) } } }
            }
            @if kind.description().has_states() { section { h2 { "Lifecycle" } (diagram::draw(kind, &path)) } }
        }
        h2 { "Events, in their true order" }
        (events::table(&engine, &events, &explanation).await)
        @if !related.is_empty() { h2 { "Related" } (lists::rows("Related", &related)) }
    };
    page::page(entity.id.as_str(), content)
}

/// Shows what is between backticks as code.
fn with_code(sentence: &str) -> Markup {
    html! {
        @for (index, part) in sentence.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}
