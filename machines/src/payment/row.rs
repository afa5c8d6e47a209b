//! A payment's row: its totals, described by the members.

use super::{
    checks,
    history::PaymentHistory,
    member::Member,
    rules::{Totals, is_separate_capture},
};
use crate::{
    Amount, Common, Id, Kind, Row, Text,
    kind::{Payment, Values},
    lifecycle::{DisputeState, PaymentState},
    object::Step,
};

/// `members` has one of each shape. `None` if nothing is known but refunds, disputes and remarks that prove nothing.
pub(super) fn of(id: &Id, history: &PaymentHistory, members: &[&Member]) -> Option<Row> {
    let totals = history.totals();
    let lead = history.books.charges.lead();
    if lead.is_none() && totals.state.is_none() {
        return None;
    }
    let charges = history.shapes.one_of_each(&history.books.charges);
    let (common, mut values) = described_by(lead.into_iter().chain(charges.iter().copied()), members);

    // The `amount` of one separate capture is the payment's only if nothing else tells it.
    let tells_amount = |step: &&Step| !is_separate_capture(step) && step.values().get(Payment::AMOUNT).is_some();
    if totals.captured.is_some() && !charges.iter().any(tells_amount) {
        values.set(Payment::AMOUNT, totals.captured);
    }
    let is_paid = totals.state.is_some_and(PaymentState::is_paid);
    values.set(Payment::AMOUNT_CAPTURED, if is_paid { totals.captured } else { Some(Amount::ZERO) });
    values.set(Payment::AMOUNT_REFUNDED, amount_refunded(history));
    values.set(Payment::DISPUTE_STATE, dispute_state(members));

    let has_failed = matches!(totals.state, Some(PaymentState::Failed | PaymentState::Canceled));
    let failure_code = lead.and_then(|step| step.values().get(Payment::FAILURE_CODE));
    values.set(Payment::FAILURE_CODE, if has_failed { failure_code.cloned() } else { None });

    let doubts = checks::doubts(history, members, &charges, values.currency());
    let mut row = Row {
        id: id.clone(),
        state: totals.state.map(Into::into),
        provider_status: lead.and_then(|step| step.observation.now.provider_status.clone()),
        in_doubt: false,
        doubt: None,
        doubts: Vec::new(),
        gaps: charges.iter().flat_map(|step| step.gaps()).cloned().collect(),
        state_since: history.history.state_since(),
        values,
        common,
        updated_at: history.updated_at?,
    };
    row.set_doubts(doubts);
    Some(row)
}

/// `None` if it is unknown.
fn amount_refunded(history: &PaymentHistory) -> Option<Amount> {
    let Totals { state, refunded, .. } = history.totals();
    let is_unknown = match state {
        Some(PaymentState::Refunded | PaymentState::PartiallyRefunded) if refunded == Amount::ZERO => true,
        Some(PaymentState::Captured | PaymentState::PartiallyRefunded) => history.books.refunds.lacks_an_amount(),
        _ => false,
    };
    (!is_unknown).then_some(refunded)
}

/// Each attempt did have these states, though another object speaks for the payment now.
pub(super) fn plausible_states(members: &[&Member]) -> Vec<&'static str> {
    let summaries = members.iter().map(|member| member.summary());
    let mut states = Vec::from_iter(summaries.flat_map(|summary| summary.charge.attempt_states.iter().copied()));
    states.sort_unstable();
    states.dedup();
    states
}

/// Each field is that of the first charge that has it. Refunds and disputes know a few that they share with it.
fn described_by<'a>(charges: impl Iterator<Item = &'a Step>, members: &[&Member]) -> (Common, Values) {
    let mut common = Common::default();
    let mut values = Values::empty(Kind::PAYMENT);
    for step in charges {
        common.complete_from(step.common(), &[]);
        values.fill_from(step.values(), &[]);
    }
    for step in members.iter().filter(|member| member.key.kind != Kind::PAYMENT).filter_map(|member| member.last()) {
        common.livemode = common.livemode.or(step.common().livemode);
        common.exponent = common.exponent.or(step.common().exponent);
        common.account = common.account.or_else(|| step.common().account.clone());
        if values.currency().is_none() {
            values.set(Payment::CURRENCY, step.values().currency().cloned());
        }
    }
    (common, values)
}

fn dispute_state(members: &[&Member]) -> Option<Text> {
    use DisputeState::{Closed, Lost, Open, UnderReview, Won};
    let disputes = members.iter().filter(|member| member.key.kind == Kind::DISPUTE);
    let states = Vec::from_iter(disputes.filter_map(|dispute| dispute.last()?.typed_state::<DisputeState>()));
    let weightiest = [Open, UnderReview, Lost, Won, Closed].into_iter().find(|state| states.contains(state))?;
    Text::new(weightiest.into()).ok()
}
