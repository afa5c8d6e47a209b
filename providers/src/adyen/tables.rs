//! From Adyen's OpenAPI document for webhooks, its page on dispute webhooks, and its own Magento plugin.

use hookfold_machines::{
    evidence::DisputeStage::{self, Chargeback, Inquiry, Reinstated},
    lifecycle::{
        DisputeState::{self, Closed, Lost, Open, UnderReview, Won},
        RefundState,
    },
};

use crate::{
    Ignored,
    audit::{EventTypes, Statuses, ignored, read, unknown, untracked},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Authorisation,
    Wait,
    Adjustment,
    Capture,
    CaptureFailure,
    Release,
    Abandonment,
    CancelOrRefund,
    Refund(RefundState),
    VoidOfRefund,
    /// The state if the item has no `disputeStatus`, and what has become of the money, each if the code tells.
    Dispute(Option<DisputeState>, Option<DisputeStage>),
    OrderOpened,
    OrderClosed,
    /// Something has happened to a payment, and we cannot tell what.
    Unclear,
}

use Operation::Dispute;

pub(crate) const EVENTS: EventTypes<Operation> = EventTypes(&[
    read(
        "",
        "AUTHORISATION",
        Operation::Authorisation,
        "Payment `authorized`, or `captured` as above. `failed` if refused",
    ),
    read("", "PENDING", Operation::Wait, "Payment `pending`"),
    read("", "AUTHORISATION_ADJUSTMENT", Operation::Adjustment, "Payment `authorized`, for the new amount"),
    read(
        "",
        "CAPTURE",
        Operation::Capture,
        "Payment `captured`. Captures add up, and one of zero takes nothing. A refused one ends an assumed capture",
    ),
    read("", "CAPTURE_FAILED", Operation::CaptureFailure, "Takes that capture back. With none left, `failed`"),
    read(
        "",
        "CANCELLATION TECHNICAL_CANCEL EXPIRE",
        Operation::Release,
        "Payment `canceled`, unless a `CAPTURE`, refund or chargeback has shown money",
    ),
    read("", "OFFER_CLOSED", Operation::Abandonment, "Payment `failed`"),
    read("", "CANCEL_OR_REFUND", Operation::CancelOrRefund, "As `modification.action` says. Without it, in doubt"),
    read("", "HANDLED_EXTERNALLY", Operation::Unclear, "Payment in doubt, since no money came through Adyen"),
    read(
        "",
        "POSTPONED_REFUND",
        Operation::Refund(RefundState::Pending),
        "Refund `pending`. It ends an assumed capture",
    ),
    read(
        "",
        "REFUND REFUND_WITH_DATA",
        Operation::Refund(RefundState::Succeeded),
        "Refund `succeeded`; `failed` if refused",
    ),
    read("", "REFUND_FAILED REFUNDED_REVERSED", Operation::Refund(RefundState::Failed), "Refund `failed`"),
    read("", "VOID_PENDING_REFUND", Operation::VoidOfRefund, "The refund in `originalReference` is `canceled`"),
    read(
        "",
        "REQUEST_FOR_INFORMATION NOTIFICATION_OF_CHARGEBACK",
        Dispute(Some(Open), Some(Inquiry)),
        "Dispute `open`, with no money taken",
    ),
    read(
        "",
        "CHARGEBACK DISPUTE_OPENED_WITH_CHARGEBACK",
        Dispute(Some(Open), Some(Chargeback)),
        "Dispute `open`, and the money is taken",
    ),
    read(
        "",
        "INFORMATION_SUPPLIED",
        Dispute(Some(UnderReview), Some(Inquiry)),
        "Dispute `under_review`. It moves no money",
    ),
    read(
        "",
        "PREARBITRATION_OPEN PREARBITRATION_DECLINED SCHEME_ARBITRATION",
        Dispute(Some(UnderReview), None),
        "Dispute `under_review`",
    ),
    read("", "CHARGEBACK_REVERSED", Dispute(Some(Won), Some(Reinstated)), "Dispute `won`, and the money is back"),
    read(
        "",
        "ISSUER_RESPONSE_TIMEFRAME_EXPIRED PREARBITRATION_WON SCHEME_ARBITRATION_WON",
        Dispute(Some(Won), None),
        "Dispute `won`",
    ),
    read(
        "",
        "DISPUTE_DEFENSE_PERIOD_ENDED SECOND_CHARGEBACK PREARBITRATION_LOST SCHEME_ARBITRATION_LOST",
        Dispute(Some(Lost), Some(Chargeback)),
        "Dispute `lost`, even if `Undefended`",
    ),
    read(
        "",
        "PREARBITRATION_ACCEPTED PREARBITRATION_ISSUER_WITHDRAWN",
        Dispute(None, None),
        "Dispute in doubt, unless it has a `disputeStatus`",
    ),
    read("", "ORDER_OPENED", Operation::OrderOpened, "Checkout `open`"),
    read(
        "",
        "ORDER_CLOSED",
        Operation::OrderClosed,
        "Checkout `paid`; `completed` if a part waits for a manual capture. Without success it is `expired`, and the payments that it lists are `canceled`",
    ),
    untracked("", "NOTIFICATION_OF_FRAUD ISSUER_COMMENTS", "A warning or a comment moves no money"),
    untracked(
        "",
        "MANUAL_REVIEW_ACCEPT MANUAL_REVIEW_REJECT AUTORESCUE CANCEL_AUTORESCUE",
        "What follows from it has an event of its own",
    ),
    ignored("", "REFUND_NOT_CLEARED", Ignored::NoChange, "The buyer has the money, and only the accounting is open"),
    untracked(
        "",
        "PAYOUT_THIRDPARTY PAYOUT_DECLINE PAYOUT_EXPIRE PAIDOUT_REVERSED DONATION",
        "It is no sale of the merchant's",
    ),
    untracked(
        "",
        "RECURRING_CONTRACT AUTHENTICATION ACH_NOTIFICATION_OF_CHANGE DIRECT_DEBIT_NOTICE_OF_CHANGE_NOTIFICATION",
        "It is about a way to pay",
    ),
    untracked("", "REPORT_AVAILABLE", "It is about a report"),
    unknown("", Operation::Unclear),
]);

pub(crate) const DISPUTE: Statuses<DisputeState> = Statuses {
    object: "`disputeStatus`",
    rows: &[
        ("Unresponded Undefended", Open, "It outranks the event's code"),
        ("Responded Pending", UnderReview, ""),
        ("Expired", Closed, ""),
        ("Accepted Lost", Lost, ""),
        ("Won", Won, ""),
    ],
};

/// These take the money with the authorisation, whatever the account's setting is. Each is the start of a
/// `paymentMethod`. One that Adyen's own integrations disagree on is left to the setting, unless the buyer pushes the money.
const WITHOUT_SEPARATE_CAPTURE: &str = "
    alipay atome bankTransfer bizum blik boleto dana directEbanking doku_ dotpay ebanking_FI econtext_ entercash eps
    gcash giropay grabpay_ ideal iris kakaopay kcp_ mbway molpay_ momo_wallet multibanco onlineBanking_
    onlinebanking_IN oxxo paynow paysafecard payto pix swish touchngo trustly upi wallet_IN wechatpay";

pub(super) fn has_no_separate_capture(method: &str) -> bool {
    // Other methods that start so are direct debits.
    method == "paybybank" || WITHOUT_SEPARATE_CAPTURE.split_ascii_whitespace().any(|start| method.starts_with(start))
}
