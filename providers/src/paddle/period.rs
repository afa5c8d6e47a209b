//! A billing period.

use hookfold_machines::Time;
use serde::Deserialize;

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Period {
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
}
