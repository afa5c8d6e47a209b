//! The pages of lines that were fetched for an invoice or a checkout.

use std::{collections::BTreeMap, sync::Arc};

use super::links::keep_newest;
use crate::{
    Entity, Entry, Id, Kind, Lines, Metadata, Statement,
    kind::{Checkout, Invoice},
};

/// The newest of each, under the id of the line that it follows.
#[derive(Default)]
pub(super) struct Pages(BTreeMap<Option<Id>, Arc<Entry>>);

impl Pages {
    pub fn add(&mut self, after: Option<Id>, page: &Arc<Entry>) {
        keep_newest(&mut self.0, after, page);
    }

    /// `None` until they lead from the first line to the last, or past the limit.
    fn joined(&self) -> Option<Lines> {
        let mut listed = Vec::new();
        let mut after = None;
        // Pages that lead in a circle end here too.
        for _ in 0..self.0.len() {
            let Statement::Page { lines, .. } = &self.0.get(&after)?.fact.says else { return None };
            listed.extend(lines.listed.iter().cloned());
            if listed.len() > Lines::MAX {
                return Some(Lines::some(listed));
            }
            if !lines.has_more {
                return Some(Lines::all(listed));
            }
            after = Some(lines.listed.last()?.id.clone()?);
        }
        None
    }
}

/// `listed` are the lines of the entity's latest event that has any.
pub(super) fn add_lines(entity: &mut Entity, listed: Option<&Lines>, pages: Option<&Pages>) {
    let lacks_some = listed.is_none_or(|lines| lines.has_more);
    let fetched = if lacks_some { pages.and_then(Pages::joined) } else { None };
    let Some(mut lines) = fetched.or_else(|| listed.cloned()) else { return };
    let row = &mut entity.row;
    if let Some(gap) = lines.keep_to_limit() {
        row.add_doubt(gap.doubt());
        row.gaps.push(gap);
    }
    if row.values.kind() == Kind::Checkout {
        let items = serde_json::to_value(lines.listed).ok().and_then(|items| Metadata::try_from(items).ok());
        row.values.set(Checkout::LINE_ITEMS, items);
    } else {
        row.values.set(Invoice::LINES_COMPLETE, Some(!lines.has_more));
        lines.within(row).into_iter().for_each(|line| entity.history.lines.push(line));
    }
}
