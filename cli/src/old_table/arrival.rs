//! A time of arrival, as databases and spreadsheets write it.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use itertools::iproduct;

/// None of these can have its day and its month swapped.
const DATES: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];
const CLOCKS: [&str; 7] = [" %T%.f", "T%T%.f", " %R", "T%R", " %I:%M:%S %p", " %I:%M %p", ""];
/// 2000-01-01. Anything earlier is a short year, or a spreadsheet's count of days.
const EARLIEST: i64 = 946_684_800;

/// The error never quotes the text, which is a payload if the wrong column was named.
pub(super) fn parse(text: &str, format: Option<&str>) -> Result<DateTime<Utc>, &'static str> {
    let text = text.trim();
    let is_plausible = |time: &DateTime<Utc>| time.timestamp() >= EARLIEST && *time < Utc::now() + TimeDelta::days(1);
    let time = match format {
        Some(format) => in_format(text, format).ok_or("its time is not as --time-format says; fix one of them")?,
        None => counted(text).or_else(|| spelt(text)).ok_or(
            "its time of arrival is unclear; say how it is written, as in --time-format '%d/%m/%Y %H:%M', \
             or write it like 2026-01-05T14:22:29Z",
        )?,
    };
    Some(time).filter(is_plausible).ok_or("its time of arrival is before 2000 or in the future; check the column")
}

/// Seconds or milliseconds since 1970.
fn counted(text: &str) -> Option<DateTime<Utc>> {
    let number: f64 = text.parse().ok().filter(|number: &f64| number.is_finite())?;
    let micros_each = if number < 1e11 { 1e6 } else { 1e3 };
    DateTime::from_timestamp_micros((number * micros_each).round() as i64)
}

fn spelt(text: &str) -> Option<DateTime<Utc>> {
    let text = text.trim_end_matches(" UTC");
    let usual = iproduct!(DATES, CLOCKS).find_map(|(date, clock)| {
        in_format(text, &format!("{date}{clock} %#z")).or_else(|| in_format(text, &format!("{date}{clock}")))
    });
    usual.or_else(|| Some(DateTime::parse_from_rfc2822(text).ok()?.to_utc()))
}

fn in_format(text: &str, format: &str) -> Option<DateTime<Utc>> {
    let with_zone = DateTime::parse_from_str(text, format).map(|time| time.to_utc());
    let date = |_| NaiveDate::parse_from_str(text, format).map(|date| date.and_time(NaiveTime::MIN));
    with_zone.or_else(|_| NaiveDateTime::parse_from_str(text, format).or_else(date).map(|time| time.and_utc())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_agree_and_doubtful_ones_are_refused() {
        let expected = Ok("2026-01-05T14:22:00Z".parse().unwrap());
        let spellings = [
            "2026-01-05 14:22:00+00",
            "2026-01-05 19:52:00.000+05:30",
            "2026-01-05 09:22:00 -0500",
            "2026-01-05T14:22:00Z",
            "2026-01-05 14:22:00 UTC",
            "2026/1/5 14:22",
            "05.01.2026 14:22:00",
            "5 Jan 2026 14:22",
            "January 5, 2026 2:22 PM",
            "Mon, 05 Jan 2026 14:22:00 GMT",
            "1767622920",
            "1767622920000",
        ];
        for text in spellings {
            assert_eq!(parse(text, None), expected, "{text}");
        }
        assert_eq!(parse("1/5/26 14:22", Some("%m/%d/%y %H:%M")), expected);
        for text in ["05/01/2026 14:22", "05-01-26", "46027.6", "2026-01-05 14:22:00 CET", "2999-01-01", "NaN", ""] {
            assert!(parse(text, None).is_err(), "{text}");
        }
        assert!(parse("2026-01-05", Some("%")).is_err());
    }
}
