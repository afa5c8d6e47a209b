//! The tables that say what each of a provider's event types and statuses means.
//!
//! Each provider's `tables.rs` is written from its specification. Its decoder looks things up there, and its page in
//! `docs/providers` is generated from it.

#[cfg(test)]
mod tests;

use std::fmt;

use crate::{DecodeError, Ignored, Meaning};

/// The first row that fits a type decides.
pub(crate) struct EventTypes<T: 'static>(pub &'static [EventRow<T>]);

pub(crate) struct EventRow<T> {
    prefix: &'static str,
    /// With spaces between them, or [`ANY`].
    names: &'static str,
    handling: Handling<T>,
    note: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Handling<T> {
    Read(T),
    /// It is about money, and we do not know what it means. Its row is put in doubt.
    Unknown(T),
    Ignored(Ignored),
}

impl Meaning {
    /// Follows a provider's table of event types. A type that is not in it is about nothing that has a row.
    pub(crate) fn by<T>(
        handling: Option<Handling<T>>,
        read: impl FnOnce(T) -> Result<Self, DecodeError>,
    ) -> Result<Self, DecodeError> {
        match handling {
            Some(Handling::Read(reading)) => read(reading),
            Some(Handling::Unknown(reading)) => read(reading).map(Self::of_unknown_type),
            Some(Handling::Ignored(reason)) => Ok(Self::Ignored(reason)),
            None => Ok(Self::UNTRACKED),
        }
    }

    fn of_unknown_type(mut self) -> Self {
        if let Some(own) = self.own_observation() {
            own.is_of_unknown_type = true;
        }
        self
    }
}

const ANY: &str = "*";

/// `note` says what rows it gives.
pub(crate) const fn read<T>(prefix: &'static str, names: &'static str, reading: T, note: &'static str) -> EventRow<T> {
    EventRow { prefix, names, handling: Handling::Read(reading), note }
}

/// For every name that no earlier row has.
pub(crate) const fn unknown<T>(prefix: &'static str, reading: T) -> EventRow<T> {
    EventRow { prefix, names: ANY, handling: Handling::Unknown(reading), note: "" }
}

/// A name may also be the start of one, up to a dot.
pub(crate) const fn untracked<T>(prefix: &'static str, names: &'static str, why: &'static str) -> EventRow<T> {
    ignored(prefix, names, Ignored::UntrackedObject, why)
}

pub(crate) const fn ignored<T>(
    prefix: &'static str,
    names: &'static str,
    reason: Ignored,
    why: &'static str,
) -> EventRow<T> {
    EventRow { prefix, names, handling: Handling::Ignored(reason), note: why }
}

impl<T: Copy> EventTypes<T> {
    pub fn find(&self, event_type: &str) -> Option<Handling<T>> {
        self.0.iter().find(|row| row.fits(event_type)).map(|row| row.handling)
    }
}

impl<T> EventRow<T> {
    fn fits(&self, event_type: &str) -> bool {
        let Some(rest) = event_type.strip_prefix(self.prefix) else { return false };
        let fits = |name: &str| name == rest || name.ends_with('.') && rest.starts_with(name);
        self.names == ANY || self.names.split_ascii_whitespace().any(fits)
    }
}

/// The statuses of one object. Any other puts its row in doubt.
pub(crate) struct Statuses<S: 'static> {
    pub object: &'static str,
    /// Statuses with spaces between them, what they claim, and a note on any second field that changes that.
    pub rows: &'static [(&'static str, S, &'static str)],
}

impl<S: Copy> Statuses<S> {
    pub fn get(&self, status: &str) -> Option<S> {
        let row = self.rows.iter().find(|(names, ..)| names.split_ascii_whitespace().any(|name| name == status));
        row.map(|(_, claim, _)| *claim)
    }
}

/// The types that are read, as a list in Markdown. Those that only say which object they hold share an item.
impl<T> fmt::Display for EventTypes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let read = Vec::from_iter(self.0.iter().filter(|row| matches!(row.handling, Handling::Read(_))));
        for rows in read.chunk_by(|a, b| a.prefix == b.prefix && a.object().is_some() && a.object() == b.object()) {
            let Some(first @ EventRow { prefix, note, .. }) = rows.first() else { continue };
            let names = Vec::from_iter(rows.iter().map(|row| row.names)).join(" ");
            let has_whole_prefix = read.iter().filter(|row| row.prefix == *prefix).count() == rows.len()
                && self.0.iter().any(|row| row.prefix == *prefix && row.names == ANY);
            let types = if prefix.is_empty() {
                in_backticks(&names)
            } else if !names.contains(' ') {
                format!("`{prefix}{names}`")
            } else if has_whole_prefix && first.object().is_some() {
                format!("`{prefix}*`")
            } else {
                format!("`{prefix}` + {}", in_backticks(&names))
            };
            let gives = first.object().filter(|_| rows.len() > 1).unwrap_or(note);
            let gives = gives.trim_end_matches(", a step").trim_end_matches(", an update");
            write_item(f, &format!("{types}: {gives}."))?;
        }
        Ok(())
    }
}

impl<T> EventRow<T> {
    /// The start of its note, unless that names a state.
    fn object(&self) -> Option<&'static str> {
        self.note.split(',').next().filter(|_| !self.note.contains('`'))
    }
}

/// As one item of a list in Markdown.
impl<S: Copy + Into<&'static str>> fmt::Display for Statuses<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows.iter().map(|(names, claim, note)| {
            let state = match (*claim).into() {
                "shows_capture" => "captured",
                "shows_hold" => "authorized",
                state => state,
            };
            let arrow = if names.eq_ignore_ascii_case(state) { String::new() } else { format!(" → `{state}`") };
            let note = if note.is_empty() { String::new() } else { format!(" ({note})") };
            format!("{}{arrow}{note}", in_backticks(names))
        });
        write_item(f, &format!("**{}:** {}.", self.object, Vec::from_iter(rows).join("; ")))
    }
}

/// Wraps it at 120 characters.
fn write_item(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let mut line = String::from("-");
    for word in text.split(' ') {
        if line.chars().count() + word.chars().count() >= 120 {
            writeln!(f, "{line}")?;
            line = " ".into();
        }
        line.extend([" ", word]);
    }
    writeln!(f, "{line}")
}

fn in_backticks(names: &str) -> String {
    let quoted = |name: &str| format!("`{name}{}`", if name.ends_with('.') { "*" } else { "" });
    Vec::from_iter(names.split_ascii_whitespace().map(quoted)).join(", ")
}
