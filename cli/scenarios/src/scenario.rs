//! What can happen to an order or a subscription.

use strum::{Display, EnumString, VariantArray};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Scenario {
    Paid,
    PaymentFailed,
    Refunded,
    PartiallyRefunded,
    DisputeWon,
    DisputeLost,
    Subscribed,
    Renewed,
    FailedRenewal,
    Canceled,
}

impl Scenario {
    pub fn about(self) -> &'static str {
        match self {
            Self::Paid => "An order is paid",
            Self::PaymentFailed => "An order's payment is declined",
            Self::Refunded => "A paid order is refunded in full",
            Self::PartiallyRefunded => "Half of a paid order is refunded",
            Self::DisputeWon => "A paid order is disputed, and you keep the money",
            Self::DisputeLost => "A paid order is disputed, and the buyer gets the money back",
            Self::Subscribed => "A monthly subscription begins, and is paid",
            Self::Renewed => "A subscription's second month is paid",
            Self::FailedRenewal => "The payment for a subscription's second month fails",
            Self::Canceled => "A subscription is canceled, and its paid month is over",
        }
    }

    pub(crate) fn is_subscription(self) -> bool {
        matches!(self, Self::Subscribed | Self::Renewed | Self::FailedRenewal | Self::Canceled)
    }
}
