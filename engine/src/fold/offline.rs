//! The fold without servers.

use std::collections::HashSet;

use chrono::DateTime;
use hookfold_machines::{Entry, FactStore, Id, Kind};
use hookfold_projections::{Columns, Outcome};
use hookfold_providers::{DecodeError, Meaning, Options, Piece, Projection, Provider, Received};

pub struct Offline {
    provider: Provider,
    options: Options,
    source: String,
    projections: Vec<Projection>,
    store: FactStore,
    seen: HashSet<Id>,
    unfolded: Vec<Unfolded>,
}

/// An event that was understood, and had no part in any row.
pub struct Unfolded {
    pub event_id: Id,
    pub outcome: Outcome,
    pub reason: String,
}

impl Offline {
    pub fn new(provider: Provider, options: Options) -> Self {
        Self {
            provider,
            options,
            source: String::new(),
            projections: Vec::new(),
            store: FactStore::default(),
            seen: HashSet::new(),
            unfolded: Vec::new(),
        }
    }

    /// Also folds those of `projections` that take `source`.
    pub fn with_projections(self, source: &str, projections: Vec<Projection>) -> Self {
        Self { source: source.into(), projections, ..self }
    }

    /// Takes a body as it was posted. Its other events are folded even if one is unreadable.
    pub fn add(&mut self, body: &[u8]) -> Result<(), DecodeError> {
        let pieces = self.provider.pieces(&http::HeaderMap::new(), body, &self.options);
        let mut first_failure = Ok(());
        for piece in pieces {
            first_failure = first_failure.and(self.add_piece(piece));
        }
        first_failure
    }

    /// As in the log, the first copy of an id is the event.
    fn add_piece(&mut self, Piece { id: event_id, body, context }: Piece) -> Result<(), DecodeError> {
        if !self.seen.insert(event_id.clone()) {
            return Ok(());
        }
        let event = self.provider.read(body, &context, &self.options);
        // An event with no time of its own keeps its place in the file.
        let arrival = DateTime::from_timestamp(self.seen.len() as i64, 0).unwrap_or_default();
        let at = arrival.try_into().map_err(|_| DecodeError::new("there are too many events"))?;
        let received = Received { source: &self.source, id: &event_id, at, body, context: &context };
        let mut projected = self.provider.project(&received, &event, &self.options, &self.projections);

        let mut reasons = Vec::from_iter(projected.without_id.iter().map(|kind| format!("{kind} finds no id in it")));
        match event.meaning {
            Meaning::Facts(facts) => projected.facts.extend(facts),
            Meaning::Ignored(why) if projected.facts.is_empty() && reasons.is_empty() => {
                reasons.push(<&str>::from(why).into())
            }
            Meaning::Ignored(_) => {}
            Meaning::Unreadable(error) => return Err(error),
        }
        for reason in reasons {
            self.unfolded.push(Unfolded { event_id: event_id.clone(), outcome: Outcome::Ignored, reason });
        }
        for fact in projected.facts {
            self.store.load(Entry { event_id: event_id.clone(), fact });
        }
        Ok(())
    }

    pub fn finish(mut self) -> (impl Iterator<Item = (Kind, Columns)>, Vec<Unfolded>) {
        let (entities, rejections) = self.store.fold();
        self.unfolded.extend(rejections.into_iter().map(|(event_id, rejection)| Unfolded {
            event_id,
            outcome: Outcome::Rejected,
            reason: rejection.name().into(),
        }));
        (entities.into_iter().map(|(key, entity)| (key.kind, entity.row.to_columns())), self.unfolded)
    }
}
