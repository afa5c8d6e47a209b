//! The fold of one source, in memory.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    thread::{self, available_parallelism},
};

use chrono::DateTime;
use hookfold_machines::{
    Announced, Cell, Change, Entity, EntityId, Entry, Fact, FactStore, Horizon, Id, Key, Kind, Rejection, Time,
    derived::{Clock, Input, Outcome, Stage},
};
use hookfold_providers::{
    Catalog, DecodeError, Event, Meaning, Options, Piece, Projected, Provider, Received, UnknownProvider,
};
use serde_json::{Map, Value};

/// Fewer bodies are not worth a thread.
const MIN_SHARE: usize = 64;

/// It keeps every fact that it is given, and checks no signature.
pub struct Fold {
    catalog: Catalog,
    source: String,
    provider: Provider,
    options: Options,
    store: FactStore,
    announced: HashMap<Key, Announced>,
    /// Those that only the second stage folds.
    derived: Vec<Entry>,
    /// It leaves out the events that happened after this.
    until: Option<Time>,
    /// How many it has been given.
    bodies: usize,
    seen: HashSet<Id>,
    ignored: BTreeMap<String, usize>,
}

#[derive(Debug, Clone)]
pub struct Folded {
    /// By kind, and then by id.
    pub rows: Vec<Row>,
    /// By the id of the event.
    pub rejections: BTreeMap<Id, Rejection>,
    /// How many events had no part in any row, for each reason.
    pub ignored: BTreeMap<String, usize>,
}

#[derive(Debug, Clone)]
pub struct Row {
    kind: Kind,
    entity: Arc<Entity>,
    /// For a sale or an entitlement.
    declaration: Option<String>,
}

impl Row {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn id(&self) -> &str {
        self.entity.row.id.as_str()
    }

    /// As in its table. Only a sale or an entitlement has `source`, which names its declaration.
    pub fn columns(&self) -> Map<String, Value> {
        self.cells().map(|(name, cell)| (name.into(), cell.into())).collect()
    }

    #[doc(hidden)]
    pub fn cells(&self) -> impl Iterator<Item = (&str, Cell<'_>)> {
        let source = self.declaration.as_deref().map(|name| ("source", Cell::Text(name)));
        self.entity.row.cells().map(|(column, cell)| (column.name, cell)).chain(source)
    }

    /// The fields that it is in doubt for want of.
    pub fn doubtful_fields(&self) -> Vec<&str> {
        self.entity.row.doubtful_fields()
    }
}

type Decoded = (Id, Meaning, Projected);

impl Fold {
    /// For a source that has this provider's name, and sets nothing else.
    pub fn new(catalog: &Catalog, provider: &str) -> Result<Self, UnknownProvider> {
        Ok(Self::of_source(catalog, provider, catalog.provider_named(provider)?, Options::default()))
    }

    #[doc(hidden)]
    pub fn of_source(catalog: &Catalog, source: &str, provider: Provider, options: Options) -> Self {
        Self {
            catalog: catalog.clone(),
            source: source.into(),
            provider,
            options,
            store: FactStore::default(),
            announced: HashMap::new(),
            derived: Vec::new(),
            until: None,
            bodies: 0,
            seen: HashSet::new(),
            ignored: BTreeMap::new(),
        }
    }

    /// Leaves out the events that happened after this time.
    #[doc(hidden)]
    pub fn until(self, until: Option<Time>) -> Self {
        Self { until, ..self }
    }

    /// Takes a body as it was posted, and returns what services would be told. If one of its events is unreadable,
    /// it takes none of them.
    pub fn apply(&mut self, body: impl AsRef<[u8]>) -> Result<Vec<Change>, DecodeError> {
        let events = self.decode(body.as_ref(), self.bodies);
        for (event_id, meaning, _) in &events {
            if let Meaning::Unreadable(error) = meaning
                && !self.seen.contains(event_id)
            {
                return Err(error.clone());
            }
        }
        self.bodies += 1;
        let mut changes = Vec::new();
        for event in events {
            let event_id = event.0.clone();
            let facts = self.facts_of(event)?;
            for update in self.store.apply(&event_id, &facts).updates {
                changes
                    .extend(update.announce(self.announced.entry(update.key.clone()).or_default(), Horizon::default()));
            }
        }
        Ok(changes)
    }

    /// For a caller that wants only the rows. It decodes on every core, and folds a body's other events even if one
    /// is unreadable.
    #[doc(hidden)]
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
    fn decode(&self, body: &[u8], place: usize) -> Vec<Decoded> {
        let arrival = DateTime::from_timestamp(place as i64, 0).and_then(|time| time.try_into().ok());
        let decode = |(Piece { id, body, context }, event): (Piece, Event)| {
            if event.occurred_at.zip(self.until).is_some_and(|(at, until)| at > until) {
                return None;
            }
            let received = arrival.map(|at| Received {
                source: &self.source,
                id: &id,
                at,
                body,
                context: &context,
                reduced_for: None,
            });
            let projected =
                received.map(|it| self.provider.project(&it, &event, &self.options, self.catalog.projections()));
            Some((id, event.meaning, projected.unwrap_or_default()))
        };
        self.provider.read_all(body, &self.options).into_iter().filter_map(decode).collect()
    }

    fn add_event(&mut self, event: Decoded) -> Result<(), DecodeError> {
        let event_id = event.0.clone();
        for fact in self.facts_of(event)? {
            self.store.load(Entry { event_id: event_id.clone(), fact });
        }
        Ok(())
    }

    /// As in the log, the first copy of an id is the event.
    fn facts_of(&mut self, (event_id, meaning, projected): Decoded) -> Result<Vec<Fact>, DecodeError> {
        if !self.seen.insert(event_id.clone()) {
            return Ok(Vec::new());
        }
        let mut reasons = Vec::from_iter(projected.without_id.iter().map(|kind| format!("{kind} finds no id in it")));
        let mut facts = Vec::new();
        match meaning {
            Meaning::Facts(own) => facts = own,
            Meaning::Ignored(why) if projected.facts.is_empty() && reasons.is_empty() => {
                reasons.push(<&str>::from(why).into())
            }
            Meaning::Ignored(_) => {}
            Meaning::Unreadable(error) => return Err(error),
        }
        for reason in reasons {
            *self.ignored.entry(reason).or_default() += 1;
        }
        let (timed, others): (Vec<_>, Vec<_>) =
            projected.facts.into_iter().partition(|fact| fact.key().kind.is_derived());
        self.derived.extend(timed.into_iter().map(|fact| Entry { event_id: event_id.clone(), fact }));
        facts.extend(others);
        Ok(facts)
    }

    pub fn finish(self) -> Folded {
        self.finish_by(Clock::default())
    }

    /// With the entitlements and the deadlines as they are at this time.
    #[doc(hidden)]
    pub fn finish_at(self, time: Time) -> Folded {
        self.finish_by(Clock::stopped_at(time))
    }

    fn finish_by(self, clock: Clock) -> Folded {
        let declared =
            self.store.objects().filter(|key| key.kind.is_projection() && key.kind.description().has_states());
        let mut rejections = BTreeMap::from_iter(declared.flat_map(|key| self.store.rejections_by(key)));
        let (entities, verdicts) = self.store.into_fold();
        let rules = self.catalog.rules(|name| (name == self.source).then_some((self.provider, &self.options)));
        let mut input = Input::default();
        for (key, entity) in &entities {
            input.note_row(&EntityId::new(&self.source, key.clone()), Some(entity), &rules);
        }
        self.derived.into_iter().for_each(|entry| input.note_untimed(&self.source, entry));
        let mut derived = Vec::new();
        let mut stage = Stage::new(rules, self.catalog.kinds().clone(), clock);
        for Outcome { name, entity, .. } in stage.apply(input).outcomes {
            rejections.extend(FactStore::from_iter(stage.entries_of(&name)).rejections_by(&name.key()));
            derived.extend(entity.map(|entity| Row {
                kind: name.kind,
                entity,
                declaration: Some(name.source).filter(|_| !name.kind.is_projection()),
            }));
        }
        rejections.extend(verdicts);
        let own = entities.into_iter().map(|(key, entity)| Row { kind: key.kind, entity, declaration: None });
        let mut rows = Vec::from_iter(own.chain(derived));
        rows.sort_by(|a, b| (a.kind, &a.declaration, a.id()).cmp(&(b.kind, &b.declaration, b.id())));
        Folded { rows, rejections, ignored: self.ignored }
    }
}
