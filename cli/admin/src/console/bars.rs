//! Amounts of one currency over time.

use maud::{Markup, html};

const LEFT: f64 = 52.0;
const RIGHT: f64 = 480.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = 128.0;
const LABELS: usize = 4;

pub(super) struct Bar {
    pub label: String,
    /// A decimal number. It is a float only for the bar's height.
    pub amount: String,
    /// The amount is only the part that is known.
    pub is_partial: bool,
}

impl Bar {
    pub fn figure(&self) -> String {
        if self.is_partial { unknown(&self.amount) } else { self.amount.clone() }
    }

    fn height(&self) -> f64 {
        self.amount.parse().unwrap_or(0.0)
    }
}

/// For an amount of which only this part is known.
pub(super) fn unknown(known: &str) -> String {
    if known.parse() == Ok(0.0) { "unknown".into() } else { format!("unknown; {known} is known") }
}

pub(super) fn draw(title: &str, bars: &[Bar]) -> Markup {
    let (least, most) =
        bars.iter().map(Bar::height).fold((0.0, 0.0), |(least, most), it| (it.min(least), it.max(most)));
    let tick = round_up((most - least) / 4.0);
    let (lowest, highest) = ((least / tick).floor() as i32, ((most / tick).ceil() as i32).max(1));
    let y_of =
        |amount: f64| BOTTOM - (amount / tick - f64::from(lowest)) / f64::from(highest - lowest) * (BOTTOM - TOP);
    let step = (RIGHT - LEFT) / bars.len().max(1) as f64;
    let x_of = |index: usize| LEFT + index as f64 * step;
    let tenths = |number: f64| format!("{number:.1}");
    html! {
        figure {
            figcaption.hint { (title) }
            svg.chart.amounts role="img" aria-label=(title) viewBox={ "0 0 " (RIGHT) " " (BOTTOM + 18.0) } {
                @for amount in (lowest..=highest).map(|ticks| f64::from(ticks) * tick) {
                    path.grid d={ "M" (LEFT) "," (tenths(y_of(amount))) "H" (RIGHT) } {}
                    text.count x=(LEFT - 5.0) y=(tenths(y_of(amount) + 3.0)) { (short(amount)) }
                }
                @for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.height() != 0.0) {
                    @let top = y_of(bar.height().max(0.0));
                    rect.partial[bar.is_partial].loss[bar.height() < 0.0] x=(tenths(x_of(index) + step * 0.1)) y=(tenths(top))
                        width=(tenths(step * 0.8)) height=(tenths((y_of(bar.height().min(0.0)) - top).max(1.0))) {
                        title { (bar.label) ": " (bar.figure()) }
                    }
                }
                @for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.is_partial) {
                    text.unknown x=(tenths(x_of(index) + step / 2.0)) y=(tenths((y_of(bar.height()) - 4.0).max(TOP + 4.0))) { "?" }
                }
                @for (index, bar) in bars.iter().enumerate().step_by(bars.len().div_ceil(LABELS).max(1)) {
                    text x=(tenths(x_of(index))) y=(BOTTOM + 15.0) { (bar.label) }
                }
            }
        }
    }
}

/// To 1, 2 or 5 times a power of ten.
fn round_up(amount: f64) -> f64 {
    let power = 10_f64.powf(amount.max(1.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|round| *round >= amount).unwrap_or(10.0 * power)
}

fn short(amount: f64) -> String {
    match amount.abs() {
        1e9.. => format!("{}B", amount / 1e9),
        1e6.. => format!("{}M", amount / 1e6),
        1e3.. => format!("{}k", amount / 1e3),
        _ => amount.to_string(),
    }
}
