//! The property that a machine and a provider must have together.

use std::fmt;

use hookfold_providers::{Catalog, DecodeError, Meaning, Options, Piece, Provider, UnknownProvider};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use crate::fold::{Fold, Folded};

const SHUFFLES: u64 = 100;

/// Bodies are counted from 0.
#[derive(thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Provider(#[from] UnknownProvider),
    #[error("body {0} cannot be read: {1}")]
    Unreadable(usize, DecodeError),
    #[error("these bodies give no row, so there is nothing to compare")]
    NoRows,
    #[error(
        "in the order {order:?}, the bodies give {difference}; check that different events have different ids, \
         and that decoding reads nothing but the body"
    )]
    DependsOnOrder { order: Vec<usize>, difference: String },
    #[error("body {0} decodes otherwise once retention has reduced it; add the fields that it lacks to `allow_list`")]
    LostByRetention(usize),
    #[error(
        "body {0} is unreadable after an erasure, or still fills a personal column; make each personal field optional, \
         and name it only with `personal` in `allow_list`"
    )]
    NotErased(usize),
}

/// `main` and tests print an error in this form.
impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Checks that any order and any repeats of these bodies give the same rows and rejections, that retention keeps
/// all that they are decoded from, and that an erasure keeps nothing personal. The orders are the same on every run.
pub fn check_any_order(catalog: &Catalog, provider: &str, bodies: &[impl AsRef<[u8]>]) -> Result<(), Fault> {
    let numbered = Vec::from_iter(bodies.iter().map(AsRef::as_ref).enumerate());
    let fold = |deliveries: &[(usize, &[u8])]| {
        let mut fold = Fold::new(catalog, provider)?;
        for &(number, body) in deliveries {
            fold.apply(body).map_err(|error| Fault::Unreadable(number, error))?;
        }
        Ok::<_, Fault>(fold.finish())
    };
    let expected = fold(&numbered)?;
    if expected.rows.is_empty() {
        return Err(Fault::NoRows);
    }

    for seed in 0..SHUFFLES {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut deliveries = numbered.clone();
        deliveries.extend(numbered.iter().filter(|_| rng.random_bool(0.3)));
        deliveries.shuffle(&mut rng);
        if let Some(difference) = difference(&fold(&deliveries)?, &expected) {
            return Err(Fault::DependsOnOrder {
                order: deliveries.iter().map(|(number, _)| *number).collect(),
                difference,
            });
        }
    }

    let provider = catalog.provider_named(provider)?;
    numbered.iter().try_for_each(|&(number, body)| check_allow_list(provider, number, body))
}

fn difference(found: &Folded, expected: &Folded) -> Option<String> {
    if found.rows.len() != expected.rows.len() {
        return Some(format!("{} rows, and not {}", found.rows.len(), expected.rows.len()));
    }
    for (found, expected) in found.rows.iter().zip(&expected.rows) {
        let columns = found.columns();
        if let Some((name, _)) = expected.columns().iter().find(|(name, value)| columns.get(*name) != Some(value)) {
            return Some(format!("{} {} another {name}", expected.kind(), expected.id()));
        }
    }
    (found.rejections != expected.rejections).then(|| "other rejections".into())
}

fn check_allow_list(provider: Provider, number: usize, body: &[u8]) -> Result<(), Fault> {
    let versions = [Options::default()];
    let [options] = &versions;
    for Piece { body, context, .. } in provider.pieces(&http::HeaderMap::new(), body, options) {
        provider.reduce(body, &context, &versions, &[]).ok_or(Fault::LostByRetention(number))?;
        let mut erased = provider.read(&provider.anonymise(body, &context, &versions, &[]), &context, options);
        let is_unreadable = matches!(erased.meaning, Meaning::Unreadable(_));
        if is_unreadable || erased.observations_mut().any(|left| left.now != left.without_personal_values().now) {
            return Err(Fault::NotErased(number));
        }
    }
    Ok(())
}
