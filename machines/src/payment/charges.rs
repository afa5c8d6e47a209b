//! The latest word of the payment's own object and of each charge, and which of them speaks for the payment.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use super::input::{CountsAs, Report, Speaker, is_paid};
use crate::{
    Amount, Doubt, Gap, Id, Metadata,
    collections::Groups,
    evidence::Capture,
    kind::{self, FieldSet},
    lifecycle::PaymentState,
    object::Step,
    order::Moment,
};

#[derive(Clone, Default)]
pub(super) struct Charges {
    own: Option<Arc<Step>>,
    /// With the payment's own object.
    latest: RedBlackTreeMapSync<Id, Arc<Step>>,
    by_progress: Groups<(Progress, Moment), Id>,
    by_shape: Groups<Shape, Id>,
}

/// How far an attempt got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Unknown,
    GaveUp,
    Pending,
    Authorized,
    Paid,
}

/// All that a row asks of an object, other than its values. A payment may have thousands of charges, and they
/// come in a few shapes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    doubt: Option<Doubt>,
    gaps: Vec<Gap>,
    traits: FieldSet,
    stated_columns: FieldSet,
    extra_names: Vec<String>,
}

impl Charges {
    pub fn note(&mut self, report: &Report) {
        let step = &report.step;
        if report.speaker == Speaker::Own {
            self.own = Some(step.clone());
        }
        self.latest.insert_mut(step.id().clone(), step.clone());
        self.by_progress.place(step.id(), Some((Progress::of(step), step.moment)));
        self.by_shape.place(step.id(), Some(Shape::of(step)));
    }

    pub fn has(&self, id: &Id) -> bool {
        self.latest.contains_key(id)
    }

    pub fn latest(&self) -> impl Iterator<Item = &Step> {
        self.latest.values().map(Arc::as_ref)
    }

    pub fn own(&self) -> Option<&Step> {
        self.own.as_deref()
    }

    pub fn own_state(&self) -> Option<PaymentState> {
        self.own.as_ref()?.typed_state()
    }

    /// What the object last said that it had captured. `None` unless it showed money.
    pub fn captured_by(&self, id: &Id) -> Option<Option<Amount>> {
        let step = self.latest.get(id).filter(|step| is_paid(step))?;
        Some(step.values().get(kind::Payment::AMOUNT_CAPTURED).copied())
    }

    /// The object that speaks for the payment: its own, else the charge that got furthest.
    pub fn lead(&self) -> Option<&Step> {
        let furthest = || self.latest.get(self.by_progress.last()?.1);
        self.own.as_ref().or_else(furthest).map(Arc::as_ref)
    }

    /// The first object of each shape: those that show money first, and then by id.
    pub fn one_of_each_shape(&self) -> Vec<&Step> {
        let mut steps =
            Vec::from_iter(self.by_shape.firsts().filter_map(|(_, id)| self.latest.get(id)).map(Arc::as_ref));
        steps.sort_by_key(|step| (!is_paid(step), step.id()));
        steps
    }
}

impl Progress {
    fn of(step: &Step) -> Self {
        match step.typed_state() {
            None => Self::Unknown,
            Some(PaymentState::Failed | PaymentState::Canceled) => Self::GaveUp,
            Some(PaymentState::Pending) => Self::Pending,
            Some(PaymentState::Authorized) => Self::Authorized,
            Some(PaymentState::Captured | PaymentState::PartiallyRefunded | PaymentState::Refunded) => Self::Paid,
        }
    }
}

impl Shape {
    fn of(step: &Step) -> Self {
        let traits =
            [is_paid(step), step.evidence().capture == Some(Capture::Total), CountsAs::of(step) == CountsAs::Operation];
        Self {
            doubt: step.doubt,
            gaps: step.gaps().into(),
            traits: FieldSet::of(traits.into_iter().chain(step.common().presence())),
            stated_columns: FieldSet::of(step.values().iter().map(|(_, value)| value.is_some())),
            extra_names: step.common().extra.as_ref().map(Metadata::names).unwrap_or_default(),
        }
    }
}
