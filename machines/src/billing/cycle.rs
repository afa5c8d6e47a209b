//! The length of a billing period, and what that makes of its price in a month.

use chrono::{DateTime, Months, TimeDelta, Utc};

use crate::Item;

pub(super) type Instant = DateTime<Utc>;

/// For summer time, and for a period that ends at 23:59:59.
const LEEWAY: TimeDelta = TimeDelta::hours(2);
const SECONDS_A_DAY: f64 = 86_400.0;
const SECONDS_A_MONTH: f64 = 2_629_800.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cycle {
    Months(u32),
    Days(u32),
}

impl Cycle {
    pub fn between(start: Instant, end: Instant) -> Self {
        let seconds = (end - start).as_seconds_f64();
        let months = (seconds / SECONDS_A_MONTH).round() as u32;
        // Both ways, since a subscription of the 31st runs from 28 February to 31 March.
        let is_whole = (Self::Months(months).after(start) - end).abs() <= LEEWAY
            || (Self::Months(months).before(end) - start).abs() <= LEEWAY;
        if months > 0 && is_whole {
            Self::Months(months)
        } else {
            Self::Days(((seconds / SECONDS_A_DAY).round() as u32).max(1))
        }
    }

    pub fn of(item: &Item) -> Option<Self> {
        let count = item.interval_count.map_or(1, |count| count.get());
        let count = u32::try_from(count).ok().filter(|count| (1..=1100).contains(count))?;
        match item.interval.as_ref()?.as_str() {
            "day" => Some(Self::Days(count)),
            "week" => Some(Self::Days(7 * count)),
            "month" => Some(Self::Months(count)),
            "year" => Some(Self::Months(12 * count)),
            _ => None,
        }
    }

    pub fn after(self, start: Instant) -> Instant {
        let end = match self {
            Self::Months(months) => start.checked_add_months(Months::new(months)),
            Self::Days(days) => start.checked_add_signed(TimeDelta::days(days.into())),
        };
        end.unwrap_or(start)
    }

    pub fn before(self, end: Instant) -> Instant {
        let start = match self {
            Self::Months(months) => end.checked_sub_months(Months::new(months)),
            Self::Days(days) => end.checked_sub_signed(TimeDelta::days(days.into())),
        };
        start.unwrap_or(end)
    }

    /// As a fraction. A year has 52 weeks, or 365 days.
    fn in_months(self) -> (i128, i128) {
        match self {
            Self::Months(months) => (months.into(), 1),
            Self::Days(days) if days.is_multiple_of(7) => (i128::from(days / 7) * 12, 52),
            Self::Days(days) => (i128::from(days) * 12, 365),
        }
    }

    pub fn months(self) -> f64 {
        let (numerator, denominator) = self.in_months();
        numerator as f64 / denominator as f64
    }

    /// What `amount` for each cycle comes to in a month.
    pub fn monthly(self, amount: i128) -> i128 {
        let (numerator, denominator) = self.in_months();
        rounded(amount.saturating_mul(denominator), numerator)
    }
}

/// The quotient, with a half rounded up. Less than nothing is nothing.
pub(super) fn rounded(dividend: i128, divisor: i128) -> i128 {
    dividend.saturating_add(divisor / 2).checked_div(divisor).unwrap_or(0).max(0)
}
