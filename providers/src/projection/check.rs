//! Turns a definition into the declaration of a kind, or says which key is wrong.

use hookfold_machines::kind::{Column, ColumnType, Declaration, NamedRejection, Timing};

use super::definition::{Field, FieldType, ProjectionDefinition, Rows, is_type_pattern};
use crate::{Misconfigured, check_pointer};

const MAX_FIELDS: usize = 100;
/// For each of `sources`, `types`, `removed_by` and `statuses`.
const MAX_LISTED: usize = 500;
/// For a comment, and for an entry of those lists.
const MAX_TEXT_BYTES: usize = 500;

/// The columns that a definition gets without naming them as fields.
pub(super) const CUSTOMER_ID: &str = "customer_id";
pub(super) const EVENT_TYPE: &str = "event_type";
pub(super) const OBJECT_ID: &str = "object_id";

/// The read API and the console look rows up by these.
const SEARCHED: [&str; 4] = ["reference", CUSTOMER_ID, "payment_id", "subscription_id"];

pub(super) fn declaration_of(name: &str, definition: &ProjectionDefinition) -> Result<Declaration, Misconfigured> {
    check_lists(definition)?;
    check_combination(definition)?;
    for (key, pointer) in definition.own_pointers() {
        check_pointer(pointer).map_err(|advice| Misconfigured::new(key, advice))?;
    }

    let mut declaration = checked("", Declaration::new(name, definition.comment.as_deref()))?;
    for column in implied_columns(definition) {
        declaration = declaration.column(column);
    }
    for (name, field) in &definition.fields {
        let key = format!("fields.{name}");
        declaration = checked(&key, declaration.column(column_of(name, field, &key)?))?;
    }
    for (from, next) in &definition.steps {
        let steps = [from].into_iter().chain(next);
        declaration = checked(&format!("steps.{from}"), steps.fold(declaration, |it, to| it.step(from, to)))?;
    }
    check_states(definition)?;
    declaration = declaration.timed(Timing { after: definition.after.clone(), follows: definition.follows.clone() });
    for (name, steps) in &definition.rejections {
        let meaning = steps.meaning.clone().unwrap_or_else(|| name.replace('_', " "));
        let key = format!("rejections.{name}");
        check_text(&key, &meaning)?;
        let rejection = NamedRejection { name: name.clone(), meaning, from: steps.from.clone(), to: steps.to.clone() };
        declaration = checked(&key, declaration.rejection(rejection))?;
    }
    Ok(if definition.announce.unwrap_or(definition.is_machine()) { declaration } else { declaration.unannounced() })
}

fn checked(key: &str, declaration: Declaration) -> Result<Declaration, Misconfigured> {
    declaration.check().map_err(|invalid| Misconfigured::new(key, invalid.to_string()))?;
    Ok(declaration)
}

fn require(holds: bool, key: &str, advice: impl Into<String>) -> Result<(), Misconfigured> {
    if holds { Ok(()) } else { Err(Misconfigured::new(key, advice)) }
}

fn check_text(key: &str, text: &str) -> Result<(), Misconfigured> {
    let advice = format!("write at most {MAX_TEXT_BYTES} bytes, and no NUL");
    require(text.len() <= MAX_TEXT_BYTES && !text.contains('\0'), key, advice)
}

fn check_lists(definition: &ProjectionDefinition) -> Result<(), Misconfigured> {
    let ProjectionDefinition { sources, types, removed_by, statuses, fields, comment, .. } = definition;
    require(fields.len() <= MAX_FIELDS, "fields", format!("there may be at most {MAX_FIELDS}; leave some out"))?;
    require(definition.rejections.len() <= MAX_LISTED, "rejections", format!("there may be at most {MAX_LISTED}"))?;
    check_text("comment", comment.as_deref().unwrap_or_default())?;

    let statuses = Vec::from_iter(statuses.keys().cloned());
    for (key, list) in [("sources", sources), ("types", types), ("removed_by", removed_by), ("statuses", &statuses)] {
        require(list.len() <= MAX_LISTED, key, format!("there may be at most {MAX_LISTED}; leave some out"))?;
        list.iter().try_for_each(|text| check_text(key, text))?;
    }
    for (key, patterns) in [("types", types), ("removed_by", removed_by)] {
        let are_sound = patterns.iter().all(|pattern| is_type_pattern(pattern));
        require(are_sound, key, "`*` may stand only at the end, as in \"order.*\"")?;
    }
    Ok(())
}

fn check_combination(definition: &ProjectionDefinition) -> Result<(), Misconfigured> {
    if definition.rows == Rows::Events {
        let advice = "rows = \"events\" keeps every event as it came; remove one of the two";
        require(definition.steps.is_empty(), "steps", advice)?;
        require(definition.removed_by.is_empty(), "removed_by", advice)?;
    }
    if !definition.is_machine() {
        let advice = "only a state machine has one; add `steps`, or make the status a field";
        require(definition.status.is_none(), "status", advice)?;
        require(definition.statuses.is_empty(), "statuses", advice)?;
        let advice = "only a state machine has that; add `steps`";
        require(definition.rejections.is_empty(), "rejections", "only a state machine has any; add `steps`")?;
        require(definition.after.is_empty(), "after", advice)?;
        require(definition.follows.is_none(), "follows", advice)?;
    }
    Ok(())
}

/// A misspelt state would otherwise be a state of its own, which no event reaches.
fn check_states(definition: &ProjectionDefinition) -> Result<(), Misconfigured> {
    let mut states = Vec::from_iter(definition.steps.iter().flat_map(|(from, next)| next.iter().chain([from])));
    states.sort_unstable();
    states.dedup();
    let known = Vec::from_iter(states.iter().map(|state| state.as_str())).join(", ");
    let of_statuses = definition.statuses.iter().filter(|(_, state)| !state.is_empty());
    let mut named = Vec::from_iter(of_statuses.map(|(status, state)| (format!("statuses.{status}"), state)));
    for (name, steps) in &definition.rejections {
        named.extend(steps.from.iter().chain(&steps.to).map(|state| (format!("rejections.{name}"), state)));
    }
    for (state, after) in &definition.after {
        named.push((format!("after.{state}"), state));
        named.extend(after.to.iter().map(|to| (format!("after.{state}.to"), to)));
    }
    for (of_sale, state) in definition.follows.iter().flat_map(|follows| &follows.states) {
        named.push((format!("follows.{of_sale}"), state));
    }
    for (key, state) in named {
        let advice = format!("no step has the state {state:?}; add it to `steps`, or use one of: {known}");
        require(states.contains(&state), &key, advice)?;
    }
    Ok(())
}

fn implied_columns(definition: &ProjectionDefinition) -> Vec<Column> {
    let column = |name, column_type, comment| Column::new(name, column_type).about(comment);
    let mut columns = Vec::new();
    if definition.customer_id.is_some() {
        columns.push(column(CUSTOMER_ID, ColumnType::Id, "Whose row it is.").customer());
    }
    if definition.rows == Rows::Events {
        let of_event = [
            (EVENT_TYPE, column(EVENT_TYPE, ColumnType::Text, "The sender's name for the type of event.")),
            (OBJECT_ID, column(OBJECT_ID, ColumnType::Id, "What the event is about.").indexed()),
        ];
        columns.extend(of_event.into_iter().filter(|(name, _)| !definition.fields.contains_key(*name)).map(|it| it.1));
    }
    columns
}

fn column_of(name: &str, field: &Field, key: &str) -> Result<Column, Misconfigured> {
    let is_json = field.field_type == FieldType::Json;
    // The empty pointer is the whole object.
    if !(is_json && field.at.is_empty()) {
        check_pointer(&field.at).map_err(|advice| Misconfigured::new(key, advice))?;
    }
    check_text(&format!("{key}.comment"), field.comment.as_deref().unwrap_or_default())?;
    let advice = "JSON cannot be indexed; point another field at the value that you look for";
    require(!(is_json && field.index), &format!("{key}.index"), advice)?;

    let is_indexed = field.index || field.field_type == FieldType::Text && SEARCHED.contains(&name);
    let column_type = match field.field_type {
        FieldType::Text if is_indexed => ColumnType::Text,
        FieldType::Text => ColumnType::LongText,
        FieldType::Integer => ColumnType::Integer,
        FieldType::Number => ColumnType::Number,
        FieldType::Boolean => ColumnType::Boolean,
        FieldType::Time => ColumnType::Time,
        FieldType::Json => ColumnType::Json,
    };
    let mut column = Column::named(name, column_type, field.comment.as_deref());
    if field.personal {
        column = column.personal();
    }
    Ok(if is_indexed { column.indexed() } else { column })
}
