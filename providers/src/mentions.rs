//! Whose ids a payload holds, when it decodes to no facts that could tell.
//!
//! Ids are unique only within a kind: customer 42 may have nothing to do with payment 42.

use hookfold_machines::{
    Kind,
    kind::{Column, Link},
};
use serde_json::Value;

use crate::{Context, EntityMapping, Options, Provider, json};

/// What an id is the id of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Named {
    Customer,
    Object(Kind),
}

/// A value in a payload that may be an id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mention {
    pub value: String,
    /// `None` if nothing around it tells.
    pub of: Option<Named>,
    /// Its field is called an id. An amount of 42 is no customer 42.
    pub is_id_field: bool,
}

impl Provider {
    /// The places in a payload that have a value which `is_wanted`.
    pub fn mentions(
        self,
        body: &[u8],
        context: &Context,
        options: &Options,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Vec<Mention> {
        let Some(whole) = json::text_of(body).ok().and_then(|text| serde_json::from_str::<Value>(text).ok()) else {
            return Mention::all_in_text(body, is_wanted);
        };
        let event_type = self.read(body, context, options).kind;
        let event_type = event_type.as_ref().map_or("", |it| it.as_str());
        let mapped = options.entities.iter().flat_map(|entity| entity.id_pointers(self.kinds, event_type)).collect();
        let mut search = Search { is_wanted, mapped, of_event: named_by(event_type), found: Vec::new() };
        search.visit(&whole, &mut Vec::new(), None);
        search.found
    }
}

impl EntityMapping {
    /// Where its events have an id, and what that is the id of.
    fn id_pointers(&self, kinds: &[Kind], event_type: &str) -> Vec<(Named, &String)> {
        let Some(kind) = self.kind_among(kinds) else { return Vec::new() };
        let pointer_of = |(column, link): (&Column, Link)| {
            let named = link.target().map_or(Named::Customer, |target| Named::Object(target.into()));
            Some((named, self.fields.get(column.name)?))
        };
        let own = self.takes(event_type).then_some((Named::Object(kind), &self.id));
        kind.description().links().filter_map(pointer_of).chain(own).collect()
    }
}

impl Mention {
    /// For a body of no known shape.
    pub fn all_in_text(body: &[u8], is_wanted: &dyn Fn(&str) -> bool) -> Vec<Self> {
        let quoted = body.split(|byte| *byte == b'"');
        let bare = body.split(|byte| b"\"=&<>[]{},: \t\r\n".contains(byte));
        let values = quoted.chain(bare).filter_map(|word| str::from_utf8(word).ok()).filter(|word| is_wanted(word));
        values.map(|value| Self { value: value.into(), of: None, is_id_field: true }).collect()
    }
}

struct Search<'a> {
    is_wanted: &'a dyn Fn(&str) -> bool,
    /// Where a custom source says that its ids are.
    mapped: Vec<(Named, &'a String)>,
    /// What the event's type says that it is about.
    of_event: Option<Named>,
    found: Vec<Mention>,
}

impl Search<'_> {
    /// `owner` is what the enclosing object calls itself. The parser has bounded the depth.
    fn visit<'v>(&mut self, value: &'v Value, path: &mut Vec<&'v str>, owner: Option<Named>) {
        match value {
            Value::Object(fields) => {
                let tag = ["object", "entity"].iter().find_map(|tag| named_by(fields.get(*tag)?.as_str()?));
                for (name, value) in fields {
                    path.push(name);
                    self.visit(value, path, tag);
                    path.pop();
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.visit(item, path, owner)),
            Value::String(text) => self.found.extend(self.mention(text, path, owner)),
            Value::Number(number) => {
                let mention = self.mention(&number.to_string(), path, owner).map(|it| self.as_number(it, path));
                self.found.extend(mention);
            }
            _ => {}
        }
    }

    /// `None` unless the value is wanted.
    fn mention(&self, value: &str, path: &[&str], owner: Option<Named>) -> Option<Mention> {
        const ENVELOPES: [&str; 5] = ["data", "object", "payload", "resource", "entity"];
        let (field, above) = path.split_last().filter(|_| (self.is_wanted)(value))?;
        let field = field.to_lowercase();
        let of = match self.mapped_at(path) {
            Some(named) => Some(named),
            // At the top, it is the event's own id.
            None if field == "id" && above.is_empty() => owner,
            None if field == "id" => match above.iter().rfind(|name| !ENVELOPES.contains(name)) {
                Some(parent) => owner.or_else(|| named_by_word(parent)),
                None => owner.or(self.of_event),
            },
            None => named_by_word(&field),
        };
        Some(Mention { value: value.into(), of, is_id_field: of.is_some() || field.ends_with("id") })
    }

    /// A number under a name such as `payments` or `charge` may as well be a count or an amount.
    fn as_number(&self, mention: Mention, path: &[&str]) -> Mention {
        let field = path.last().map(|field| field.to_lowercase()).unwrap_or_default();
        let is_id = field.ends_with("id") || field.ends_with("ids") || self.mapped_at(path).is_some();
        let is_one_customer = mention.of == Some(Named::Customer) && !field.ends_with('s');
        Mention { of: mention.of.filter(|_| is_id || is_one_customer), ..mention }
    }

    fn mapped_at(&self, path: &[&str]) -> Option<Named> {
        let pointer: String = path.iter().map(|name| json::step_to(name)).collect();
        self.mapped.iter().find(|(_, mapped)| **mapped == pointer).map(|(named, _)| *named)
    }
}

/// By a tag such as `customer`, or by the part before the verb of a type such as `customer.subscription.updated`.
fn named_by(event_type: &str) -> Option<Named> {
    let mut parts = event_type.rsplit(['.', '/']);
    if event_type.contains(['.', '/']) {
        parts.next();
    }
    named_by_word(parts.next()?)
}

/// By a name such as `customer`, `customer_id` or `paymentIds`.
fn named_by_word(word: &str) -> Option<Named> {
    let word = word.to_lowercase().replace(['_', '-'], "");
    let word = word.strip_suffix('s').unwrap_or(&word);
    match word.strip_suffix("id").unwrap_or(word) {
        "customer" | "client" | "buyer" | "payer" | "shopper" | "shopperreference" => Some(Named::Customer),
        "charge" | "paymentintent" | "transaction" => Some(Named::Object(Kind::PAYMENT)),
        other => Kind::BUILT_IN.iter().copied().find(|kind| kind.name() == other).map(Named::Object),
    }
}
