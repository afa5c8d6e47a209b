//! Users' own tables and state machines: their definitions, and the facts that events give them.

mod check;
mod decode;
mod definition;
mod presets;

use hookfold_machines::Kind;

pub(crate) use decode::{Layout, Needs};
pub use decode::{Projected, Received};
pub use definition::ProjectionDefinition;
pub use presets::Preset;

use crate::Misconfigured;

/// A definition, and the kind that it declares.
#[derive(Debug, Clone, PartialEq)]
pub struct Projection {
    definition: ProjectionDefinition,
    kind: Kind,
}

impl Projection {
    /// The most that one deployment may have.
    pub const MAX: usize = 50;

    /// The error's key is within the projection's table, and empty if the name is at fault.
    pub fn new(name: &str, definition: ProjectionDefinition) -> Result<Self, Misconfigured> {
        let declaration = check::declaration_of(name, &definition)?;
        let kind = Kind::declare(&declaration).map_err(|invalid| Misconfigured::new("", invalid.to_string()))?;
        Ok(Self { definition, kind })
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn definition(&self) -> &ProjectionDefinition {
        &self.definition
    }
}
