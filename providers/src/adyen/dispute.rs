use hookfold_machines::{
    Coverage, Fact, Text,
    evidence::{DisputeStage, Reversal},
    kind::Dispute,
    lifecycle::DisputeState,
};

use super::{item::Item, tables::DISPUTE};
use crate::{DecodeError, stamp::Stamp};

pub(super) const KEPT: &str = "disputeStatus chargebackReasonCode rfiReasonCode defensePeriodEndsAt";

/// `by_code` and `stage` are what the event's code says.
pub(super) fn decode(
    item: &Item,
    by_code: Option<DisputeState>,
    stage: Option<DisputeStage>,
    mut stamp: Stamp,
) -> Result<Fact, DecodeError> {
    let status = item.data::<String>("disputeStatus")?;
    let state = match status.as_deref() {
        _ if item.success().is_none() => None,
        // The time to defend it is over.
        Some("Undefended") if by_code == Some(DisputeState::Lost) => by_code,
        Some(status) => DISPUTE.get(status),
        None => by_code,
    };
    let is_lost = state == Some(DisputeState::Lost);
    let stage = if is_lost { Some(DisputeStage::Chargeback) } else { stage };
    let reason = item.first_data::<Text>(&["chargebackReasonCode", "rfiReasonCode"])?;
    let dispute = Dispute::new(state, Some(&item.event_code))
        .currency(item.currency())
        .amount(item.amount())
        .amount_lost(if is_lost { item.amount() } else { None })
        .reason(reason.and_then(|code| Text::new(code.as_str().trim()).ok()))
        .respond_by(item.data("defensePeriodEndsAt")?)
        .dispute_stage(stage)
        // A reversed chargeback can come back.
        .reversal(Some(Reversal::Reopened));
    stamp.common.reference.clone_from(&item.merchant_reference);
    if state.is_some() {
        stamp.coverage = Coverage::Part { cleared: vec!["amount_lost".into()] };
    }
    Ok(stamp.fact(item.psp_reference.clone(), stamp.observe_under(item.original_reference.clone(), dispute)))
}
