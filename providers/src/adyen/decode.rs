use hookfold_machines::{
    Amount, Currency, Id, Metadata, Parent, Statement, Text, Time,
    details::{Common, Dispute, Payment, Refund},
    lifecycle::{DisputeState, PaymentInput, RefundState},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Wrapped, unquoted};
use crate::{
    Capture, DecodeError, Event, Ignored, Input, Meaning, json,
    money::Quoted,
    stamp::{Stamp, refund_of},
};

pub(super) const METADATA: &str = "metadata.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    event_code: Text,
    event_date: Option<Time>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Item {
    event_code: Text,
    event_date: Time,
    psp_reference: Id,
    #[serde(default, deserialize_with = "json::unless_blank")]
    original_reference: Option<Id>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    merchant_reference: Option<Text>,
    merchant_account_code: Option<Id>,
    success: Value,
    amount: Option<Money>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    reason: Option<Text>,
    additional_data: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Money {
    value: Option<Quoted>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    currency: Option<Currency>,
}

#[derive(Clone, Copy)]
enum Operation {
    Authorisation,
    Adjustment,
    Capture,
    CaptureFailure,
    Release,
    Abandonment,
    CancelOrRefund,
    Refund(RefundState),
    /// `None` where the code does not say how it stands.
    Dispute(Option<DisputeState>),
}

fn operation(code: &str) -> Option<Operation> {
    use DisputeState::{Lost, Open, UnderReview, Won};
    Some(match code {
        "AUTHORISATION" => Operation::Authorisation,
        "AUTHORISATION_ADJUSTMENT" => Operation::Adjustment,
        "CAPTURE" => Operation::Capture,
        "CAPTURE_FAILED" => Operation::CaptureFailure,
        "CANCELLATION" | "TECHNICAL_CANCEL" | "EXPIRE" => Operation::Release,
        "OFFER_CLOSED" => Operation::Abandonment,
        "CANCEL_OR_REFUND" => Operation::CancelOrRefund,
        "POSTPONED_REFUND" => Operation::Refund(RefundState::Pending),
        "REFUND" | "REFUND_WITH_DATA" => Operation::Refund(RefundState::Succeeded),
        "REFUND_FAILED" | "REFUNDED_REVERSED" => Operation::Refund(RefundState::Failed),
        "VOID_PENDING_REFUND" => Operation::Refund(RefundState::Canceled),
        "REQUEST_FOR_INFORMATION" | "NOTIFICATION_OF_CHARGEBACK" | "CHARGEBACK" | "DISPUTE_OPENED_WITH_CHARGEBACK" => {
            Operation::Dispute(Some(Open))
        }
        "INFORMATION_SUPPLIED" | "PREARBITRATION_OPEN" | "PREARBITRATION_DECLINED" | "SCHEME_ARBITRATION" => {
            Operation::Dispute(Some(UnderReview))
        }
        "CHARGEBACK_REVERSED"
        | "ISSUER_RESPONSE_TIMEFRAME_EXPIRED"
        | "PREARBITRATION_WON"
        | "SCHEME_ARBITRATION_WON" => Operation::Dispute(Some(Won)),
        "DISPUTE_DEFENSE_PERIOD_ENDED" | "SECOND_CHARGEBACK" | "PREARBITRATION_LOST" | "SCHEME_ARBITRATION_LOST" => {
            Operation::Dispute(Some(Lost))
        }
        "PREARBITRATION_ACCEPTED" | "PREARBITRATION_ISSUER_WITHDRAWN" => Operation::Dispute(None),
        _ => return None,
    })
}

pub(super) fn event(input: &Input) -> Result<Event, DecodeError> {
    #[derive(Deserialize)]
    struct Management {
        #[serde(rename = "type")]
        kind: Text,
    }

    let head = match (input.parse::<Wrapped<Head>>(), input.parse::<Management>()) {
        (Err(_), Ok(other)) => return Ok(Event::of(Some(other.kind), None, Ok(Meaning::UNTRACKED))),
        (head, _) => head?.item,
    };
    let livemode = input.beside("live").and_then(|live| live.parse().ok());
    let meaning = match operation(head.event_code.as_str()) {
        _ if input.options.excludes(livemode) => Ok(Meaning::Ignored(Ignored::OtherMode)),
        None => Ok(Meaning::UNTRACKED),
        Some(operation) => input.parse().and_then(|it: Wrapped<Item>| it.item.meaning(operation, livemode, input)),
    };
    Ok(Event::of(Some(head.event_code), head.event_date, meaning))
}

impl Item {
    fn meaning(&self, operation: Operation, livemode: Option<bool>, input: &Input) -> Result<Meaning, DecodeError> {
        let common = Common { livemode, account: self.merchant_account_code.clone(), ..Common::default() };
        let mut stamp = Stamp::part(self.event_date, common);
        let payment_id = self.original_reference.as_ref().unwrap_or(&self.psp_reference).clone();
        let status = Some(&self.event_code);
        let whole = Payment { currency: self.currency(), amount: self.amount(), ..Payment::default() };
        // An outcome that we cannot read is an unknown status.
        let success = unquoted(&self.success).parse::<bool>().ok();

        Ok(match (operation, success) {
            (Operation::Authorisation, _) => return self.authorisation(success, stamp, whole, input),
            (Operation::Refund(RefundState::Succeeded | RefundState::Pending), Some(false)) => {
                // It shows no capture: it may have failed for want of one.
                let snapshot = self.refund(Some(RefundState::Failed), &mut stamp);
                let of = self.original_reference.clone().map(Parent::Payment);
                let says = Statement::Refund { of, may_be_hold: true, may_be_dispute: false, snapshot };
                stamp.only(self.psp_reference.clone(), says)
            }
            (_, Some(false)) => Meaning::Ignored(Ignored::NoChange),
            (Operation::Refund(state), _) => {
                let says =
                    refund_of(self.original_reference.clone(), self.refund(success.and(Some(state)), &mut stamp));
                stamp.only(self.psp_reference.clone(), says)
            }
            (Operation::Dispute(state), _) => self.dispute(success.and(state), stamp),
            (Operation::CancelOrRefund, _) => match self.data::<String>("modification.action").as_deref() {
                Some("cancel") => return self.meaning(Operation::Release, livemode, input),
                Some("refund") => return self.meaning(Operation::Refund(RefundState::Succeeded), livemode, input),
                _ => stamp.only(payment_id, Statement::Payment(stamp.snapshot(None, status, whole))),
            },
            (Operation::Capture | Operation::CaptureFailure, _) => {
                stamp.may_undo = matches!(operation, Operation::CaptureFailure);
                let state = if stamp.may_undo { PaymentInput::Failed } else { PaymentInput::Captured };
                let details = Payment { amount_captured: self.amount(), adds_up: Some(true), ..whole };
                let snapshot = stamp.snapshot(success.and(Some(state)), status, details);
                let payment_id = self.original_reference.clone();
                stamp.only(self.psp_reference.clone(), Statement::Charge { payment_id, snapshot })
            }
            (Operation::Adjustment | Operation::Release | Operation::Abandonment, _) => {
                let state = match operation {
                    Operation::Adjustment => PaymentInput::Authorized,
                    // The shopper may yet come back and pay.
                    Operation::Abandonment => PaymentInput::Failed,
                    _ => PaymentInput::Released,
                };
                stamp.only(payment_id, Statement::Payment(stamp.snapshot(success.and(Some(state)), status, whole)))
            }
        })
    }

    fn authorisation(
        &self,
        success: Option<bool>,
        mut stamp: Stamp,
        whole: Payment,
        input: &Input,
    ) -> Result<Meaning, DecodeError> {
        let state = success.map(|success| match input.options.capture {
            _ if !success => PaymentInput::Failed,
            Some(Capture::Immediate) => PaymentInput::Captured,
            _ => PaymentInput::Authorized,
        });
        let details = Payment {
            customer_id: self.data("shopperReference"),
            failure_code: self.failure_reason().cloned(),
            captures_silently: input.options.capture.is_none().then_some(true),
            ..whole
        };
        let common = &mut stamp.common;
        (common.reference, common.created_at) = (self.merchant_reference.clone(), Some(self.event_date));
        common.metadata = self.metadata()?;
        let says = Statement::Payment(stamp.snapshot(state, Some(&self.event_code), details));
        Ok(stamp.only(self.psp_reference.clone(), says))
    }

    fn refund(&self, state: Option<RefundState>, stamp: &mut Stamp) -> hookfold_machines::Snapshot<Refund> {
        stamp.common.reference.clone_from(&self.merchant_reference);
        stamp.snapshot(state, Some(&self.event_code), Refund { currency: self.currency(), amount: self.amount() })
    }

    fn dispute(&self, state: Option<DisputeState>, mut stamp: Stamp) -> Meaning {
        let state = state.or(match self.data::<String>("disputeStatus").as_deref() {
            Some("Won") => Some(DisputeState::Won),
            Some("Lost" | "Accepted") => Some(DisputeState::Lost),
            _ => None,
        });
        let details = Dispute {
            currency: self.currency(),
            amount: self.amount(),
            reason: self.data::<String>("chargebackReasonCode").and_then(|code| Text::new(code.trim()).ok()),
            respond_by: self.data("defensePeriodEndsAt"),
            // An answer goes with whatever it answers.
            inquiry: Some(self.event_code.as_str())
                .filter(|code| *code != "INFORMATION_SUPPLIED")
                .map(|code| matches!(code, "REQUEST_FOR_INFORMATION" | "NOTIFICATION_OF_CHARGEBACK")),
        };
        // A reversed chargeback can come back.
        stamp.may_undo = true;
        stamp.common.reference.clone_from(&self.merchant_reference);
        let snapshot = stamp.snapshot(state, Some(&self.event_code), details);
        let of = self.original_reference.clone().map(Parent::Payment);
        stamp.only(self.psp_reference.clone(), Statement::Dispute { of, snapshot })
    }

    pub fn failure_reason(&self) -> Option<&Text> {
        self.reason
            .as_ref()
            .filter(|_| self.event_code.as_str() == "AUTHORISATION" && unquoted(&self.success) == "false")
    }

    fn amount(&self) -> Option<Amount> {
        Some(self.amount.as_ref()?.value?.0)
    }

    fn currency(&self) -> Option<Currency> {
        self.amount.as_ref()?.currency.clone()
    }

    fn data<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.additional_data.as_ref()?.get(name)?).ok()
    }

    fn metadata(&self) -> Result<Option<Metadata>, DecodeError> {
        let fields = self.additional_data.iter().flatten();
        let own: Map<_, _> =
            fields.filter_map(|(name, it)| Some((name.strip_prefix(METADATA)?.into(), it.clone()))).collect();
        let metadata = (!own.is_empty()).then(|| Value::Object(own).try_into());
        metadata.transpose().map_err(|invalid| DecodeError::invalid("additionalData", invalid))
    }
}
