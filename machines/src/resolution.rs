//! A person's word on a row.
//!
//! It accepts the doubts that the events before it in the log have raised. If it names another state, it is also
//! the newest observation of the object, and outranks the lifecycle as a fetch does. So later events go on from there.

use serde::{Deserialize, Serialize};

use crate::{
    Amount, Common, Coverage, Doubt, Fact, Id, Image, Kind, Observation, Occasion, Statement, Text, Time,
    kind::{Payment, Values},
};

/// These are stored as JSON. A later release may add keys, and must still read these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub(crate) kind: Kind,
    pub(crate) id: Id,
    pub(crate) note: Text,
    /// `None` if the row is accepted as it is.
    pub(crate) state: Option<String>,
    /// The time and the provider's counter of the newest fact that it follows.
    pub(crate) at: Time,
    pub(crate) sequence: Option<i64>,
    /// These two are as the row had them.
    pub(crate) provider_status: Option<Text>,
    pub(crate) amount: Option<Amount>,
}

/// Why a row cannot be resolved as asked.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Unresolvable {
    #[error("there is no such row; check the id and the source")]
    NoRow,
    #[error("it is not in doubt, so there is nothing to accept; to change its state, name one")]
    NotInDoubt,
    #[error("a {kind} has no such state; use one of: {}", kind.states().join(", "))]
    NoSuchState { kind: Kind },
    #[error("{0} has no states; leave the state out, to accept the row as it is")]
    NoStates(Kind),
    #[error("by its amounts it would be {0}; name that state, or resolve its refunds first")]
    AmountsSay(&'static str),
    #[error("it would stay in doubt. {} {}", .0.meaning(), .0.remedy())]
    StaysInDoubt(Doubt),
}

impl Resolution {
    pub fn facts(&self) -> Vec<Fact> {
        let fact = |says| Fact { id: self.id.clone(), at: self.at, sequence: self.sequence, says };
        let accepted = fact(Statement::Accepted { kind: self.kind, note: self.note.clone() });
        let stated = self.state.as_deref().map(|state| fact(self.observation_of(state).into()));
        stated.into_iter().chain([accepted]).collect()
    }

    /// A note may name the person whom the row is about.
    pub fn erase_note(&mut self) {
        if let Ok(note) = Text::new("(erased)") {
            self.note = note;
        }
    }

    fn observation_of(&self, state: &str) -> Observation {
        let mut values = Values::empty(self.kind);
        values.set(Payment::AMOUNT, self.amount);
        let image = Image::in_state(state, self.provider_status.as_ref(), values);
        Observation::new(Occasion::Resolved, Coverage::Part { cleared: Vec::new() }, Common::default(), image)
    }
}
