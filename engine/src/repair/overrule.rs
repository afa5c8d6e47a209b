//! Takes the log's definitions back to a file's, on purpose.

use itertools::Itertools;

use crate::{
    error::Error,
    projector::Tables,
    sources::{Definitions, Entry, Mismatch, Policy},
};

/// The tables of a file that no engine would take up: they are older than the log's, or lack some of its keys.
pub struct Overrule(Vec<Mismatch>);

impl Overrule {
    pub(crate) async fn plan(live: &Tables, policy: &Policy) -> Result<Self, Error> {
        // Tables of another log are mended by a restore, which needs the log to stay as it is.
        if live.check_origin().await.is_ok() {
            live.adoption().carry_over(policy).await?;
        }
        let logged = live.registry.refresh().await?;
        let removals = Vec::from_iter(logged.undeclared_in(live.sources.catalog.declared()));
        check_none_followed(&removals, &logged.overlaid_with(&live.sources)?)?;
        let filed = Entry::of_rows(&live.sources).chain(logged.entries_of(policy));
        let mut mismatches = logged.mismatches(filed.chain(logged.lacking()).chain(removals));
        mismatches.retain(|mismatch| !mismatch.applies_unasked());
        Ok(Self(mismatches))
    }

    /// A line for each key that it changes.
    pub fn lines(&self) -> Vec<&str> {
        self.0.iter().flat_map(|mismatch| &mismatch.lines).map(String::as_str).collect()
    }

    /// What each kind of table among them leads to.
    pub fn consequences(&self) -> impl Iterator<Item = &'static str> {
        self.0
            .iter()
            .map(|mismatch| match mismatch.entry {
                Entry::Source(..) | Entry::Projection(..) => {
                    "New events then follow this file. `hookfold rebuild` applies it to old ones."
                }
                Entry::Sales(_, None) | Entry::Entitlements(_, None) => {
                    "The rows of removed sales or entitlements are deleted, with no change on the feed."
                }
                Entry::Sales(..) | Entry::Entitlements(..) => "The engine then works those rows out again.",
                Entry::Destination(_, None) => {
                    "A destination that is removed is no longer kept the changes that it is owed."
                }
                Entry::Destination(_, Some(_)) => {
                    "A destination then gets what this file's filters let through, and nothing else that it is owed."
                }
                Entry::Addition(_, Some(_)) => {
                    "New events then follow this program. `hookfold rebuild` applies it to old ones."
                }
                Entry::Addition(_, None) => {
                    "A removed machine's table goes stale. A removed provider's events become unreadable."
                }
                Entry::Retention(..) => "What is older than this file's retention is then dropped for good.",
            })
            .unique()
    }

    pub(crate) async fn apply(self, live: &Tables) -> Result<(), Error> {
        live.check_origin().await?;
        live.adoption().impose(&Vec::from_iter(self.0.into_iter().map(|mismatch| mismatch.entry))).await
    }
}

/// Without its sales, a machine would stand still.
fn check_none_followed(removals: &[Entry], definitions: &Definitions) -> Result<(), Error> {
    for kind in definitions.catalog().kinds().iter() {
        let Some(follows) = kind.description().timing.and_then(|timing| timing.follows.as_ref()) else { continue };
        if removals.iter().any(|entry| matches!(entry, Entry::Sales(name, _) if *name == follows.sales)) {
            return Err(Error::StillFollowed(kind.name(), follows.sales.clone()));
        }
    }
    Ok(())
}
