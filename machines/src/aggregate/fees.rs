//! A payment's fee: the one that its own events tell, or else the sum of its balance entries' fees.

use crate::{
    Amount, Row,
    kind::{BalanceEntry, EntryCategory, Payment},
    object::Step,
};

/// `entries` has the latest step of each.
pub(super) fn add_fee<'a>(payment: &mut Row, entries: impl Iterator<Item = &'a Step>) {
    let values = &mut payment.values;
    if values.get(Payment::FEE).is_some() {
        if values.get(Payment::FEE_CURRENCY).is_none() {
            values.set(Payment::FEE_CURRENCY, values.currency().cloned());
            values.set(Payment::FEE_EXPONENT, payment.common.exponent.map(Amount::from));
        }
        return;
    }

    let is_capture = |entry: &&Step| EntryCategory::of(entry.values()) == Some(EntryCategory::Payment);
    let captures = Vec::from_iter(entries.filter(is_capture));
    let Some(first) = captures.first() else { return };
    let currency = first.values().currency();
    let fee = captures.iter().try_fold(0_i64, |sum, entry| {
        let fee = entry.values().get(BalanceEntry::FEE)?;
        if entry.values().currency() == currency { sum.checked_add(*fee) } else { None }
    });
    if fee.is_some() && currency.is_some() {
        values.set(Payment::FEE, fee);
        values.set(Payment::FEE_CURRENCY, currency.cloned());
        values.set(Payment::FEE_EXPONENT, first.common().exponent.map(Amount::from));
    }
}
