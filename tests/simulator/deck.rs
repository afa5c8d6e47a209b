//! The kinds of fault, dealt so that each comes up as often as any other of its rank.

use std::fmt;

use rand::{rngs::Xoshiro256PlusPlus, seq::SliceRandom};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    Kill(Target),
    Freeze(Target),
    /// Starts a role with a file that must change nothing.
    StartWith(Target, WrongFile),
    Cut,
    Partition,
    LongPartition,
    FullDisk,
    LongLock,
    LosePostgres,
    RestorePostgres,
    Reconfigure,
    Retire,
    Retain,
    Erase,
    LargePayment,
    Make(Mistake),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mistake {
    RestoreAfterFill,
    ReplayUnderForeignKey,
    DropUnderView,
    DropWhileOwed,
    MendAfterRetention,
    RestoreWithoutTable,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Ingest,
    ActiveEngine,
    Nats,
    StreamLeader,
    Postgres,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WrongFile {
    /// The log has had its definitions, and has replaced them.
    Stale,
    /// It has only what a source needs to be read.
    Partial,
}

const TARGETS: [Target; 5] =
    [Target::Ingest, Target::ActiveEngine, Target::Nats, Target::StreamLeader, Target::Postgres];
const COMMON: [Fault; 9] = [
    Fault::StartWith(Target::Ingest, WrongFile::Stale),
    Fault::StartWith(Target::Ingest, WrongFile::Partial),
    Fault::StartWith(Target::ActiveEngine, WrongFile::Stale),
    Fault::StartWith(Target::ActiveEngine, WrongFile::Partial),
    Fault::Cut,
    Fault::Partition,
    Fault::FullDisk,
    Fault::Reconfigure,
    Fault::Retire,
];
/// These take long, so they are in the first deck and then in every third.
const RARE: [Fault; 7] = [
    Fault::LongPartition,
    Fault::LongLock,
    Fault::LosePostgres,
    Fault::RestorePostgres,
    Fault::Retain,
    Fault::Erase,
    Fault::LargePayment,
];
/// So do these, which are in the second deck and then in every third.
const MISTAKES: [Mistake; 6] = [
    Mistake::RestoreAfterFill,
    Mistake::ReplayUnderForeignKey,
    Mistake::DropUnderView,
    Mistake::DropWhileOwed,
    Mistake::MendAfterRetention,
    Mistake::RestoreWithoutTable,
];

pub(crate) fn deal(count: u16, rng: &mut Xoshiro256PlusPlus) -> Vec<Fault> {
    let deck = |number: usize| {
        let mut deck: Vec<_> = TARGETS.into_iter().flat_map(|it| [Fault::Kill(it), Fault::Freeze(it)]).collect();
        deck.extend(COMMON);
        match number % 3 {
            0 => deck.extend(RARE),
            1 => deck.extend(MISTAKES.map(Fault::Make)),
            _ => {}
        }
        deck.shuffle(rng);
        deck
    };
    (0..).flat_map(deck).take(count.into()).collect()
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kill(target) => return write!(f, "kill {target}"),
            Self::Freeze(target) => return write!(f, "freeze {target}"),
            Self::StartWith(target, WrongFile::Stale) => return write!(f, "start {target} with a stale file"),
            Self::StartWith(target, WrongFile::Partial) => return write!(f, "start {target} with a partial file"),
            Self::Cut => "cut every connection",
            Self::Partition => "cut off a NATS server",
            Self::LongPartition => "cut off a NATS server for long",
            Self::FullDisk => "fill a NATS server's disk",
            Self::LongLock => "lock a table for long",
            Self::LosePostgres => "lose the database",
            Self::RestorePostgres => "restore an old dump",
            Self::Reconfigure => "change a definition",
            Self::Retire => "remove or return a source",
            Self::Retain => "turn retention on or off",
            Self::Erase => "erase a customer",
            Self::LargePayment => "send a very large payment",
            Self::Make(Mistake::RestoreAfterFill) => "restore a dump from before the rebuild of one projection",
            Self::Make(Mistake::ReplayUnderForeignKey) => "replay under a user's foreign key",
            Self::Make(Mistake::DropUnderView) => "drop a projection that a view needs",
            Self::Make(Mistake::DropWhileOwed) => "drop a projection whose change is owed",
            Self::Make(Mistake::MendAfterRetention) => "mend a dead letter that is older than the feed",
            Self::Make(Mistake::RestoreWithoutTable) => "restore a dump from before a projection",
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ingest => "an ingest node",
            Self::ActiveEngine => "the active engine",
            Self::Nats => "a NATS server",
            Self::StreamLeader => "the stream's leader",
            Self::Postgres => "Postgres",
        })
    }
}
