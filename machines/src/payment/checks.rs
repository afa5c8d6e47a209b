//! A payment's doubts: those of its members, and what its row says against itself.

use super::{
    disputes::adds_up_past,
    history::PaymentHistory,
    member::Member,
    rules::{is_separate_capture, shows_money},
};
use crate::{
    Amount, Currency, Doubt, Kind,
    evidence::Capture,
    kind::{BuiltIn, Payment},
    lifecycle::{PaymentState, RefundState},
    object::Step,
};

/// `members` and `charges` have one of each shape, and `currency` is the row's.
pub(super) fn doubts(
    history: &PaymentHistory,
    members: &[&Member],
    charges: &[&Step],
    currency: Option<&Currency>,
) -> Vec<Doubt> {
    let has_foreign_money =
        members.iter().any(|member| has_money(member) && Currency::differ(currency, member.currency()));
    let mut last_steps = members.iter().filter_map(|member| member.last());
    let checks = [
        (Doubt::ImpossibleStep, is_contradicted(history, members)),
        (Doubt::MixedCurrencies, has_foreign_money),
        // Amounts in two currencies cannot be compared.
        (Doubt::RefundExceedsCapture, !has_foreign_money && refunds_exceed_capture(history, charges)),
        (Doubt::RefundExceedsCapture, last_steps.any(|step| adds_up_past(history.totals().captured, step))),
        (Doubt::StateContradictsAmounts, state_contradicts_amounts(history)),
        (Doubt::UnknownAmount, is_extent_a_guess(history)),
    ];
    let failed = checks.into_iter().filter(|(_, has_failed)| *has_failed).map(|(doubt, _)| doubt);
    let lasting = charges.iter().flat_map(|step| step.lasting_doubts());
    failed.chain(doubts_of_charges(history, charges)).chain(lasting).collect()
}

/// As a capture or a refund that stands does. A dispute may be settled in another currency.
fn has_money(member: &Member) -> bool {
    member.last().is_some_and(|step| match member.key.kind.built_in() {
        Some(BuiltIn::Payment) => shows_money(step),
        Some(BuiltIn::Refund) => step.typed_state().is_some_and(RefundState::stands),
        _ => false,
    })
}

fn is_contradicted(history: &PaymentHistory, members: &[&Member]) -> bool {
    history.is_contradicted || members.iter().any(|member| member.key.kind == Kind::PAYMENT && member.is_contradicted)
}

/// Once a charge shows the capture, it no longer matters how a lagging object's tie ended. What is unknown still does.
fn doubts_of_charges(history: &PaymentHistory, charges: &[&Step]) -> Vec<Doubt> {
    let deciding_lead = history.books.charges.lead().filter(|_| !history.books.captures.money_was_taken());
    let matters = |step: &&Step| shows_money(step) || step.doubt != Some(Doubt::UnclearOrder);
    let doubts = charges.iter().copied().filter(matters).chain(deciding_lead).filter_map(|step| step.doubt);
    // A capture with an event of its own needs no setting to be known.
    let is_told = charges.iter().any(|step| is_separate_capture(step));
    doubts.filter(|doubt| !is_told || *doubt != Doubt::UnknownCapture).collect()
}

/// The event of a further capture may have been lost, so the limit is all that could have been captured.
fn refunds_exceed_capture(history: &PaymentHistory, charges: &[&Step]) -> bool {
    let totals = history.totals();
    let Some(captured) = totals.captured else { return false };
    if charges.iter().any(|step| step.evidence().capture == Some(Capture::Total)) {
        return totals.refunded > captured;
    }
    let wholes = Vec::from_iter(charges.iter().filter(|step| !is_separate_capture(step)));
    let asked_for = wholes.iter().filter_map(|step| step.values().get(Payment::AMOUNT)).max();
    match asked_for {
        Some(&asked_for) => totals.refunded > captured.max(asked_for),
        // Nothing tells how many captures there were.
        None if wholes.len() < charges.len() => false,
        None => totals.refunded > captured,
    }
}

fn state_contradicts_amounts(history: &PaymentHistory) -> bool {
    let totals = history.totals();
    match totals.state {
        Some(PaymentState::Refunded) => totals.captured.is_some_and(|captured| totals.refunded < captured),
        Some(state) if !state.is_paid() => history.books.charges.own.as_ref().is_some_and(|own| {
            let event = &own.observation.now;
            let shows_money = event.values.get(Payment::AMOUNT_CAPTURED) > Some(&Amount::ZERO);
            shows_money && event.evidence.reversal.is_none()
        }),
        _ => false,
    }
}

/// Whether a payment may as well be refunded in full, or in part, as be what its state says.
fn is_extent_a_guess(history: &PaymentHistory) -> bool {
    let totals = history.totals();
    let refunds = &history.books.refunds;
    match totals.state {
        _ if refunds.is_extent_certain() => false,
        Some(PaymentState::Captured) => refunds.lacks_an_amount(),
        Some(PaymentState::PartiallyRefunded) => refunds.lacks_an_amount() || totals.captured.is_none(),
        _ => false,
    }
}
