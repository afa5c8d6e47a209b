//! The built-in kinds. Each also has the columns in `Description::COMMON`.
//!
//! Facts are stored under these names, so a column is never renamed or retyped. A new column is `added`, and
//! not `compared`: it could reorder a tie, and so change the other columns of old rows.

use super::Link::{Customer, Owner, Parent, Peer};
use crate::{
    evidence::{Capture, DisputeStage, Loss, RefundTotal, Remark, Repayment, Reversal},
    lifecycle,
};

kinds! {
    /// A payment, or one of its charges.
    Payment in "payments" follows lifecycle::PaymentMachine {
        currency: Currency .compared().expected().lasting(),
        amount: Money .compared().headline().lasting(),
        amount_captured: Money .compared(),
        amount_refunded: Money .rises(),
        customer_id: Id .compared().lasting().links(Customer),
        failure_code: Text .compared(),
        dispute_state: Text .derived(),
        subscription_id: Id .added().lasting().links(Owner(Kind::Subscription)),
        source_transfer_id: Id .added().lasting(),
        fee: SignedMoney .added().lasting(),
        fee_currency: Currency .added().lasting(),
        fee_exponent: Exponent .added().lasting(),
    }
    + evidence { capture: Capture, refund_total: RefundTotal, reversal: Reversal, remark: Remark }

    Refund in "refunds" follows lifecycle::RefundMachine {
        currency: Currency .compared().expected().lasting(),
        amount: Money .compared().headline().lasting(),
        payment_id: Id .derived().links(Parent(Kind::Payment)),
    }
    + evidence { repayment: Repayment }

    Dispute in "disputes" follows lifecycle::DisputeMachine {
        currency: Currency .compared().expected().lasting(),
        amount: Money .compared().headline().lasting(),
        reason: Text .compared().lasting(),
        respond_by: Time .compared(),
        payment_id: Id .derived().links(Parent(Kind::Payment)),
        amount_lost: Money .added(),
    }
    + evidence { dispute_stage: DisputeStage, loss: Loss, reversal: Reversal }

    Subscription in "subscriptions" follows lifecycle::SubscriptionMachine {
        customer_id: Id .compared().lasting().links(Customer),
        plan_id: Id .compared().lasting(),
        quantity: Count .compared(),
        items: Items .compared(),
        currency: Currency .compared().expected().lasting(),
        monthly_amount: Money .compared().monthly(),
        current_period_end: Time .compared().lasting(),
        trial_end: Time .compared().lasting(),
        cancel_at_period_end: Boolean .compared(),
        cancel_at: Time .compared(),
        ended_at: Time .compared(),
        collection_paused: Boolean .added().lasting(),
        pause_at:          Time    .added(),
    }

    /// One that is free or deleted has no currency.
    Invoice in "invoices" follows lifecycle::InvoiceMachine {
        customer_id: Id .compared().lasting().links(Customer),
        subscription_id: Id .compared().lasting().links(Owner(Kind::Subscription)),
        payment_ids: Ids .compared().accumulated().links(Peer(Kind::Payment)),
        currency: Currency .compared(),
        attempt_count: Count .rises(),
        amount_due: Money .compared().headline(),
        amount_paid: Money .rises(),
        billing_reason: Text .compared(),
        next_attempt_at: Time .compared(),
        paid_at: Time .compared(),
        period_start: Time .compared(),
        period_end: Time .compared(),
        subtotal: SignedMoney .added().lasting(),
        discount: SignedMoney .added().lasting(),
        tax: SignedMoney .added().lasting(),
        total: SignedMoney .added().lasting(),
        country: Text .added().lasting(),
        payment_failed: Boolean .added().lasting(),
        lines_complete: Boolean .added().derived(),
    }
    + evidence { reversal: Reversal }

    Checkout in "checkouts" follows lifecycle::CheckoutMachine {
        customer_id: Id .compared().lasting().links(Customer),
        payment_id: Id .compared().links(Peer(Kind::Payment)),
        subscription_id: Id .compared().links(Peer(Kind::Subscription)),
        currency: Currency .compared(),
        amount: Money .compared().headline().lasting(),
        mode: Text .added().lasting(),
        line_items: Json .added().derived(),
    }
    + evidence { capture: Capture, reversal: Reversal }

    /// Money that the provider sends to the merchant's bank.
    Payout in "payouts" follows lifecycle::PayoutMachine {
        currency: Currency .compared().expected().lasting(),
        amount: SignedMoney .compared().headline().lasting(),
        arrives_at: Time .compared().lasting(),
        failure_code: Text .compared(),
        bank_reference: Text .lasting(),
    }

    /// One change of the merchant's balance at the provider.
    BalanceEntry in "balance_entries" follows lifecycle::BalanceEntryMachine {
        category: Text .lasting(),
        provider_type: Text .lasting(),
        currency: Currency .compared().lasting(),
        gross: SignedMoney .compared().lasting(),
        fee: SignedMoney .compared().lasting(),
        net: SignedMoney .compared().headline().lasting(),
        payment_id: Id .derived().links(Parent(Kind::Payment)),
        charge_id: Id .lasting(),
        refund_id: Id .lasting().links(Owner(Kind::Refund)),
        dispute_id: Id .lasting().links(Owner(Kind::Dispute)),
        payout_id: Id .lasting().links(Owner(Kind::Payout)),
        withheld_tax: SignedMoney .added().lasting(),
    }
    .unannounced()
}
