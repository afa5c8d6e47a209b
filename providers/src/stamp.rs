//! What the facts of one event have in common, so that a decoder states only what differs.

use hookfold_machines::{
    Coverage, Fact, Id, Occasion, Parent, Snapshot, Statement, Text, Time, View,
    details::{Common, Details, InputOf, Refund},
};

use crate::Meaning;

#[derive(Clone)]
pub(crate) struct Stamp {
    pub at: Time,
    pub sequence: Option<i64>,
    pub occasion: Occasion,
    pub coverage: Coverage,
    pub may_undo: bool,
    pub common: Common,
}

impl Stamp {
    /// For an event that holds the whole object.
    pub fn whole(at: Time, occasion: Occasion, common: Common) -> Self {
        Self { at, sequence: None, occasion, coverage: Coverage::Whole, may_undo: false, common }
    }

    /// For an event that tells of one step.
    pub fn part(at: Time, common: Common) -> Self {
        Self { coverage: Coverage::Part { cleared: Vec::new() }, ..Self::whole(at, Occasion::Step, common) }
    }

    pub fn snapshot<D: Details>(&self, input: Option<InputOf<D>>, status: Option<&Text>, details: D) -> Snapshot<D> {
        Snapshot {
            occasion: self.occasion,
            coverage: self.coverage.clone(),
            common: self.common.clone(),
            now: View { input, provider_status: status.cloned(), details },
            before: None,
            may_undo: self.may_undo,
        }
    }

    pub fn fact(&self, id: Id, says: Statement) -> Fact {
        Fact { id, at: self.at, sequence: self.sequence, says }
    }

    pub fn only(&self, id: Id, says: Statement) -> Meaning {
        Meaning::Facts(vec![self.fact(id, says)])
    }
}

/// A refund that is certainly one.
pub(crate) fn refund_of(payment_id: Option<Id>, snapshot: Snapshot<Refund>) -> Statement {
    Statement::Refund { of: payment_id.map(Parent::Payment), may_be_hold: false, may_be_dispute: false, snapshot }
}
