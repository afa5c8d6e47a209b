//! Which decoder gets an item.

use hookfold_machines::{Amount, Common, Text, Time, lifecycle::RefundState};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    dispute,
    envelope::Wrapped,
    item::Item,
    order, payment,
    tables::{EVENTS, Operation},
};
use crate::{DecodeError, Event, Ignored, Input, Meaning, audit::Handling, json, stamp::Stamp};

pub(super) const KEPT: &str = "type modification.action";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    event_code: Text,
    event_date: Option<Time>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    original_reference: Option<IgnoredAny>,
    amount: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Management {
    #[serde(rename = "type")]
    kind: Text,
}

pub(super) fn event(input: &Input) -> Result<Event, DecodeError> {
    let head = match input.parse::<Wrapped<Head>>() {
        Ok(wrapped) => wrapped.item,
        Err(error) => {
            let Ok(Management { kind }) = input.parse() else { return Err(error) };
            return Ok(Event::of(Some(kind), None, Ok(Meaning::UNTRACKED)));
        }
    };
    let livemode = input.beside("live").and_then(|live| live.parse().ok());
    let is_about_money = head.original_reference.is_some() || head.amount.is_some();
    let meaning = match EVENTS.find(head.event_code.as_str()) {
        _ if input.options.excludes(livemode) => Ok(Meaning::Ignored(Ignored::OtherMode)),
        Some(Handling::Unknown(_)) if !is_about_money => Ok(Meaning::UNTRACKED),
        handling => Meaning::by(handling, |operation| {
            let Wrapped::<Item> { item } = input.parse()?;
            let common = Common { livemode, account: item.merchant_account_code.clone(), ..Common::default() };
            meaning(&item, operation, Stamp::part(item.event_date, common), input)
        }),
    };
    Ok(Event { livemode, ..Event::of(Some(head.event_code), head.event_date, meaning) })
}

fn meaning(item: &Item, mut operation: Operation, stamp: Stamp, input: &Input) -> Result<Meaning, DecodeError> {
    if operation == Operation::CancelOrRefund {
        match item.data::<String>("modification.action")?.as_deref() {
            Some("cancel") => operation = Operation::Release,
            Some("refund") => operation = Operation::Refund(RefundState::Succeeded),
            _ => {}
        }
    }
    let is_refused = item.success() == Some(false);
    let facts = match operation {
        Operation::Authorisation => vec![payment::authorisation(item, stamp, input.options.capture)?],
        Operation::OrderClosed => order::closed(item, stamp, input.options.capture)?,
        Operation::Capture if is_refused => payment::refused_capture(item, &stamp),
        Operation::Refund(RefundState::Succeeded | RefundState::Pending) if is_refused => {
            vec![payment::refused_refund(item, stamp)]
        }
        Operation::Unclear => payment::modification(item, operation, &stamp)?,
        _ if is_refused => return Ok(Meaning::NO_CHANGE),
        Operation::Capture if item.amount() == Some(Amount::ZERO) => payment::capture_of_zero(item, &stamp)?,
        Operation::CaptureFailure if item.amount() == Some(Amount::ZERO) => return Ok(Meaning::NO_CHANGE),
        Operation::Capture | Operation::CaptureFailure => payment::capture(item, operation, &stamp)?,
        Operation::Refund(state) => payment::refund(item, state, stamp),
        Operation::VoidOfRefund => vec![payment::void_of_refund(item, &stamp)],
        Operation::Dispute(state, stage) => vec![dispute::decode(item, state, stage, stamp)?],
        Operation::OrderOpened => vec![order::opened(item, stamp)],
        Operation::Wait
        | Operation::Adjustment
        | Operation::Release
        | Operation::Abandonment
        | Operation::CancelOrRefund => payment::modification(item, operation, &stamp)?,
    };
    Ok(Meaning::Facts(facts))
}
