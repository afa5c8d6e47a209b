//! Recognises the records of those who were erased, and reduces them.

use std::collections::{HashMap, HashSet};

use hookfold_log::{Origin, Record, Reduced, Stored};
use hookfold_machines::Id;
use hookfold_providers::Provider;

use crate::{Engine, Error, Role, decode::Decoded};

/// Ids of customers and objects, by source.
#[derive(Default)]
pub(crate) struct Erased(HashMap<String, HashSet<String>>);

impl Erased {
    pub fn add(&mut self, source: &str, id: &str) {
        self.0.entry(source.into()).or_default().insert(id.into());
    }

    pub fn concerns(&self, stored: &Stored, event: &Decoded) -> bool {
        let Some(ids) = self.0.get(event.source.as_str()).filter(|_| stored.record.origin != Origin::Control) else {
            return false;
        };
        if event.facts().is_empty() {
            // Nothing is known of its shape, so any string in it may name them.
            let mut strings = stored.record.body.split(|byte| *byte == b'"').filter_map(|it| str::from_utf8(it).ok());
            return strings.any(|text| ids.contains(text));
        }
        let is_erased = |id: &Id| ids.contains(id.as_str());
        event
            .facts()
            .iter()
            .any(|fact| fact.customer_id().is_some_and(is_erased) || fact.keys().any(|key| is_erased(&key.id)))
    }
}

impl Engine {
    /// The record without personal data. The live engine also makes it so in the log.
    pub(crate) async fn anonymise(&self, stored: Stored) -> Result<Stored, Error> {
        if stored.record.reduced == Some(Reduced::Erasure) || stored.record.origin == Origin::Control {
            return Ok(stored);
        }
        let Stored { sequence, record } = stored;
        let options = &self.sources().get(record.source.as_str()).options;
        let body = record
            .provider
            .parse()
            .map(|provider: Provider| provider.anonymise(&record.body, &record.context, options));
        let record = Record { body: body.unwrap_or_default().into(), reduced: Some(Reduced::Erasure), ..record };
        let copy = Stored { sequence, record };
        if matches!(self.role, Role::Live) {
            let _alone = self.redacting.lock().await;
            self.log.replace(&copy).await?;
        }
        Ok(copy)
    }
}
