//! A payment may have thousands of members, and they come in a few shapes. So one of each shape answers for all, and
//! making the row does not cost more as the payment grows.

use super::{
    member::Member,
    rules::{Charges, is_separate_capture, shows_money},
};
use crate::{
    Currency, Doubt, Gap, Id, Key, Kind, Metadata, collections::Groups, evidence::Capture, kind::FieldSet, object::Step,
};

/// Of the latest steps that the books have taken.
#[derive(Clone, Default)]
pub(super) struct ChargeShapes(Groups<ChargeShape, Id>);

/// All that a row asks of a charge, other than its values.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ChargeShape {
    doubt: Option<Doubt>,
    gaps: Vec<Gap>,
    traits: FieldSet,
    stated_columns: FieldSet,
    extra_names: Vec<String>,
}

impl ChargeShapes {
    pub fn note(&mut self, step: &Step) {
        let traits = [shows_money(step), step.evidence().capture == Some(Capture::Total), is_separate_capture(step)];
        let shape = ChargeShape {
            doubt: step.doubt,
            gaps: step.gaps().into(),
            traits: FieldSet::of(traits.into_iter().chain(step.common().presence())),
            stated_columns: FieldSet::of(step.values().iter().map(|(_, value)| value.is_some())),
            extra_names: step.common().extra.as_ref().map(Metadata::names).unwrap_or_default(),
        };
        self.0.place(step.id(), Some(shape));
    }

    /// Those that show money come first, and then they go by id.
    pub fn one_of_each<'a>(&self, charges: &'a Charges) -> Vec<&'a Step> {
        let mut steps = Vec::from_iter(self.0.firsts().filter_map(|(_, id)| charges.latest_of(id)));
        steps.sort_by_key(|step| (!shows_money(step), step.id()));
        steps
    }
}

/// Of the members as they are now.
#[derive(Default)]
pub(super) struct MemberShapes(Groups<MemberShape, Key>);

/// All that a row and the rules ask of a member, other than its values.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct MemberShape {
    kind: Kind,
    state: Option<&'static str>,
    attempt_states: Vec<&'static str>,
    currency: Option<Currency>,
    traits: FieldSet,
}

impl MemberShapes {
    /// `None` takes it out.
    pub fn note(&mut self, key: &Key, member: Option<&Member>) {
        let shape_of = |member: &Member| {
            let step = member.last()?;
            let is_paid_charge = key.kind == Kind::PAYMENT && shows_money(step);
            let traits = [is_paid_charge, member.summary().dispute.has_moved_money(), member.is_contradicted];
            Some(MemberShape {
                kind: key.kind,
                state: step.state.map(|state| state.name),
                attempt_states: member.summary().charge.attempt_states.clone(),
                currency: member.currency().cloned(),
                traits: FieldSet::of(traits.into_iter().chain(step.common().presence())),
            })
        };
        self.0.place(key, member.and_then(shape_of));
    }

    /// In the order of their keys.
    pub fn one_of_each(&self) -> Vec<&Key> {
        let mut keys = Vec::from_iter(self.0.firsts().map(|(_, key)| key));
        keys.sort_unstable();
        keys
    }
}
