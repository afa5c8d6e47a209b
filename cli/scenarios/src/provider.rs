//! Each provider's template, and what its events cannot tell.

use strum::{EnumString, VariantNames};

use crate::{
    order::{InvalidOrder, Order},
    scenario::Scenario,
    template,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct History {
    /// One line of JSON each, as the provider posts it, oldest first. None is signed.
    pub bodies: Vec<String>,
    /// What this provider cannot tell.
    pub remark: Option<&'static str>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there are no scenarios for the provider {0:?}; use one of {names}", names = Provider::VARIANTS.join(", "))]
    UnknownProvider(String),
    #[error(transparent)]
    Order(#[from] InvalidOrder),
    #[error("the provider's template is broken ({0}); please report this as a bug")]
    Template(template::Fault),
}

pub fn history(scenario: Scenario, provider: &str, order: &Order) -> Result<History, Error> {
    let provider: Provider = provider.parse().map_err(|_| Error::UnknownProvider(provider.into()))?;
    let currency = order.check(scenario)?;
    let bodies = template::render(provider.template(), scenario, order, &currency).map_err(Error::Template)?;
    Ok(History { bodies, remark: provider.remark(scenario) })
}

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
enum Provider {
    Stripe,
    Adyen,
    GoCardless,
    Paddle,
    PayPal,
    Razorpay,
    Square,
    Generic,
}

impl Provider {
    fn template(self) -> &'static str {
        match self {
            Self::Stripe => include_str!("../templates/stripe.jinja"),
            Self::Adyen => include_str!("../templates/adyen.jinja"),
            Self::GoCardless => include_str!("../templates/gocardless.jinja"),
            Self::Paddle => include_str!("../templates/paddle.jinja"),
            Self::PayPal => include_str!("../templates/paypal.jinja"),
            Self::Razorpay => include_str!("../templates/razorpay.jinja"),
            Self::Square => include_str!("../templates/square.jinja"),
            Self::Generic => include_str!("../templates/generic.jinja"),
        }
    }

    fn remark(self, scenario: Scenario) -> Option<&'static str> {
        use Scenario::*;
        Some(match (self, scenario) {
            (Self::Adyen, Canceled) => {
                "Adyen has no subscriptions, so there is no entitlement. It tells only that the saved card is removed"
            }
            (Self::Adyen, Subscribed | Renewed | FailedRenewal) => {
                "Adyen has no subscriptions, so there is no entitlement. Each charge of the saved card is a sale"
            }
            (Self::GoCardless, Refunded | PartiallyRefunded) => {
                "GoCardless's events have no amounts, and a refund's do not name its payment, so the sale stays paid"
            }
            (Self::GoCardless, Subscribed | Renewed | FailedRenewal | Canceled) => {
                "GoCardless tells no amounts, plans or periods, so only an entitlement without `prices` has a row"
            }
            (Self::GoCardless, DisputeWon) => {
                "GoCardless's events have no amounts. The bank repays first, so the sale is reversed until it is won"
            }
            (Self::GoCardless, _) => "GoCardless's events have no amounts or currencies",
            (Self::Paddle, DisputeWon) => {
                "Paddle tells of a dispute only once the money is taken, so the sale is reversed until it is won"
            }
            (Self::PayPal, Subscribed | Renewed | FailedRenewal | Canceled) => {
                "PayPal's subscriptions have no metadata, so the reference is only in `custom_id`"
            }
            (Self::Square, FailedRenewal) => {
                "Square's subscriptions are never past due, so only the invoice shows the failure. They have no \
                 reference, so the entitlement has the customer's id"
            }
            (Self::Square, Subscribed | Renewed | Canceled) => {
                "Square's subscriptions have no reference or metadata, so the entitlement has the customer's id"
            }
            _ => return None,
        })
    }
}
