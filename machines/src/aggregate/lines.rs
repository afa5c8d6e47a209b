//! The lines of an invoice or a checkout: those that an event lists, or the pages that were fetched.

use std::{collections::BTreeMap, sync::Arc};

use super::newest::keep_newest;
use crate::{
    Entity, Entry, Id, Kind, Line, Lines, Metadata, Row, Statement,
    billing::InvoicePeriod,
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
    if row.values.kind() == Kind::CHECKOUT {
        let items = serde_json::to_value(lines.listed).ok().and_then(|items| Metadata::try_from(items).ok());
        row.values.set(Checkout::LINE_ITEMS, items);
    } else {
        let is_complete = !lines.has_more;
        row.values.set(Invoice::LINES_COMPLETE, Some(is_complete));
        let lines = within(lines, row);
        if is_complete {
            InvoicePeriod::all_of(&lines).into_iter().for_each(|period| entity.history.periods.push(period));
        }
        lines.into_iter().for_each(|line| entity.history.lines.push(line));
    }
}

/// The lines, with what only their invoice can tell.
fn within(lines: Lines, invoice: &Row) -> Vec<Line> {
    let Lines { mut listed, has_more } = lines;
    listed.iter_mut().for_each(|line| place_in(invoice, line));
    if !has_more {
        let total = |field| invoice.values.get(field).copied();
        let discountable = |line: &Line| line.amount.unwrap_or(0).max(0);
        share_out(total(Invoice::DISCOUNT), &mut listed, |line| &mut line.discount, discountable);
        let taxable = |line: &Line| line.amount.unwrap_or(0).saturating_sub(line.discount.unwrap_or(0));
        share_out(total(Invoice::TAX), &mut listed, |line| &mut line.tax, taxable);
    }
    listed
}

fn place_in(invoice: &Row, line: &mut Line) {
    let subscription_id = line.subscription_id.as_ref().or(invoice.values.get(Invoice::SUBSCRIPTION_ID)).cloned();
    let has_period = line.period_start.zip(line.period_end).is_some_and(|(start, end)| start < end);
    // Usage is billed once its period is over. A proration may wait for the next invoice.
    let is_usage = !line.proration && line.period_end <= invoice.common.created_at;
    if *line.recurring.get_or_insert(subscription_id.is_some() && has_period && !is_usage) {
        line.subscription_id = subscription_id;
    }
    if line.tax.is_some() || invoice.values.get(Invoice::TAX).is_some() {
        line.tax_included.get_or_insert(0);
    }
}

/// Gives the lines that lack a part what is left of `total`, by their weights. The parts add up to it exactly.
fn share_out(
    total: Option<i64>,
    lines: &mut [Line],
    part_of: fn(&mut Line) -> &mut Option<i64>,
    weight_of: impl Fn(&Line) -> i64,
) {
    let Some(mut left) = total.map(i128::from) else { return };
    let mut lacking = Vec::new();
    for line in lines {
        let weight = i128::from(weight_of(line));
        match part_of(line) {
            Some(stated) => left -= i128::from(*stated),
            part => lacking.push((part, weight)),
        }
    }
    let mut weight_left: i128 = lacking.iter().map(|(_, weight)| weight).sum();
    for (part, weight) in lacking {
        let share = left.saturating_mul(weight).checked_div(weight_left).unwrap_or(0);
        *part = share.try_into().ok();
        left = left.saturating_sub(share);
        weight_left -= weight;
    }
}
