//! From stripe-python 17.2, with the names that older API versions had.

use hookfold_machines::{
    Occasion::{self, Created, Step, Update},
    lifecycle::{
        BalanceEntryState, CheckoutState, DisputeState, InvoiceState, PaymentClaim, PayoutState, RefundState,
        SubscriptionState,
    },
};

use crate::{
    Ignored,
    audit::{EventTypes, Statuses, ignored, read, unknown, untracked},
};

/// The object's own tag says what it is. The type says only whether the object has just entered its status.
pub(crate) const EVENTS: EventTypes<Occasion> = EventTypes(&[
    read("payment_intent.", "created", Created, "Payment, new"),
    read(
        "payment_intent.",
        "requires_action processing amount_capturable_updated payment_failed succeeded canceled",
        Step,
        "Payment, a step",
    ),
    read("payment_intent.", "partially_funded", Update, "Payment, an update"),
    unknown("payment_intent.", Update),
    read("charge.", "pending succeeded failed captured expired refunded", Step, "Payment, a step of a charge"),
    read("charge.", "updated", Update, "Payment, an update of a charge"),
    read("charge.dispute.", "created", Created, "Dispute, new"),
    read("charge.dispute.", "closed", Step, "Dispute, a step"),
    read("charge.dispute.", "updated funds_withdrawn funds_reinstated", Update, "Dispute, an update"),
    read("charge.refund.", "updated", Update, "Refund, an update"),
    unknown("charge.", Update),
    read("payment.", "created", Created, "Payment: a connected account's side of a transfer"),
    read("refund.", "created", Created, "Refund, new"),
    read("refund.", "failed", Step, "Refund, a step"),
    read("refund.", "updated", Update, "Refund, an update"),
    unknown("refund.", Update),
    read("customer.subscription.", "created", Created, "Subscription, new"),
    read("customer.subscription.", "deleted paused resumed", Step, "Subscription, a step"),
    read(
        "customer.subscription.",
        "updated trial_will_end pending_update_applied pending_update_expired",
        Update,
        "Subscription, an update",
    ),
    unknown("customer.subscription.", Update),
    read("invoice.", "created", Created, "Invoice, new"),
    read("invoice.", "finalized paid payment_succeeded marked_uncollectible voided deleted", Step, "Invoice, a step"),
    read(
        "invoice.",
        "updated finalization_failed sent overpaid overdue will_be_due
         payment_failed payment_action_required payment_attempt_required",
        Update,
        "Invoice, an update",
    ),
    ignored("invoice.", "upcoming", Ignored::ObjectWithoutId, "It is a preview"),
    unknown("invoice.", Update),
    read("invoice_payment.", "paid", Step, "Links an invoice to its payment"),
    read(
        "checkout.session.",
        "completed expired async_payment_succeeded async_payment_failed",
        Step,
        "Checkout, a step",
    ),
    unknown("checkout.session.", Update),
    read("payout.", "created", Created, "Payout, new"),
    read("payout.", "paid failed canceled", Step, "Payout, a step"),
    read("payout.", "updated reconciliation_completed", Update, "Payout, an update"),
    unknown("payout.", Update),
    untracked(
        "",
        "credit_note. invoiceitem. quote. subscription_schedule. review. radar. source. terminal. three_d_secure.",
        "Its effect on money comes in an event above",
    ),
    untracked("", "setup_intent. payment_method. mandate.", "It saves a way to pay, and takes nothing"),
    untracked(
        "",
        "transfer. topup. application_fee. balance. balance_settings. reserve.",
        "It is the merchant's money, after the sale",
    ),
    untracked("", "cash_balance. customer_cash_balance_transaction. billing.", "A customer's balance is no sale yet"),
    untracked("", "customer. entitlements. billing_portal. identity. financial_connections.", "It is about a customer"),
    untracked(
        "",
        "product. price. plan. coupon. promotion_code. payment_link. tax. tax_rate.",
        "It is about the catalog",
    ),
    untracked(
        "",
        "issuing_authorization. issuing_card. issuing_cardholder. issuing_dispute. issuing_personalization_design.
         issuing_token. issuing_transaction. treasury. climate.",
        "It is about another of Stripe's products",
    ),
    untracked(
        "",
        "account. person. capability. apps. file. reporting. sigma. test_helpers. ping",
        "It is about the account",
    ),
]);

pub(crate) const INTENT: Statuses<PaymentClaim> = Statuses {
    object: "PaymentIntent",
    rows: &[
        ("requires_payment_method requires_source", PaymentClaim::Pending, "`failed` with a `last_payment_error`"),
        ("requires_confirmation requires_action requires_source_action", PaymentClaim::Pending, ""),
        ("processing", PaymentClaim::Pending, "`captured` once part of a multicapture is received"),
        ("requires_capture", PaymentClaim::Authorized, "Likewise"),
        ("canceled", PaymentClaim::Canceled, "Likewise"),
        // An intent never hears of refunds, so this may be old news.
        ("succeeded", PaymentClaim::ShowsCapture, ""),
    ],
};

pub(crate) const CHARGE: Statuses<PaymentClaim> = Statuses {
    object: "Charge",
    rows: &[
        ("pending", PaymentClaim::Pending, "Even with `captured`, which a bank debit has from the start"),
        ("failed", PaymentClaim::Failed, ""),
        (
            "succeeded paid",
            PaymentClaim::ShowsCapture,
            "Without `captured`, `authorized`; and `canceled` if it is also `refunded`, or has expired",
        ),
    ],
};

pub(crate) const REFUND: Statuses<RefundState> = Statuses {
    object: "Refund",
    rows: &[
        ("pending requires_action", RefundState::Pending, ""),
        ("succeeded", RefundState::Succeeded, "Also an old refund with no status"),
        ("failed", RefundState::Failed, ""),
        ("canceled", RefundState::Canceled, ""),
    ],
};

pub(crate) const DISPUTE: Statuses<DisputeState> = Statuses {
    object: "Dispute",
    rows: &[
        ("needs_response warning_needs_response appeal_needs_response", DisputeState::Open, "A warning takes no money"),
        ("under_review warning_under_review appeal_under_review", DisputeState::UnderReview, ""),
        ("won", DisputeState::Won, ""),
        ("lost", DisputeState::Lost, "`amount_lost` is from its `balance_transactions`"),
        ("warning_closed charge_refunded", DisputeState::Closed, ""),
        ("prevented", DisputeState::Closed, "It has an `amount_lost` if the buyer was repaid"),
    ],
};

pub(crate) const SUBSCRIPTION: Statuses<SubscriptionState> = Statuses {
    object: "Subscription",
    rows: &[
        ("incomplete", SubscriptionState::Incomplete, ""),
        ("incomplete_expired", SubscriptionState::Expired, ""),
        ("trialing", SubscriptionState::Trialing, ""),
        ("active", SubscriptionState::Active, "Also with `pause_collection`, which sets `collection_paused`"),
        ("past_due", SubscriptionState::PastDue, ""),
        ("unpaid", SubscriptionState::Unpaid, ""),
        ("paused", SubscriptionState::Paused, ""),
        ("canceled", SubscriptionState::Canceled, ""),
    ],
};

pub(crate) const INVOICE: Statuses<InvoiceState> = Statuses {
    object: "Invoice",
    rows: &[
        ("draft", InvoiceState::Draft, "`deleted` on `invoice.deleted`"),
        ("open", InvoiceState::Open, "Before late 2018 there is no status, and `paid` and `forgiven` tell it"),
        ("paid", InvoiceState::Paid, ""),
        ("uncollectible", InvoiceState::Uncollectible, ""),
        ("void", InvoiceState::Void, ""),
        ("deleted", InvoiceState::Deleted, ""),
    ],
};

pub(crate) const SESSION: Statuses<CheckoutState> = Statuses {
    object: "Checkout Session",
    rows: &[
        ("open", CheckoutState::Open, ""),
        ("expired", CheckoutState::Expired, ""),
        (
            "complete",
            CheckoutState::Paid,
            "While its `payment_status` is `unpaid`, `completed`; or `failed` on `async_payment_failed`",
        ),
    ],
};

pub(crate) const PAYOUT: Statuses<PayoutState> = Statuses {
    object: "Payout",
    rows: &[
        ("pending", PayoutState::Pending, ""),
        ("in_transit", PayoutState::InTransit, ""),
        ("paid", PayoutState::Paid, "It can still fail"),
        ("failed", PayoutState::Failed, ""),
        ("canceled", PayoutState::Canceled, ""),
    ],
};

pub(crate) const BALANCE_TRANSACTION: Statuses<BalanceEntryState> = Statuses {
    object: "Balance transaction",
    rows: &[("pending", BalanceEntryState::Pending, ""), ("available", BalanceEntryState::Available, "")],
};
