use hookfold_machines::{Amount, Currency, Id, Image, Metadata, Text, Time, evidence::DisputeStage, kind};
use serde::Deserialize;

use super::{
    object::{Context, Link, Object, parent},
    tables::DISPUTE,
};
use crate::{DecodeError, Ignored, Meaning};

pub(super) const KEPT: &str = "
    id created status currency reason amount charge payment_intent evidence_details due_by evidence_due_by
    balance_transactions";

pub(super) fn decode(event: &Context) -> Result<Meaning, DecodeError> {
    let dispute: Dispute = event.parse()?;
    let Some(id) = dispute.id.clone() else { return Ok(Meaning::Ignored(Ignored::ObjectWithoutId)) };
    let of = parent(dispute.payment_intent.id(), dispute.charge.id());
    Ok(Meaning::Facts(vec![event.fact(id, event.observe(&dispute)?.of(of))]))
}

#[derive(Deserialize)]
struct Dispute {
    /// The oldest disputes have none.
    id: Option<Id>,
    status: Text,
    currency: Option<Currency>,
    amount: Option<Amount>,
    reason: Option<Text>,
    evidence_details: Option<EvidenceDetails>,
    evidence_due_by: Option<Time>,
    balance_transactions: Option<Vec<BalanceTransaction>>,
    #[serde(default)]
    payment_intent: Link,
    #[serde(default)]
    charge: Link,
    metadata: Option<Metadata>,
    created: Option<Time>,
}

#[derive(Deserialize)]
struct EvidenceDetails {
    due_by: Option<Time>,
}

/// In the currency of the merchant's balance, and without the fee.
#[derive(Deserialize)]
struct BalanceTransaction {
    /// Negative for a withdrawal.
    amount: i64,
    currency: Option<Currency>,
}

impl Dispute {
    /// What was withdrawn and not given back. `None` unless it has ended so, and lists a withdrawal.
    fn amount_lost(&self) -> Option<Amount> {
        let listed = self.balance_transactions.as_deref()?;
        let amounts = || listed.iter().map(|transaction| -i128::from(transaction.amount));
        let withdrawn: i128 = amounts().filter(|amount| *amount > 0).sum();
        if withdrawn == 0 || !matches!(self.status.as_str(), "lost" | "prevented") {
            return None;
        }
        let kept = amounts().sum::<i128>().max(0);
        if listed.iter().all(|transaction| transaction.currency.is_none() || transaction.currency == self.currency) {
            return kept.try_into().ok();
        }
        (i128::from(self.amount?).checked_mul(kept)? / withdrawn).try_into().ok()
    }
}

impl Object for Dispute {
    fn image(&self, _: &str, _: &Context) -> Result<Image, DecodeError> {
        let due_by = self.evidence_details.as_ref().and_then(|details| details.due_by).or(self.evidence_due_by);
        let dispute = kind::Dispute::new(DISPUTE.get(self.status.as_str()), Some(&self.status))
            .currency(self.currency.clone())
            .amount(self.amount)
            .amount_lost(self.amount_lost())
            .reason(self.reason.clone())
            // Zero means that the bank takes no response.
            .respond_by(due_by.filter(|time| time.get().timestamp() > 0))
            .dispute_stage(self.status.as_str().starts_with("warning_").then_some(DisputeStage::Inquiry));
        Ok(dispute.into())
    }

    fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    fn created(&self) -> Option<Time> {
        self.created
    }
}
