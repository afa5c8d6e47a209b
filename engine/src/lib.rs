//! Reads the log, decodes it, folds it and commits the result.
//!
//! Invariant: one transaction claims a batch's event ids, writes its rows and changes, and moves the
//! checkpoint. What cannot be understood is dead-lettered; a server that is down is waited for.
//!
//! [`Engine`] runs the projector and its workers. [`Operator`] does what the command line asks for, beside an
//! engine or with none.

// From the bottom up. A module imports only from those before it, which `tests/tests/layers.rs` checks.

mod error;

mod origin;
mod runtime;
mod sources;

mod records;

mod feed;
mod fold;

mod projector;

mod control;
mod clock;
mod import;

mod fetch;
mod inspect;
mod repair;

mod privacy;

mod operator;
mod deliveries;

mod workers;

mod engine;

pub use engine::Engine;
pub use error::{ApiError, Error};
pub use feed::{
    AlertFormat, Alerts, Backlog, ChangeData, CloudEvent, ContentType, Destination, Follower, Include, InvalidFilter,
    Resend, Sender, Start, check_state, delivered_through,
};
pub use fetch::{Accounts, ApiAccess, Backfill, Probe, Reconcile, Scope, Swept};
pub use fold::{Cutoff, InMemory};
pub use import::{Delivery, ImportError, Importable, Importer, Restore, RestoreError, Restored};
pub use inspect::{
    Acceptance, Checkup, Concern, Deliveries, DestinationStatus, DoubtExplained, Explanation, Intake, Message, Note,
    Overview, Peek, Receipt, RecentAttempt, RowChange, SourceOverview, Standing, Timeline, Vitals, members_in,
};
pub use operator::{Operator, check_intake, check_new_sources};
pub use privacy::{Erasure, Naming, Place, Subject};
pub use records::with_its_projections;
pub use repair::{Mentions, Overrule, Rebuilt, Replayed, ResolutionPlan, UndefinedSources};
pub use runtime::Progress;
pub use sources::{CheckoutMode, Filters, KnownSources, Policy, Refetch, Retained, Retention, Source, Sources};
pub use workers::Settings;
