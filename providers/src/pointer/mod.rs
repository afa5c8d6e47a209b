//! Reads the values that a user has pointed at: for a custom source, for a projection and for `extra`.

mod node;
pub(crate) mod value;

pub(crate) use node::Node;
pub use node::check_pointer;
