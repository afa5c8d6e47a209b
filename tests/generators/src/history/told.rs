//! The events of a history, and the rows that they must give.

use serde_json::Value;

/// One customer's dealings with a merchant, in test mode.
#[derive(Debug, Clone, PartialEq)]
pub struct History {
    /// In their true order.
    pub events: Vec<Value>,
    /// Every final row: `table`, `id`, and the columns that the story vouches for.
    pub rows: Vec<Value>,
}

/// Several histories as one.
impl FromIterator<Self> for History {
    fn from_iter<I: IntoIterator<Item = Self>>(histories: I) -> Self {
        let mut all = Self { events: Vec::new(), rows: Vec::new() };
        for Self { events, rows } in histories {
            all.events.extend(events);
            all.rows.extend(rows);
        }
        all
    }
}
