//! What an event makes us ask its provider for.

use std::fmt;

use hookfold_machines::Id;
use serde::{Deserialize, Serialize};

use crate::input::{ANSWERS, Context};

/// One object to ask for, or a list that belongs to it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lookup {
    /// The provider's name for its kind of object. It is stored.
    pub resource: String,
    pub id: Id,
    pub account: Option<Id>,
}

impl Lookup {
    pub(crate) fn new(resource: &str, id: &Id, account: Option<&Id>) -> Self {
        Self { resource: resource.into(), id: id.clone(), account: account.cloned() }
    }

    /// The lookup, as it is displayed, that a record with this context is the answer to.
    pub fn answered_by(context: &Context) -> Option<&str> {
        context.get(ANSWERS).map(String::as_str)
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.resource, self.id.as_str())
    }
}
