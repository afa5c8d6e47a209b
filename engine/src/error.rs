//! What can go wrong, and the class of each error, which decides what is done about it.

use chrono::{DateTime, Utc};
use hookfold_log::{self as log, SourceName};
use hookfold_machines::counted;
use hookfold_projections as projections;
use hookfold_providers::{ApiRequest, DecodeError};
use reqwest::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Log(#[from] log::Error),
    #[error(transparent)]
    Database(#[from] projections::Error),
    #[error("Postgres did not finish a transaction in time; look for a lock on hookfold's tables, or a stalled disk")]
    Stalled,
    #[error("one of the engine's tasks has ended; please report this as a bug")]
    TaskEnded,
    #[error("cursor {0} is beyond the end of the log, so it is from another log; check nats.url and the cursor")]
    CursorAhead(projections::Cursor),
    #[error("record {0} is a command that only a newer hookfold knows; upgrade this one")]
    UnknownCommand(u64),
    #[error("no HTTP client can be made ({0}); install the system's CA certificates")]
    Client(String),
    #[error(
        "a rebuild would drop {} in Postgres and not in the log; restore the log from a backup", counted(.0, "event")
    )]
    OnlyInPostgres(u64),
    #[error("the engine cannot make its scratch tables: {0}")]
    NoScratch(#[source] projections::Error),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("{0}")]
    CommandFailed(String),
    #[error(
        "this configuration differs from the log's definitions, which decide the rows:\n  {}\n\
         Use the engines' file. Or reload them with this one, after `hookfold migrate --yes` if it is older or drops a key",
        .0.join("\n  ")
    )]
    DefinitionsDiffer(Vec<String>),
    #[error("the log has no definition of the source {0}; add it to the engines' file, and reload them")]
    Undefined(SourceName),
    #[error(
        "sources.{0}.live_since: without it, services would ship old orders again; set it to when hookfold took over"
    )]
    NoLiveSince(SourceName),
    #[error(
        "rows would be removed or changed ({0}), since the log has no definition of their source; put it back in \
         the engines' file and reload them, or add --yes to fold it with the defaults"
    )]
    WouldChangeUndefined(String),
    #[error(
        "the rebuild was not finished, since its scratch tables or the definitions changed meanwhile; \
         run it again, unless an active engine does so first"
    )]
    MergePutOff,
    #[error("the rows of a slow aggregate stay behind the checkpoint; try again when its events have stopped")]
    NeverLevel,
    #[error("the stored facts of {} cannot be read; `hookfold rebuild` writes them again", counted(.0.len(), "record"))]
    SpoiledFacts(Vec<u64>),
    #[error("the fold has panicked; please report this as a bug")]
    FoldPanicked,
    #[error("it has hung for {0:?}, and is started again; look for a connection that has died silently")]
    Hung(std::time::Duration),
    #[error("that could name several people, as: {0}; say which with --kind")]
    Ambiguous(String),
    #[error(
        "the tables are erased, but record {0} of the log is not overwritten yet; the active engine's /readyz \
         says why, and it goes on by itself once that is mended"
    )]
    NotOverwritten(u64),
    #[error(
        "{account} is already in the source {holder}, and its payments would count twice; set `accounts` \
         to \"own\" or \"connected\" on each source, or use {holder}"
    )]
    AccountInTwoSources { account: String, holder: SourceName },
    #[error(
        "{0} has the same API key, so payments would count twice; set `accounts` to \"own\" on the platform's source \
         and to \"connected\" on the other, or `catch_up = \"never\"` on one of them"
    )]
    SharedKey(SourceName),
    #[error(
        "the {} {} is not what its source's definition gives today, and an erasure would change it for good; \
         look at `hookfold rebuild --check`, and run `hookfold rebuild` first",
        .0.kind, .0.id.as_str()
    )]
    RowOutOfDate(projections::EntityId),
    #[error(transparent)]
    Unresolvable(#[from] hookfold_machines::Unresolvable),
    #[error("another of its events has just been folded; look at the row again, and then repeat this")]
    RowHasMoved,
    #[error("sources.{0}.{1}")]
    NewSourceLacks(SourceName, hookfold_providers::Misconfigured),
    #[error("projections.{0}: {1}")]
    BadProjection(String, hookfold_providers::Misconfigured),
    #[error("a source or a projection has been changed since, and it would apply that to history too")]
    DefinitionsChanged,
    #[error("{0}: sales and entitlements need it, and a projection has it; {rename}", rename = hookfold_projections::RENAME)]
    DeclaredNameTaken(hookfold_machines::kind::InvalidKind),
    #[error("projections.{0} follows sales.{1}, which would be removed; change or drop that projection first")]
    StillFollowed(&'static str, String),
    #[error("its table is still being filled from history; try again once `hookfold status` no longer says so")]
    StillFilling,
    #[error("there is no projection or column `{0}`; check its name against [projections] in the configuration")]
    NoProjection(String),
    #[error("the log has no destination `{name}`; reload the engines with it first, or use one of: {known}")]
    NoDestination { name: String, known: String },
    #[error("nothing was sent: {0}")]
    CannotResend(&'static str),
    #[error(
        "{0} is still defined; remove it from this file. If the file drops more than that, run `hookfold migrate --yes` first"
    )]
    StillDefined(String),
    #[error(
        "projections.{0}: the log has {max} projections, which is the limit; remove one with `hookfold migrate --drop`",
        max = hookfold_providers::Projection::MAX
    )]
    TooManyProjections(&'static str),
    #[error(
        "the log is folded with {path}, version {version}, which this program lacks; run the program that has it. \
         To go by this one, run `hookfold migrate --yes`"
    )]
    LacksAddition { path: String, version: u32 },
    #[error("the projections were defined anew meanwhile; run this again")]
    ProjectionsChanged,
    #[error(
        "a rebuild cannot use its temporary files in {folder} ({0}); it needs about 1 KB for each event, so free that \
         disk or set TMPDIR",
        folder = std::env::temp_dir().display()
    )]
    TemporaryFile(#[from] std::io::Error),
    #[error("an aggregate is too large to be folded in one go")]
    AggregateTooLarge,
    #[error("an erasure has yet to overwrite its records")]
    ErasureUnderWay,
    #[error("its events need more stored facts than one transaction loads")]
    TooManyFacts,
}

/// It never quotes an answer, which may quote the key.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(
        "the provider answered 401, and so does not accept the source's api.key; check that it is current, and of api.url's mode"
    )]
    BadKey,
    #[error(
        "the provider answered 403; check the source's api.key, and that it may read{}",
        permission.map(|name| format!(". It needs {name}")).unwrap_or_default()
    )]
    Forbidden { permission: Option<&'static str> },
    #[error("the provider answered 429, for too many requests; if that goes on, lower api.requests_per_second")]
    Throttled,
    #[error("the provider has asked for no requests until {}; if that happens often, lower api.requests_per_second", .0.format("%T UTC"))]
    Paused(DateTime<Utc>),
    #[error("the provider answered {0}; check that api.url and api.key are of the source's account and mode")]
    Refused(StatusCode),
    #[error("the provider's API is unavailable: {0}; try again later, or check api.url")]
    Unavailable(String),
    #[error("the provider's answer cannot be read ({0}); check api.url")]
    Unreadable(#[from] DecodeError),
    #[error("{request}: {cause}")]
    InRequest { request: String, cause: Box<ApiError> },
    #[error("{requests}. The other lists were read; let the key read these too, or leave them out with --skip {lists}")]
    ListsRefused { requests: String, lists: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// A server is away, or wrongly set up. The same work is tried again until that is mended.
    Transient,
    /// Transient, but a smaller batch may pass now, as after a timeout or when a server runs out of memory.
    Overload,
    /// The same records would fail again, whatever the servers do. The one at fault becomes a dead letter.
    Data,
    /// What an operator asked for cannot be done as things stand. If it is in the log, it becomes a dead letter.
    Refusal,
    /// No record can be folded safely until an operator acts, so the engine exits.
    Fatal,
    /// A fault in hookfold that no record is known to cause. The work is started again.
    Bug,
}

impl Error {
    pub(crate) fn class(&self) -> Class {
        match self {
            Self::Log(error) => class_of_log(error),
            Self::Database(error) => class_of_database(error),
            Self::Api(error) => error.class(),
            Self::ProjectionsChanged
            | Self::TemporaryFile(_)
            | Self::Client(_)
            | Self::Hung(_)
            | Self::NeverLevel
            | Self::NotOverwritten(_) => Class::Transient,
            Self::Stalled | Self::TooManyFacts => Class::Overload,
            // The fold is pure, so the records that made it panic would do so again.
            Self::FoldPanicked | Self::SpoiledFacts(_) | Self::AggregateTooLarge => Class::Data,
            Self::AccountInTwoSources { .. }
            | Self::Ambiguous(_)
            | Self::SharedKey(_)
            | Self::CommandFailed(_)
            | Self::CursorAhead(_)
            | Self::DefinitionsChanged
            | Self::ErasureUnderWay
            | Self::DefinitionsDiffer(_)
            | Self::MergePutOff
            | Self::NewSourceLacks(..)
            | Self::NoDestination { .. }
            | Self::CannotResend(_)
            | Self::NoLiveSince(_)
            | Self::NoProjection(_)
            | Self::DeclaredNameTaken(_)
            | Self::StillFilling
            | Self::StillFollowed(..)
            | Self::NoScratch(_)
            | Self::StillDefined(_)
            | Self::TooManyProjections(_)
            | Self::OnlyInPostgres(_)
            | Self::RowHasMoved
            | Self::RowOutOfDate(_)
            | Self::Unresolvable(_)
            | Self::Undefined(_)
            | Self::WouldChangeUndefined(_) => Class::Refusal,
            Self::UnknownCommand(_) | Self::BadProjection(..) | Self::LacksAddition { .. } => Class::Fatal,
            Self::TaskEnded => Class::Bug,
        }
    }
}

impl ApiError {
    pub(crate) fn of(self, request: &ApiRequest) -> Self {
        Self::InRequest { request: request.to_string(), cause: self.into() }
    }

    /// If the provider has refused this one request, and may well take others.
    pub fn refusal(&self) -> Option<StatusCode> {
        match self {
            Self::Refused(status) => Some(*status),
            Self::Forbidden { .. } => Some(StatusCode::FORBIDDEN),
            Self::InRequest { cause, .. } => cause.refusal(),
            _ => None,
        }
    }

    pub(crate) fn class(&self) -> Class {
        match self {
            Self::Unavailable(_) | Self::Throttled | Self::Paused(_) => Class::Transient,
            Self::Unreadable(_) => Class::Data,
            Self::BadKey | Self::Forbidden { .. } | Self::Refused(_) | Self::ListsRefused { .. } => Class::Refusal,
            Self::InRequest { cause, .. } => cause.class(),
        }
    }
}

// Whatever is not named is waited out, which never costs a record.

fn class_of_log(error: &log::Error) -> Class {
    match error {
        log::Error::Damaged(_) | log::Error::OldServer { .. } => Class::Fatal,
        _ => Class::Transient,
    }
}

fn class_of_database(error: &projections::Error) -> Class {
    use projections::Error::{Constraint, CopyInUse, Data, IsACopy, NewerSchema, Refused, Server, UnreadableRow};
    match error {
        Server { .. } | Refused(_) => Class::Overload,
        Data(_) | Constraint(_) => Class::Data,
        CopyInUse(_) | UnreadableRow(_) => Class::Refusal,
        NewerSchema | IsACopy => Class::Fatal,
        _ => Class::Transient,
    }
}
