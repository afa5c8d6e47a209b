//! Users' own tables and state machines: their definitions, and the facts that events give them.

mod definition;
mod check;
mod declared;
mod decode;
mod presets;
mod timing;

pub use declared::Projection;
pub(crate) use decode::Needs;
pub use decode::{Projected, Received};
pub use definition::{ProjectionDefinition, is_type_pattern, matches_type};
pub use presets::Preset;
