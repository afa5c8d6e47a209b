//! The fold without servers.

use std::{
    collections::HashSet,
    thread::{self, available_parallelism},
};

use chrono::DateTime;
use hookfold_machines::{Entry, FactStore, Id, Key, Kind};
use hookfold_projections::{Columns, Outcome};
use hookfold_providers::{DecodeError, Meaning, Options, Piece, Projected, Projection, Provider, Received};

/// Fewer bodies are not worth a thread.
const MIN_SHARE: usize = 64;

pub struct Offline {
    provider: Provider,
    options: Options,
    source: String,
    projections: Vec<Projection>,
    store: FactStore,
    /// How many it has been given.
    bodies: usize,
    seen: HashSet<Id>,
    unfolded: Vec<Unfolded>,
}

/// What the rows do not show.
pub struct Leftovers {
    pub unfolded: Vec<Unfolded>,
    /// The rows that are in doubt for want of some fields, each with those.
    pub gaps: Vec<(Key, String)>,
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
            bodies: 0,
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
        self.add_all(&[body]).pop().unwrap_or(Ok(()))
    }

    /// As [`Offline::add`] for each, decoding on every core.
    pub fn add_all(&mut self, bodies: &[&[u8]]) -> Vec<Result<(), DecodeError>> {
        let share = bodies.len().div_ceil(available_parallelism().map_or(1, usize::from)).max(MIN_SHARE);
        let mut decoded = Vec::from_iter(bodies.iter().map(|_| Vec::new()));
        let decode_share = |((bodies, decoded), first): ((&[&[u8]], &mut [Vec<_>]), usize)| {
            for ((body, events), place) in bodies.iter().zip(decoded).zip(first..) {
                *events = self.decode(body, place);
            }
        };
        thread::scope(|scope| {
            let mut shares = bodies.chunks(share).zip(decoded.chunks_mut(share)).zip((self.bodies..).step_by(share));
            let own = shares.next();
            shares.for_each(|share| drop(scope.spawn(move || decode_share(share))));
            own.into_iter().for_each(decode_share);
        });
        self.bodies += bodies.len();
        let add_body = |events: Vec<_>| events.into_iter().map(|event| self.add_event(event)).fold(Ok(()), Result::and);
        decoded.into_iter().map(add_body).collect()
    }

    /// An event with no time of its own keeps its `place` in the files.
    fn decode(&self, body: &[u8], place: usize) -> Vec<(Id, Meaning, Projected)> {
        let arrival = DateTime::from_timestamp(place as i64, 0).and_then(|time| time.try_into().ok());
        let decode = |Piece { id, body, context }| {
            let event = self.provider.read(body, &context, &self.options);
            let received = arrival.map(|at| Received {
                source: &self.source,
                id: &id,
                at,
                body,
                context: &context,
                reduced_for: None,
            });
            let projected = received.map(|it| self.provider.project(&it, &event, &self.options, &self.projections));
            (id, event.meaning, projected.unwrap_or_default())
        };
        self.provider.pieces(&http::HeaderMap::new(), body, &self.options).into_iter().map(decode).collect()
    }

    /// As in the log, the first copy of an id is the event.
    fn add_event(&mut self, (event_id, meaning, mut projected): (Id, Meaning, Projected)) -> Result<(), DecodeError> {
        if !self.seen.insert(event_id.clone()) {
            return Ok(());
        }
        let mut reasons = Vec::from_iter(projected.without_id.iter().map(|kind| format!("{kind} finds no id in it")));
        match meaning {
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

    pub fn finish(mut self) -> (impl Iterator<Item = (Kind, Columns)>, Leftovers) {
        let (mut entities, rejections) = self.store.into_fold();
        entities.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        self.unfolded.extend(rejections.into_iter().map(|(event_id, rejection)| Unfolded {
            event_id,
            outcome: Outcome::Rejected,
            reason: rejection.name().into(),
        }));
        let gaps = entities.iter().map(|(key, entity)| (key.clone(), entity.row.doubtful_fields().join(", ")));
        let leftovers =
            Leftovers { unfolded: self.unfolded, gaps: gaps.filter(|(_, fields)| !fields.is_empty()).collect() };
        (entities.into_iter().map(|(key, entity)| (key.kind, entity.row.to_columns())), leftovers)
    }
}
