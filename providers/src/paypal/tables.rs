//! The statuses are from PayPal's OpenAPI documents. Those list no events, so these are from its page of event names.

use hookfold_machines::lifecycle::{
    CheckoutState, DisputeState, InvoiceState, PaymentClaim, RefundState, SubscriptionState,
};

use crate::audit::{EventTypes, Statuses, read, unknown, untracked};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Authorization,
    /// Or a sale, in the first generation.
    Capture,
    Refund,
    Reversal,
    /// Under a payment's prefix, a new event may as well hold a refund. So its status is not read.
    UnknownOfPayment,
    Dispute,
    Subscription,
    Invoice,
    Order,
    FailedOrder,
}

pub(crate) const EVENTS: EventTypes<Shape> = EventTypes(&[
    read(
        "PAYMENT.CAPTURE.",
        "PENDING COMPLETED DECLINED DENIED",
        Shape::Capture,
        "Payment, and the checkout of its order",
    ),
    read("PAYMENT.CAPTURE.", "REFUNDED", Shape::Refund, "Refund"),
    read("PAYMENT.CAPTURE.", "REVERSED", Shape::Reversal, "Refund. With a chargeback, it is that dispute's money"),
    unknown("PAYMENT.CAPTURE.", Shape::UnknownOfPayment),
    read(
        "PAYMENT.SALE.",
        "PENDING COMPLETED DENIED",
        Shape::Capture,
        "Payment. It makes a `trialing` or `past_due` subscription `active`",
    ),
    read("PAYMENT.SALE.", "REFUNDED", Shape::Refund, "Refund"),
    read("PAYMENT.SALE.", "REVERSED", Shape::Reversal, "As for a capture"),
    unknown("PAYMENT.SALE.", Shape::UnknownOfPayment),
    read(
        "PAYMENT.AUTHORIZATION.",
        "CREATED VOIDED REAUTHORIZED",
        Shape::Authorization,
        "Payment, and the checkout of its order",
    ),
    unknown("PAYMENT.AUTHORIZATION.", Shape::UnknownOfPayment),
    read("PAYMENT.REFUND.", "PENDING COMPLETED FAILED DENIED", Shape::Refund, "Refund"),
    unknown("PAYMENT.REFUND.", Shape::Refund),
    read("CUSTOMER.DISPUTE.", "CREATED UPDATED RESOLVED", Shape::Dispute, "Dispute"),
    unknown("CUSTOMER.DISPUTE.", Shape::Dispute),
    read(
        "BILLING.SUBSCRIPTION.",
        "CREATED ACTIVATED UPDATED SUSPENDED RE-ACTIVATED CANCELLED EXPIRED PAYMENT.FAILED",
        Shape::Subscription,
        "Subscription",
    ),
    unknown("BILLING.SUBSCRIPTION.", Shape::Subscription),
    read("INVOICING.INVOICE.", "CREATED UPDATED SCHEDULED PAID REFUNDED CANCELLED", Shape::Invoice, "Invoice"),
    unknown("INVOICING.INVOICE.", Shape::Invoice),
    read(
        "CHECKOUT.ORDER.",
        "APPROVED COMPLETED PROCESSED SAVED VOIDED",
        Shape::Order,
        "Checkout, and the payments inside it",
    ),
    read("CHECKOUT.", "ORDER.DECLINED PAYMENT-APPROVAL.REVERSED", Shape::FailedOrder, "Checkout `failed`"),
    unknown("CHECKOUT.ORDER.", Shape::Order),
    untracked(
        "",
        "PAYMENTS.PAYMENT.CREATED CHECKOUT.CHECKOUT.BUYER-APPROVED CHECKOUT.PAYMENT-RESOURCE. PAYMENT.ORDER.",
        "The money comes with a sale, an authorization or a capture",
    ),
    untracked("", "RISK.DISPUTE.CREATED", "`CUSTOMER.DISPUTE.CREATED` has replaced it"),
    untracked("PAYMENT.", "PAYOUTSBATCH. PAYOUTS-ITEM. REFERENCED-PAYOUT-ITEM.", "It is money that the merchant sends"),
    untracked("", "BILLING.PLAN. CATALOG.", "It is about the catalog"),
    untracked("", "VAULT. PAYMENT-TOKENIZATION.", "It saves a way to pay, and takes nothing"),
    untracked(
        "",
        "IDENTITY. MERCHANT. CUSTOMER.ACCOUNT-LIMITATION. CUSTOMER.ACCOUNT-ENTITIES. CUSTOMER.MANAGED-ACCOUNT.
         CUSTOMER.MERCHANT-INTEGRATION.",
        "It is about an account",
    ),
]);

pub(crate) const PAYMENT: Statuses<PaymentClaim> = Statuses {
    object: "Authorization, capture, sale",
    rows: &[
        ("PENDING", PaymentClaim::Pending, "Even after `captured`, when PayPal holds the money"),
        ("CREATED AUTHORIZED", PaymentClaim::Authorized, ""),
        ("CAPTURED PARTIALLY_CAPTURED", PaymentClaim::ShowsHold, "The money is on the capture's row"),
        // It says so again when a hold on the money is lifted, which may follow a refund.
        ("COMPLETED", PaymentClaim::ShowsCapture, ""),
        ("PARTIALLY_REFUNDED", PaymentClaim::PartiallyRefunded, ""),
        ("REFUNDED", PaymentClaim::Refunded, ""),
        ("DENIED DECLINED FAILED", PaymentClaim::Failed, ""),
        ("VOIDED EXPIRED", PaymentClaim::Canceled, "It stays `authorized` if part was captured"),
    ],
};

pub(crate) const REFUND: Statuses<RefundState> = Statuses {
    object: "Refund, reversal",
    rows: &[
        ("PENDING", RefundState::Pending, ""),
        ("COMPLETED", RefundState::Succeeded, ""),
        ("FAILED", RefundState::Failed, ""),
        ("CANCELLED", RefundState::Canceled, ""),
    ],
};

pub(crate) const DISPUTE: Statuses<DisputeState> = Statuses {
    object: "Dispute",
    rows: &[
        ("OPEN WAITING_FOR_SELLER_RESPONSE", DisputeState::Open, "An `INQUIRY` takes no money"),
        ("WAITING_FOR_BUYER_RESPONSE UNDER_REVIEW", DisputeState::UnderReview, ""),
    ],
};

pub(crate) const OUTCOME: Statuses<DisputeState> = Statuses {
    object: "Outcome of a `RESOLVED` dispute",
    rows: &[
        (
            "RESOLVED_BUYER_FAVOUR ACCEPTED",
            DisputeState::Lost,
            "`amount_lost` is its `amount_refunded`, less the refunds that settled it",
        ),
        ("RESOLVED_SELLER_FAVOUR CANCELED_BY_BUYER DENIED", DisputeState::Won, "Any outcome can be appealed"),
        ("RESOLVED_WITH_PAYOUT NONE", DisputeState::Closed, ""),
    ],
};

pub(crate) const SUBSCRIPTION: Statuses<SubscriptionState> = Statuses {
    object: "Subscription, agreement",
    rows: &[
        ("APPROVAL_PENDING APPROVED PENDING", SubscriptionState::Incomplete, ""),
        ("ACTIVE", SubscriptionState::Active, "`trialing` in a free trial, and `past_due` after a failed payment"),
        ("SUSPENDED", SubscriptionState::Paused, ""),
        ("CANCELLED CANCELED", SubscriptionState::Canceled, ""),
        ("EXPIRED", SubscriptionState::Expired, ""),
    ],
};

pub(crate) const INVOICE: Statuses<InvoiceState> = Statuses {
    object: "Invoice",
    rows: &[
        ("DRAFT SCHEDULED", InvoiceState::Draft, ""),
        ("SENT UNPAID PAYMENT_PENDING PARTIALLY_PAID", InvoiceState::Open, ""),
        ("PAID MARKED_AS_PAID", InvoiceState::Paid, "A payment that was recorded by hand can be undone"),
        ("PARTIALLY_REFUNDED REFUNDED MARKED_AS_REFUNDED", InvoiceState::Paid, "`open` if only part was ever paid"),
        ("CANCELLED", InvoiceState::Void, ""),
    ],
};

pub(crate) const ORDER: Statuses<CheckoutState> = Statuses {
    object: "Order",
    rows: &[
        ("CREATED PAYER_ACTION_REQUIRED", CheckoutState::Open, ""),
        (
            "APPROVED SAVED PENDING_APPROVAL PARTIALLY_COMPLETED COMPLETED",
            CheckoutState::Completed,
            "Only a completed capture of each unit makes it `paid`. If all are denied, it is `failed` until another is tried",
        ),
        ("VOIDED FAILED", CheckoutState::Failed, ""),
    ],
};
