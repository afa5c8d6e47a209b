/// Why an event is impossible. The name, such as `capture_after_full_refund`, is stored as the
/// event's `reason`; the message is for the person who looks into it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, thiserror::Error, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Rejection {
    #[error("the payment was refunded in full, and a later event says that it was captured")]
    CaptureAfterFullRefund,
    #[error("the payment was canceled, and a later event shows money taken")]
    CaptureAfterCancel,
    #[error("the payment was canceled, and a later event says that it is under way")]
    AttemptAfterCancel,
    #[error("the payment was captured, and a later event says that it is still under way")]
    AttemptAfterCapture,
    #[error("the payment was captured, and a later event says that it failed")]
    FailureAfterCapture,
    #[error("the payment was captured, and a later event says that it was canceled")]
    CancelAfterCapture,
    #[error("the payment's captures add up to more than 2^63 - 1")]
    CapturesOverflow,
    #[error("the payment's refunds add up to more than 2^63 - 1")]
    RefundsOverflow,
    #[error("the refund had failed or was canceled, and a later event says otherwise")]
    RefundAlreadyEnded,
    #[error("the dispute was won, and a later event says otherwise")]
    DisputeAlreadyWon,
    #[error("the subscription had started, and a later event says that it is incomplete")]
    SubscriptionAlreadyStarted,
    #[error("the subscription was canceled or had expired, and a later event says otherwise")]
    SubscriptionAlreadyEnded,
    #[error("the invoice was finalized, and a later event treats it as a draft")]
    InvoiceAlreadyFinalized,
    #[error("the invoice was written off, and a later event says that it is open")]
    InvoiceAlreadyWrittenOff,
    #[error("the invoice was paid, void or deleted, and a later event says otherwise")]
    InvoiceAlreadyClosed,
    #[error("the checkout was completed, and a later event says that it is open or expired")]
    CheckoutAlreadyCompleted,
    #[error("the checkout was paid, failed or expired, and a later event says otherwise")]
    CheckoutAlreadyEnded,
    #[error("a later event names a state that no declared step leads to")]
    StepNotAllowed,
    #[error("the payout was sent, and a later event says that it is pending")]
    PayoutAlreadySent,
    #[error("the payout was paid, and a later event says that it is under way or canceled")]
    PayoutAlreadyPaid,
    #[error("the payout had failed or was canceled, and a later event says otherwise")]
    PayoutAlreadyEnded,
    #[error("the balance entry was available, and a later event says that it is pending")]
    EntryAlreadyAvailable,
}

impl Rejection {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
