//! Reading, for people and their monitoring: how things stand, whether work gets done, and why a row says what it says.

mod checkup;
mod concern;
mod concern_alerts;
mod deliveries;
mod derived;
mod destinations;
mod doubt;
mod effects;
mod gauges;
mod intake;
mod overview;
mod peek;
mod readiness;
mod timeline;
mod traffic;
mod watchers;

pub use checkup::Checkup;
pub(crate) use checkup::cause_of_delay;
pub use concern::Concern;
pub(crate) use concern_alerts::ConcernAlerter;
pub use deliveries::{Deliveries, Message, Receipt, Standing};
pub use derived::members_in;
pub(crate) use derived::stage_for;
pub use destinations::{DestinationStatus, RecentAttempt};
pub use doubt::{DoubtExplained, Explanation, Note};
pub use effects::RowChange;
pub(crate) use gauges::record_gauges;
pub use intake::{Acceptance, Intake};
pub use overview::{Overview, SourceOverview, Vitals};
pub use peek::Peek;
pub(crate) use readiness::Readiness;
pub use timeline::Timeline;
pub(crate) use traffic::TrafficCounter;
pub(crate) use watchers::{DefinitionsWatcher, ProgressWatcher, Respondent};
