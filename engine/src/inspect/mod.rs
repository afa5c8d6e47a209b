//! Reading, for people and their monitoring: how things stand, whether work gets done, and why a row says what it says.

mod doubt;
mod gauges;
mod overview;
mod peek;
mod readiness;
mod timeline;
mod watchers;

pub use doubt::{DoubtExplained, Explanation, Note};
pub(crate) use gauges::record_gauges;
pub use overview::{Concern, Overview, SourceOverview, Vitals};
pub use peek::Peek;
pub(crate) use readiness::Readiness;
pub use timeline::Timeline;
pub(crate) use watchers::{DefinitionsWatcher, ProgressWatcher};
