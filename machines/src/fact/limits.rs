//! How large a fact may be, and what it takes in memory.

use super::{Fact, Gap, GapCause, Observation, Statement};
use crate::{
    Id, Item, Line, Lines, Metadata,
    kind::{ColumnValue, Values},
};

/// Of a subscription's `items`, and of an invoice's `payment_ids`. Stripe allows 20 items, and Paddle 100.
const MAX_LISTED: usize = 250;

impl Observation {
    /// Leaves out each list that is longer than its limit, and notes the gap.
    pub fn keep_to_limits(&mut self) {
        self.gaps.extend(self.lines.as_mut().and_then(Lines::keep_to_limit));
        if let Some(before) = &mut self.before {
            drop_long_lists(&mut before.values);
        }
        for column in drop_long_lists(&mut self.now.values) {
            self.gaps.push(Gap::new(GapCause::OverLimit, column));
        }
    }
}

/// Returns the names of their columns.
fn drop_long_lists(values: &mut Values) -> Vec<&'static str> {
    let is_long = |value: &mut ColumnValue| match value {
        ColumnValue::Ids(ids) => ids.len() > MAX_LISTED,
        ColumnValue::Items(items) => items.len() > MAX_LISTED,
        _ => false,
    };
    values.iter_mut().filter_map(|(column, cell)| cell.take_if(is_long).map(|_| column.name)).collect()
}

impl Fact {
    /// About what a folded fact takes in memory, apart from its [`Fact::bulk`].
    pub const BYTES: usize = 2500;

    /// About what its lists and its JSON take in memory. Stored facts are cut off by it, so it must stay as it is.
    pub fn bulk(&self) -> usize {
        match &self.says {
            Statement::Observed(observation) => {
                let Observation { common, now, before, lines, .. } = &**observation;
                let json = [&common.metadata, &common.extra].into_iter().flatten().map(Metadata::bulk);
                let values = [now].into_iter().chain(before.as_deref()).map(|image| image.values.bulk());
                json.chain(values).chain(lines.iter().map(Lines::bulk)).sum()
            }
            Statement::Page { lines, .. } => lines.bulk(),
            _ => 0,
        }
    }
}

impl Values {
    pub(crate) fn bulk(&self) -> usize {
        let of_item = |item: &Item| {
            64 + bytes_of(&item.price_id) + item.interval.as_ref().map_or(0, |interval| interval.as_str().len())
        };
        let of_value = |value: &ColumnValue| match value {
            ColumnValue::Ids(ids) => ids.iter().map(|id| 32 + id.as_str().len()).sum(),
            ColumnValue::Items(items) => items.iter().map(of_item).sum(),
            ColumnValue::Json(json) => json.bulk(),
            ColumnValue::Text(text) => text.as_str().len(),
            _ => 0,
        };
        self.iter().filter_map(|(_, value)| value).map(of_value).sum()
    }
}

impl Lines {
    /// Leaves them all out if there are too many, and returns that gap.
    pub(crate) fn keep_to_limit(&mut self) -> Option<Gap> {
        if self.listed.len() <= Self::MAX {
            return None;
        }
        *self = Self::some(Vec::new());
        Some(Gap::new(GapCause::OverLimit, Self::FIELD))
    }

    fn bulk(&self) -> usize {
        let of_line = |line: &Line| {
            let ids = [&line.id, &line.product_id, &line.price_id, &line.subscription_id];
            200 + ids.into_iter().map(bytes_of).sum::<usize>()
        };
        self.listed.iter().map(of_line).sum()
    }
}

fn bytes_of(id: &Option<Id>) -> usize {
    id.as_ref().map_or(0, |id| id.as_str().len())
}
