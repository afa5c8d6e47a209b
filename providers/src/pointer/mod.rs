//! Reads the values that a user has pointed at: for a custom source, for a projection and for `extra`.

mod node;
pub(crate) mod value;

pub(crate) use node::Node;
pub use node::check_pointer;

/// Whether `pointer` leads to `outer`, or to something inside it.
pub(crate) fn is_within(pointer: &str, outer: &str) -> bool {
    pointer.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
