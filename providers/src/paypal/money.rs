//! An amount, which PayPal writes as a decimal.

use hookfold_machines::{Amount, Currency, InvalidValue};
use serde::Deserialize;

use crate::money;

#[derive(Deserialize)]
#[serde(try_from = "WrittenMoney")]
pub(super) struct Money {
    /// In minor units.
    pub amount: i64,
    pub currency: Currency,
}

/// In major units. The first generation has the second name of each pair, and some objects have both.
#[derive(Deserialize)]
pub(super) struct WrittenMoney {
    pub value: Option<String>,
    pub total: Option<String>,
    pub currency_code: Option<Currency>,
    pub currency: Option<Currency>,
}

impl TryFrom<WrittenMoney> for Money {
    type Error = InvalidValue;

    fn try_from(written: WrittenMoney) -> Result<Self, InvalidValue> {
        let currency = written.currency_code.or(written.currency).ok_or(InvalidValue::Currency)?;
        let amount = money::from_major_units(&written.value.or(written.total).unwrap_or_default(), &currency)?;
        Ok(Self { amount, currency })
    }
}

impl Money {
    /// Without its sign, which a refund sometimes has.
    pub fn read(money: Option<&Self>) -> (Option<Currency>, Option<Amount>) {
        let amount = money.and_then(|money| money.amount.checked_abs()?.try_into().ok());
        (money.map(|money| money.currency.clone()), amount)
    }
}
