//! A day, a month or a year, as people write it.

use std::str::FromStr;

use chrono::{Datelike, Months, NaiveDate};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Period {
    pub first_day: NaiveDate,
    pub last_day: NaiveDate,
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().replace('/', "-");
        let starting = |suffix: &str, months| {
            let first_day: NaiveDate = format!("{text}{suffix}").parse().ok()?;
            let last_day = first_day.checked_add_months(Months::new(months))?.pred_opt()?.max(first_day);
            Some(Self { first_day, last_day })
        };
        let period = starting("", 0).or_else(|| starting("-01", 1)).or_else(|| starting("-01-01", 12));
        // Without this, 05-01-26 would be a day in the year 5.
        let period = period.filter(|period| (1970..=9999).contains(&period.first_day.year()));
        period.ok_or("write the year first, like 2026-03-31, 2026-03 or 2026")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_a_day_a_month_or_a_year_and_a_doubtful_spelling_is_refused() {
        let cases = [
            ("2024-02-10", "2024-02-10 2024-02-10"),
            ("2024-2", "2024-02-01 2024-02-29"),
            (" 2024/12 ", "2024-12-01 2024-12-31"),
            ("2024", "2024-01-01 2024-12-31"),
        ];
        for (text, days) in cases {
            let Period { first_day, last_day } = text.parse().unwrap();
            assert_eq!(format!("{first_day} {last_day}"), days);
        }
        for text in ["05-01-26", "03/2026", "1.3.2026", "March", "2026-13", "2026-02-30", ""] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
    }
}
