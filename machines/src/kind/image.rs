//! How an object looks at one time, and how two such images compare in a tie.

use std::ops::BitAnd;

use super::{ColumnValue, InTies, Kind, Values};
use crate::{
    Amount, Text,
    evidence::Evidence,
    lifecycle::{Claim, StateInfo},
};

/// An object's state, columns and evidence. Each kind in Rust has a builder, such as [`super::Refund`].
#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    /// `None` if the provider's status is one that we do not know.
    pub(crate) claim: Option<&'static Claim>,
    pub provider_status: Option<Text>,
    pub values: Values,
    pub evidence: Evidence,
}

/// Some of the fields that ordering compares, one bit each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FieldSet(u128);

impl Image {
    /// An object of any kind, in the state of this name. If its lifecycle has none such, the status is unknown.
    pub fn in_state(state: &str, provider_status: Option<&Text>, values: Values) -> Self {
        let mut image = Self::claiming(Some(state), provider_status, values);
        image.claim.take_if(|claim| claim.state.name != state);
        image
    }

    /// `claim` names a claim of the kind's lifecycle.
    pub fn claiming(claim: Option<&str>, provider_status: Option<&Text>, values: Values) -> Self {
        let claim = claim.and_then(|name| values.kind().description().lifecycle.claim(name));
        Self { claim, provider_status: provider_status.cloned(), values, evidence: Evidence::default() }
    }

    /// `None` if its lifecycle has no such claim. A projection may have lost it since, and then the status is unknown.
    pub(crate) fn from_parts(
        claim: Option<&str>,
        status: Option<&Text>,
        values: Values,
        evidence: Evidence,
    ) -> Option<Self> {
        let image = Self { evidence, ..Self::claiming(claim, status, values) };
        (claim.is_none() || image.claim.is_some() || image.kind().is_projection()).then_some(image)
    }

    pub fn kind(&self) -> Kind {
        self.values.kind()
    }

    /// The name of the state that it claims.
    pub fn state(&self) -> Option<&'static str> {
        self.claimed_state().map(|state| state.name)
    }

    /// Only an event of a projection can leave the state as it is.
    pub(crate) fn says_nothing_of_state(&self) -> bool {
        self.kind().is_projection() && self.claim.is_none() && self.provider_status.is_none()
    }

    pub(crate) fn claimed_state(&self) -> Option<&'static StateInfo> {
        self.claim.map(|claim| claim.state)
    }

    /// The fields that it has a value for, and those in `also`. State and status always count.
    pub(crate) fn stated(&self, also: &[String]) -> FieldSet {
        let compared = self.values.iter().filter(|(column, _)| column.in_ties != InTies::Ignored);
        let columns = compared.map(|(column, value)| value.is_some() || also.iter().any(|name| name == column.name));
        FieldSet::of([true, true].into_iter().chain(self.evidence.stated()).chain(columns))
    }

    pub(crate) fn differences(&self, other: &Self) -> FieldSet {
        let state = self.claimed_state() != other.claimed_state();
        let status = self.provider_status != other.provider_status;
        let columns = self.compared().zip(other.compared()).map(|(ours, theirs)| ours != theirs);
        FieldSet::of([state, status].into_iter().chain(self.evidence.differences(&other.evidence)).chain(columns))
    }

    /// Whether ordering cannot tell them apart.
    pub(crate) fn looks_like(&self, other: &Self) -> bool {
        self.claim == other.claim && self.differences(other).is_empty()
    }

    /// As [`Image::looks_like`], whatever their states.
    pub(crate) fn has_values_of(&self, other: &Self) -> bool {
        self.compared().eq(other.compared()) && !self.evidence.differences(&other.evidence).contains(&true)
    }

    /// The totals that usually go up, the weightiest first.
    pub(crate) fn rising_totals(&self) -> impl Iterator<Item = Option<Amount>> {
        let rising = self.values.iter().filter(|(column, _)| column.in_ties == InTies::Rises);
        rising.map(|(_, value)| if let Some(ColumnValue::Amount(total)) = value { Some(*total) } else { None })
    }

    fn compared(&self) -> impl Iterator<Item = Option<&ColumnValue>> {
        self.values.iter().filter(|(column, _)| column.in_ties != InTies::Ignored).map(|(_, value)| value)
    }
}

impl FieldSet {
    pub const ALL: Self = Self(u128::MAX);

    /// A kind has at most 110 columns, so they fit.
    pub fn of(bits: impl IntoIterator<Item = bool>) -> Self {
        Self(bits.into_iter().fold(0, |set, bit| set << 1 | u128::from(bit)))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl BitAnd for FieldSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
