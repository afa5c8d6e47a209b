//! Renders a template, which writes one JSON value for each body.
//!
//! `{{ x }}` writes `x` as JSON, quotes included, so no reference can break out of its string. Times are Unix seconds
//! until a filter formats them.

use std::{
    error::Error,
    sync::atomic::{AtomicU64, Ordering},
};

use chrono::{DateTime, Months, SecondsFormat};
use hookfold_machines::Currency;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, context};
use rust_decimal::Decimal;
use serde_json::{Deserializer, Serializer, value::RawValue};
use sha2::{Digest, Sha512};

use crate::{order::Order, scenario::Scenario};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

pub type Fault = Box<dyn Error + Send + Sync>;

pub fn render(template: &str, scenario: Scenario, order: &Order, currency: &Currency) -> Result<Vec<String>, Fault> {
    let now = order.now.timestamp();
    let refunds = matches!(scenario, Scenario::Refunded | Scenario::PartiallyRefunded);
    let disputes = matches!(scenario, Scenario::DisputeWon | Scenario::DisputeLost);
    let days_since_sale = match (refunds, disputes) {
        (true, _) => 6,
        (_, true) => 45,
        _ => 0,
    };
    let values = context! {
        scenario => scenario.to_string(),
        subscribes => scenario.is_subscription(),
        refunds,
        disputes,
        reference => order.reference.as_str(),
        currency => currency.as_str(),
        amount => order.amount,
        refund_amount => if scenario == Scenario::PartiallyRefunded { order.amount / 2 } else { order.amount },
        now,
        sold => now - days_since_sale * DAY,
        disputed => now - 35 * DAY,
        defended => now - 31 * DAY,
        hour => HOUR,
        day => DAY,
    };
    let text = environment(order.nonce, currency.iso_exponent()).render_str(template, values)?;
    Deserializer::from_str(&text).into_iter().map(|body| one_line(body?)).collect()
}

fn environment<'a>(nonce: u64, exponent: u8) -> Environment<'a> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Json);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_function("id", move |name: &str, pattern: &str| id(nonce, name, pattern));
    let events = AtomicU64::new(0);
    environment.add_function("event_id", move |pattern: &str| {
        id(nonce, &format!("event {}", events.fetch_add(1, Ordering::Relaxed)), pattern)
    });
    environment.add_filter("decimal", move |amount: i64| Decimal::new(amount, exponent.into()).to_string());
    environment.add_filter("months", add_months);
    for (name, format) in
        [("iso", SecondsFormat::Secs), ("iso_ms", SecondsFormat::Millis), ("iso_us", SecondsFormat::Micros)]
    {
        environment.add_filter(name, move |time: i64| {
            DateTime::from_timestamp(time, 0).map(|time| time.to_rfc3339_opts(format, true))
        });
    }
    environment
}

/// The same for the same nonce and name. In the pattern, `#` is a digit, `%` a hex digit, `^` a capital or a digit,
/// `~` one of lower-case base 32, and `*` any letter or digit.
fn id(nonce: u64, name: &str, pattern: &str) -> String {
    let digest = Sha512::digest(format!("{nonce} {name}"));
    let fill = |(symbol, byte): (char, &u8)| {
        let alphabet = match symbol {
            '#' => "0123456789",
            '%' => "0123456789abcdef",
            '^' => "0123456789ABCDEFGHJKMNPQRSTVWXYZ",
            '~' => "0123456789abcdefghjkmnpqrstvwxyz",
            '*' => "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
            _ => return symbol,
        };
        alphabet.chars().nth(usize::from(*byte) % alphabet.len()).unwrap_or(symbol)
    };
    pattern.chars().zip(digest.iter().cycle()).map(fill).collect()
}

fn add_months(time: i64, count: i32) -> Option<i64> {
    let (time, months) = (DateTime::from_timestamp(time, 0)?, Months::new(count.unsigned_abs()));
    let moved = if count < 0 { time.checked_sub_months(months) } else { time.checked_add_months(months) };
    moved.map(|time| time.timestamp())
}

/// Keeps the order of the keys, which a `Value` would sort.
fn one_line(body: &RawValue) -> Result<String, Fault> {
    let mut line = Vec::new();
    serde_transcode::transcode(&mut Deserializer::from_str(body.get()), &mut Serializer::new(&mut line))?;
    Ok(String::from_utf8(line)?)
}
