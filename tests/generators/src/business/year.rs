//! A year as Stripe tells it, and its true figures.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde_json::Value;

/// What Stripe tells of the year, and what is true of it.
///
/// The story runs into January 2026, until every change of 2025 is invoiced and every charge of 2025 is paid out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Year {
    /// Whole webhook bodies, in live mode and in their true order.
    pub events: Vec<Value>,
    /// By invoice id, all the line items of each invoice whose events list only the first ten.
    pub invoice_lines: BTreeMap<String, Vec<Value>>,
    /// By payout id, what `GET /v1/balance_transactions?payout=` lists: newest first, with the payout's own.
    pub balance_transactions: BTreeMap<String, Vec<Value>>,
    /// Twelve for each currency, by month and then by currency.
    pub months: Vec<Month>,
    /// Those of January 2026 too, by currency and then by time.
    pub payouts: Vec<Payout>,
}

/// One month's figures in one currency. Amounts are in minor units, and moves are positive.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Month {
    /// Its first day.
    pub month: NaiveDate,
    /// In upper case.
    pub currency: &'static str,
    /// What a month of the licensed items costs at the month's end, after discounts and without tax.
    pub mrr: i64,
    /// Those with MRR at the month's end.
    pub subscriptions: i64,
    /// The MRR of subscriptions that had none at any earlier month's end.
    pub new: i64,
    /// The rises in MRR of subscriptions that had some a month before.
    pub expansion: i64,
    /// The falls in MRR of subscriptions that still have some.
    pub contraction: i64,
    /// The former MRR of subscriptions that now have none.
    pub churned: i64,
    /// The MRR of subscriptions that had none a month before, but some earlier.
    pub reactivated: i64,
    pub captured: i64,
    pub refunded: i64,
    /// Withdrawn less reinstated, without the fee.
    pub disputed: i64,
    /// Captured, less refunded and disputed.
    pub net: i64,
    /// Stripe's fees on charges and disputes.
    pub fees: i64,
    /// Invoices created in the month with a failed payment attempt.
    pub failed_invoices: i64,
    /// Those of the failed invoices that were paid in the end.
    pub recovered_invoices: i64,
}

/// An automatic payout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Payout {
    pub id: String,
    /// In upper case.
    pub currency: &'static str,
    /// What reached the bank.
    pub amount: i64,
    /// Stripe's fees on its charges and disputes.
    pub fees: i64,
    /// The payment intents of its charges, sorted.
    pub payment_ids: Vec<String>,
}
