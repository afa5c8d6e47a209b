//! From the event tables of GoCardless's API reference, and the statuses in its Node SDK.

use hookfold_machines::lifecycle::{DisputeState, PaymentClaim, PayoutState, RefundState, SubscriptionState};

use crate::{
    Ignored,
    audit::{EventTypes, Statuses, ignored, read, unknown, untracked},
};

/// `None` is a state that we do not know.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Payment(Option<PaymentClaim>),
    Chargeback(DisputeState),
    ChargebackSettled,
    LateFailureSettled,
    Refund(Option<RefundState>),
    RefundSettled,
    Subscription(Option<SubscriptionState>),
    PaymentOfSubscription,
    PaymentOfBillingRequest,
    Payout(Option<PayoutState>),
}

use Action::{Chargeback, Payment, Payout, Refund, Subscription};

pub(crate) const EVENTS: EventTypes<Action> = EventTypes(&[
    read(
        "payments.",
        "created customer_approval_granted resubmission_requested submitted",
        Payment(Some(PaymentClaim::Pending)),
        "Payment `pending`",
    ),
    read("payments.", "confirmed", Payment(Some(PaymentClaim::Captured)), "Payment `captured`"),
    read(
        "payments.",
        "paid_out",
        Payment(Some(PaymentClaim::ShowsCapture)),
        "Payment `captured`, at some earlier time, and a balance entry",
    ),
    read(
        "payments.",
        "failed",
        Payment(Some(PaymentClaim::Failed)),
        "Payment `failed`, even after `captured`. It can be tried again",
    ),
    read(
        "payments.",
        "cancelled customer_approval_denied",
        Payment(Some(PaymentClaim::Canceled)),
        "Payment `canceled`",
    ),
    read("payments.", "charged_back", Chargeback(DisputeState::Lost), "Dispute `lost`, for the whole payment"),
    read(
        "payments.",
        "chargeback_settled",
        Action::ChargebackSettled,
        "The same, unless it is known already, and a balance entry",
    ),
    read("payments.", "chargeback_cancelled", Chargeback(DisputeState::Won), "Dispute `won`"),
    read(
        "payments.",
        "late_failure_settled",
        Action::LateFailureSettled,
        "A balance entry, and a fetch. The payment keeps its state, since it may have been collected again",
    ),
    ignored("payments.", "surcharge_fee_debited", Ignored::NoChange, "It is a fee"),
    unknown("payments.", Payment(None)),
    read("refunds.", "created", Refund(Some(RefundState::Pending)), "Refund `pending`"),
    read("refunds.", "paid", Refund(Some(RefundState::Succeeded)), "Refund `succeeded`"),
    read(
        "refunds.",
        "refund_settled",
        Action::RefundSettled,
        "A `pending` refund is `succeeded`. Also a balance entry",
    ),
    read("refunds.", "failed funds_returned", Refund(Some(RefundState::Failed)), "Refund `failed`"),
    unknown("refunds.", Refund(None)),
    read(
        "subscriptions.",
        "created customer_approval_granted resumed",
        Subscription(Some(SubscriptionState::Active)),
        "Subscription `active`",
    ),
    read("subscriptions.", "paused", Subscription(Some(SubscriptionState::Paused)), "Subscription `paused`"),
    read(
        "subscriptions.",
        "cancelled customer_approval_denied",
        Subscription(Some(SubscriptionState::Canceled)),
        "Subscription `canceled`",
    ),
    read("subscriptions.", "finished", Subscription(Some(SubscriptionState::Expired)), "Subscription `expired`"),
    read("subscriptions.", "payment_created", Action::PaymentOfSubscription, "Gives the payment its `subscription_id`"),
    ignored("subscriptions.", "amended", Ignored::ThinEvent, "It does not say the new amount, and causes a fetch"),
    ignored(
        "subscriptions.",
        "scheduled_pause scheduled_pause_cancelled scheduled_resume",
        Ignored::NoChange,
        "Nothing has changed yet",
    ),
    unknown("subscriptions.", Subscription(None)),
    read(
        "billing_requests.",
        "fulfilled",
        Action::PaymentOfBillingRequest,
        "Gives the payment its `customer_id` and `reference`. It is no proof of payment",
    ),
    read("payouts.", "paid paid_again fx_rate_confirmed", Payout(Some(PayoutState::Paid)), "Payout `paid`"),
    ignored("payouts.", "tax_exchange_rates_confirmed", Ignored::NoChange, "It is about the tax on fees"),
    unknown("payouts.", Payout(None)),
    untracked("", "billing_requests. payer_authorisations.", "It is a step of the payer's set-up"),
    untracked("", "mandates. instalment_schedules.", "Each payment that it affects has an event of its own"),
    untracked("", "outbound_payments. payment_account_transactions.", "It is the merchant's own money"),
    untracked("", "creditors. customers. organisations. scheme_identifiers. exports.", "It is about the account"),
]);

pub(crate) const PAYMENT: Statuses<PaymentClaim> = Statuses {
    object: "Fetched payment",
    rows: &[
        ("pending_customer_approval pending_submission submitted", PaymentClaim::Pending, ""),
        ("confirmed paid_out", PaymentClaim::ShowsCapture, ""),
        ("charged_back", PaymentClaim::ShowsCapture, "With a dispute that is `lost`"),
        ("failed", PaymentClaim::Failed, ""),
        ("cancelled customer_approval_denied", PaymentClaim::Canceled, ""),
    ],
};

pub(crate) const REFUND: Statuses<RefundState> = Statuses {
    object: "Fetched refund",
    rows: &[
        ("created pending_submission submitted", RefundState::Pending, ""),
        ("paid", RefundState::Succeeded, ""),
        ("failed bounced funds_returned", RefundState::Failed, ""),
        ("cancelled", RefundState::Canceled, ""),
    ],
};

pub(crate) const SUBSCRIPTION: Statuses<SubscriptionState> = Statuses {
    object: "Fetched subscription",
    rows: &[
        ("pending_customer_approval", SubscriptionState::Incomplete, ""),
        ("active", SubscriptionState::Active, ""),
        ("paused", SubscriptionState::Paused, ""),
        ("cancelled customer_approval_denied", SubscriptionState::Canceled, ""),
        ("finished", SubscriptionState::Expired, ""),
    ],
};

pub(crate) const PAYOUT: Statuses<PayoutState> = Statuses {
    object: "Fetched payout",
    rows: &[
        ("pending", PayoutState::Pending, "Also while it is exchanged into another currency"),
        ("paid", PayoutState::Paid, ""),
        ("bounced", PayoutState::Failed, ""),
    ],
};
