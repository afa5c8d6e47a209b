//! What a snapshot can say about each kind of object, besides its state. Every field is optional,
//! because no provider sends them all.
//!
//! These are stored, so a field is never renamed or retyped.

use std::fmt::Debug;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Amount, Currency, Id, Metadata, Text, Time,
    lifecycle::{
        CheckoutMachine, DisputeMachine, InvoiceMachine, Lifecycle, PaymentMachine, RefundMachine, SubscriptionMachine,
    },
};

/// Field-by-field work on a struct of optional fields. A set of fields is a mask, one bit each.
pub trait Fields: Clone + Debug + PartialEq + Serialize + DeserializeOwned {
    const NAMES: &[&str];

    fn stated(&self) -> u64;
    fn differences(&self, other: &Self) -> u64;
    /// Takes from `earlier` each field that is neither stated here nor named in `cleared`.
    fn fill_from(&mut self, earlier: &Self, cleared: &[String]);
}

/// The fields of one kind of object.
pub trait Details: Fields {
    type Machine: Lifecycle;
}

pub type InputOf<D> = <<D as Details>::Machine as Lifecycle>::Input;
pub type StateOf<D> = <<D as Details>::Machine as Lifecycle>::State;

fn mask<const N: usize>(bits: [bool; N]) -> u64 {
    bits.into_iter().fold(0, |mask, bit| mask << 1 | u64::from(bit))
}

macro_rules! fields {
    ($(#[$doc:meta])* $name:ident $(follows $machine:ident)? { $($(#[$attribute:meta])* $field:ident: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$attribute])* pub $field: Option<$type>,)+
        }

        impl Fields for $name {
            const NAMES: &[&str] = &[$(stringify!($field)),+];

            fn stated(&self) -> u64 {
                mask([$(self.$field.is_some()),+])
            }

            fn differences(&self, other: &Self) -> u64 {
                mask([$(self.$field != other.$field),+])
            }

            fn fill_from(&mut self, earlier: &Self, cleared: &[String]) {
                $(if self.$field.is_none() && !cleared.iter().any(|name| name == stringify!($field)) {
                    self.$field.clone_from(&earlier.$field);
                })+
            }
        }

        $(impl Details for $name {
            type Machine = $machine;
        })?
    };
}

fields! {
    /// What every kind of object has. None of it takes part in ordering.
    Common {
        livemode: bool,
        account: Id,
        reference: Text,
        metadata: Metadata,
        created_at: Time,
        /// How many decimals the provider gives the currency.
        exponent: u8,
        /// The values that the source's configuration picks from the object.
        extra: Metadata,
    }
}

impl Common {
    /// As [`Fields::fill_from`], and `extra` is filled name by name.
    pub(crate) fn complete_from(&mut self, other: &Self, cleared: &[String]) {
        if let (Some(extra), Some(more)) = (&mut self.extra, &other.extra) {
            extra.fill_from(more);
        }
        self.fill_from(other, cleared);
    }
}

fields! {
    /// A payment, or one of its charges.
    Payment follows PaymentMachine {
        currency: Currency,
        amount: Amount,
        amount_captured: Amount,
        /// The provider's running total of refunds.
        amount_refunded: Amount,
        customer_id: Id,
        failure_code: Text,
        /// Part is captured and more may follow, so the rest of the hold is not released yet.
        capture_open: bool,
        /// The running total also counts a released hold.
        total_counts_holds: bool,
        /// This is one capture operation, and the payment's captures add up.
        #[serde(skip_serializing_if = "Option::is_none")]
        adds_up: bool,
        /// The provider may capture the whole amount and send no event.
        #[serde(skip_serializing_if = "Option::is_none")]
        captures_silently: bool,
    }
}

fields! {
    Refund follows RefundMachine {
        currency: Currency,
        amount: Amount,
    }
}

fields! {
    Dispute follows DisputeMachine {
        currency: Currency,
        amount: Amount,
        reason: Text,
        respond_by: Time,
        /// It has taken no money so far. This is no column.
        #[serde(skip_serializing_if = "Option::is_none")]
        inquiry: bool,
    }
}

fields! {
    Subscription follows SubscriptionMachine {
        customer_id: Id,
        plan_id: Id,
        quantity: Amount,
        items: Vec<Item>,
        currency: Currency,
        monthly_amount: Amount,
        current_period_end: Time,
        trial_end: Time,
        cancel_at_period_end: bool,
        cancel_at: Time,
        ended_at: Time,
    }
}

/// One line of a subscription.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub price_id: Option<Id>,
    pub quantity: Option<Amount>,
    pub unit_amount: Option<Amount>,
    pub interval: Option<Text>,
    pub interval_count: Option<Amount>,
}

fields! {
    Invoice follows InvoiceMachine {
        customer_id: Id,
        subscription_id: Id,
        payment_ids: Vec<Id>,
        currency: Currency,
        amount_due: Amount,
        amount_paid: Amount,
        billing_reason: Text,
        attempt_count: Amount,
        next_attempt_at: Time,
        paid_at: Time,
        period_start: Time,
        period_end: Time,
    }
}

fields! {
    Checkout follows CheckoutMachine {
        customer_id: Id,
        payment_id: Id,
        subscription_id: Id,
        currency: Currency,
        amount: Amount,
    }
}
