//! Every form that each definition has had in the log, and what that makes of a file's.
//!
//! Invariant: a file that is stale or partial changes nothing. Only a form that the log has never seen, and that drops
//! no key, applies unasked.

use std::collections::BTreeMap;

use super::{entry::Entry, keys::Keys};

/// By the path of a table, oldest first. `None` is a removal.
#[derive(Debug, Clone, Default)]
pub(crate) struct History(BTreeMap<String, Vec<Option<Keys>>>);

/// A table of a file that is not what the log has now.
#[derive(Debug, Clone)]
pub(crate) struct Mismatch {
    pub entry: Entry,
    pub verdict: Verdict,
    /// One for each key that differs.
    pub lines: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Verdict {
    /// The log has never had the table.
    Missing,
    /// The log has never seen this form of it.
    Newer,
    /// The log has replaced this form.
    Replaced,
    /// It lacks these keys of the log's form. With none, it lacks the whole table.
    Drops(Vec<String>),
}

impl History {
    pub fn add(&mut self, entry: &Entry) {
        self.0.entry(entry.path()).or_default().push(entry.keys());
    }

    pub fn knows(&self, entry: &Entry) -> bool {
        self.0.contains_key(&entry.path())
    }

    /// `None` if the log has it so.
    pub fn compare(&self, entry: Entry) -> Option<Mismatch> {
        let path = entry.path();
        let filed = entry.keys();
        let Some((logged, earlier)) = self.0.get(&path).and_then(|forms| forms.split_last()) else {
            let is_set = !matches!(entry, Entry::Retention(_, None));
            return is_set.then(|| Mismatch { entry, verdict: Verdict::Missing, lines: Vec::new() });
        };
        if filed == *logged {
            return None;
        }
        let lines = match (logged, &filed) {
            (Some(logged), Some(filed)) => logged.differences(filed).iter().map(|it| format!("{path}.{it}")).collect(),
            (Some(_), None) => vec![format!("{path} is in the log, and missing here")],
            (None, _) => vec![format!("{path} was removed from the log, and is still here")],
        };
        let verdict = match (logged, &filed) {
            (_, None) => Verdict::Drops(Vec::new()),
            (Some(logged), Some(filed)) if logged.dropped_by(filed).next().is_some() => {
                Verdict::Drops(logged.dropped_by(filed).map(Into::into).collect())
            }
            _ if earlier.contains(&filed) => Verdict::Replaced,
            _ => Verdict::Newer,
        };
        Some(Mismatch { entry, verdict, lines })
    }
}

impl Mismatch {
    pub fn applies_unasked(&self) -> bool {
        matches!(self.verdict, Verdict::Missing | Verdict::Newer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn machine(definition: &Value) -> Entry {
        Entry::Projection("orders".into(), serde_json::from_value(definition.clone()).unwrap())
    }

    #[test]
    fn only_a_form_that_is_new_and_drops_no_key_applies_unasked() {
        let first = json!({"types": ["a"], "rows": "events"});
        let second = json!({"types": ["a", "b"], "rows": "events"});
        let mut history = History::default();
        let verdict = |history: &History, file| history.compare(machine(&file)).map(|it| it.verdict);
        assert_eq!(verdict(&history, first.clone()), Some(Verdict::Missing));

        history.add(&machine(&first));
        history.add(&machine(&second));
        let drops = |key: &str| Some(Verdict::Drops(vec![key.into()]));
        assert_eq!(verdict(&history, second.clone()), None);
        assert_eq!(verdict(&history, first), Some(Verdict::Replaced));
        assert_eq!(verdict(&history, json!({"types": ["b"], "rows": "events"})), Some(Verdict::Newer));
        assert_eq!(verdict(&history, json!({"rows": "events"})), drops("types"));
        assert_eq!(verdict(&history, json!({"types": ["c"]})), drops("rows"));

        history.add(&machine(&Value::Null));
        assert_eq!(verdict(&history, second), Some(Verdict::Replaced));
    }
}
