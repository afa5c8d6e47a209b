//! What happens to each customer. Every seed has every storyline, with its own dates, seats, prices and currency.
//!
//! A coupon runs out only where a period ends, so that a period's invoice and its MRR never disagree about it.

use super::{
    billing::{
        Billing,
        Dunning::{LeftOpen, Recovered, WrittenOff},
        Proration::{AlwaysInvoice, CreateProrations},
        Signup,
    },
    catalog::Currency,
    dispute::Verdict,
    stripe::Stripe,
    subscription::Pause,
};

type Storyline = fn(Signup<'_>) -> Billing<'_>;

const PRICES: &[Storyline] = &[
    |signup| signup.in_months(1, 1).on_days(31, 31).at_unit_amount(1999).start(),
    |signup| signup.in_months(5, 10).tiered().exclusive_tax().start(),
    |signup| signup.in_months(6, 12).annual().at_unit_amount(19_999).inclusive_tax().start(),
    |signup| signup.in_months(4, 9).metered().start(),
    |signup| signup.in_months(7, 12).setup_fee().exclusive_tax().start(),
    |signup| signup.in_months(3, 11).anchored_on_the_first().start(),
    |signup| signup.start().renew_into(7).wait(2, 10).add_seats(CreateProrations).wait(1, 10).add_many_items(),
];

const TRIALS: &[Storyline] = &[
    // Late in the month, so that a month ends within the trial.
    |signup| signup.in_months(2, 9).on_days(20, 28).trial().start(),
    |signup| signup.in_months(2, 10).annual().trial().start(),
    |signup| signup.in_months(2, 10).on_days(20, 28).trial().without_card().start(),
    |signup| signup.in_months(2, 10).trial().start().wait(1, 9).cancel_at_period_end(),
];

const COUPONS: &[Storyline] = &[
    |signup| signup.in_months(2, 8).percent_off(Some(3)).exclusive_tax().start(),
    |signup| signup.in_months(5, 10).percent_off(None).inclusive_tax().start(),
    |signup| signup.in_months(3, 7).tiered().amount_off(Some(4)).start(),
    |signup| signup.in_months(2, 11).annual().amount_off(None).start(),
    |signup| signup.in_months(6, 10).free(None).start(),
    |signup| signup.in_months(3, 8).free(Some(2)).start(),
];

const CHANGES: &[Storyline] = &[
    |signup| signup.start().wait(35, 90).add_seats(AlwaysInvoice).wait(35, 120).remove_seats(AlwaysInvoice),
    |signup| signup.start().wait(35, 90).remove_seats(CreateProrations).wait(35, 120).add_seats(CreateProrations),
    |signup| signup.tiered().start().wait(35, 90).add_seats(CreateProrations).wait(35, 120).remove_seats(AlwaysInvoice),
    |signup| {
        let billing = signup.percent_off(None).start();
        billing.wait(35, 90).add_seats(AlwaysInvoice).wait(35, 120).remove_seats(CreateProrations)
    },
    |signup| {
        let billing = signup.inclusive_tax().start();
        billing.wait(35, 90).add_seats(CreateProrations).wait(35, 120).remove_seats(AlwaysInvoice)
    },
    |signup| signup.annual().start().wait(35, 90).add_seats(AlwaysInvoice).wait(35, 120).remove_seats(AlwaysInvoice),
    // These two renew early in January 2026, which is when their change is invoiced.
    |signup| signup.in_months(1, 1).on_days(2, 18).annual().start().wait(60, 300).add_seats(CreateProrations),
    |signup| {
        let billing = signup.in_months(6, 10).on_days(5, 18).start();
        billing.renew_into(12).wait(2, 12).add_seats(CreateProrations)
    },
    // Two changes in one period.
    |signup| {
        let billing = signup.exclusive_tax().start().wait(0, 150).renew();
        billing.wait(2, 12).add_seats(CreateProrations).wait(2, 12).remove_seats(CreateProrations)
    },
    |signup| {
        let billing = signup.start().wait(0, 150).renew();
        billing.wait(2, 12).add_seats(AlwaysInvoice).wait(2, 12).add_seats(AlwaysInvoice)
    },
    |signup| signup.start().wait(30, 150).renew().wait(3, 25).switch_to_annual(),
];

const PAUSES: &[Storyline] = &[
    |signup| signup.start().wait(35, 90).pause(Pause::Void).wait(35, 95).resume(),
    |signup| signup.start().wait(35, 90).pause(Pause::KeepAsDraft).wait(35, 95).resume(),
    |signup| signup.start().wait(35, 90).pause(Pause::MarkUncollectible).wait(35, 95).resume(),
];

const ENDINGS: &[Storyline] = &[
    |signup| signup.start().wait(35, 200).cancel_now(),
    |signup| signup.start().wait(35, 180).cancel_at_period_end(),
    // Late in the month, so that a month ends while the subscription is past due.
    |signup| signup.on_days(27, 28).start().wait(0, 180).fail_renewal(Recovered),
    |signup| signup.on_days(20, 28).start().wait(0, 150).fail_renewal(LeftOpen),
    |signup| signup.start().wait(0, 60).fail_renewal(Recovered).wait(30, 60).fail_renewal(WrittenOff),
];

const RETURNS: &[Storyline] = &[
    // Large enough to leave nothing for a payout or two.
    |signup| signup.in_months(2, 6).annual().start().wait(16, 40).refund(100, 100).cancel_now(),
    |signup| {
        let billing = signup.start().wait(0, 90).renew().wait(1, 10).refund(10, 50).wait(1, 15).refund(100, 100);
        billing.wait(35, 70).refund(10, 80)
    },
    |signup| signup.start().wait(20, 150).dispute(Verdict::Won),
    |signup| signup.start().wait(35, 150).dispute(Verdict::Lost).wait(1, 5).cancel_now(),
];

pub fn tell_all(stripe: &mut Stripe) {
    let storylines = [PRICES, TRIALS, COUPONS, CHANGES, PAUSES, ENDINGS, RETURNS].concat();
    let currencies = Currency::ALL.into_iter().cycle().skip(stripe.dice.between(0, 1) as usize);
    for (storyline, currency) in storylines.into_iter().zip(currencies) {
        storyline(Signup::new(stripe, currency)).finish();
    }
}
