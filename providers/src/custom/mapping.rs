//! Reads a custom sender's event by JSON pointers, into the columns of the generic format.

use std::collections::BTreeMap;

use hookfold_machines::{
    Amount, Common, Currency, Id, InvalidValue, Kind, Occasion, Text, Time,
    kind::{Column, ColumnType, Link},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    AllowList, DecodeError, Event, Ignored, Input, Meaning, Misconfigured, Named, Options, generic, json, money,
    stamp::Stamp,
};

/// A source's `event` table. All but `type_header` are pointers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct EventMapping {
    id: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    pub(super) type_header: Option<String>,
    time: Option<String>,
    pub(super) sequence: Option<String>,
}

/// One of a source's `entities`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct EntityMapping {
    kind: Kind,
    /// Each is whole, or a start and `*`. None means all.
    #[serde(default)]
    types: Vec<String>,
    id: String,
    /// Without it, the event's type is the status.
    status: Option<String>,
    statuses: BTreeMap<String, String>,
    #[serde(default)]
    fields: BTreeMap<String, String>,
    #[serde(default)]
    major_units: bool,
}

impl EventMapping {
    fn pointers(&self) -> impl Iterator<Item = (&str, &String)> {
        let all = [("id", &self.id), ("type", &self.kind), ("time", &self.time), ("sequence", &self.sequence)];
        all.into_iter().filter_map(|(key, pointer)| Some((key, pointer.as_ref()?)))
    }
}

pub(super) fn check(options: &Options) -> Result<(), Misconfigured> {
    let is_pointer = |key: String, text: &String| {
        text.starts_with('/')
            .then_some(())
            .ok_or_else(|| Misconfigured::new(key, "write it as a JSON pointer, like \"/data/id\""))
    };
    let event = options.event.clone().unwrap_or_default();
    event.pointers().try_for_each(|(key, text)| is_pointer(format!("event.{key}"), text))?;
    if event.time.is_none() && !options.entities.is_empty() {
        return Err(Misconfigured::new("event.time", "events are put in order by it; point it at the event's time"));
    }
    for (index, entity) in options.entities.iter().enumerate() {
        if !Kind::ALL.contains(&entity.kind) {
            let kinds = Vec::from_iter(Kind::ALL.iter().map(|kind| kind.name()));
            return Err(Misconfigured::new(
                format!("entities.{index}.kind"),
                format!("use one of: {}", kinds.join(", ")),
            ));
        }
        let (states, columns) = (entity.kind.states(), generic::fields_of(entity.kind));
        if let Some((status, _)) = entity.statuses.iter().find(|(_, state)| !states.contains(&state.as_str())) {
            return Err(Misconfigured::new(
                format!("entities.{index}.statuses.{status}"),
                format!("use one of: {}", states.join(", ")),
            ));
        }
        if let Some(column) = entity.fields.keys().find(|column| !columns.contains(&column.as_str())) {
            return Err(Misconfigured::new(
                format!("entities.{index}.fields.{column}"),
                format!("use one of: {}", columns.join(", ")),
            ));
        }
        if entity.major_units && !entity.fields.contains_key("currency") {
            return Err(Misconfigured::new(
                format!("entities.{index}.fields.currency"),
                "major_units needs it; add it",
            ));
        }
        entity.pointers().try_for_each(|(key, text)| is_pointer(format!("entities.{index}.{key}"), text))?;
    }
    Ok(())
}

/// Only what is pointed at is kept.
pub(super) fn allow_list(options: &Options) -> AllowList {
    let mut list = AllowList::new(&[], &[]);
    let of_entities = options.entities.iter().flat_map(EntityMapping::pointers);
    for (key, pointer) in options.event.iter().flat_map(EventMapping::pointers).chain(of_entities) {
        if key == "metadata" {
            list.personal_pointers.push(pointer.clone());
            list.pointers.extend(options.all_reference_keys().map(|key| format!("{pointer}{}", json::step_to(key))));
        } else {
            list.pointers.push(pointer.clone());
        }
    }
    list
}

/// Ids and statuses may be numbers or flags.
fn text_at(body: &Value, pointer: &str) -> Option<String> {
    match body.pointer(pointer)? {
        Value::String(text) => Some(text.clone()),
        other => (other.is_number() || other.is_boolean()).then(|| other.to_string()),
    }
}

/// Past 2^53, a number with a point may not be what was written.
fn is_rounded(value: &Value) -> bool {
    value.is_f64() && value.as_f64().is_some_and(|number| number >= 2_f64.powi(53))
}

/// A number too large for seconds is milliseconds.
fn time_of(value: &Value) -> Result<Time, InvalidValue> {
    let millis =
        value.as_i64().filter(|number| *number > 253_402_300_799).and_then(chrono::DateTime::from_timestamp_millis);
    millis.map_or_else(|| value.clone().try_into(), Time::try_from)
}

pub(super) fn event_id(input: &Input) -> Option<Id> {
    let pointer = input.options.event.as_ref()?.id.as_ref()?;
    Id::new(&text_at(&input.parse().ok()?, pointer)?).ok()
}

pub(super) fn header_type(input: &Input) -> Option<Text> {
    Text::new(input.beside(super::TYPE)?).ok()
}

pub(super) fn decode(input: &Input) -> Result<Event, DecodeError> {
    let (body, event) = (input.parse::<Value>()?, input.options.event.clone().unwrap_or_default());
    let kind = event.kind.and_then(|pointer| Text::new(&text_at(&body, &pointer)?).ok()).or_else(|| header_type(input));
    let at = event.time.as_ref().and_then(|pointer| body.pointer(pointer)).map(time_of);
    let event_type = kind.as_ref().map_or("", Text::as_str);

    let entity = input.options.entities.iter().find(|entity| entity.takes(event_type));
    let livemode = entity.and_then(|entity| body.pointer(entity.fields.get("livemode")?)?.as_bool());
    let meaning = match entity {
        None => Ok(Meaning::UNTRACKED),
        Some(_) if input.options.excludes(livemode) => Ok(Meaning::Ignored(Ignored::OtherMode)),
        Some(entity) => {
            at.unwrap_or(Err(InvalidValue::Time)).map_err(|it| DecodeError::invalid("event.time", it)).and_then(|at| {
                let sequence = event.sequence.and_then(|pointer| text_at(&body, &pointer)?.parse().ok());
                let occasion = entity.occasion(event_type);
                let stamp = Stamp { sequence, occasion, ..Stamp::part(at, Common::default()) };
                entity.meaning(&body, event_type, stamp, input.options)
            })
        }
    };
    Ok(Event { livemode, ..Event::of(kind, at.and_then(Result::ok), meaning) })
}

impl EntityMapping {
    fn pointers(&self) -> impl Iterator<Item = (&str, &String)> {
        let fields = self.fields.iter().map(|(column, pointer)| (column.as_str(), pointer));
        [("id", &self.id)].into_iter().chain(self.status.iter().map(|pointer| ("status", pointer))).chain(fields)
    }

    /// Where its events have an id, and what that is the id of.
    pub(crate) fn id_pointers(&self, event_type: &str) -> Vec<(Named, &String)> {
        let pointer_of = |(column, link): (&Column, Link)| {
            let named = link.target().map_or(Named::Customer, Named::Object);
            Some((named, self.fields.get(column.name)?))
        };
        let own = self.takes(event_type).then_some((Named::Object(self.kind), &self.id));
        self.kind.description().links().filter_map(pointer_of).chain(own).collect()
    }

    fn takes(&self, event_type: &str) -> bool {
        let fits = |it: &String| it.strip_suffix('*').map_or(it == event_type, |start| event_type.starts_with(start));
        self.types.is_empty() || self.types.iter().any(fits)
    }

    /// An edit only carries the status along, which the object may have had for years.
    fn occasion(&self, event_type: &str) -> Occasion {
        let event_type = event_type.to_ascii_lowercase();
        let has_any = |words: &[&str]| event_type.split(['.', '/', '_', '-', ':']).any(|word| words.contains(&word));
        let is_edit =
            has_any(&["update", "updated", "edited", "changed", "modified"]) && !has_any(&["status", "state"]);
        if is_edit && self.status.is_some() { Occasion::Update } else { Occasion::Step }
    }

    fn meaning(&self, body: &Value, event_type: &str, stamp: Stamp, options: &Options) -> Result<Meaning, DecodeError> {
        let required = |pointer: &str| text_at(body, pointer).ok_or_else(|| DecodeError::missing(pointer));
        let status = self.status.as_deref().map_or(Ok(event_type.into()), required)?;
        let in_other_case =
            || self.statuses.iter().find(|(known, _)| known.eq_ignore_ascii_case(status.trim())).map(|it| it.1);
        let state = self.statuses.get(&status).or_else(in_other_case).map_or("", String::as_str);
        let mut data =
            Map::from_iter([("id".into(), required(&self.id)?.into()), ("provider_status".into(), status.into())]);
        for (column, pointer) in &self.fields {
            if let Some(value) = body.pointer(pointer) {
                let value =
                    self.convert(column, value, body).map_err(|invalid| DecodeError::invalid(pointer, invalid))?;
                data.insert(column.clone(), value);
            }
        }
        generic::facts(self.kind, state, &Value::Object(data).to_string(), stamp, options)
    }

    /// To the form that the generic format has for the column.
    fn convert(&self, column: &str, value: &Value, body: &Value) -> Result<Value, InvalidValue> {
        let Some(text) = text_at(value, "").filter(|_| !value.is_boolean()) else { return Ok(value.clone()) };
        if text.is_empty() {
            return Ok(Value::Null);
        }
        Ok(match self.kind.description().column(column).map(|column| column.column_type) {
            Some(ColumnType::Money) if self.major_units => {
                let currency = self.fields.get("currency").and_then(|pointer| text_at(body, pointer));
                money::from_major_units(&text, &Currency::try_from(currency.unwrap_or_default())?)?.get().into()
            }
            Some(ColumnType::Money | ColumnType::Count) if is_rounded(value) => return Err(InvalidValue::Amount),
            Some(ColumnType::Money | ColumnType::Count) => Amount::from_decimal(&text)?.get().into(),
            Some(ColumnType::Time) => time_of(value)?.to_string().into(),
            _ => text.into(),
        })
    }
}
