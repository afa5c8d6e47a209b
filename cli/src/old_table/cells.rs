//! One row of an old table.

/// The text of a row's two columns.
pub(super) struct Cells {
    pub place: String,
    pub payload: String,
    pub received: Option<String>,
}
