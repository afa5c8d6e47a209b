//! What has gone wrong at this node. A refused delivery is in no log, so the console and `status` ask here.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use axum::http::StatusCode;
use chrono::{TimeDelta, Utc};
use hookfold_log::{IngestReport, Refusals, SourceName};

use crate::refusal::Refusal;

const REMEMBERED: TimeDelta = TimeDelta::hours(24);
const MAX_REPORTED: usize = 100;

#[derive(Default)]
pub(crate) struct Troubles(Mutex<State>);

#[derive(Default)]
struct State {
    /// No part of a key is the sender's text, so there are few.
    refusals: BTreeMap<(SourceName, StatusCode, &'static str), Refusals>,
    log_fault: Option<String>,
}

impl Troubles {
    pub fn note_refusal(&self, source: &SourceName, refusal: &Refusal) {
        let detail = if let Refusal::Signature(error) = refusal { error.cause() } else { "" };
        let key = (source.clone(), refusal.status(), detail);
        let mut state = self.state();
        let before = state.refusals.get(&key).filter(|it| is_remembered(it)).map_or(0, |it| it.count);
        state.refusals.insert(key, Refusals::new(source.clone(), refusal.to_string(), before + 1));
    }

    pub fn note_log(&self, checked: &Result<(), hookfold_log::Error>) {
        self.state().log_fault = checked.as_ref().err().map(ToString::to_string);
    }

    pub fn report(&self) -> IngestReport {
        let state = self.state();
        let mut report = IngestReport { log_fault: state.log_fault.clone(), ..IngestReport::default() };
        report.refusals.extend(state.refusals.values().filter(|it| is_remembered(it)).cloned());
        report.refusals.sort_by_key(|it| Reverse(it.last_at));
        report.refusals.truncate(MAX_REPORTED);
        report
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_remembered(refusals: &Refusals) -> bool {
    Utc::now() - refusals.last_at < REMEMBERED
}
