//! Takes personal data out of a payload, by an allow-list of field names. What is kept keeps its bytes.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use crate::{AllowList, Context, Meaning, Options, ProjectionDefinition, Provider, json, projection::Needs};

/// Deeper than any field that a decoder reads.
const MAX_DEPTH: usize = 24;

impl Provider {
    /// The payload with only what decoding needs, `metadata`, the extra fields, what `projections` point at, and other
    /// harmless values. `versions` are the options that its source has had, and may have again. `None` if that would
    /// decode differently, in which case the original must be kept.
    pub fn reduce(
        self,
        body: &[u8],
        context: &Context,
        versions: &[Options],
        projections: &[&ProjectionDefinition],
    ) -> Option<Vec<u8>> {
        let mut list = self.allow_list_for_all(body, context, versions)?;
        let input = self.input(body, context, versions.last()?);
        let needs = Needs::of(self, &input, projections);
        list.pointers.append(&mut list.personal_pointers);
        list.pointers.extend(needs.pointers.iter().chain(&needs.personal_pointers).cloned());
        let reduced = Reducer { list, reference_keys: None }.body(body);
        if !needs.are_met(input.body, json::text_of(&reduced).unwrap_or_default()) {
            return None;
        }
        let mut is_ever_readable = false;
        let mut has_gained_meaning = false;
        for options in versions {
            match (self.read(body, context, options).meaning, self.read(&reduced, context, options).meaning) {
                (Meaning::Unreadable(_), Meaning::Unreadable(_)) => {}
                (Meaning::Unreadable(_), _) => has_gained_meaning = true,
                (before, after) if before == after => is_ever_readable = true,
                _ => return None,
            }
        }
        match (has_gained_meaning, is_ever_readable) {
            (false, _) => Some(reduced),
            (true, false) => Some(Vec::new()),
            (true, true) => None,
        }
    }

    /// As [`Provider::reduce`], but with no extra or personal fields, and of `metadata` only the reference, which the
    /// last of the versions names.
    pub fn anonymise(
        self,
        body: &[u8],
        context: &Context,
        versions: &[Options],
        projections: &[&ProjectionDefinition],
    ) -> Vec<u8> {
        let (Some(current), Some(mut list)) = (versions.last(), self.allow_list_for_all(body, context, versions))
        else {
            return Vec::new();
        };
        // The fields of an unreadable event may hold anything.
        if versions.iter().all(|options| matches!(self.read(body, context, options).meaning, Meaning::Unreadable(_))) {
            return Vec::new();
        }
        list.pointers.extend(Needs::of(self, &self.input(body, context, current), projections).pointers);
        Reducer { list, reference_keys: Some(current.all_reference_keys().collect()) }.body(body)
    }

    fn allow_list_for_all(self, body: &[u8], context: &Context, versions: &[Options]) -> Option<AllowList> {
        let list_of = |options: &Options| {
            let input = self.input(body, context, options);
            let (mut list, object) = (self.dialect.allow_list(&input), self.dialect.object_pointer(&input));
            list.personal_pointers.extend(options.extra.values().map(|pointer| format!("{object}{pointer}")));
            list
        };
        versions.iter().rev().map(list_of).reduce(|mut all, earlier| {
            all.pointers.extend(earlier.pointers);
            all.personal_pointers.extend(earlier.personal_pointers);
            all
        })
    }
}

struct Reducer<'a> {
    list: AllowList,
    /// If set, these are all that stays of `metadata`.
    reference_keys: Option<Vec<&'a str>>,
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

impl Reducer<'_> {
    fn body(&self, body: &[u8]) -> Vec<u8> {
        let whole = json::text_of(body).ok().and_then(|text| serde_json::from_str::<&RawValue>(text).ok());
        let pointers: Vec<_> = self.list.pointers.iter().map(String::as_str).collect();
        let reduced = whole.filter(|it| it.get().starts_with('{')).and_then(|it| self.value(it, true, &pointers, 0));
        reduced.map(|it| it.get().into()).unwrap_or_default()
    }

    /// `pointers` lead from here to the extra fields. Off the list, only they are kept.
    fn value(&self, value: &RawValue, is_listed: bool, pointers: &[&str], depth: usize) -> Option<Box<RawValue>> {
        if pointers.contains(&"") {
            return Some(value.to_owned());
        }
        if depth > MAX_DEPTH || !is_listed && pointers.is_empty() {
            return None;
        }
        let inner = |name: &str, value, is_listed| self.value(value, is_listed, &within(pointers, name), depth + 1);
        if value.get().starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
            let items = items.into_iter().enumerate().map(|(index, item)| inner(&index.to_string(), item, is_listed));
            return to_raw_value(&items.collect::<Vec<_>>()).ok();
        }
        if !value.get().starts_with('{') {
            // A null clears all that a projection points at within it.
            return (is_listed || value.get() == "null").then(|| value.to_owned());
        }
        let field = |(name, value): (String, _)| {
            let kept = match is_listed && self.list.metadata.contains(&name.as_str()) {
                true => self.metadata(value, &within(pointers, &name)),
                false => inner(&name, value, is_listed && self.allows(&name, value)),
            };
            Some((name, kept?))
        };
        let fields: Fields = serde_json::from_str(value.get()).ok()?;
        to_raw_value(&fields.into_iter().filter_map(field).collect::<BTreeMap<_, _>>()).ok()
    }

    fn allows(&self, name: &str, value: &RawValue) -> bool {
        let is_number = value.get().starts_with(|first: char| first == '-' || first.is_ascii_digit());
        let is_amount_or_time =
            || name.contains("amount") || ["_at", "_start", "_end"].iter().any(|it| name.ends_with(it));
        let prefixes = self.list.metadata.iter().filter(|it| it.ends_with('.'));
        let mut metadata_keys = prefixes.filter_map(|prefix| name.strip_prefix(prefix));
        metadata_keys.any(|key| self.reference_keys.as_ref().is_none_or(|kept| kept.contains(&key)))
            || is_number && is_amount_or_time()
            || self.list.names.iter().flat_map(|names| names.split_ascii_whitespace()).any(|listed| listed == name)
    }

    fn metadata(&self, value: &RawValue, pointers: &[&str]) -> Option<Box<RawValue>> {
        let Some(keys) = self.reference_keys.as_ref().filter(|_| !pointers.contains(&"") && value.get() != "null")
        else {
            return Some(value.to_owned());
        };
        let field = |(name, value): (String, &RawValue)| {
            let is_reference = keys.contains(&name.as_str()) && !value.get().starts_with(['{', '[']);
            let kept =
                if is_reference { value.to_owned() } else { self.value(value, false, &within(pointers, &name), 0)? };
            Some((name, kept))
        };
        let fields: Fields = serde_json::from_str(value.get()).unwrap_or_default();
        to_raw_value(&fields.into_iter().filter_map(field).collect::<BTreeMap<_, _>>()).ok()
    }
}

/// The pointers that lead into the field `name`, from there on.
fn within<'a>(pointers: &[&'a str], name: &str) -> Vec<&'a str> {
    let step = json::step_to(name);
    let rest = pointers.iter().filter_map(|pointer| pointer.strip_prefix(&step));
    rest.filter(|rest| rest.is_empty() || rest.starts_with('/')).collect()
}
