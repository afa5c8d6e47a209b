//! A customer, with the personal data that invoices and charges repeat.

use serde_json::{Value, json};

use super::catalog::Currency;
use crate::dice::Dice;

pub struct Customer {
    pub id: String,
    pub name: String,
    pub email: String,
    pub address: Value,
    pub currency: Currency,
    /// Negative for a credit.
    pub balance: i64,
    invoice_prefix: i64,
    invoices_numbered: i64,
}

impl Customer {
    pub fn draw(dice: &mut Dice, currency: Currency) -> Self {
        let number = dice.between(0x1000_0000, 0xffff_ffff);
        let (city, postal_code, state, country) = match currency {
            Currency::Eur => ("Berlin", "10115", None, "DE"),
            Currency::Usd => ("Austin", "78701", Some("TX"), "US"),
        };
        Self {
            id: dice.id("cus"),
            name: format!("Customer {number:X}"),
            email: format!("billing-{number:x}@example.com"),
            address: json!({
                "line1": format!("{} Example Street", dice.between(1, 200)), "line2": null, "city": city,
                "postal_code": postal_code, "state": state, "country": country,
            }),
            currency,
            balance: 0,
            invoice_prefix: number,
            invoices_numbered: 0,
        }
    }

    pub fn next_invoice_number(&mut self) -> String {
        self.invoices_numbered += 1;
        format!("{:X}-{:04}", self.invoice_prefix, self.invoices_numbered)
    }
}
