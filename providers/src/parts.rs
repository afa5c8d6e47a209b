//! How a dialect names parts of its payloads.

/// The fields that retention and erasure leave in a payload.
pub struct AllowList {
    /// Lists of names, with spaces between them. An object or a list of this name is kept, and reduced in turn.
    pub names: &'static [&'static str],
    /// The fields that hold the merchant's own data. One that ends in `.` starts a name for each key.
    pub metadata: &'static [&'static str],
    /// What is kept only in this event, or only at this place.
    pub pointers: Vec<String>,
    /// Like `pointers`, but an erasure drops them.
    pub personal_pointers: Vec<String>,
}

impl AllowList {
    pub fn new(names: &'static [&'static str], metadata: &'static [&'static str]) -> Self {
        Self { names, metadata, pointers: Vec::new(), personal_pointers: Vec::new() }
    }

    /// Also the field at this JSON pointer, which fills a personal column. An erasure drops it.
    pub fn personal(mut self, pointer: &str) -> Self {
        self.personal_pointers.push(pointer.into());
        self
    }
}

/// A part of a provider's events that is not worth a dead letter.
#[derive(Clone, Copy)]
pub struct Dispensable {
    /// The end of its path. `*` is any one name.
    path: &'static str,
    /// What a decoder would get wrong from its absence.
    pub(crate) columns: &'static str,
}

impl Dispensable {
    /// `paths` has spaces between them.
    pub fn all(paths: &'static str) -> impl Iterator<Item = Self> {
        paths.split_ascii_whitespace().map(|path| Self { path, columns: "" })
    }

    /// Without one of these, `columns` are unknown.
    pub fn behind(columns: &'static str, paths: &'static str) -> impl Iterator<Item = Self> {
        Self::all(paths).map(move |part| Self { columns, ..part })
    }

    /// The start of `path`, up to this part.
    pub(crate) fn within<'a>(&self, path: &'a [String]) -> Option<&'a [String]> {
        let names = Vec::from_iter(self.path.split('.'));
        let is_part = |window: &[String]| window.iter().zip(&names).all(|(name, ours)| *ours == "*" || name == ours);
        path.get(..path.windows(names.len()).position(is_part)? + names.len())
    }
}

/// Where a provider's events have what every row needs. Each is a pointer into the body.
#[derive(Default)]
pub struct Layout {
    pub object: String,
    /// The old values of the object's changed fields.
    pub previous: Option<&'static str>,
    pub livemode: Option<&'static str>,
    pub account: Option<&'static str>,
    pub sequence: Option<String>,
}

impl Layout {
    pub fn of_object(object: String) -> Self {
        Self { object, ..Self::default() }
    }
}
