//! The facts that an event gives to projections, and the parts of its body that those come from.

use hookfold_machines::{
    Common, Coverage, Fact, Gap, GapCause, Id, Image, InvalidValue, Kind, Observation, Occasion, Text, Time,
    kind::{Column, ColumnValue, Values},
};
use serde_json::{Map, Value};

use super::{
    Projection,
    check::{CUSTOMER_ID, EVENT_TYPE, OBJECT_ID},
    definition::{FieldType, ProjectionDefinition, Rows},
};
use crate::{
    Context, Event, Ignored, Input, Meaning, Options, Provider, json,
    pointer::{
        Node,
        value::{self, Units},
    },
};

/// Of a text or of JSON, without an index.
const MAX_VALUE_BYTES: usize = 64 << 10;

/// An event as the log has it.
pub struct Received<'a> {
    pub source: &'a str,
    pub id: &'a Id,
    pub at: Time,
    pub body: &'a [u8],
    pub context: &'a Context,
    /// For a payload that is reduced: the definitions whose fields were kept.
    pub reduced_for: Option<&'a [&'a ProjectionDefinition]>,
}

#[derive(Debug, Clone, Default)]
pub struct Projected {
    /// At most one for each projection.
    pub facts: Vec<Fact>,
    /// The projections that take the event's type, and find no id in it.
    pub without_id: Vec<Kind>,
}

/// What all projections of one event start from.
struct Parts<'n, 'a> {
    received: &'n Received<'a>,
    event_type: &'n str,
    occurred_at: Option<Time>,
    is_fetched: bool,
    sequence: Option<i64>,
    common: Common,
    object: Option<&'n Node<'a>>,
    previous: Option<&'n Node<'a>>,
}

impl Provider {
    /// `event` is what [`Provider::read`] has made of it. A dead letter gives nothing until it is healed.
    pub fn project(self, received: &Received, event: &Event, options: &Options, all: &[Projection]) -> Projected {
        let mut projected = Projected::default();
        let event_type = type_of(event);
        let takes = |it: &&Projection| {
            it.definition.takes_type(event_type) && it.definition.takes_source(received.source, self)
        };
        let mut takers = all.iter().filter(takes).peekable();
        let is_left_out = matches!(event.meaning, Meaning::Unreadable(_) | Meaning::Ignored(Ignored::OtherMode));
        if is_left_out || takers.peek().is_none() {
            return projected;
        }

        let input = self.input(received.body, received.context, options);
        let body = Node::new(input.body);
        let layout = self.dialect.layout(&input, &body, event_type);
        let text_at = |pointer: Option<&str>| body.at(pointer?)?.text();
        let livemode = text_at(layout.livemode).or(input.beside("live").map(Into::into)).and_then(|it| it.parse().ok());
        if options.excludes(livemode) {
            return projected;
        }
        let account = text_at(layout.account).and_then(|id| Id::new(&id).ok()).or_else(|| input.account());
        let parts = Parts {
            received,
            event_type,
            occurred_at: event.occurred_at,
            is_fetched: input.fetched().is_some(),
            sequence: text_at(layout.sequence.as_deref()).and_then(|number| number.parse().ok()),
            common: Common { livemode: livemode.or(options.livemode), account, ..Common::default() },
            object: body.at(&layout.object),
            previous: layout.previous.and_then(|pointer| body.at(pointer)).filter(|it| !it.is_scalar()),
        };
        for projection in takers {
            match parts.fact_for(projection) {
                Some(fact) => projected.facts.push(fact),
                None => projected.without_id.push(projection.kind),
            }
        }
        projected
    }

    /// Each pointer that leads to a value in the event's object, with that value's type. A list is shown by its
    /// first item.
    pub fn pointers_in(self, body: &[u8], context: &Context, options: &Options) -> Vec<(String, &'static str)> {
        const MAX_DEPTH: usize = 8;
        let input = self.input(body, context, options);
        let whole = Node::new(input.body);
        let layout = self.dialect.layout(&input, &whole, type_of(&self.read(body, context, options)));
        let mut found = Vec::new();
        let mut unvisited = Vec::from_iter(whole.at(&layout.object).map(|object| (String::new(), object, 0)));
        while let Some((pointer, node, depth)) = unvisited.pop() {
            let shown = if node.json().starts_with('[') { 1 } else { usize::MAX };
            for (name, child) in node.children().iter().take(shown) {
                let pointer = pointer.clone() + &json::step_to(name);
                found.push((pointer.clone(), type_name(child.json())));
                if !child.is_scalar() && depth < MAX_DEPTH {
                    unvisited.push((pointer, child, depth + 1));
                }
            }
        }
        found
    }
}

fn type_of(event: &Event) -> &str {
    event.kind.as_ref().map_or("", Text::as_str)
}

/// As a field's `type` would have it.
fn type_name(json: &str) -> &'static str {
    match json.bytes().next() {
        Some(b'{' | b'[') => "json",
        Some(b'"') if json.contains(':') && value::time(&Node::new(json)).is_some() => "time",
        Some(b'"') => "text",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ if json.parse::<i64>().is_ok() => "integer",
        _ => "number",
    }
}

impl<'n, 'a> Parts<'n, 'a> {
    /// `None` if there is no id.
    fn fact_for(&self, Projection { definition, kind }: &Projection) -> Option<Fact> {
        let id = match definition.rows {
            Rows::Latest => Id::new(&self.now(definition.id())?.text()?).ok()?,
            Rows::Events => self.received.id.clone(),
        };
        let stated_time = definition.time.as_deref().and_then(|pointer| self.now(pointer)).filter(|it| !it.is_blank());
        let own_time = stated_time.and_then(value::time);
        let at = own_time.or(self.occurred_at);

        let mut values = Values::empty(*kind);
        let mut cleared = Vec::new();
        let mut gaps = Vec::new();
        for (column, pointer) in columns_of(definition, *kind) {
            match self.now(pointer).map(|value| read(value, column)) {
                Some(Ok(value @ Some(_))) => values.set_named(column.name, value),
                Some(Ok(None)) => cleared.push(column.name.into()),
                Some(Err(_)) => {
                    cleared.push(column.name.into());
                    gaps.push(Gap::unfit(column.name));
                }
                // It had a value, and has none now, as when a key of `metadata` is deleted.
                None if self.previous_at(pointer).is_some() => cleared.push(column.name.into()),
                None if self.may_have_lost(pointer) => gaps.push(Gap::new(GapCause::Reduced, column.name)),
                None => {}
            }
        }
        for (name, pointer) in [("state", &definition.status), ("time", &definition.time)] {
            if pointer.as_deref().is_some_and(|pointer| self.now(pointer).is_none() && self.may_have_lost(pointer)) {
                gaps.push(Gap::new(GapCause::Reduced, name));
            }
        }
        // With no time at all, it is undated.
        if stated_time.is_some() && own_time.is_none() && at.is_some() {
            gaps.push(Gap::unfit("time"));
        }
        if definition.rows == Rows::Events && !definition.fields.contains_key(EVENT_TYPE) {
            values.set_named(EVENT_TYPE, Some(ColumnValue::Text(Text::new(self.event_type).ok()?)));
        }

        let before = self.previous.map(|_| self.image_before(definition, *kind));
        let image = self.image(definition, values, |pointer| self.now(pointer));
        let coverage = Coverage::Part { cleared };
        let mut observation =
            Observation::new(self.occasion(definition), coverage, self.common.clone(), image).after(before);
        observation.gaps = gaps;
        observation.is_undated = at.is_none() && definition.rows == Rows::Latest;
        Some(Fact { id, at: at.unwrap_or(self.received.at), sequence: self.sequence, says: observation.into() })
    }

    /// Whether the payload was reduced while nothing pointed there.
    fn may_have_lost(&self, pointer: &str) -> bool {
        let kept_it =
            |definition: &&ProjectionDefinition| definition.takes_type(self.event_type) && definition.reads(pointer);
        self.received.reduced_for.is_some_and(|definitions| !definitions.iter().any(kept_it))
    }

    fn now(&self, pointer: &str) -> Option<&'n Node<'a>> {
        self.object?.at(pointer)
    }

    fn previous_at(&self, pointer: &str) -> Option<&'n Node<'a>> {
        self.previous?.at(pointer)
    }

    /// Previous values only help to order a tie, so one that does not fit is passed over.
    fn image_before(&self, definition: &ProjectionDefinition, kind: Kind) -> Image {
        let before = |pointer: &str| self.previous_at(pointer).or_else(|| self.now(pointer));
        let mut values = Values::empty(kind);
        for (column, pointer) in columns_of(definition, kind) {
            let merged =
                self.now(pointer).zip(self.previous_at(pointer)).and_then(|(now, old)| overlay(now, old, pointer));
            if let Some(json) = merged.as_deref().or(before(pointer).map(Node::json)) {
                values.set_named(column.name, read(&Node::new(json), column).unwrap_or_default());
            }
        }
        self.image(definition, values, before)
    }

    fn image(
        &self,
        definition: &ProjectionDefinition,
        values: Values,
        at: impl Fn(&str) -> Option<&'n Node<'a>>,
    ) -> Image {
        let status = match &definition.status {
            _ if !definition.is_machine() || definition.is_removed_by(self.event_type) => None,
            Some(pointer) => at(pointer).filter(|it| !it.is_null()).map(|it| it.text().unwrap_or("(no text)".into())),
            None => Some(self.event_type.into()),
        };
        let Some(status) = status else { return Image::in_state("", None, values) };

        let word = status.trim();
        let in_other_case = || definition.statuses.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
        let state = match definition.statuses.get_key_value(&*status).or_else(in_other_case) {
            Some((_, state)) if state.is_empty() => return Image::in_state("", None, values),
            Some((_, state)) => state.clone(),
            None if definition.status.is_none() => verb_of(word).to_ascii_lowercase(),
            None => word.to_ascii_lowercase(),
        };
        let status = Text::new(&status).or_else(|_| Text::new("(too long)")).ok();
        Image::in_state(&state, status.as_ref(), values)
    }

    fn occasion(&self, definition: &ProjectionDefinition) -> Occasion {
        if definition.is_removed_by(self.event_type) {
            Occasion::Removed
        } else if self.is_fetched {
            Occasion::Fetched
        } else if definition.follows_own_object() && verb_of(self.event_type).eq_ignore_ascii_case("created") {
            Occasion::Created
        } else if definition.is_machine() && self.previous.is_none() {
            Occasion::Step
        } else {
            Occasion::Update
        }
    }
}

fn read(value: &Node, column: &Column) -> Result<Option<ColumnValue>, InvalidValue> {
    if value.json().len() > MAX_VALUE_BYTES {
        return Err(InvalidValue::Text);
    }
    value::convert(value, column.column_type, Units::Minor)
}

/// Of an object, the previous values hold only the fields that have changed. `None` unless both are objects.
fn overlay(now: &Node, previous: &Node, pointer: &str) -> Option<String> {
    let fields_of = |node: &Node| serde_json::from_str::<Map<String, Value>>(node.json()).ok();
    let mut fields = fields_of(now)?;
    fields.extend(fields_of(previous)?);
    // There, a null stands for a key that did not exist.
    if pointer.ends_with("metadata") {
        fields.retain(|_, value| !value.is_null());
    }
    Some(Value::Object(fields).to_string())
}

/// `packed` of `order.packed` or `orders/packed`.
fn verb_of(event_type: &str) -> &str {
    event_type.rsplit(['.', '/']).next().unwrap_or_default()
}

/// Those that come from the object, each with its pointer.
fn columns_of(definition: &ProjectionDefinition, kind: Kind) -> impl Iterator<Item = (&'static Column, &str)> {
    kind.description().own_columns().iter().filter_map(|column| {
        let pointer = match (definition.fields.get(column.name), column.name) {
            (Some(field), _) => &field.at,
            (None, CUSTOMER_ID) => definition.customer_id.as_deref()?,
            (None, OBJECT_ID) => definition.id(),
            (None, _) => return None,
        };
        Some((column, pointer))
    })
}

/// The parts of one body that projections read.
#[derive(Default)]
pub(crate) struct Needs {
    /// What outlasts an erasure.
    pub pointers: Vec<String>,
    pub personal_pointers: Vec<String>,
}

impl Needs {
    /// `definitions` are those that take the event's source.
    pub fn of(provider: Provider, input: &Input, definitions: &[&ProjectionDefinition]) -> Self {
        let mut needs = Self::default();
        if definitions.is_empty() {
            return needs;
        }
        let event = provider.read(input.body.as_bytes(), input.context, input.options);
        let body = Node::new(input.body);
        let layout = provider.dialect.layout(input, &body, type_of(&event));
        for definition in definitions.iter().filter(|it| it.takes_type(type_of(&event))) {
            let of_envelope = [layout.livemode, layout.account, layout.sequence.as_deref()];
            needs.pointers.extend(of_envelope.into_iter().flatten().map(Into::into));
            for start in [Some(layout.object.as_str()), layout.previous].into_iter().flatten() {
                needs.add(definition, start, &body);
            }
        }
        needs
    }

    fn add(&mut self, definition: &ProjectionDefinition, start: &str, body: &Node) {
        let own = definition.own_pointers().map(|(_, pointer)| (pointer, None));
        let fields = definition.fields.values().map(|field| (field.at.as_str(), Some(field)));
        for (pointer, field) in own.chain(fields) {
            let pointer = format!("{start}{pointer}");
            // An object where a plain value was expected may hold anything.
            let is_as_expected = field.is_some_and(|it| it.field_type == FieldType::Json)
                || body.at(&pointer).is_none_or(Node::is_scalar);
            if is_as_expected && field.is_none_or(|it| !it.personal) {
                self.pointers.push(pointer);
            } else {
                self.personal_pointers.push(pointer);
            }
        }
    }

    /// Whether `reduced` has at each pointer what `body` has.
    pub fn are_met(&self, body: &str, reduced: &str) -> bool {
        let (body, reduced) = (Node::new(body), Node::new(reduced));
        let mut pointers = self.pointers.iter().chain(&self.personal_pointers);
        pointers.all(|pointer| body.at(pointer).map(Node::json) == reduced.at(pointer).map(Node::json))
    }
}
