//! What the facts of one event have in common, so that a decoder states only what differs.

use hookfold_machines::{
    Common, Coverage, Fact, Id, Image, Observation, Occasion, Parent, Statement, Text, Time, evidence::Remark,
    kind::Payment, lifecycle::PaymentClaim,
};
use sha2::{Digest, Sha256};

use crate::{Event, Meaning};

#[derive(Clone)]
pub struct Stamp {
    pub at: Time,
    pub sequence: Option<i64>,
    pub occasion: Occasion,
    pub coverage: Coverage,
    pub common: Common,
}

impl Stamp {
    /// For an event that holds the whole object.
    pub fn whole(at: Time, occasion: Occasion, common: Common) -> Self {
        Self { at, sequence: None, occasion, coverage: Coverage::Whole, common }
    }

    /// For an event that tells of one step.
    pub fn part(at: Time, common: Common) -> Self {
        Self { coverage: Coverage::Part { cleared: Vec::new() }, ..Self::whole(at, Occasion::Step, common) }
    }

    pub fn observe(&self, object: impl Into<Image>) -> Observation {
        Observation::new(self.occasion, self.coverage.clone(), self.common.clone(), object)
    }

    /// For a refund or a dispute.
    pub fn observe_under(&self, payment_id: Option<Id>, object: impl Into<Image>) -> Observation {
        self.observe(object).of(payment_id.map(Parent::Payment))
    }

    pub fn fact(&self, id: Id, says: impl Into<Statement>) -> Fact {
        Fact { id, at: self.at, sequence: self.sequence, says: says.into() }
    }

    /// It is stored as a charge of its own, so that it disturbs no other object's history.
    pub fn remark(&self, payment_id: &Id, remark: Remark) -> Fact {
        let name = format!("{}#{}", payment_id.as_str(), <&str>::from(remark));
        let id = Id::new(&name).unwrap_or_else(|_| Id::from_sha256(Sha256::digest(&name).into()));
        let stamp = Self::part(self.at, Common::default());
        let charge = Payment::new(Some(PaymentClaim::Pending), None).remark(Some(remark));
        stamp.fact(id, stamp.observe(charge).as_charge_of(Some(payment_id.clone())))
    }

    /// An event of this type, which is about one object.
    pub fn event(&self, event_type: Text, id: Id, object: impl Into<Image>) -> Event {
        Event::of(Some(event_type), Some(self.at), Ok(self.only(id, self.observe(object))))
    }

    pub fn only(&self, id: Id, says: impl Into<Statement>) -> Meaning {
        Meaning::Facts(vec![self.fact(id, says)])
    }
}
