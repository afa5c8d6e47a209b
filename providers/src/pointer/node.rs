//! JSON pointers into a body, which is parsed only along the paths that are asked for.

use std::{borrow::Cow, cell::OnceCell};

use serde_json::value::RawValue;

use crate::fields::{Fields, Name};

const MAX_BYTES: usize = 500;
/// Retention follows a pointer only so deep, and the envelope takes some of that.
const MAX_STEPS: usize = 16;

/// Fails with advice.
pub fn check_pointer(pointer: &str) -> Result<(), &'static str> {
    let is_escape = |rest: &str| rest.starts_with(['0', '1']);
    if !pointer.starts_with('/') {
        Err("write it as a JSON pointer, like \"/address/country\"")
    } else if pointer.split('/').any(|step| step == "*" || step.contains("[*]")) {
        Err("a JSON pointer has no `*`; name one item, like \"/items/0/id\", or point at the whole list")
    } else if !pointer.split('~').skip(1).all(is_escape) {
        Err("in a JSON pointer, write `~` as ~0, and a `/` within a name as ~1")
    } else if pointer.len() > MAX_BYTES || pointer.matches('/').count() > MAX_STEPS {
        Err("a pointer may have at most 16 steps and 500 bytes; point at what encloses the value")
    } else {
        Ok(())
    }
}

pub struct Node<'a> {
    json: &'a str,
    children: OnceCell<Vec<(Cow<'a, str>, Node<'a>)>>,
}

impl<'a> Node<'a> {
    pub fn new(json: &'a str) -> Self {
        Self { json: json.trim(), children: OnceCell::new() }
    }

    pub fn json(&self) -> &'a str {
        self.json
    }

    pub fn is_null(&self) -> bool {
        self.json == "null"
    }

    pub fn is_scalar(&self) -> bool {
        !self.json.starts_with(['{', '['])
    }

    pub fn is_blank(&self) -> bool {
        self.is_null() || self.json == "\"\""
    }

    /// All that is within a null is null.
    pub fn at(&self, pointer: &str) -> Option<&Self> {
        steps_of(pointer).try_fold(self, |node, name| if node.is_null() { Some(node) } else { node.child(&name) })
    }

    /// As [`Node::at`], but there is nothing within a null.
    pub fn find(&self, pointer: &str) -> Option<&Self> {
        steps_of(pointer).try_fold(self, |node, name| node.child(&name))
    }

    fn child(&self, name: &str) -> Option<&Self> {
        self.children().iter().rfind(|(known, _)| known == name).map(|(_, child)| child)
    }

    /// A string, or a number or a flag as it is written.
    pub fn text(&self) -> Option<Cow<'a, str>> {
        if self.json.starts_with('"') {
            return serde_json::from_str(self.json).ok().map(|Name(text)| text);
        }
        (self.is_scalar() && !self.is_null()).then_some(self.json.into())
    }

    /// The fields of an object, or the items of a list under their numbers.
    pub fn children(&self) -> &[(Cow<'a, str>, Self)] {
        self.children.get_or_init(|| {
            if self.json.starts_with('[') {
                let items: Vec<&RawValue> = serde_json::from_str(self.json).unwrap_or_default();
                let numbered = items.into_iter().enumerate();
                return numbered.map(|(index, item)| (index.to_string().into(), Self::new(item.get()))).collect();
            }
            let fields = Fields::of(self.json).unwrap_or_default();
            fields.iter().map(|(name, value)| (name, Self::new(value))).collect()
        })
    }
}

fn steps_of(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let steps = pointer.split('/').skip(1);
    steps.map(|step| if step.contains('~') { step.replace("~1", "/").replace("~0", "~").into() } else { step.into() })
}
