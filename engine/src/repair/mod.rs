//! Makes the tables what today's code says that they should be.

mod amend;
pub(crate) mod letters;
mod overrule;
pub(crate) mod own_tables;
mod rebuild;
mod recovery;
pub(crate) mod replay;
pub(crate) mod resolve;
mod waiting;

pub use letters::Mentions;
pub use overrule::Overrule;
pub(crate) use rebuild::Rebuilder;
pub use rebuild::{Rebuilt, UndefinedSources};
pub(crate) use recovery::Recovery;
pub use replay::Replayed;
pub use resolve::ResolutionPlan;
