//! Tells an order from a signup: both are checkouts that reach `paid`.

use hookfold_machines::Kind;
use hookfold_projections::ChangeRow;
use serde::{Deserialize, de::IgnoredAny};

use crate::sources::CheckoutMode;

/// No modes allow everything, and they hold back no change of another kind.
pub(super) fn allows(modes: &[CheckoutMode], change: &ChangeRow) -> bool {
    #[derive(Deserialize)]
    struct Row {
        mode: Option<CheckoutMode>,
        subscription_id: Option<IgnoredAny>,
    }
    if modes.is_empty() || change.kind != Kind::CHECKOUT.name() {
        return true;
    }
    // A row that was removed has its last values in `previous`.
    let row = change.row.as_ref().or(change.previous.as_ref());
    let mode = match row.and_then(|row| serde_json::from_str(row.get()).ok()) {
        Some(Row { mode: Some(mode), .. }) => mode,
        Some(Row { subscription_id: Some(_), .. }) => CheckoutMode::Subscription,
        // An order that is held back would never ship.
        _ => CheckoutMode::Payment,
    };
    modes.contains(&mode)
}
