//! The entity of an object that stands alone, as all but payments do.

use std::{collections::BTreeSet, sync::Arc};

use rpds::RedBlackTreeSetSync;

use super::{ObjectHistory, Step};
use crate::{
    Coverage, Doubt, Entity, Id, Lines, MonthlyAmount, Observation, Pause, Row,
    entity::History,
    kind::{Column, ColumnValue, Link, Origin, Prominence, Subscription},
};

/// What an object's steps leave behind, besides the values of the last one.
#[derive(Clone, Default)]
pub(super) struct Past {
    history: History,
    /// For the kind's accumulated column, if it has one.
    ids: RedBlackTreeSetSync<Id>,
    last_with_lines: Option<Arc<Observation>>,
}

impl ObjectHistory {
    /// `linked` has the ids that links add to its accumulated column.
    pub fn entity(&mut self, parent_id: Option<&Id>, linked: Option<&BTreeSet<Id>>) -> Option<Entity> {
        self.past.catch_up(|past, _, step| past.note(step));
        let past = self.past.state();
        let last = self.steps.last().filter(|last| !last.is_removal())?;

        let mut values = last.values().clone();
        for (column, value) in values.iter_mut() {
            if let Some(Link::Parent(_)) = column.link {
                *value = parent_id.cloned().map(ColumnValue::Id);
            } else if is_accumulated(column) {
                let all = past.ids.iter().chain(accumulated_in(last)).chain(linked.into_iter().flatten());
                let ids = Vec::from_iter(BTreeSet::from_iter(all).into_iter().cloned());
                *value = if ids.is_empty() { None } else { Some(ColumnValue::Ids(ids.into())) };
            }
        }
        let mut row = Row {
            id: last.id().clone(),
            state: last.state.map(|state| state.name),
            provider_status: last.provider_status().cloned(),
            in_doubt: false,
            doubt: None,
            doubts: Vec::new(),
            gaps: last.gaps().into(),
            state_since: past.history.state_since(),
            values,
            common: last.common().clone(),
            updated_at: last.updated_at,
        };
        let contradiction = self.is_contradicted().then_some(Doubt::ImpossibleStep);
        row.set_doubts(last.doubt.into_iter().chain(contradiction).chain(last.lasting_doubts()).collect());
        Some(Entity { row, history: past.history.clone() })
    }

    /// Those of the latest event that has any, as of the last [`ObjectHistory::entity`].
    pub fn lines(&self) -> Option<&Lines> {
        self.past.state().last_with_lines.as_ref()?.lines.as_ref()
    }
}

impl Past {
    fn note(&mut self, step: &Step) {
        self.history.is_announced_on_request |= step.observation.is_announced_on_request;
        if let Some(state) = step.state {
            self.history.record(state, &step.entry);
            if step.is_witnessed && step.observation.now.claim.is_some() {
                self.history.witness(state.name, step.at());
            }
        }
        // A whole object may name only its latest id. A partial one replaces the list, as it does any field.
        if step.observation.coverage == Coverage::Whole {
            for id in accumulated_in(step) {
                self.ids.insert_mut(id.clone());
            }
        }
        if step.values().iter().any(|(column, _)| is_monthly(column)) {
            self.note_monthly_amount(step);
            self.note_pause(step);
        }
        if step.observation.lines.is_some() {
            self.last_with_lines = Some(step.observation.clone());
        }
    }

    fn note_pause(&mut self, step: &Step) {
        let is_paused = step.values().get(Subscription::COLLECTION_PAUSED) == Some(&true);
        let pauses = &mut self.history.pauses;
        match pauses.last().filter(|pause| pause.resumed_at.is_none()).cloned() {
            None if is_paused => pauses.push(Pause { paused_at: step.moment.0, resumed_at: None }),
            Some(open) if !is_paused => {
                pauses.truncate(pauses.len() - 1);
                pauses.push(Pause { resumed_at: Some(step.moment.0), ..open });
            }
            _ => {}
        }
    }

    fn note_monthly_amount(&mut self, step: &Step) {
        let state = step.state.map(|state| state.name);
        let monthly_amount = step.values().find(is_monthly).copied();
        let amounts = &mut self.history.monthly_amounts;
        if amounts.last().is_none_or(|last| last.state != state || last.monthly_amount != monthly_amount) {
            let event_id = step.entry.event_id.clone();
            amounts.push(MonthlyAmount { state, monthly_amount, since: step.moment.0, event_id });
        }
    }
}

fn accumulated_in(step: &Step) -> impl Iterator<Item = &Id> {
    step.values().find::<Vec<Id>>(is_accumulated).into_iter().flatten()
}

fn is_accumulated(column: &Column) -> bool {
    column.origin == Origin::Accumulated
}

fn is_monthly(column: &Column) -> bool {
    column.prominence == Prominence::Monthly
}
