//! The lines of an invoice or a checkout.

use serde::{Deserialize, Serialize};

use crate::{Amount, Id, Time, kind::whole};

/// Amounts are in minor units, as billed. The line adds `amount - discount + tax - tax_included` to the total.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub id: Option<Id>,
    pub product_id: Option<Id>,
    pub price_id: Option<Id>,
    pub subscription_id: Option<Id>,
    #[serde(deserialize_with = "whole::count")]
    pub quantity: Option<Amount>,
    /// Before discounts. A credit is negative.
    #[serde(deserialize_with = "whole::signed")]
    pub amount: Option<i64>,
    /// Without it, the line gets its share of the invoice's discount. So it is with `tax`.
    #[serde(deserialize_with = "whole::signed")]
    pub discount: Option<i64>,
    #[serde(deserialize_with = "whole::signed")]
    pub tax: Option<i64>,
    /// The part of `tax` that is in `amount` already.
    #[serde(deserialize_with = "whole::signed")]
    pub tax_included: Option<i64>,
    pub period_start: Option<Time>,
    pub period_end: Option<Time>,
    /// Without it, a line recurs if it bills a subscription for a period that is not over.
    pub recurring: Option<bool>,
    /// It charges or credits the rest of a period.
    pub proration: bool,
}

/// The lines that an event lists, or one page of those that were fetched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lines {
    pub listed: Vec<Line>,
    pub has_more: bool,
}

impl Lines {
    /// Of one invoice or checkout. Stripe allows 250 items on an invoice.
    pub const MAX: usize = 5000;
    /// Their name in a [`crate::Gap`].
    pub const FIELD: &str = "lines";

    pub fn all(listed: Vec<Line>) -> Self {
        Self { listed, has_more: false }
    }

    /// More lines follow the last of these.
    pub fn some(listed: Vec<Line>) -> Self {
        Self { listed, has_more: true }
    }
}
