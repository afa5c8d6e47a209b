//! Reads a custom sender's event by JSON pointers, into the columns of the generic format.

use hookfold_machines::{
    Common, Gap, GapCause, Id, InvalidValue, Kind, Occasion, Text,
    kind::{Column, ColumnType, ColumnValue},
};

use serde_json::{Map, Value, json};

use crate::{
    AllowList, DecodeError, EntityMapping, Event, EventMapping, Ignored, Input, Meaning, Misconfigured, Options,
    fields::Names,
    generic, json,
    pointer::{
        Node, is_within,
        value::{self, Units},
    },
    stamp::Stamp,
};

/// Its name in a record's context.
pub(super) const TYPE: &str = "type";

impl EventMapping {
    fn pointers(&self) -> impl Iterator<Item = (&str, &String)> {
        let all = [("id", &self.id), ("type", &self.kind), ("time", &self.time), ("sequence", &self.sequence)];
        all.into_iter().filter_map(|(key, pointer)| Some((key, pointer.as_ref()?)))
    }
}

pub(super) fn check(options: &Options, kinds: &[Kind]) -> Result<(), Misconfigured> {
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
        let Some(kind) = entity.kind_among(kinds) else {
            let known = Vec::from_iter(kinds.iter().map(|kind| kind.name())).join(", ");
            return Err(Misconfigured::new(format!("entities.{index}.kind"), format!("use one of: {known}")));
        };
        let (states, columns) = (kind.states(), generic::fields_of(kind));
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
pub(super) fn allow_list(options: &Options, kinds: &[Kind]) -> AllowList {
    let columns = kinds.iter().flat_map(|kind| kind.description().own_columns());
    let personal = Vec::from_iter(columns.filter(|column| column.is_personal()).map(|column| column.name));
    let mut list = AllowList::new(&[], &[]);
    let of_entities = options.entities.iter().flat_map(EntityMapping::pointers);
    for (key, pointer) in options.event.iter().flat_map(EventMapping::pointers).chain(of_entities) {
        if key == "metadata" {
            list.personal_pointers.push(pointer.clone());
            list.pointers.extend(options.all_reference_keys().map(|key| format!("{pointer}{}", json::step_to(key))));
        } else if personal.contains(&key) {
            list.personal_pointers.push(pointer.clone());
        } else {
            list.pointers.push(pointer.clone());
        }
    }
    list
}

/// Ids and statuses may be numbers or flags.
fn text_at(body: &Node, pointer: &str) -> Option<String> {
    Some(body.find(pointer)?.text()?.into())
}

pub(super) fn event_id(body: &str, options: &Options) -> Option<Id> {
    let pointer = options.event.as_ref()?.id.as_ref()?;
    Id::new(&text_at(&Node::new(body), pointer)?).ok()
}

pub(super) fn header_type(input: &Input) -> Option<Text> {
    Text::new(input.beside(TYPE)?).ok()
}

pub(super) fn decode(input: &Input) -> Result<Event, DecodeError> {
    input.parse::<Names>()?;
    let body = Node::new(input.body);
    let event = input.options.event.clone().unwrap_or_default();
    let stated = |pointer: Option<&String>| body.find(pointer?).filter(|value| !value.is_blank());

    let kind = event.kind.and_then(|pointer| Text::new(&text_at(&body, &pointer)?).ok()).or_else(|| header_type(input));
    let at = stated(event.time.as_ref()).and_then(value::time);
    let event_type = kind.as_ref().map_or("", Text::as_str);
    let entity = input.options.entities.iter().find(|entity| entity.takes(event_type));
    let livemode = entity.and_then(|entity| value::boolean(stated(entity.fields.get("livemode"))?));

    let read = |entity: &EntityMapping| {
        let at = at.ok_or_else(|| DecodeError::invalid("event.time", InvalidValue::Time))?;
        let sequence = stated(event.sequence.as_ref()).map(value::integer).transpose();
        let gaps = Vec::from_iter(sequence.is_err().then(|| Gap::unfit("event.sequence")));
        let occasion = entity.occasion(event_type);
        let stamp = Stamp { sequence: sequence.unwrap_or_default(), occasion, ..Stamp::part(at, Common::default()) };
        entity.meaning(&body, event_type, stamp, gaps, input)
    };
    let meaning = match entity {
        None => Ok(Meaning::UNTRACKED),
        Some(_) if input.options.excludes(livemode) => Ok(Meaning::Ignored(Ignored::OtherMode)),
        Some(entity) => read(entity),
    };
    Ok(Event { livemode, ..Event::of(kind, at, meaning) })
}

impl Event {
    /// For a payload that was reduced while its source had had only the `earlier` options. Each field that the mapping
    /// has gained since, and that the body lacks, is a gap.
    pub fn note_reduction(&mut self, body: &[u8], options: &Options, earlier: &[Options]) {
        let event_type = self.kind.as_ref().map_or("", Text::as_str);
        let Some(entity) = options.entities.iter().find(|entity| entity.takes(event_type)) else { return };
        let Some(own) = self.meaning.own_observation() else { return };
        let lists = earlier.iter().map(|options| allow_list(options, &[]));
        let kept = Vec::from_iter(lists.flat_map(|list| [list.pointers, list.personal_pointers]).flatten());
        let was_kept = |pointer: &str| kept.iter().any(|kept| is_within(pointer, kept));
        let body = Node::new(json::text_of(body).unwrap_or_default());
        let lost = entity.fields.iter().filter(|(_, pointer)| !was_kept(pointer) && body.find(pointer).is_none());
        own.gaps.extend(lost.map(|(name, _)| Gap::new(GapCause::Reduced, name)));
    }
}

impl EntityMapping {
    fn pointers(&self) -> impl Iterator<Item = (&str, &String)> {
        let fields = self.fields.iter().map(|(column, pointer)| (column.as_str(), pointer));
        [("id", &self.id)].into_iter().chain(self.status.iter().map(|pointer| ("status", pointer))).chain(fields)
    }

    /// An edit only carries the status along, which the object may have had for years.
    fn occasion(&self, event_type: &str) -> Occasion {
        let event_type = event_type.to_ascii_lowercase();
        let has_any = |words: &[&str]| event_type.split(['.', '/', '_', '-', ':']).any(|word| words.contains(&word));
        let is_edit =
            has_any(&["update", "updated", "edited", "changed", "modified"]) && !has_any(&["status", "state"]);
        if is_edit && self.status.is_some() { Occasion::Update } else { Occasion::Step }
    }

    fn meaning(
        &self,
        body: &Node,
        event_type: &str,
        stamp: Stamp,
        mut gaps: Vec<Gap>,
        input: &Input,
    ) -> Result<Meaning, DecodeError> {
        let kind = self.kind_among(input.kinds).ok_or_else(|| DecodeError::new("the catalog lacks its kind"))?;
        let required = |pointer: &str| text_at(body, pointer).ok_or_else(|| DecodeError::missing(pointer));
        let status = self.status.as_deref().map_or(Ok(event_type.into()), required)?;
        let in_other_case =
            || self.statuses.iter().find(|(known, _)| known.eq_ignore_ascii_case(status.trim())).map(|it| it.1);
        let state = self.statuses.get(&status).or_else(in_other_case).map_or("", String::as_str);
        let mut data =
            Map::from_iter([("id".into(), required(&self.id)?.into()), ("provider_status".into(), status.into())]);
        for (name, pointer) in &self.fields {
            let column = kind.description().column(name);
            match body.find(pointer).map(|value| self.convert(column, value, body)) {
                Some(Ok(value)) => _ = data.insert(name.clone(), json!(value)),
                Some(Err(_)) if column.is_some_and(Column::is_added) => gaps.push(Gap::unfit(name)),
                Some(Err(invalid)) => return Err(DecodeError::invalid(pointer, invalid)),
                None => {}
            }
        }

        // The fee was scaled by this event's currency, whatever an earlier event has said of the fee's.
        let lacks = |name| data.get(name).is_none_or(Value::is_null);
        if self.major_units && kind == Kind::PAYMENT && !lacks("fee") && lacks("fee_currency") {
            data.insert("fee_currency".into(), data.get("currency").cloned().unwrap_or_default());
        }

        let mut meaning = generic::facts(kind, state, &Value::Object(data).to_string(), stamp, input.options)?;
        if let Some(own) = meaning.own_observation() {
            own.gaps = gaps;
        }
        Ok(meaning)
    }

    /// The one field that is no column is a dispute's `inquiry`.
    fn convert(&self, column: Option<&Column>, value: &Node, body: &Node) -> Result<Option<ColumnValue>, InvalidValue> {
        if value.is_blank() {
            return Ok(None);
        }
        let field = |name| body.find(self.fields.get(name)?).filter(|value| !value.is_blank());
        let of_fee = field("fee_currency").filter(|_| column.is_some_and(|column| column.name == "fee"));
        let currency = of_fee.or(field("currency")).and_then(|currency| value::currency(currency).ok());
        let units = if self.major_units { Units::Major(currency.as_ref()) } else { Units::Minor };
        value::convert(value, column.map_or(ColumnType::Boolean, |column| column.column_type), units)
    }
}
