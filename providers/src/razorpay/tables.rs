//! From Razorpay's documentation of webhooks and entities.

use hookfold_machines::lifecycle::{
    CheckoutState, DisputeState, InvoiceState, PaymentClaim, PayoutState, RefundState, SubscriptionState,
};

use crate::audit::{EventTypes, Statuses, read, unknown, untracked};

/// The entity that an event is about. A payment or an order beside it is read too.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    Payment,
    Refund,
    Dispute,
    Subscription,
    Invoice,
    /// Or a payment link. If the event holds a payment, it is about that.
    Order,
    Settlement,
}

pub(crate) const EVENTS: EventTypes<Subject> = EventTypes(&[
    read("payment.", "pending authorized captured failed", Subject::Payment, "Payment"),
    read(
        "payment.dispute.",
        "created action_required under_review won lost closed",
        Subject::Dispute,
        "Dispute and payment",
    ),
    unknown("payment.dispute.", Subject::Dispute),
    untracked("", "payment.downtime. payout.downtime.", "It is about an outage"),
    unknown("payment.", Subject::Payment),
    read("order.", "created placed paid expired", Subject::Order, "Checkout and payment"),
    untracked("order.", "notification.", "It is a notice before a debit"),
    unknown("order.", Subject::Order),
    read("payment_link.", "paid partially_paid cancelled expired", Subject::Order, "Checkout and payment"),
    unknown("payment_link.", Subject::Order),
    read("", "qr_code.credited virtual_account.credited", Subject::Payment, "Payment"),
    read("refund.", "created processed failed speed_changed", Subject::Refund, "Refund and payment"),
    unknown("refund.", Subject::Refund),
    read(
        "subscription.",
        "authenticated activated charged completed updated pending halted paused resumed cancelled",
        Subject::Subscription,
        "Subscription, and any payment",
    ),
    unknown("subscription.", Subject::Subscription),
    read("invoice.", "paid partially_paid expired", Subject::Invoice, "Invoice, and any payment"),
    unknown("invoice.", Subject::Invoice),
    read("settlement.", "processed", Subject::Settlement, "Payout"),
    unknown("settlement.", Subject::Settlement),
    untracked("", "qr_code. virtual_account. token.", "It is about a way to pay"),
    untracked("", "transfer.", "It is the merchant's money, after the sale"),
    untracked("", "payout. payout_link. transaction. fund_account. banking_accounts.", "It is about RazorpayX banking"),
    untracked("", "account. product.", "It is about an account"),
    untracked("", "fulfillment.", "It is about delivery"),
]);

pub(crate) const PAYMENT: Statuses<PaymentClaim> = Statuses {
    object: "Payment",
    rows: &[
        ("created pending", PaymentClaim::Pending, ""),
        ("authorized", PaymentClaim::Authorized, ""),
        ("failed", PaymentClaim::Failed, "It may still be authorized late"),
        ("captured", PaymentClaim::ShowsCapture, ""),
        ("refunded", PaymentClaim::Refunded, "`canceled` if it was never captured, and then it has no refund"),
    ],
};

pub(crate) const REFUND: Statuses<RefundState> = Statuses {
    object: "Refund",
    rows: &[
        ("pending", RefundState::Pending, ""),
        ("processed", RefundState::Succeeded, ""),
        ("failed reversed", RefundState::Failed, ""),
    ],
};

pub(crate) const DISPUTE: Statuses<DisputeState> = Statuses {
    object: "Dispute",
    rows: &[
        ("open", DisputeState::Open, "No money is taken before a loss"),
        ("under_review", DisputeState::UnderReview, ""),
        ("won", DisputeState::Won, "Arbitration can undo it"),
        ("lost", DisputeState::Lost, "`amount_lost` is its `amount_deducted`"),
        ("closed", DisputeState::Closed, ""),
    ],
};

pub(crate) const SUBSCRIPTION: Statuses<SubscriptionState> = Statuses {
    object: "Subscription",
    rows: &[
        ("created", SubscriptionState::Incomplete, ""),
        ("authenticated", SubscriptionState::Incomplete, "`trialing` until `start_at`, if that is in the future"),
        ("active resumed", SubscriptionState::Active, ""),
        ("pending", SubscriptionState::PastDue, ""),
        ("halted", SubscriptionState::Unpaid, ""),
        ("paused", SubscriptionState::Paused, ""),
        ("cancelled", SubscriptionState::Canceled, ""),
        ("completed expired", SubscriptionState::Expired, ""),
    ],
};

pub(crate) const INVOICE: Statuses<InvoiceState> = Statuses {
    object: "Invoice",
    rows: &[
        ("draft", InvoiceState::Draft, ""),
        ("issued partially_paid", InvoiceState::Open, ""),
        ("paid", InvoiceState::Paid, ""),
        ("cancelled expired", InvoiceState::Void, ""),
        ("deleted", InvoiceState::Deleted, ""),
    ],
};

pub(crate) const ORDER: Statuses<CheckoutState> = Statuses {
    object: "Order, payment link",
    rows: &[
        ("created issued attempted partially_paid", CheckoutState::Open, ""),
        ("placed", CheckoutState::Completed, "Cash on delivery"),
        ("paid refunded", CheckoutState::Paid, ""),
        ("cancelled expired", CheckoutState::Expired, ""),
    ],
};

pub(crate) const SETTLEMENT: Statuses<PayoutState> = Statuses {
    object: "Settlement",
    rows: &[
        ("created", PayoutState::Pending, ""),
        ("processed", PayoutState::Paid, "It can take three more hours to reach the bank"),
        ("failed", PayoutState::Failed, ""),
    ],
};
