//! The built-in kinds. Each also has the columns in `Description::COMMON`.
//!
//! Facts are stored under these names, so a column is never renamed or retyped, and a new one is `added`.

use super::{
    column::{
        BuiltIn,
        Link::{Owner, Parent, Peer},
    },
    handle::{Key, Kind, Machine},
};
use crate::{
    Id,
    evidence::{Capture, DisputeStage, Loss, RefundTotal, Remark, Repayment, Reversal},
    lifecycle::{
        BalanceEntryMachine, CheckoutMachine, DisputeMachine, InvoiceMachine, PaymentMachine, PayoutMachine,
        RefundMachine, SubscriptionMachine,
    },
};

kind! {
    /// A payment, or one of its charges.
    Payment in "payments" follows PaymentMachine {
        currency: Currency .expected().lasting(),
        amount: Money .headline().lasting(),
        amount_captured: Money,
        amount_refunded: Money .rises(),
        customer_id: Id .lasting().customer(),
        failure_code: Text,
        dispute_state: Text .derived(),
        subscription_id: Id .added().lasting().links(Owner(BuiltIn::Subscription)),
        source_transfer_id: Id .added().lasting(),
        fee: SignedMoney .added().lasting(),
        fee_currency: Currency .added().lasting(),
        fee_exponent: Exponent .added().lasting(),
    }
    .built_in(BuiltIn::Payment)
    + evidence { capture: Capture, refund_total: RefundTotal, reversal: Reversal, remark: Remark }
}

kind! {
    Refund in "refunds" follows RefundMachine {
        currency: Currency .expected().lasting(),
        amount: Money .headline().lasting(),
        payment_id: Id .derived().links(Parent(BuiltIn::Payment)),
    }
    .built_in(BuiltIn::Refund)
    + evidence { repayment: Repayment }
}

kind! {
    Dispute in "disputes" follows DisputeMachine {
        currency: Currency .expected().lasting(),
        amount: Money .headline().lasting(),
        reason: Text .lasting(),
        respond_by: Time,
        payment_id: Id .derived().links(Parent(BuiltIn::Payment)),
        amount_lost: Money .added(),
    }
    .built_in(BuiltIn::Dispute)
    + evidence { dispute_stage: DisputeStage, loss: Loss, reversal: Reversal }
}

kind! {
    Subscription in "subscriptions" follows SubscriptionMachine {
        customer_id: Id .lasting().customer(),
        plan_id: Id .lasting(),
        quantity: Count,
        items: Items,
        currency: Currency .expected().lasting(),
        monthly_amount: Money .monthly(),
        current_period_end: Time .lasting(),
        trial_end: Time .lasting(),
        cancel_at_period_end: Boolean,
        cancel_at: Time,
        ended_at: Time,
        collection_paused: Boolean .added().lasting(),
        pause_at: Time .added(),
    }
    .built_in(BuiltIn::Subscription)
}

kind! {
    /// One that is free or deleted has no currency.
    Invoice in "invoices" follows InvoiceMachine {
        customer_id: Id .lasting().customer(),
        subscription_id: Id .lasting().links(Owner(BuiltIn::Subscription)),
        payment_ids: Ids .accumulated().links(Peer(BuiltIn::Payment)),
        currency: Currency,
        attempt_count: Count .rises(),
        amount_due: Money .headline(),
        amount_paid: Money .rises(),
        billing_reason: Text,
        next_attempt_at: Time,
        paid_at: Time,
        period_start: Time,
        period_end: Time,
        subtotal: SignedMoney .added().lasting(),
        discount: SignedMoney .added().lasting(),
        tax: SignedMoney .added().lasting(),
        total: SignedMoney .added().lasting(),
        country: Text .added().lasting(),
        payment_failed: Boolean .added().lasting(),
        lines_complete: Boolean .added().derived(),
    }
    .built_in(BuiltIn::Invoice)
    + evidence { reversal: Reversal }
}

kind! {
    Checkout in "checkouts" follows CheckoutMachine {
        customer_id: Id .lasting().customer(),
        payment_id: Id .links(Peer(BuiltIn::Payment)),
        subscription_id: Id .links(Peer(BuiltIn::Subscription)),
        currency: Currency,
        amount: Money .headline().lasting(),
        mode: Text .added().lasting(),
        line_items: Json .added().derived(),
    }
    .built_in(BuiltIn::Checkout)
    + evidence { capture: Capture, reversal: Reversal }
}

kind! {
    /// Money that the provider sends to the merchant's bank.
    Payout in "payouts" follows PayoutMachine {
        currency: Currency .expected().lasting(),
        amount: SignedMoney .headline().lasting(),
        arrives_at: Time .lasting(),
        failure_code: Text,
        bank_reference: Text .uncompared().lasting(),
    }
    .built_in(BuiltIn::Payout)
}

kind! {
    /// One change of the merchant's balance at the provider.
    BalanceEntry in "balance_entries" follows BalanceEntryMachine {
        category: Text .uncompared().lasting(),
        provider_type: Text .uncompared().lasting(),
        currency: Currency .lasting(),
        gross: SignedMoney .lasting(),
        fee: SignedMoney .lasting(),
        net: SignedMoney .headline().lasting(),
        payment_id: Id .derived().links(Parent(BuiltIn::Payment)),
        charge_id: Id .uncompared().lasting(),
        refund_id: Id .uncompared().lasting().links(Owner(BuiltIn::Refund)),
        dispute_id: Id .uncompared().lasting().links(Owner(BuiltIn::Dispute)),
        payout_id: Id .uncompared().lasting().links(Owner(BuiltIn::Payout)),
        withheld_tax: SignedMoney .added().lasting(),
    }
    .built_in(BuiltIn::BalanceEntry)
    .unannounced()
}

impl Kind {
    pub const PAYMENT: Self = Payment::KIND;
    pub const REFUND: Self = Refund::KIND;
    pub const DISPUTE: Self = Dispute::KIND;
    pub const SUBSCRIPTION: Self = Subscription::KIND;
    pub const INVOICE: Self = Invoice::KIND;
    pub const CHECKOUT: Self = Checkout::KIND;
    pub const PAYOUT: Self = Payout::KIND;
    pub const BALANCE_ENTRY: Self = BalanceEntry::KIND;

    pub const BUILT_IN: &[Self] = &[
        Self::PAYMENT,
        Self::REFUND,
        Self::DISPUTE,
        Self::SUBSCRIPTION,
        Self::INVOICE,
        Self::CHECKOUT,
        Self::PAYOUT,
        Self::BALANCE_ENTRY,
    ];
}

impl From<BuiltIn> for Kind {
    fn from(kind: BuiltIn) -> Self {
        match kind {
            BuiltIn::Payment => Self::PAYMENT,
            BuiltIn::Refund => Self::REFUND,
            BuiltIn::Dispute => Self::DISPUTE,
            BuiltIn::Subscription => Self::SUBSCRIPTION,
            BuiltIn::Invoice => Self::INVOICE,
            BuiltIn::Checkout => Self::CHECKOUT,
            BuiltIn::Payout => Self::PAYOUT,
            BuiltIn::BalanceEntry => Self::BALANCE_ENTRY,
        }
    }
}

impl Key {
    pub(crate) fn payment(id: &Id) -> Self {
        Self { kind: Kind::PAYMENT, id: id.clone() }
    }
}
