//! What decoding gives.

use hookfold_machines::{Fact, Id, Observation, Occasion, Text, Time, kind::Column};

use crate::{DecodeError, Lookup};

#[derive(Debug, Clone)]
pub struct Event {
    /// As `Dialect::event_id` gives it, if the decoder has come across it. That saves a pass over the body.
    pub(crate) id: Option<Id>,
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

    /// For an event about nothing that has a row. It is stored all the same.
    pub fn untracked(kind: Text) -> Self {
        Self::of(Some(kind), None, Ok(Meaning::UNTRACKED))
    }

    /// For facts that come from no provider.
    pub fn with_facts(kind: Option<Text>, facts: Vec<Fact>) -> Self {
        Self::of(kind, None, Ok(Meaning::Facts(facts)))
    }

    pub(crate) fn of(kind: Option<Text>, occurred_at: Option<Time>, meaning: Result<Meaning, DecodeError>) -> Self {
        let meaning = meaning.unwrap_or_else(Meaning::Unreadable);
        Self { id: None, kind, occurred_at, livemode: None, meaning, lookup: None }
    }

    /// For an erased payload, whose `metadata` is there only to give the reference.
    pub fn drop_personal_data(&mut self) {
        for observation in self.observations_mut() {
            (observation.common.metadata, observation.common.extra) = (None, None);
            observation.gaps.retain(|gap| gap.field != "extra");
            if observation.now.kind().description().own_columns().iter().any(Column::is_personal) {
                *observation = observation.without_personal_values();
            }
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

    /// For an object that was decoded as a webhook would have brought it. Its own fact becomes the provider's answer as
    /// of `at`, unless it only suggests a state. What it tells of other objects keeps the time at which it was so.
    pub(crate) fn fetched(mut facts: Vec<Fact>, at: Time) -> Self {
        if let Some(own) = facts.first_mut()
            && let Some(observation) = own.observation_mut().filter(|it| it.occasion != Occasion::Implied)
        {
            observation.occasion = Occasion::Fetched;
            own.at = at;
        }
        Self::Facts(facts)
    }

    /// What it says of the event's own object.
    pub(crate) fn own_observation(&mut self) -> Option<&mut Observation> {
        if let Self::Facts(facts) = self { facts.first_mut()?.observation_mut() } else { None }
    }
}

/// Why no machine wants an event. The name is stored as the event's `reason`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Ignored {
    UntrackedObject,
    /// As with a preview of an invoice, or a payout whose id retention has dropped.
    ObjectWithoutId,
    ThinEvent,
    /// A request failed, or a fee moved.
    NoChange,
    OtherMode,
}

impl Ignored {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::UntrackedObject => "It is about something that has no built-in table, such as a customer.",
            Self::ObjectWithoutId => "Its object has no id.",
            Self::ThinEvent => "It names an object, and says nothing of it.",
            Self::NoChange => "It leaves its object as it was.",
            Self::OtherMode => "It is a test event for a live source, or the reverse.",
        }
    }
}
