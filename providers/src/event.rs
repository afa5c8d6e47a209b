//! What decoding takes, and what it gives.

use std::{collections::BTreeMap, fmt::Display};

use hookfold_machines::{Fact, Id, Observation, Text, Time};
use serde::Deserialize;

use crate::{Lookup, Options, audit::Handling, json};

/// What came beside a body and is needed to decode it. It is stored, so it holds no credential and nothing personal.
pub type Context = BTreeMap<String, String>;

/// One event of a delivery, or one object of an API's answer, with its bytes unaltered.
pub struct Piece<'a> {
    pub id: Id,
    pub body: &'a [u8],
    pub context: Context,
}

pub(crate) struct Input<'a> {
    pub body: &'a str,
    pub context: &'a Context,
    pub options: &'a Options,
}

impl<'a> Input<'a> {
    /// A body that is no text counts as empty.
    pub fn lossy(body: &'a [u8], context: &'a Context, options: &'a Options) -> Self {
        Self { body: json::text_of(body).unwrap_or_default(), context, options }
    }

    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, DecodeError> {
        json::parse(self.body, "")
    }

    pub fn beside(&self, name: &str) -> Option<&'a str> {
        self.context.get(name).map(String::as_str)
    }
}

#[derive(Debug, Clone)]
pub struct Event {
    /// The provider's name for the type of event.
    pub kind: Option<Text>,
    pub occurred_at: Option<Time>,
    /// Only if the event itself states it.
    pub livemode: Option<bool>,
    pub meaning: Meaning,
    /// An object that the event names, and says too little of.
    pub lookup: Option<Lookup>,
}

impl Event {
    pub fn unreadable(error: DecodeError) -> Self {
        Self::of(None, None, Err(error))
    }

    /// For facts that come from no provider.
    pub fn with_facts(kind: Option<Text>, facts: Vec<Fact>) -> Self {
        Self::of(kind, None, Ok(Meaning::Facts(facts)))
    }

    pub(crate) fn of(kind: Option<Text>, occurred_at: Option<Time>, meaning: Result<Meaning, DecodeError>) -> Self {
        Self { kind, occurred_at, livemode: None, meaning: meaning.unwrap_or_else(Meaning::Unreadable), lookup: None }
    }

    /// For an erased payload, whose `metadata` is there only to give the reference.
    pub fn drop_personal_data(&mut self) {
        for observation in self.observations_mut() {
            (observation.common.metadata, observation.common.extra) = (None, None);
            observation.gaps.retain(|gap| gap.field != "extra");
        }
    }

    pub fn observations_mut(&mut self) -> impl Iterator<Item = &mut Observation> {
        self.facts_mut().iter_mut().filter_map(Fact::observation_mut)
    }

    fn facts_mut(&mut self) -> &mut [Fact] {
        match &mut self.meaning {
            Meaning::Facts(facts) => facts,
            _ => &mut [],
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Meaning {
    /// The first is about the event's own object.
    Facts(Vec<Fact>),
    Ignored(Ignored),
    Unreadable(DecodeError),
}

impl Meaning {
    pub(crate) const UNTRACKED: Self = Self::Ignored(Ignored::UntrackedObject);
    pub(crate) const WITHOUT_ID: Self = Self::Ignored(Ignored::ObjectWithoutId);
    pub(crate) const NO_CHANGE: Self = Self::Ignored(Ignored::NoChange);

    /// Follows a provider's table of event types. A type that is not in it is about nothing that has a row.
    pub(crate) fn by<T>(
        handling: Option<Handling<T>>,
        read: impl FnOnce(T) -> Result<Self, DecodeError>,
    ) -> Result<Self, DecodeError> {
        match handling {
            Some(Handling::Read(reading)) => read(reading),
            Some(Handling::Unknown(reading)) => read(reading).map(Self::of_unknown_type),
            Some(Handling::Ignored(reason)) => Ok(Self::Ignored(reason)),
            None => Ok(Self::UNTRACKED),
        }
    }

    /// What it says of the event's own object.
    pub(crate) fn own_observation(&mut self) -> Option<&mut Observation> {
        if let Self::Facts(facts) = self { facts.first_mut()?.observation_mut() } else { None }
    }

    fn of_unknown_type(mut self) -> Self {
        if let Some(own) = self.own_observation() {
            own.is_of_unknown_type = true;
        }
        self
    }
}

/// Why no machine wants an event. The name is stored as the event's `reason`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Ignored {
    /// It is about something that has no table, such as a customer.
    UntrackedObject,
    /// Its object has no id, as with a preview of an invoice, or a payout whose id retention has dropped.
    ObjectWithoutId,
    /// It names an object and says nothing of it.
    ThinEvent,
    /// A request failed, or a fee moved, and the object is as it was.
    NoChange,
    /// It is a test event for a live source, or the reverse.
    OtherMode,
}

/// Names the field and what was expected of it, and never quotes the payload.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct DecodeError {
    message: String,
    /// The names that lead to the value at fault, if it is one value.
    pub(crate) path: Vec<String>,
}

impl DecodeError {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { message: reason.into(), path: Vec::new() }
    }

    pub(crate) fn missing(field: &str) -> Self {
        Self::new(format!("{field} is missing"))
    }

    pub(crate) fn invalid(field: &str, problem: impl Display) -> Self {
        Self::new(format!("{field}: {problem}")).at(field)
    }

    /// `field` is a path, such as `data.items[0].price`.
    pub(crate) fn at(self, field: &str) -> Self {
        let names = field.split('.').map(|name| name.split('[').next().unwrap_or_default().into());
        Self { path: names.collect(), ..self }
    }
}
