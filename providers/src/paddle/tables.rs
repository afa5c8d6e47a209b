//! From Paddle's OpenAPI document and its Go SDK.

use hookfold_machines::lifecycle::{
    CheckoutState, DisputeState, InvoiceState, PaymentClaim, PayoutState, RefundState, SubscriptionState,
};

use crate::audit::{EventTypes, Statuses, read, unknown, untracked};

#[derive(Clone, Copy)]
pub(crate) enum Entity {
    Transaction,
    Adjustment,
    Subscription,
    Payout,
}

pub(crate) const EVENTS: EventTypes<Entity> = EventTypes(&[
    read(
        "transaction.",
        "created ready billed paid completed past_due payment_failed canceled updated revised",
        Entity::Transaction,
        "Payment and invoice. Also a checkout, if the buyer pays it in one",
    ),
    unknown("transaction.", Entity::Transaction),
    read(
        "adjustment.",
        "created updated",
        Entity::Adjustment,
        "Refund or dispute, by its `action`. A credit moves no money. An unknown action puts the payment in doubt",
    ),
    unknown("adjustment.", Entity::Adjustment),
    read(
        "subscription.",
        "created imported trialing activated updated past_due paused resumed canceled",
        Entity::Subscription,
        "Subscription",
    ),
    unknown("subscription.", Entity::Subscription),
    read("payout.", "created paid", Entity::Payout, "Payout"),
    unknown("payout.", Entity::Payout),
    untracked("", "customer. address. business. payment_method.", "It is about a customer"),
    untracked("", "product. price. discount. discount_group.", "It is about the catalog"),
    untracked("", "api_key. api_key_exposure. client_token. report.", "It is about the account"),
]);

pub(crate) const TRANSACTION: Statuses<PaymentClaim> = Statuses {
    object: "Transaction, as a payment",
    rows: &[
        ("draft ready billed", PaymentClaim::Pending, "Its latest attempt decides, if it has one"),
        ("past_due", PaymentClaim::Failed, "Likewise. It is `pending` if it is collected by hand"),
        // It says so after a refund too.
        ("paid completed", PaymentClaim::ShowsCapture, ""),
        ("canceled", PaymentClaim::Canceled, ""),
    ],
};

pub(crate) const ATTEMPT: Statuses<PaymentClaim> = Statuses {
    object: "Attempt",
    rows: &[
        ("created action_required pending_no_action_required unknown", PaymentClaim::Pending, ""),
        ("authorized authorized_flagged", PaymentClaim::Authorized, ""),
        ("captured", PaymentClaim::Pending, "Until the transaction is paid, since it may be a part"),
        ("error canceled dropped", PaymentClaim::Failed, "The buyer can try again"),
    ],
};

pub(crate) const INVOICE: Statuses<InvoiceState> = Statuses {
    object: "Transaction, as an invoice",
    rows: &[
        ("draft ready", InvoiceState::Draft, ""),
        ("billed past_due", InvoiceState::Open, ""),
        ("paid completed", InvoiceState::Paid, ""),
        ("canceled", InvoiceState::Void, ""),
    ],
};

pub(crate) const CHECKOUT: Statuses<CheckoutState> = Statuses {
    object: "Transaction, as a checkout",
    rows: &[
        ("draft ready billed past_due", CheckoutState::Open, "Also after a failed attempt"),
        ("paid completed", CheckoutState::Paid, ""),
        ("canceled", CheckoutState::Expired, ""),
    ],
};

pub(crate) const REFUND: Statuses<RefundState> = Statuses {
    object: "`refund`",
    rows: &[
        ("pending_approval", RefundState::Pending, ""),
        ("approved", RefundState::Succeeded, ""),
        ("rejected reversed", RefundState::Failed, ""),
    ],
};

pub(crate) const CHARGEBACK: Statuses<DisputeState> = Statuses {
    object: "`chargeback`",
    rows: &[
        ("pending_approval", DisputeState::Open, ""),
        ("approved", DisputeState::Lost, ""),
        ("reversed", DisputeState::Won, ""),
    ],
};

pub(crate) const CHARGEBACK_REVERSE: Statuses<DisputeState> =
    Statuses { object: "`chargeback_reverse`", rows: &[("approved", DisputeState::Won, "")] };

pub(crate) const WARNING: Statuses<DisputeState> = Statuses {
    object: "`chargeback_warning`",
    rows: &[
        ("approved", DisputeState::Lost, "Paddle answers an early alert by repaying the buyer"),
        ("reversed", DisputeState::Closed, ""),
    ],
};

pub(crate) const WARNING_REVERSE: Statuses<DisputeState> =
    Statuses { object: "`chargeback_warning_reverse`", rows: &[("approved", DisputeState::Closed, "")] };

pub(crate) const SUBSCRIPTION: Statuses<SubscriptionState> = Statuses {
    object: "Subscription",
    rows: &[
        ("trialing", SubscriptionState::Trialing, ""),
        ("active", SubscriptionState::Active, "Also until a scheduled pause or cancellation"),
        ("past_due", SubscriptionState::PastDue, ""),
        ("paused", SubscriptionState::Paused, ""),
        ("canceled", SubscriptionState::Canceled, ""),
    ],
};

pub(crate) const PAYOUT: Statuses<PayoutState> = Statuses {
    object: "Payout",
    rows: &[
        ("unpaid", PayoutState::Pending, ""),
        ("paid", PayoutState::Paid, "It usually reaches the bank on the next working day"),
    ],
};
