//! The steps of one object: a payment's own, or one of its charges. `payment/machine.rs` adds the objects up.

use serde::{Deserialize, Serialize};
use statig::prelude::*;

use super::{Rejection, Verdict, reject};
use PaymentInput as Input;

/// What an event claims about a payment or one of its charges. The two `Shows` inputs come from
/// snapshots, which may only restate what is known; the others claim a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PaymentInput {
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

pub struct PaymentMachine;

lifecycle! {
    PaymentMachine takes PaymentInput;
    states PaymentState { Pending, Authorized, Captured, PartiallyRefunded, Refunded, Failed, Canceled }
    implied { PartiallyRefunded => Captured, Refunded => Captured }
    back { Captured | PartiallyRefunded | Refunded => Pending | Failed }
    late { PartiallyRefunded, Refunded }
}

#[state_machine(initial = "State::pending()")]
impl PaymentMachine {
    /// No money has moved, so anything can still happen. `failed` belongs here: the buyer may try again.
    #[superstate]
    fn unpaid(event: &PaymentInput) -> Outcome<State> {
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
    fn paid(context: &mut Verdict, event: &PaymentInput) -> Outcome<State> {
        match event {
            Input::Captured | Input::Released => Handled,
            Input::ShowsCapture => Transition(State::captured()),
            Input::PartiallyRefunded => Transition(State::partially_refunded()),
            Input::Refunded => Transition(State::refunded()),
            Input::Pending | Input::Authorized | Input::ShowsHold => reject(context, Rejection::AttemptAfterCapture),
            Input::Failed => reject(context, Rejection::FailureAfterCapture),
            Input::Canceled => reject(context, Rejection::CancelAfterCapture),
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
    fn refunded(context: &mut Verdict, event: &PaymentInput) -> Outcome<State> {
        match event {
            Input::Captured => reject(context, Rejection::CaptureAfterFullRefund),
            _ => Super,
        }
    }

    #[state]
    fn canceled(context: &mut Verdict, event: &PaymentInput) -> Outcome<State> {
        match event {
            Input::Canceled | Input::Released | Input::ShowsHold => Handled,
            Input::Pending | Input::Authorized | Input::Failed => reject(context, Rejection::AttemptAfterCancel),
            Input::Captured | Input::ShowsCapture | Input::PartiallyRefunded | Input::Refunded => {
                reject(context, Rejection::CaptureAfterCancel)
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

impl From<PaymentInput> for PaymentState {
    fn from(input: PaymentInput) -> Self {
        match input {
            Input::Pending => Self::Pending,
            Input::Authorized | Input::ShowsHold => Self::Authorized,
            Input::Captured | Input::ShowsCapture => Self::Captured,
            Input::PartiallyRefunded => Self::PartiallyRefunded,
            Input::Refunded => Self::Refunded,
            Input::Failed => Self::Failed,
            Input::Canceled | Input::Released => Self::Canceled,
        }
    }
}

impl PaymentState {
    /// Money was taken, even if it has gone back since.
    pub fn is_paid(self) -> bool {
        matches!(self, Self::Captured | Self::PartiallyRefunded | Self::Refunded)
    }
}
