//! Reads an observation of format 1, which had a variant for each kind, and flags where there is now evidence.

use serde::{Deserialize, de::DeserializeSeed};
use serde_json::value::RawValue;

use super::{Common, Coverage, Fact, Observation, Occasion, Parent};
use crate::{
    Id, Image, Kind, Text, Time,
    evidence::{Capture, DisputeStage, Evidence, RefundTotal, Repayment, Reversal},
    kind::{Payment, ValuesOf},
};

#[derive(Deserialize)]
struct Stored {
    id: Id,
    at: Time,
    sequence: Option<i64>,
    says: Says,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Says {
    Payment(Snapshot),
    Charge {
        payment_id: Option<Id>,
        snapshot: Snapshot,
    },
    Refund {
        of: Option<Parent>,
        may_be_hold: bool,
        #[serde(default)]
        may_be_dispute: bool,
        snapshot: Snapshot,
    },
    Dispute {
        of: Option<Parent>,
        snapshot: Snapshot,
    },
    Subscription(Snapshot),
    Invoice(Snapshot),
    Checkout(Snapshot),
}

#[derive(Deserialize)]
struct Snapshot {
    occasion: Occasion,
    coverage: Coverage,
    common: Common,
    now: View,
    before: Option<View>,
    /// The state may be reached by one of the lifecycle's back edges.
    #[serde(default)]
    may_undo: bool,
}

#[derive(Deserialize)]
struct View {
    input: Option<String>,
    provider_status: Option<Text>,
    /// The columns, and the [`Flags`].
    details: Box<RawValue>,
}

#[derive(Deserialize)]
struct Flags {
    capture_open: Option<bool>,
    total_counts_holds: Option<bool>,
    adds_up: Option<bool>,
    captures_silently: Option<bool>,
    inquiry: Option<bool>,
}

/// `None` if the text is no observation of format 1.
pub(super) fn read(text: &str) -> Option<Fact> {
    let Stored { id, at, sequence, says } = serde_json::from_str(text).ok()?;
    let observation = match says {
        Says::Payment(snapshot) => payment(&snapshot)?,
        Says::Charge { payment_id, snapshot } => charge(&snapshot)?.as_charge_of(payment_id),
        Says::Refund { of, may_be_hold, may_be_dispute, snapshot } => {
            let mut refund = snapshot.observation(Kind::REFUND)?.of(of);
            refund.now.evidence.repayment = match (may_be_hold, may_be_dispute) {
                (true, _) => Some(Repayment::MayBeReleasedHold),
                (_, true) => Some(Repayment::MayBeLostDispute),
                _ => None,
            };
            refund
        }
        Says::Dispute { of, snapshot } => snapshot.observation(Kind::DISPUTE)?.of(of),
        Says::Subscription(snapshot) => snapshot.observation(Kind::SUBSCRIPTION)?,
        Says::Invoice(snapshot) => snapshot.observation(Kind::INVOICE)?,
        Says::Checkout(snapshot) => snapshot.observation(Kind::CHECKOUT)?,
    };
    Some(Fact { id, at, sequence, says: observation.into() })
}

fn payment(snapshot: &Snapshot) -> Option<Observation> {
    let mut payment = snapshot.observation(Kind::PAYMENT)?;
    if snapshot.may_undo {
        payment.now.evidence.reversal = Some(match snapshot.now.input.as_deref() {
            Some("pending") => Reversal::CaptureSuspended,
            _ => Reversal::CaptureFailed,
        });
    }
    Some(payment)
}

/// Format 1 kept the `amount_captured` that a bank debit has from the start, even if it is never paid.
fn charge(snapshot: &Snapshot) -> Option<Observation> {
    let mut charge = payment(snapshot)?;
    for image in [&mut charge.now].into_iter().chain(charge.before.as_deref_mut()) {
        let is_unpaid = image.claim.is_some_and(|claim| matches!(claim.name, "pending" | "failed"));
        if is_unpaid && !snapshot.may_undo {
            image.values.set(Payment::AMOUNT_CAPTURED, None);
        }
    }
    Some(charge)
}

impl Snapshot {
    fn observation(&self, kind: Kind) -> Option<Observation> {
        let mut observation =
            Observation::new(self.occasion, self.coverage.clone(), self.common.clone(), self.now.image(kind)?);
        if let Some(before) = &self.before {
            observation.before = Some(Box::new(before.image(kind)?));
        }
        observation.now.evidence.reversal = self.may_undo.then_some(Reversal::Reopened);
        Some(observation)
    }
}

impl View {
    fn image(&self, kind: Kind) -> Option<Image> {
        let values = ValuesOf::new(kind).deserialize(&*self.details).ok()?;
        let flags = Flags::deserialize(&*self.details).ok()?;
        Image::from_parts(self.input.as_deref(), self.provider_status.as_ref(), values, flags.evidence())
    }
}

impl Flags {
    fn evidence(&self) -> Evidence {
        let capture = match self {
            Self { adds_up: Some(true), .. } => Some(Capture::Separate),
            Self { captures_silently: Some(true), .. } => Some(Capture::Unreported),
            Self { capture_open: Some(true), .. } => Some(Capture::TotalSoFar),
            Self { capture_open: Some(false), .. } => Some(Capture::Total),
            _ => None,
        };
        let total = |counts_holds| if counts_holds { RefundTotal::WithReleasedHold } else { RefundTotal::Refunds };
        let stage = |is_inquiry| if is_inquiry { DisputeStage::Inquiry } else { DisputeStage::Chargeback };
        Evidence {
            capture,
            refund_total: self.total_counts_holds.map(total),
            dispute_stage: self.inquiry.map(stage),
            ..Evidence::default()
        }
    }
}
