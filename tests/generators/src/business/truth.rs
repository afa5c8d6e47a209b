//! The monthly figures, from what the story noted as it happened.

use super::{
    Month,
    catalog::Currency,
    ledger::{Kind, Transaction},
};
use crate::calendar::{Period, date};

#[derive(Default)]
pub struct Truth {
    pub timelines: Vec<Timeline>,
    pub failed_invoices: Vec<FailedInvoice>,
}

/// The MRR of one subscription.
pub struct Timeline {
    pub currency: Currency,
    /// Each time, in order, with the MRR from then on.
    pub steps: Vec<(i64, i64)>,
}

pub struct FailedInvoice {
    pub currency: Currency,
    pub created: i64,
    pub is_recovered: bool,
}

impl Timeline {
    fn at_end_of(&self, month: i64) -> i64 {
        let end = Period::month(month).end;
        self.steps.iter().rfind(|(time, _)| *time < end).map_or(0, |(_, mrr)| *mrr)
    }

    fn add_to(&self, figures: &mut Month, month: i64) {
        let (before, after) = (self.at_end_of(month - 1), self.at_end_of(month));
        figures.mrr += after;
        figures.subscriptions += i64::from(after > 0);
        match (before, after) {
            (0, _) if (1..month).any(|earlier| self.at_end_of(earlier) > 0) => figures.reactivated += after,
            (0, _) => figures.new += after,
            (_, 0) => figures.churned += before,
            _ if after > before => figures.expansion += after - before,
            _ => figures.contraction += before - after,
        }
    }
}

impl Truth {
    pub fn months(&self, ledger: &[Transaction]) -> Vec<Month> {
        (1..=12).flat_map(|month| Currency::ALL.map(|currency| self.month(month, currency, ledger))).collect()
    }

    fn month(&self, month: i64, currency: Currency, ledger: &[Transaction]) -> Month {
        let period = Period::month(month);
        let belongs = |its_currency, time| its_currency == currency && period.contains(time);
        let mut figures = Month { month: date(period.start), currency: currency.upper_case(), ..Month::default() };
        for timeline in self.timelines.iter().filter(|timeline| timeline.currency == currency) {
            timeline.add_to(&mut figures, month);
        }
        for transaction in ledger.iter().filter(|transaction| belongs(transaction.currency, transaction.created)) {
            figures.fees += transaction.fee;
            match transaction.kind {
                Kind::Charge { .. } => figures.captured += transaction.amount,
                Kind::Refund => figures.refunded -= transaction.amount,
                Kind::Dispute | Kind::DisputeReversal => figures.disputed -= transaction.amount,
                Kind::Payout => {}
            }
        }
        figures.net = figures.captured - figures.refunded - figures.disputed;
        for invoice in self.failed_invoices.iter().filter(|invoice| belongs(invoice.currency, invoice.created)) {
            figures.failed_invoices += 1;
            figures.recovered_invoices += i64::from(invoice.is_recovered);
        }
        figures
    }
}
