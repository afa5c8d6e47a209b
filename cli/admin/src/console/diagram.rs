//! A lifecycle from top to bottom. States that can alternate are in one box.

use hookfold_machines::Kind;
use itertools::Itertools;
use maud::{Markup, html};

/// A box is wider if a state needs it.
const LEAST_WIDTH: usize = 144;
/// Of a wide letter, and of the room around a word.
const LETTER: usize = 8;
const PADDING: usize = 28;
/// From one box to its neighbour, and from one row of boxes to the next.
const SPACE: usize = 14;
const GAP: usize = 40;
const STATE_HEIGHT: usize = 30;
const CAPTION_HEIGHT: usize = 24;
const MAX_PATH: usize = 8;

type State = &'static str;

struct Group {
    states: Vec<State>,
    /// The most boxes on a way to it.
    row: usize,
    x: usize,
    y: usize,
}

struct Layout {
    steps: Vec<(State, State)>,
    groups: Vec<Group>,
    box_width: usize,
    width: usize,
    height: usize,
}

pub(super) fn draw(kind: Kind, path: &[String]) -> Markup {
    let layout = Layout::of(kind);
    let recent = path.iter().skip(path.len().saturating_sub(MAX_PATH)).join(" → ");
    html! {
        figure {
            svg.lifecycle role="img" aria-label="The lifecycle, with the states that it has been in"
                width=(layout.width) viewBox={ "0 0 " (layout.width) " " (layout.height) } {
                marker #tip viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
                    markerUnits="userSpaceOnUse" orient="auto" { polygon points="0,0 8,4 0,8" {} }
                @for (from, to) in layout.arrows() { path.step d=(layout.line(from, to)) marker-end="url(#tip)" {} }
                @for group in &layout.groups { (group.draw(path, layout.box_width)) }
            }
            figcaption.hint { "Any step may be skipped." br; "Its path: " @if path.len() > MAX_PATH { "… → " } (recent) }
        }
    }
}

impl Layout {
    fn of(kind: Kind) -> Self {
        let steps = kind.steps();
        let leads = |from, to| steps.contains(&(from, to));
        let mut groups: Vec<Group> = Vec::new();
        for state in kind.states() {
            let alternates = |group: &&mut Group| group.states.iter().any(|it| leads(it, state) && leads(state, it));
            match groups.iter_mut().find(alternates) {
                Some(group) => group.states.push(state),
                None => groups.push(Group { states: vec![state], row: 0, x: 0, y: 0 }),
            }
        }
        let box_width = kind.states().iter().map(|state| state.len() * LETTER + PADDING).fold(LEAST_WIDTH, usize::max);
        let mut layout = Self { steps, groups, box_width, width: 0, height: 0 };
        for _ in 0..layout.groups.len() {
            let below = |to| layout.groups.iter().filter(|from| layout.leads(from, to)).map(|from| from.row + 1).max();
            let rows = layout.groups.iter().map(|group| below(group).unwrap_or(0)).collect_vec();
            layout.groups.iter_mut().zip(rows).for_each(|(group, row)| group.row = row);
        }
        layout.place();
        layout
    }

    fn place(&mut self) {
        let widest = self.groups.iter().counts_by(|group| group.row).into_values().max().unwrap_or(1);
        self.width = widest * (self.box_width + SPACE) + SPACE;
        self.groups.sort_by_key(|group| group.row);
        let mut y = 1;
        for row in self.groups.chunk_by_mut(|a, b| a.row == b.row) {
            let left = SPACE + (widest - row.len()) * (self.box_width + SPACE) / 2;
            for (place, group) in row.iter_mut().enumerate() {
                (group.x, group.y) = (left + place * (self.box_width + SPACE), y);
            }
            self.height = y + row.iter().map(Group::height).max().unwrap_or(0) + 1;
            y = self.height + GAP;
        }
    }

    fn leads(&self, from: &Group, to: &Group) -> bool {
        let mut pairs = from.states.iter().copied().cartesian_product(to.states.iter().copied());
        from.states != to.states && pairs.any(|step| self.steps.contains(&step))
    }

    /// An arrow that two others add up to is left out, unless it is a short way to an end.
    fn arrows(&self) -> impl Iterator<Item = (&Group, &Group)> {
        self.groups.iter().cartesian_product(&self.groups).filter(|(from, to)| {
            let is_skip = self.groups.iter().any(|between| self.leads(from, between) && self.leads(between, to));
            let is_end = !self.groups.iter().any(|next| self.leads(to, next));
            self.leads(from, to) && (!is_skip || is_end && to.row == from.row + 2)
        })
    }

    /// One that passes a row goes round it, so that it touches no other box.
    fn line(&self, from: &Group, to: &Group) -> String {
        let (start, end) = (from.x + self.box_width / 2, to.x + self.box_width / 2);
        let bottom = from.y + from.height();
        let next_row = self.groups.iter().find(|it| it.row > from.row).map_or(to.y, |it| it.y);
        let turn = next_row.saturating_sub(GAP * 2 / 3);
        if to.y == next_row {
            return format!("M{start},{bottom}V{turn}L{end},{}V{}", to.y.saturating_sub(12), to.y);
        }
        let (side, tip) =
            if end <= self.width / 2 { (3, to.x + 24) } else { (self.width - 3, to.x + self.box_width - 24) };
        format!("M{start},{bottom}V{}H{side}V{}H{tip}V{}", turn.saturating_sub(6), to.y.saturating_sub(16), to.y)
    }
}

impl Group {
    fn height(&self) -> usize {
        match self.states.len() {
            1 => STATE_HEIGHT - 4,
            count => CAPTION_HEIGHT + count * STATE_HEIGHT + 2,
        }
    }

    fn draw(&self, path: &[String], width: usize) -> Markup {
        let Self { states, x, y, .. } = self;
        let (inset, top) = if states.len() > 1 { (6, y + CAPTION_HEIGHT) } else { (0, *y) };
        html! {
            @if states.len() > 1 {
                rect.group x=(x) y=(y) width=(width) height=(self.height()) rx="10" {}
                text.caption x=(x + width / 2) y=(y + 16) { "in any order" }
            }
            @for (state, y) in states.iter().zip((top..).step_by(STATE_HEIGHT)) {
                g.visited[path.iter().any(|it| it == state)].current[path.last().is_some_and(|it| it == state)] {
                    rect x=(x + inset) y=(y) width=(width - 2 * inset) height=(STATE_HEIGHT - 4) rx="13" {}
                    text x=(x + width / 2) y=(y + 17) { (state) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_is_reached_from_the_whole_box_and_needs_no_detour() {
        let arrows = |kind| {
            let names = |(from, to): (&Group, &Group)| format!("{} > {}", from.states.join(" "), to.states.join(" "));
            Layout::of(kind).arrows().map(names).collect_vec()
        };
        assert!(arrows(Kind::PAYMENT).contains(&"pending authorized failed > canceled".into()));
        assert!(arrows(Kind::SUBSCRIPTION).contains(&"trialing active past_due unpaid paused > canceled".into()));
        assert!(arrows(Kind::INVOICE).contains(&"open > paid".into()));
        assert!(!arrows(Kind::INVOICE).contains(&"draft > paid".into()));
    }
}
