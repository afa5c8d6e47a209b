//! Does what the engine does with a source's events, in memory.

use std::collections::{BTreeMap, HashSet};

use hookfold_machines::{Announced, Change, Entity, Entry, Fact, Id, Key, Kind, Ledger, Rejection, Time};
use hookfold_providers::{Ignored, Meaning, Options, Piece, Provider};
use serde_json::Value;

/// A decoded event. Decoding is the slow part, so tests that try many orders do it once.
pub struct Decoded {
    pub id: Id,
    pub facts: Vec<Fact>,
    pub ignored: Option<Ignored>,
}

impl Decoded {
    pub fn of(provider: Provider, Piece { id, body, context }: Piece, options: &Options) -> Self {
        let (facts, ignored) = match provider.decode(body, &context, options).meaning {
            Meaning::Facts(facts) => (facts, None),
            Meaning::Ignored(why) => (Vec::new(), Some(why)),
            Meaning::Unreadable(error) => panic!("{error}: {}", String::from_utf8_lossy(body)),
        };
        Self { id, facts, ignored }
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        self.facts.iter().map(|fact| Entry { event_id: self.id.clone(), fact: fact.clone() })
    }
}

/// The body must hold one event.
pub fn decode_with(provider: &str, body: &Value, options: &Options) -> Decoded {
    let (provider, body): (Provider, _) = (provider.parse().unwrap(), body.to_string());
    Decoded::of(provider, provider.pieces(&Default::default(), body.as_bytes(), options).remove(0), options)
}

pub fn decode<'a>(provider: &str, events: impl IntoIterator<Item = &'a Value>) -> Vec<Decoded> {
    events.into_iter().map(|event| decode_with(provider, event, &Options::default())).collect()
}

/// What the engine would have stored. It is built from each event's effect alone, as the tables are.
#[derive(Default)]
pub struct Run {
    ledger: Ledger,
    entries: Vec<Entry>,
    seen: HashSet<Id>,
    announced: BTreeMap<Key, Announced>,
    live_since: Option<Time>,
    pub entities: BTreeMap<Key, Entity>,
    pub rejections: BTreeMap<Id, Rejection>,
    pub late: Vec<Id>,
    pub changes: Vec<Change>,
}

impl Run {
    pub fn of<'a>(events: impl IntoIterator<Item = &'a Decoded>) -> Self {
        Self::live_since(None, events)
    }

    pub fn live_since<'a>(live_since: Option<Time>, events: impl IntoIterator<Item = &'a Decoded>) -> Self {
        let mut run = Self { live_since, ..Self::default() };
        events.into_iter().for_each(|event| run.apply(event));
        run
    }

    /// Folds only once, for histories where a fold per event would be slow.
    pub fn at_once(events: &[Decoded]) -> Self {
        let mut run = Self { entries: events.iter().flat_map(Decoded::entries).collect(), ..Self::default() };
        run.reload();
        run.entities = run.ledger.fold().0.into_iter().map(|(key, entity)| (key, (*entity).clone())).collect();
        run
    }

    pub fn apply(&mut self, event: &Decoded) {
        if !self.seen.insert(event.id.clone()) || event.facts.is_empty() {
            return;
        }
        let effect = self.ledger.apply(&event.id, &event.facts);
        self.entries.extend(event.entries());
        self.late.extend(effect.late.then(|| event.id.clone()));
        for (id, verdict) in effect.verdicts {
            match verdict {
                Some(rejection) => self.rejections.insert(id, rejection),
                None => self.rejections.remove(&id),
            };
        }
        for update in effect.updates {
            let announced = self.announced.entry(update.key.clone()).or_default();
            self.changes.extend(update.change(announced, self.live_since));
            let stored = match update.after {
                Some(entity) => self.entities.insert(update.key, (*entity).clone()),
                None => self.entities.remove(&update.key),
            };
            assert_eq!(stored.as_ref(), update.before.as_deref(), "an update starts from what was stored");
        }
    }

    /// Starts a new batch: the facts come back from their stored form, in another order.
    pub fn reload(&mut self) {
        self.ledger = Ledger::default();
        for Entry { event_id, fact } in self.entries.iter().rev() {
            let fact = serde_json::from_str(&serde_json::to_string(fact).unwrap()).unwrap();
            self.ledger.load(Entry { event_id: event_id.clone(), fact });
        }
    }

    pub fn rows(&self) -> Vec<Value> {
        let as_row = |(key, entity): (&Key, &Entity)| {
            let mut row = entity.row.to_columns();
            row.insert("table".into(), key.kind.table().into());
            row.into()
        };
        self.entities.iter().map(as_row).collect()
    }

    /// Every state that the feed has listed as first reached by an entity.
    pub fn first_reached(&self, kind: Kind, id: &str) -> Vec<&'static str> {
        let changes = self.changes.iter().filter(|change| change.key.kind == kind && change.key.id.as_str() == id);
        changes.flat_map(|change| change.first_reached.clone()).collect()
    }

    /// Each payment that `truth` shows as captured was announced so once, and nothing else ever was.
    pub fn assert_ships_once(&self, truth: &[Value], context: &str) {
        let is_paid = |row: &&Value| {
            row["table"] == "payments"
                && ["captured", "partially_refunded", "refunded"].iter().any(|it| row["state"] == *it)
        };
        let mut paid: Vec<_> = truth.iter().filter(is_paid).map(|row| row["id"].as_str().unwrap()).collect();
        paid.sort_unstable();
        assert_eq!(self.shipped(), paid, "{context}");
    }

    /// The payments announced as captured, by id, as often as they were.
    pub fn shipped(&self) -> Vec<&str> {
        let captures = self.changes.iter().flat_map(|change| {
            change.first_reached.iter().filter(|state| **state == "captured").map(|_| change.key.id.as_str())
        });
        let mut ids: Vec<_> = captures.collect();
        ids.sort_unstable();
        ids
    }
}
