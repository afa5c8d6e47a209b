//! Finds all that is held on one person, and has the engine erase it.
//!
//! Invariant: nothing is appended until it is known that the erasure can be completed.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use hookfold_log::{Reduced, SourceName};
use hookfold_projections::{Columns, Counts, EntityId, Outcome};
use hookfold_providers::Named;
use itertools::Itertools;
use tokio::{select, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    notes::notes_on_derived_rows,
    overwriter::Overwriter,
    person::{self, Naming, Subject},
    places::Place,
};
use crate::{
    control::Commands,
    error::Error,
    projector::{Corrector, Reach, Revision, Tables, add_counts},
    records::{Control, Decoded, Erase, Erased, ErasedId, MAX_NAMED, Verdict, anonymised},
    runtime::Progress,
};

/// How long the overwriting may stand still before the command stops waiting for it.
const PATIENCE: Duration = Duration::from_secs(30);

/// What an erasure will touch.
pub struct Erasure {
    source: SourceName,
    subjects: Vec<ErasedId>,
    pub entities: BTreeSet<EntityId>,
    /// The log's records that are still to be reduced, among those up to `searched`.
    pub sequences: Vec<u64>,
    /// Records that are left alone: they have one of the person's ids, which may as well be that of something else.
    pub uncertain: Vec<u64>,
    /// How many of `sequences` are open dead letters, which can then no longer be healed.
    pub dead_letters: usize,
    /// What it cannot reach.
    pub elsewhere: Vec<Place>,
    /// By declaration, the resolutions of their sales and entitlements, whose notes may name them.
    notes: BTreeMap<SourceName, Vec<u64>>,
    searched: u64,
    /// Of the copies.
    bytes: u64,
}

impl Erasure {
    /// Takes one of the `uncertain` records to be the person's. False if it is not among them.
    pub fn include(&mut self, sequence: u64) -> bool {
        let Some(index) = self.uncertain.iter().position(|it| *it == sequence) else { return false };
        self.sequences.push(self.uncertain.remove(index));
        true
    }
}

pub(crate) struct Eraser<'a> {
    commands: &'a Commands,
    live: &'a Tables,
    /// For when no engine is running.
    overwriter: Overwriter,
}

impl<'a> Eraser<'a> {
    pub fn new(commands: &'a Commands, overwriter: Overwriter) -> Self {
        Self { commands, live: &commands.live, overwriter }
    }

    /// Reads the whole log, since repeats and ignored events are in no index.
    pub async fn plan(
        &self,
        source: &SourceName,
        subject: &Subject,
        naming: Option<Naming>,
        progress: Progress<'_>,
    ) -> Result<Erasure, Error> {
        self.live.log.check_replaceable().await?;
        self.commands.agree_on_definitions().await?;
        if !self.live.registry.refresh().await?.has(source.as_str()) {
            return Err(Error::Undefined(source.clone()));
        }
        let last = self.live.log.last_sequence().await?;
        self.live.catch_up_to(last).await?;
        self.live.wait_for_parked(last, |parked| parked.object.source == source.as_str()).await?;

        let objects = person::objects_of(&self.live.database, source, subject, naming).await?;
        let ids = objects.iter().cloned().collect();
        let rows = self.live.database.begin_reading().await?.rows(&ids).await?;
        let notes = notes_on_derived_rows(&self.live.database, &objects).await?;
        let mut subjects = objects.into_iter().map(|it| ErasedId::new(Named::Object(it.kind), it.id)).collect_vec();
        if let Subject::Customer(id) = subject {
            subjects.insert(0, ErasedId::new(Named::Customer, id.clone()));
        }
        let mut erasure = Erasure {
            source: source.clone(),
            subjects,
            entities: rows.into_keys().collect(),
            sequences: Vec::new(),
            uncertain: Vec::new(),
            dead_letters: 0,
            elsewhere: Place::all(&self.live.log, &self.live.database).await?,
            notes,
            searched: 0,
            bytes: 0,
        };
        let shown = self.search(&mut erasure, last, progress).await?;
        if self.add_removed_objects(&mut erasure, shown).await? {
            self.search(&mut erasure, last, progress).await?;
        }
        self.check_rows_are_current(&erasure.sequences).await?;
        let letters = self.live.database.open_events(1..=last).await?;
        erasure.dead_letters = letters.iter().filter(|it| erasure.sequences.binary_search(it).is_ok()).count();
        Ok(erasure)
    }

    pub async fn erase(&self, mut erasure: Erasure) -> Result<Counts, Error> {
        self.live.log.check_replaceable().await?;
        self.live.log.check_room_for_copies(erasure.bytes).await?;
        let source = erasure.source.clone();
        // The ids go first: from there on the engine reduces what arrives, and the search covers the rest.
        let ids = erasure.subjects.chunks(MAX_NAMED).map(|ids| Control::Erase(Erase::new(&source, ids, &[])));
        let mut counts = self.commands.submit(ids.collect()).await?;
        self.search(&mut erasure, self.live.log.last_sequence().await?, &|_, _| {}).await?;
        let records =
            erasure.sequences.chunks(MAX_NAMED).map(|records| Control::Erase(Erase::new(&source, &[], records)));
        let notes = erasure
            .notes
            .iter()
            .flat_map(|(name, notes)| notes.chunks(MAX_NAMED).map(|it| Control::Erase(Erase::new(name, &[], it))));
        add_counts(&mut counts, self.commands.submit(records.chain(notes).collect()).await?);
        self.commands.wait_for_slow_rows().await?;
        self.wait_for_overwrites().await?;
        // A rebuild that is running erases for itself. One that was killed has left its tables behind.
        self.live.database.scratch().drop_copy(None).await?;
        Ok(counts)
    }

    /// An erasure decodes its records again, and must not be what applies a changed definition to them for good.
    async fn check_rows_are_current(&self, sequences: &[u64]) -> Result<(), Error> {
        let erased = Erased::load(&self.live.database).await?;
        let definitions = self.live.registry.current();
        let lasting = |entity: &EntityId, row: &Option<Columns>| {
            let mut row = row.clone()?;
            entity.kind.description().drop_personal_data(&mut row);
            Some(row)
        };
        for sequences in sequences.chunks(MAX_NAMED) {
            let events = erased.decode_again(&self.live.log, sequences, &definitions).await?;
            let is_included = |_: &str, outcome| outcome != Outcome::Dead;
            let revision =
                Revision::of_records(&mut self.live.database.begin_reading().await?, &events, is_included, Reach::All)
                    .await?;
            let differences = Corrector::preview(definitions.clone()).correct(revision).await?.differences;
            if let Some(stale) =
                differences.into_iter().find(|it| lasting(&it.entity, &it.before) != lasting(&it.entity, &it.after))
            {
                return Err(Error::RowOutOfDate(stale.entity));
            }
        }
        Ok(())
    }

    /// A projection's row may be gone, while its facts and its events remain. True if the search must start over,
    /// since not each of those names the customer.
    async fn add_removed_objects(&self, erasure: &mut Erasure, shown: HashSet<EntityId>) -> Result<bool, Error> {
        let rows = self.live.database.begin_reading().await?.rows(&shown).await?;
        let removed = shown.into_iter().filter(|object| !rows.contains_key(object)).sorted().collect_vec();
        if removed.is_empty() {
            return Ok(false);
        }
        erasure.subjects.extend(removed.into_iter().map(|it| ErasedId::new(Named::Object(it.kind), it.id)));
        erasure.sequences.clear();
        erasure.uncertain.clear();
        (erasure.searched, erasure.bytes) = (0, 0);
        Ok(true)
    }

    /// Returns the objects of projections that an event shows to be the customer's.
    async fn search(
        &self,
        erasure: &mut Erasure,
        last: u64,
        progress: Progress<'_>,
    ) -> Result<HashSet<EntityId>, Error> {
        let mut shown = HashSet::new();
        let mut erased = Erased::default();
        let definitions = self.live.registry.current();
        erased.add(&Erase::new(&erasure.source, &erasure.subjects, &[]));
        let mut reader = self.live.log.read_after_sequence(erasure.searched).await?;
        while erasure.searched < last {
            let stored = reader.next().await?;
            if stored.record.source == erasure.source && stored.record.reduced != Some(Reduced::Erasure) {
                let event = Decoded::new(&stored, &definitions);
                let theirs = erased.objects_shown_by(&event).into_iter().filter(|key| key.kind.is_projection());
                shown.extend(theirs.map(|key| EntityId::new(erasure.source.as_str(), key)));
                match erased.verdict(&stored, &event, &definitions) {
                    Verdict::Yes => {
                        erasure.sequences.push(stored.sequence);
                        erasure.bytes += anonymised(&stored, &definitions).map_or(0, |it| it.record.stored_bytes());
                    }
                    Verdict::Perhaps => erasure.uncertain.push(stored.sequence),
                    Verdict::No => {}
                }
            }
            erasure.searched = stored.sequence;
            progress(stored.sequence, last);
        }
        Ok(shown)
    }

    /// Waits for the active engine's overwriter. With no engine, this does the work.
    async fn wait_for_overwrites(&self) -> Result<(), Error> {
        let mut first = None;
        let mut deadline = Instant::now() + PATIENCE;
        while let Some(&next) = self.live.database.due_overwrites(1).await?.first() {
            if first.replace(next) != Some(next) {
                deadline = Instant::now() + PATIENCE;
            } else if Instant::now() > deadline {
                return Err(Error::NotOverwritten(next));
            }
            let never = CancellationToken::new();
            self.live
                .with_lease_if_free(async |projector| {
                    select! {
                        failed = projector.run(&never) => failed,
                        done = self.overwriter.drain(|| {}) => done,
                    }
                })
                .await?;
        }
        Ok(())
    }
}
