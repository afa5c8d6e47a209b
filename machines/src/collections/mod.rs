//! What makes the fold incremental. None of it knows of payments.

mod groups;
mod replay;
mod shared_list;
mod sums;

pub(crate) use groups::Groups;
pub(crate) use replay::Replay;
pub(crate) use shared_list::SharedList;
pub(crate) use sums::Sums;
