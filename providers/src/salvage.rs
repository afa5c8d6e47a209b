//! Reads the rest of an event when a part that it can do without is unreadable.
//!
//! Invariant: decoders pass over no error. Only here is one got round, and then the row says so.

use hookfold_machines::{Coverage, Gap, Kind, Lines, Occasion};
use serde_json::value::RawValue;

use crate::{DecodeError, Dialect, Dispensable, Event, Input, Meaning, fields::Fields};

/// With more unreadable parts than this, an event is not what we take it for.
const MAX_PARTS: usize = 12;

pub(crate) fn decode(dialect: &dyn Dialect, input: &Input) -> Result<Event, DecodeError> {
    let mut rest: Option<String> = None;
    let mut unfit = Vec::new();
    for _ in 0..MAX_PARTS {
        let body = rest.as_deref().unwrap_or(input.body);
        let decoded = dialect.decode(&Input { body, ..*input });
        let (Err(error) | Ok(Event { meaning: Meaning::Unreadable(error), .. })) = &decoded else {
            return decoded.map(|event| with_gaps(event, &unfit));
        };
        let found = dialect.dispensable().into_iter().filter_map(|part| Some((part, part.within(&error.path)?)));
        let Some((part, path)) = found.min_by_key(|(_, path)| path.len()) else { return decoded };
        let Some(cut) = Cut::of(body, path) else { return decoded };
        if cut.has_lost_a_value {
            unfit.push((part, path.last().cloned().unwrap_or_default()));
        }
        rest = Some(cut.rest);
    }
    dialect.decode(input)
}

/// Any object that the event holds may lack something now.
fn with_gaps(mut event: Event, unfit: &[(Dispensable, String)]) -> Event {
    for (index, observation) in event.observations_mut().enumerate() {
        if index > 0 && (observation.coverage != Coverage::Whole || observation.occasion == Occasion::Copy) {
            continue;
        }
        for (part, field) in unfit {
            observation.gaps.push(Gap::unfit(field));
            for column in part.columns.split_ascii_whitespace() {
                observation.now.values.set_named(column, None);
                // Or those of an earlier event would pass for them.
                if column == Lines::FIELD && observation.now.kind() == Kind::INVOICE {
                    observation.lines = Some(Lines::some(Vec::new()));
                }
            }
        }
    }
    event
}

/// JSON without one field. In a list, each item loses it.
struct Cut {
    rest: String,
    /// Providers write `""` and `[]` for nothing.
    has_lost_a_value: bool,
}

impl Cut {
    /// `None` if there is no such field. A fetched object has no envelope, though errors name one.
    fn of(body: &str, path: &[String]) -> Option<Self> {
        (0..path.len()).find_map(|start| Self::within(body, path.get(start..)?))
    }

    fn within(json: &str, path: &[String]) -> Option<Self> {
        if json.starts_with('[') {
            return Self::within_each(serde_json::from_str(json).ok()?, path);
        }
        let (name, deeper) = path.split_first()?;
        let mut fields = Fields::of(json)?;
        let value = fields.get(name)?;
        if deeper.is_empty() {
            fields.remove(name);
            return Some(Self { rest: fields.to_json(), has_lost_a_value: !matches!(value, "\"\"" | "[]" | "null") });
        }
        let inner = Self::within(value, deeper)?;
        fields.set(name.as_str().into(), &inner.rest);
        Some(Self { rest: fields.to_json(), has_lost_a_value: inner.has_lost_a_value })
    }

    fn within_each(items: Vec<&RawValue>, path: &[String]) -> Option<Self> {
        let cut = |item: &&RawValue| item.get().starts_with('{').then(|| Self::within(item.get(), path))?;
        let cuts = Vec::from_iter(items.iter().map(cut));
        let has_lost_a_value = cuts.iter().flatten().map(|cut| cut.has_lost_a_value).max()?;
        let rest = items.iter().zip(&cuts).map(|(item, cut)| cut.as_ref().map_or(item.get(), |cut| &cut.rest));
        Some(Self { rest: format!("[{}]", Vec::from_iter(rest).join(",")), has_lost_a_value })
    }
}
