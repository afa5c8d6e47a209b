//! From Square's OpenAPI document.

use hookfold_machines::lifecycle::{
    CheckoutState, DisputeState, InvoiceState, PaymentClaim, PayoutState, RefundState, SubscriptionState,
};

use crate::audit::{EventTypes, Statuses, read, unknown, untracked};

#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Payment,
    Refund,
    Dispute,
    Subscription,
    Invoice,
    DeletedInvoice,
    Order,
    Payout,
}

pub(crate) const EVENTS: EventTypes<Subject> = EventTypes(&[
    read("payment.", "created updated", Subject::Payment, "Payment, and the checkout of its order"),
    unknown("payment.", Subject::Payment),
    read("refund.", "created updated", Subject::Refund, "Refund. Its own order is no checkout"),
    unknown("refund.", Subject::Refund),
    read(
        "dispute.",
        "created state.updated evidence.created evidence.deleted state.changed evidence.added evidence.removed",
        Subject::Dispute,
        "Dispute",
    ),
    unknown("dispute.", Subject::Dispute),
    read("subscription.", "created updated", Subject::Subscription, "Subscription"),
    unknown("subscription.", Subject::Subscription),
    read(
        "invoice.",
        "created published updated payment_made scheduled_charge_failed refunded canceled",
        Subject::Invoice,
        "Invoice",
    ),
    read("invoice.", "deleted", Subject::DeletedInvoice, "Invoice `deleted`"),
    unknown("invoice.", Subject::Invoice),
    read("order.", "created updated fulfillment.updated", Subject::Order, "Checkout"),
    untracked("order.", "custom_attribute. custom_attribute_definition.", "It is about the merchant's own fields"),
    unknown("order.", Subject::Order),
    read("payout.", "sent paid failed", Subject::Payout, "Payout"),
    unknown("payout.", Subject::Payout),
    untracked("terminal.", "checkout. refund.", "The same money comes as a payment or a refund, under another id"),
    untracked("", "bank_account.", "It is about the merchant's bank account"),
    untracked("", "gift_card. loyalty.", "A purchase of stored value is a payment too"),
    untracked("", "customer. card. booking.", "It is about a customer"),
    untracked("", "catalog. inventory. vendor. transfer_order.", "It is about goods"),
    untracked("", "labor. team_member. job.", "It is about staff"),
    untracked(
        "",
        "location. merchant. oauth. online_checkout. device. terminal.action. webhooks.",
        "It is about the account",
    ),
]);

pub(crate) const PAYMENT: Statuses<PaymentClaim> = Statuses {
    object: "Payment",
    rows: &[
        ("PENDING", PaymentClaim::Pending, ""),
        ("APPROVED", PaymentClaim::Authorized, ""),
        // It says so after a refund too.
        ("COMPLETED", PaymentClaim::ShowsCapture, "An online one makes its order `paid`"),
        ("CANCELED", PaymentClaim::Canceled, ""),
        ("FAILED", PaymentClaim::Failed, ""),
    ],
};

pub(crate) const REFUND: Statuses<RefundState> = Statuses {
    object: "Refund",
    rows: &[
        ("PENDING", RefundState::Pending, ""),
        ("COMPLETED", RefundState::Succeeded, ""),
        ("REJECTED FAILED", RefundState::Failed, ""),
    ],
};

pub(crate) const DISPUTE: Statuses<DisputeState> = Statuses {
    object: "Dispute",
    rows: &[
        ("INQUIRY_EVIDENCE_REQUIRED EVIDENCE_REQUIRED", DisputeState::Open, "An inquiry takes no money"),
        ("INQUIRY_PROCESSING PROCESSING", DisputeState::UnderReview, ""),
        ("INQUIRY_CLOSED", DisputeState::Closed, ""),
        ("WON", DisputeState::Won, ""),
        ("LOST ACCEPTED", DisputeState::Lost, ""),
    ],
};

pub(crate) const SUBSCRIPTION: Statuses<SubscriptionState> = Statuses {
    object: "Subscription",
    rows: &[
        ("PENDING", SubscriptionState::Incomplete, ""),
        ("ACTIVE", SubscriptionState::Active, "Also in a free trial, which no event shows"),
        ("PAUSED DEACTIVATED", SubscriptionState::Paused, "Both can be resumed"),
        ("CANCELED", SubscriptionState::Canceled, ""),
        ("COMPLETED", SubscriptionState::Expired, ""),
    ],
};

pub(crate) const INVOICE: Statuses<InvoiceState> = Statuses {
    object: "Invoice",
    rows: &[
        ("DRAFT", InvoiceState::Draft, ""),
        ("SCHEDULED UNPAID PAYMENT_PENDING PARTIALLY_PAID", InvoiceState::Open, ""),
        ("PAID", InvoiceState::Paid, ""),
        ("PARTIALLY_REFUNDED REFUNDED", InvoiceState::Paid, "`open` if only part was ever paid"),
        ("CANCELED FAILED", InvoiceState::Void, "`FAILED` is a cancellation by Square"),
    ],
};

pub(crate) const ORDER: Statuses<CheckoutState> = Statuses {
    object: "Order",
    rows: &[
        (
            "DRAFT OPEN",
            CheckoutState::Open,
            "A paid order stays `OPEN` until it is fulfilled, and its checkout stays `paid`",
        ),
        ("COMPLETED", CheckoutState::Paid, ""),
        ("CANCELED", CheckoutState::Expired, "Unless it was paid"),
    ],
};

pub(crate) const PAYOUT: Statuses<PayoutState> = Statuses {
    object: "Payout",
    rows: &[("SENT", PayoutState::InTransit, ""), ("PAID", PayoutState::Paid, ""), ("FAILED", PayoutState::Failed, "")],
};
