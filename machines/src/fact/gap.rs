//! What an event should have told, and could not.

use crate::Doubt;

/// It puts its row in doubt until a later event tells the field, or holds the whole object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Gap {
    pub cause: GapCause,
    /// A column's name, or the path to a field in the provider's payload.
    pub field: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapCause {
    /// The value is not of the field's type.
    Unfit,
    /// The list is longer than its limit.
    OverLimit,
    /// The payload was reduced before anything asked for the field.
    Reduced,
}

impl Gap {
    pub fn new(cause: GapCause, field: impl Into<String>) -> Self {
        Self { cause, field: field.into() }
    }

    pub fn unfit(field: impl Into<String>) -> Self {
        Self::new(GapCause::Unfit, field)
    }

    pub fn doubt(&self) -> Doubt {
        match self.cause {
            GapCause::Unfit => Doubt::UnfitValue,
            GapCause::OverLimit => Doubt::OverLimit,
            GapCause::Reduced => Doubt::ReducedPayload,
        }
    }
}
