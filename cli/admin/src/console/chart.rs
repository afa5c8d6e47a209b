//! A source's events by the hour.

use chrono::{DateTime, TimeDelta, Utc};
use maud::{Markup, html};

const LEFT: usize = 38;
const TOP: usize = 6;
const BOTTOM: usize = 54;
const STEP: usize = 11;

/// Logarithmic, and the same for every chart of a page, so that a quiet source still shows beside a busy one.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// The axis ends at ten to this power, which is even.
    decades: u32,
}

impl Scale {
    pub fn reaching(most: u64) -> Self {
        let digits = most.saturating_sub(1).checked_ilog10().unwrap_or(0) + 1;
        Self { decades: digits.next_multiple_of(2) }
    }

    /// The room below 1 is that of one decade.
    fn y_of(self, count: u64) -> usize {
        let share = if count == 0 { 0.0 } else { ((count as f64).log10() + 1.0) / f64::from(self.decades + 1) };
        BOTTOM.saturating_sub((share * (BOTTOM - TOP) as f64).round() as usize)
    }
}

/// Each hour has its events, and how many of them failed.
pub(super) fn draw(hours: &[(u64, u64)], since: DateTime<Utc>, scale: Scale) -> Markup {
    let right = LEFT + hours.len() * STEP;
    let bars = |count_of: fn(&(u64, u64)) -> u64| -> String {
        let counts = hours.iter().map(count_of).enumerate().filter(|(_, count)| *count > 0);
        counts.map(|(hour, count)| format!("M{},{BOTTOM}V{}", LEFT + hour * STEP + 5, scale.y_of(count))).collect()
    };
    html! {
        svg.chart role="img" aria-label="Events by the hour" viewBox={ "0 0 " (right) " " (BOTTOM + 15) } {
            @for count in [0, 10_u64.saturating_pow(scale.decades / 2), 10_u64.saturating_pow(scale.decades)] {
                path.grid d={ "M" (LEFT) "," (scale.y_of(count)) "H" (right) } {}
                text.count x=(LEFT - 4) y=(scale.y_of(count) + 3) { (short(count)) }
            }
            path.all d=(bars(|it| it.0)) {}
            path.failed d=(bars(|it| it.1)) {}
            @for hour in (0..hours.len()).step_by(6) {
                text x=(LEFT + hour * STEP) y=(BOTTOM + 13) { ((since + TimeDelta::hours(hour as i64)).format("%R")) }
            }
        }
    }
}

fn short(count: u64) -> String {
    match count {
        1_000_000.. => format!("{}M", count / 1_000_000),
        1000.. => format!("{}k", count / 1000),
        _ => count.to_string(),
    }
}
