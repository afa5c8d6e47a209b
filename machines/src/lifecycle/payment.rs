//! The steps of one object: a payment's own, or one of its charges. `payment/rules.rs` adds the objects up.

use statig::prelude::*;

use super::rejection::{Rejection, Verdict, reject};
use PaymentClaim as Claim;

/// What an event claims about a payment or one of its charges. The two `Shows` claims come from
/// snapshots, which may only restate what is known; the others claim a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum PaymentClaim {
    Pending,
    Authorized,
    /// Authorized at some time and not captured. A lapsed hold still looks like this.
    ShowsHold,
    Captured,
    /// Captured at some time, with no refund on this object.
    ShowsCapture,
    PartiallyRefunded,
    Refunded,
    Failed,
    Canceled,
    /// Whatever was not captured is let go.
    Released,
}

lifecycle! {
    PaymentMachine has PaymentState { Pending, Authorized, Captured, PartiallyRefunded, Refunded, Failed, Canceled }
    takes PaymentClaim
    implied { PartiallyRefunded => Captured, Refunded => Captured }
    back { Captured | PartiallyRefunded | Refunded => Pending | Failed }
    late { PartiallyRefunded, Refunded }
}

pub(crate) const CAPTURE_AFTER_FULL_REFUND: Rejection = Rejection::new(
    "capture_after_full_refund",
    "the payment was refunded in full, and a later event says that it was captured",
);
pub(crate) const CAPTURE_AFTER_CANCEL: Rejection =
    Rejection::new("capture_after_cancel", "the payment was canceled, and a later event shows money taken");
const ATTEMPT_AFTER_CANCEL: Rejection =
    Rejection::new("attempt_after_cancel", "the payment was canceled, and a later event says that it is under way");
const ATTEMPT_AFTER_CAPTURE: Rejection = Rejection::new(
    "attempt_after_capture",
    "the payment was captured, and a later event says that it is still under way",
);
const FAILURE_AFTER_CAPTURE: Rejection =
    Rejection::new("failure_after_capture", "the payment was captured, and a later event says that it failed");
pub(crate) const CANCEL_AFTER_CAPTURE: Rejection =
    Rejection::new("cancel_after_capture", "the payment was captured, and a later event says that it was canceled");
pub(crate) const CAPTURES_OVERFLOW: Rejection =
    Rejection::new("captures_overflow", "the payment's captures add up to more than 2^63 - 1");
pub(crate) const REFUNDS_OVERFLOW: Rejection =
    Rejection::new("refunds_overflow", "the payment's refunds add up to more than 2^63 - 1");

#[state_machine(initial = "State::pending()")]
impl PaymentMachine {
    /// No money has moved, so anything can still happen. `failed` belongs here: the buyer may try again.
    #[superstate]
    fn unpaid(event: &PaymentClaim) -> Outcome<State> {
        Transition(PaymentState::from(*event).into())
    }

    #[state(superstate = "unpaid")]
    fn pending() -> Outcome<State> {
        Super
    }

    #[state(superstate = "unpaid")]
    fn authorized() -> Outcome<State> {
        Super
    }

    #[state(superstate = "unpaid")]
    fn failed() -> Outcome<State> {
        Super
    }

    /// Money was taken. Only refunds move the payment now, and backwards too, since a refund can fail.
    #[superstate]
    fn paid(context: &mut Verdict, event: &PaymentClaim) -> Outcome<State> {
        match event {
            Claim::Captured | Claim::Released => Handled,
            Claim::ShowsCapture => Transition(State::captured()),
            Claim::PartiallyRefunded => Transition(State::partially_refunded()),
            Claim::Refunded => Transition(State::refunded()),
            Claim::Pending | Claim::Authorized | Claim::ShowsHold => reject(context, ATTEMPT_AFTER_CAPTURE),
            Claim::Failed => reject(context, FAILURE_AFTER_CAPTURE),
            Claim::Canceled => reject(context, CANCEL_AFTER_CAPTURE),
        }
    }

    #[state(superstate = "paid")]
    fn captured() -> Outcome<State> {
        Super
    }

    #[state(superstate = "paid")]
    fn partially_refunded() -> Outcome<State> {
        Super
    }

    #[state(superstate = "paid")]
    fn refunded(context: &mut Verdict, event: &PaymentClaim) -> Outcome<State> {
        match event {
            Claim::Captured => reject(context, CAPTURE_AFTER_FULL_REFUND),
            _ => Super,
        }
    }

    #[state]
    fn canceled(context: &mut Verdict, event: &PaymentClaim) -> Outcome<State> {
        match event {
            Claim::Canceled | Claim::Released | Claim::ShowsHold => Handled,
            Claim::Pending | Claim::Authorized | Claim::Failed => reject(context, ATTEMPT_AFTER_CANCEL),
            Claim::Captured | Claim::ShowsCapture | Claim::PartiallyRefunded | Claim::Refunded => {
                reject(context, CAPTURE_AFTER_CANCEL)
            }
        }
    }
}

/// The order of what happens to a payment within one instant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// A payment can be tried again after a failure. A charge cannot, so it waits before it fails.
    PendingCharge,
    Attempt,
    Authorization,
    CaptureOrCancellation,
    /// What presupposes the capture: its failure, the release of the rest, or a new refund.
    AfterCapture,
    /// A running total follows the refunds that it counts.
    RefundTotal,
    RefundFailure,
    Dispute,
    /// A status that we do not know goes last, where it leaves the row in doubt.
    Unknown,
    /// A person has seen all the rest.
    Resolution,
}

/// The order of what is said of one captured amount.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CaptureStep {
    Announced,
    MoreMayFollow,
    Over,
}

impl From<PaymentClaim> for PaymentState {
    fn from(claim: PaymentClaim) -> Self {
        match claim {
            Claim::Pending => Self::Pending,
            Claim::Authorized | Claim::ShowsHold => Self::Authorized,
            Claim::Captured | Claim::ShowsCapture => Self::Captured,
            Claim::PartiallyRefunded => Self::PartiallyRefunded,
            Claim::Refunded => Self::Refunded,
            Claim::Failed => Self::Failed,
            Claim::Canceled | Claim::Released => Self::Canceled,
        }
    }
}

impl PaymentState {
    /// Money was taken, even if it has gone back since.
    pub fn is_paid(self) -> bool {
        matches!(self, Self::Captured | Self::PartiallyRefunded | Self::Refunded)
    }
}
