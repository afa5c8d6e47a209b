//! References for the kinds that have a metadata key of their own.
//!
//! Invariant: such a kind takes its reference from that key alone, or an order's id could pass for a user's.

use hookfold_machines::{Fact, Kind, Statement, kind::Values};

use crate::{DecodeError, Misconfigured, Options, options::reference_under};

pub(crate) fn check(options: &Options, kinds: &[Kind]) -> Result<(), Misconfigured> {
    match options.reference_keys.keys().find(|name| kinds.iter().all(|kind| kind.name() != *name)) {
        Some(name) => {
            let known = Vec::from_iter(kinds.iter().map(|kind| kind.name())).join(", ");
            Err(Misconfigured::new(format!("reference_keys.{name}"), format!("unknown kind; use one of: {known}")))
        }
        None => Ok(()),
    }
}

/// Replaces what a decoder gave those kinds.
pub(crate) fn apply(options: &Options, facts: &mut Vec<Fact>) -> Result<(), DecodeError> {
    if options.reference_keys.is_empty() {
        return Ok(());
    }
    let key_of = |kind: Kind| options.reference_keys.get(kind.name());
    facts.retain(|fact| !matches!(fact.says, Statement::Reference { kind, .. } if key_of(kind).is_some()));
    for fact in facts.iter_mut() {
        let Some(key) = key_of(fact.key().kind) else { continue };
        if let Some(observation) = fact.observation_mut() {
            observation.common.reference = reference_under(key, observation.common.metadata.as_ref())?;
        } else if let Statement::Supplement { reference, .. } = &mut fact.says {
            *reference = None;
        }
    }
    let mut links = Vec::new();
    for fact in facts.iter() {
        links.extend(links_from(options, fact)?);
    }
    facts.append(&mut links);
    Ok(())
}

/// A checkout's metadata speaks for its payment and its subscription, where their own says nothing.
fn links_from(options: &Options, fact: &Fact) -> Result<Vec<Fact>, DecodeError> {
    let Some(checkout) = fact.observation().filter(|it| it.now.kind() == Kind::CHECKOUT) else { return Ok(Vec::new()) };
    let mut links = Vec::new();
    for (name, key) in &options.reference_keys {
        let Some(reference) = reference_under(key, checkout.common.metadata.as_ref())? else { continue };
        for link in Fact::links_from(checkout, &reference, fact.at) {
            let kind = link.key().kind;
            if kind.name() == name {
                let says = Statement::Supplement { values: Values::empty(kind), reference: Some(reference.clone()) };
                links.push(Fact { says, ..link });
            }
        }
    }
    Ok(links)
}
