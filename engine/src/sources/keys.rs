//! A definition as the dotted keys of a configuration file, so that any two can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Keys(BTreeMap<String, Value>);

impl Keys {
    /// A list of plain values is one key's value.
    pub fn of(definition: Value) -> Self {
        let mut values = BTreeMap::new();
        let mut unvisited = vec![(Vec::new(), definition)];
        while let Some((path, value)) = unvisited.pop() {
            let within = |name: String| [path.as_slice(), &[name]].concat();
            match value {
                Value::Null => {}
                Value::Object(table) => unvisited.extend(table.into_iter().map(|(name, it)| (within(name), it))),
                Value::Array(list) if list.iter().all(Value::is_object) => {
                    unvisited.extend((0..).map(|index: usize| within(index.to_string())).zip(list));
                }
                value => drop(values.insert(path.join("."), value)),
            }
        }
        Self(values)
    }

    /// Those that are set here, and that `file` leaves out.
    pub fn dropped_by<'a>(&'a self, file: &'a Self) -> impl Iterator<Item = &'a str> {
        self.0.keys().filter(|key| self.sets(key) && !file.sets(key)).map(String::as_str)
    }

    /// A line for each key whose value in `file` is another, with both values.
    pub fn differences(&self, file: &Self) -> Vec<String> {
        let keys: BTreeSet<_> = self.0.keys().chain(file.0.keys()).collect();
        let show = |keys: &Self, key| keys.0.get(key).map_or("unset".into(), Value::to_string);
        let differing = keys.into_iter().filter(|key| self.0.get(*key) != file.0.get(*key));
        differing.map(|key| format!("{key} is {} in the log, and {} here", show(self, key), show(file, key))).collect()
    }

    fn sets(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| Some(value) != stored_default(key).as_ref())
    }
}

/// A definition is stored with these values where its file is silent.
fn stored_default(key: &str) -> Option<Value> {
    Some(match key.split('.').collect::<Vec<_>>()[..] {
        ["reference_key"] => json!("order_id"),
        ["entities", _, "major_units"] | ["fields", _, "index"] => json!(false),
        ["rows"] => json!("latest"),
        ["fields", _, "type"] => json!("text"),
        ["fields", _, "personal"] => json!(true),
        _ => return None,
    })
}
