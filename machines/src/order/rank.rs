//! What the lifecycles tell about the order of events that share a time.

use crate::{
    Amount, Statement, View,
    details::Payment,
    lifecycle::{
        CheckoutState, DisputeState, InvoiceState, PaymentInput, PaymentState, RefundState, SubscriptionState,
    },
};

/// An unknown status goes last, where it leaves the row in doubt.
const UNKNOWN: u8 = u8::MAX;

/// One-way steps: within one object, a lower rank never follows a higher one. States that can
/// alternate, such as active and past due, share a rank.
pub(super) fn rank(statement: &Statement) -> (u8, Option<(i64, u8)>) {
    let capture = match statement {
        Statement::Payment(snapshot) | Statement::Charge { snapshot, .. } => capture_rank(&snapshot.now),
        _ => None,
    };
    (state_rank(statement), capture)
}

/// The captured amount only grows. At each amount the capture comes first, and a hold is open before it closes.
fn capture_rank(view: &View<Payment>) -> Option<(i64, u8)> {
    view.claimed_state().filter(|state| state.is_paid())?;
    let captured = view.details.amount_captured.map(Amount::get);
    Some(match (view.input, view.details.capture_open) {
        (Some(PaymentInput::Captured), _) => (captured.unwrap_or(0), 0),
        (_, Some(true)) => (captured.unwrap_or(i64::MAX), 1),
        _ => (captured.unwrap_or(i64::MAX), 2),
    })
}

fn state_rank(statement: &Statement) -> u8 {
    let rank = match statement {
        Statement::Payment(snapshot) | Statement::Charge { snapshot, .. } => {
            snapshot.now.claimed_state().map(|state| match state {
                // These speak of a capture, so they follow it.
                PaymentState::Failed if snapshot.may_undo => 4,
                _ if snapshot.now.input == Some(PaymentInput::Released) => 4,
                // A payment can be tried again after a failure; a charge cannot.
                PaymentState::Pending if matches!(statement, Statement::Charge { .. }) => 0,
                PaymentState::Pending | PaymentState::Failed => 1,
                PaymentState::Authorized => 2,
                _ => 3,
            })
        }
        Statement::Refund { snapshot, .. } => snapshot.now.input.map(|state| u8::from(!state.stands())),
        Statement::Dispute { snapshot, .. } => snapshot.now.input.map(|state| u8::from(state == DisputeState::Won)),
        Statement::Subscription(snapshot) => snapshot.now.input.map(|state| match state {
            SubscriptionState::Incomplete => 0,
            SubscriptionState::Canceled | SubscriptionState::Expired => 2,
            _ => 1,
        }),
        Statement::Invoice(snapshot) => snapshot.now.input.map(|state| match state {
            InvoiceState::Draft => 0,
            InvoiceState::Open => 1,
            InvoiceState::Uncollectible => 2,
            InvoiceState::Paid | InvoiceState::Void | InvoiceState::Deleted => 3,
        }),
        Statement::Checkout(snapshot) => snapshot.now.input.map(|state| match state {
            CheckoutState::Open => 0,
            CheckoutState::Completed => 1,
            CheckoutState::Paid | CheckoutState::Failed | CheckoutState::Expired => 2,
        }),
        Statement::Reference { .. } | Statement::InvoicePayment { .. } => None,
    };
    rank.unwrap_or(UNKNOWN)
}

/// Steps and totals that can be undone, but take days to undo. Within a tie they go forwards, unless an
/// event's previous values say otherwise.
pub(super) fn progress(statement: &Statement) -> (u8, [Option<Amount>; 2]) {
    let mut totals = [None; 2];
    let step = match statement {
        Statement::Payment(snapshot) | Statement::Charge { snapshot, .. } => {
            totals = [snapshot.now.details.amount_refunded, None];
            match snapshot.now.claimed_state() {
                Some(PaymentState::Refunded) => 2,
                Some(PaymentState::PartiallyRefunded) => 1,
                _ => 0,
            }
        }
        Statement::Refund { snapshot, .. } => u8::from(snapshot.now.input == Some(RefundState::Succeeded)),
        Statement::Dispute { snapshot, .. } => match snapshot.now.input {
            Some(DisputeState::Open) => 0,
            Some(DisputeState::UnderReview) => 1,
            _ => 2,
        },
        Statement::Invoice(snapshot) => {
            totals = [snapshot.now.details.attempt_count, snapshot.now.details.amount_paid];
            0
        }
        _ => 0,
    };
    (step, totals)
}

/// Orders a payment's *different* objects within one instant: attempts and the capture, then new
/// refunds, then the running totals that count them, then refunds that fail, then disputes.
pub(crate) fn stage(statement: &Statement) -> u8 {
    match statement {
        Statement::Payment(_) | Statement::Charge { .. } if progress(statement).0 > 0 => 5,
        Statement::Payment(_) | Statement::Charge { .. } => state_rank(statement),
        Statement::Refund { .. } if state_rank(statement) == 0 => 4,
        Statement::Refund { .. } => 6,
        _ => 7,
    }
}
