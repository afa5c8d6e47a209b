//! The kinds that this process has been given at run time.
//!
//! Rows and changes hold their names as `&'static str`, so a description is never freed. Declaring the same
//! thing again gives the same kind, and the number of different ones is bounded.

use std::sync::{LazyLock, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use super::{Declaration, Description, InvalidDeclaration, Kind};

/// The most different declarations in one process.
pub(super) const MAX_DECLARED: usize = 200;

static DECLARED: RwLock<Declared> = RwLock::new(Declared { all: Vec::new(), in_force: Vec::new(), generation: 0 });
/// By slot.
static DESCRIPTIONS: [OnceLock<Description>; MAX_DECLARED] = [const { OnceLock::new() }; MAX_DECLARED];
static UNDECLARED: LazyLock<Description> = LazyLock::new(|| Declaration::new("undeclared").describe());

struct Declared {
    /// Oldest first.
    all: Vec<(Declaration, Kind)>,
    in_force: Vec<Kind>,
    /// Counts the changes of `in_force`.
    generation: u64,
}

/// Which of the declared kinds, in the order in which they were declared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u8);

/// Tells whether the names of stored facts and rows have meant the same kinds all along.
#[derive(Debug, Clone, Copy)]
pub struct InForce(u64);

impl InForce {
    pub fn still_holds(self) -> bool {
        declared().generation == self.0
    }
}

impl Kind {
    /// From now on its name parses as this kind, unless another of that name is in force.
    pub fn declare(declaration: &Declaration) -> Result<Self, InvalidDeclaration> {
        declaration.check()?;
        let mut declared = DECLARED.write().unwrap_or_else(PoisonError::into_inner);
        let kind = match declared.all.iter().position(|(known, _)| known == declaration) {
            Some(place) => declared.all.remove(place).1,
            None => {
                let next = declared.all.len();
                let description = DESCRIPTIONS.get(next).ok_or(InvalidDeclaration::TooManyDeclarations)?;
                description.get_or_init(|| declaration.describe());
                Self::Declared(Slot(next as u8))
            }
        };
        declared.all.push((declaration.clone(), kind));
        Ok(kind)
    }

    /// Makes these the declared kinds that have tables. Facts that were made under another declaration of one of
    /// their names must be loaded again from their stored form before they are folded with new ones.
    pub fn put_in_force(kinds: &[Self]) -> InForce {
        let mut declared = DECLARED.write().unwrap_or_else(PoisonError::into_inner);
        if declared.in_force != kinds {
            declared.in_force = kinds.into();
            declared.generation += 1;
        }
        InForce(declared.generation)
    }

    /// The built-in kinds, and then the declared ones that are in force.
    pub fn in_force() -> Vec<Self> {
        [Self::ALL, &declared().in_force].concat()
    }

    pub fn is_declared(self) -> bool {
        matches!(self, Self::Declared(_))
    }
}

fn declared() -> RwLockReadGuard<'static, Declared> {
    DECLARED.read().unwrap_or_else(PoisonError::into_inner)
}

impl Slot {
    pub(super) fn description(self) -> &'static Description {
        DESCRIPTIONS.get(usize::from(self.0)).and_then(OnceLock::get).unwrap_or_else(|| &UNDECLARED)
    }
}

pub(super) fn find(name: &str) -> Option<Kind> {
    let declared = declared();
    let newest_first = declared.all.iter().rev().map(|(_, kind)| kind);
    declared.in_force.iter().chain(newest_first).copied().find(|kind| kind.name() == name)
}
