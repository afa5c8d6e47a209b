//! Payouts, and the balance transactions that they are made of.

use hookfold_machines::{
    Currency, Id, Image, Metadata, Parent, Text, Time,
    kind::{self, BalanceEntry, EntryCategory},
};
use serde::Deserialize;

use super::{
    api::PAYOUT_ENTRIES,
    object::{Context, Link, Object, Said},
    tables::{BALANCE_TRANSACTION, PAYOUT},
};
use crate::{DecodeError, Meaning};

pub(super) const KEPT: &str = "
    id created status currency amount arrival_date failure_code automatic reconciliation_status trace_id value
    type reporting_category fee net fee_details";

/// Elsewhere, a field of this name holds a card.
pub(super) const KEPT_OF_ENTRY: &str = "/source";

pub(super) fn decode(event: &Context) -> Result<Said, DecodeError> {
    let payout: Payout = event.parse()?;
    let list = payout.has_entries().then(|| event.list(PAYOUT_ENTRIES, &payout.id));
    let says = event.observe(&payout)?;
    Ok(Said { meaning: Meaning::Facts(vec![event.fact(payout.id, says)]), list })
}

/// Only the API has these.
pub(super) fn entry(event: &Context) -> Result<Meaning, DecodeError> {
    let transaction: BalanceTransaction = event.parse()?;
    let says = event.observe(&transaction)?.of(transaction.source_if(EntryCategory::Payment).map(Parent::Charge));
    Ok(Meaning::Facts(vec![event.fact(transaction.id, says)]))
}

#[derive(Deserialize)]
struct Payout {
    id: Id,
    status: Text,
    currency: Option<Currency>,
    amount: Option<i64>,
    arrival_date: Option<Time>,
    failure_code: Option<Text>,
    automatic: Option<bool>,
    /// Missing before 2023.
    reconciliation_status: Option<Text>,
    trace_id: Option<Trace>,
    metadata: Option<Metadata>,
    created: Option<Time>,
}

#[derive(Deserialize)]
struct Trace {
    value: Option<Text>,
}

impl Payout {
    /// Stripe lists them only for an automatic payout, and once it has matched them.
    fn has_entries(&self) -> bool {
        match &self.reconciliation_status {
            Some(status) => status.as_str() == "completed",
            None => self.automatic != Some(false) && self.status.as_str() == "paid",
        }
    }
}

impl Object for Payout {
    fn image(&self, _: &str, _: &Context) -> Result<Image, DecodeError> {
        let payout = kind::Payout::new(PAYOUT.get(self.status.as_str()), Some(&self.status))
            .currency(self.currency.clone())
            .amount(self.amount)
            .arrives_at(self.arrival_date)
            .failure_code(self.failure_code.clone())
            .bank_reference(self.trace_id.as_ref().and_then(|trace| trace.value.clone()));
        Ok(payout.into())
    }

    fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    fn created(&self) -> Option<Time> {
        self.created
    }
}

#[derive(Deserialize)]
struct BalanceTransaction {
    id: Id,
    status: Option<Text>,
    #[serde(rename = "type")]
    kind: Text,
    reporting_category: Option<Text>,
    currency: Currency,
    amount: i64,
    fee: i64,
    net: i64,
    fee_details: Option<Vec<FeeDetail>>,
    #[serde(default)]
    source: Link,
    created: Option<Time>,
}

#[derive(Deserialize)]
struct FeeDetail {
    #[serde(rename = "type")]
    kind: Text,
    amount: i64,
}

impl BalanceTransaction {
    /// Stripe counts it in `fee`, and hands it to a tax office in the merchant's name.
    fn withheld_tax(&self) -> Option<i64> {
        let withheld = self.fee_details.iter().flatten().filter(|detail| detail.kind.as_str() == "withheld_tax");
        withheld.map(|detail| detail.amount).reduce(i64::saturating_add)
    }

    fn category(&self) -> EntryCategory {
        match (self.kind.as_str(), self.reporting_category.as_ref().map_or("", Text::as_str)) {
            (_, "dispute" | "dispute_reversal") => EntryCategory::Dispute,
            ("charge" | "payment", _) => EntryCategory::Payment,
            ("refund" | "payment_refund" | "refund_failure", _) => EntryCategory::Refund,
            ("stripe_fee" | "stripe_fx_fee" | "tax_fee", _) | (_, "fee") => EntryCategory::Fee,
            ("payout" | "payout_cancel" | "payout_failure", _) => EntryCategory::Payout,
            _ => EntryCategory::Other,
        }
    }

    fn source_if(&self, category: EntryCategory) -> Option<Id> {
        if self.category() == category { self.source.id() } else { None }
    }
}

impl Object for BalanceTransaction {
    fn image(&self, _: &str, context: &Context) -> Result<Image, DecodeError> {
        // A payout's list has the payout itself, which would cancel the others out.
        let payout_id = context.listed_under.filter(|payout_id| self.source.id().as_ref() != Some(payout_id));
        let status = self.status.as_ref().map_or("available", Text::as_str);
        let entry = BalanceEntry::new(BALANCE_TRANSACTION.get(status), self.status.as_ref())
            .category(self.category().text())
            .provider_type(Some(self.kind.clone()))
            .currency(Some(self.currency.clone()))
            .gross(Some(self.amount))
            .fee(self.fee.checked_sub(self.withheld_tax().unwrap_or(0)))
            .withheld_tax(self.withheld_tax())
            .net(Some(self.net))
            .charge_id(self.source_if(EntryCategory::Payment))
            .refund_id(self.source_if(EntryCategory::Refund))
            .dispute_id(self.source_if(EntryCategory::Dispute))
            .payout_id(payout_id.cloned());
        Ok(entry.into())
    }

    fn metadata(&self) -> Option<&Metadata> {
        None
    }

    fn created(&self) -> Option<Time> {
        self.created
    }
}
