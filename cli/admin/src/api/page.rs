//! One page of a list.

use serde::Serialize;
use utoipa::ToSchema;

use crate::problem::Problem;

#[derive(Serialize, ToSchema)]
pub(super) struct Page<T> {
    pub data: Vec<T>,
    /// Pass it as `after` for the next page.
    pub next: Option<String>,
    pub has_more: bool,
}

impl<T> Page<T> {
    /// `data` was asked for with a limit of one more, to tell whether there is more.
    pub fn of(mut data: Vec<T>, limit: u16, cursor_of: impl Fn(&T) -> String) -> Self {
        let has_more = data.len() > limit.into();
        data.truncate(limit.into());
        let next = if has_more { data.last().map(cursor_of) } else { None };
        Self { next, data, has_more }
    }
}

pub(super) fn page_size(limit: Option<u32>) -> Result<u16, Problem> {
    let limit = u16::try_from(limit.unwrap_or(100)).ok().filter(|limit| (1..=1000).contains(limit));
    limit.ok_or_else(|| Problem::bad("limit", "use a number from 1 to 1000"))
}
