//! A lifecycle as a column of states: the steps that it allows on the left, and the path taken on the right.

use hookfold_machines::Kind;
use itertools::Itertools;
use maud::{Markup, html};

const WIDTH: usize = 360;
const LEFT: usize = 105;
const RIGHT: usize = 255;
const ROW: usize = 38;

pub(super) fn draw(kind: Kind, path: &[String]) -> Markup {
    let states = kind.states();
    let middle = |state: &str| states.iter().position(|known| *known == state).unwrap_or(0) * ROW + ROW / 2;
    let arrow = |class, edge: usize, from, to| {
        let (from, to) = (middle(from), middle(to));
        // An arrow leaves just above a state's middle and arrives just below it, or the other way round.
        let (start, end) = if from < to { (from + 5, to - 5) } else { (from - 5, to + 5) };
        let bulge = 18 + from.abs_diff(to) * 2 / 5;
        let far = if edge == LEFT { edge.saturating_sub(bulge) } else { edge + bulge };
        let curve = format!("M{edge},{start} C{far},{start} {far},{end} {edge},{end}");
        html! { path class=(class) d=(curve) marker-end={ "url(#" (class) ")" } {} }
    };
    let recent = path.iter().skip(path.len().saturating_sub(8)).join(" → ");
    html! {
        figure {
            svg.lifecycle role="img" aria-label="The lifecycle, with the path taken"
                viewBox={ "0 0 " (WIDTH) " " (states.len() * ROW) } {
                @for class in ["allowed", "taken"] {
                    marker id=(class) viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
                        markerUnits="userSpaceOnUse" orient="auto" {
                        polygon points="0,0 8,4 0,8" {}
                    }
                }
                @for (from, to) in main_steps(kind) { (arrow("allowed", LEFT, from, to)) }
                @for (from, to) in path.iter().tuple_windows().unique() { (arrow("taken", RIGHT, from, to)) }
                @for state in &states {
                    g.visited[path.iter().any(|it| it == state)].current[path.last().is_some_and(|it| it == state)] {
                        rect x=(LEFT) y=(middle(state) - 14) width=(RIGHT - LEFT) height="28" rx="14" {}
                        text x=(WIDTH / 2) y=(middle(state) + 5) { (state) }
                    }
                }
            }
            figcaption.hint {
                "Left, the steps allowed; any may be skipped. Right, the path taken: " @if path.len() > 8 { "… → " } (recent)
            }
        }
    }
}

/// Leaves out a step that only skips a state.
fn main_steps(kind: Kind) -> Vec<(&'static str, &'static str)> {
    let (steps, states) = (kind.steps(), kind.states());
    let is_skip = |from: &str, to: &str| {
        let between = states.iter().skip_while(|it| ![from, to].contains(*it)).skip(1);
        between
            .take_while(|it| ![from, to].contains(*it))
            .any(|&it| steps.contains(&(from, it)) && steps.contains(&(it, to)))
    };
    steps.iter().copied().filter(|&(from, to)| !is_skip(from, to)).collect()
}
