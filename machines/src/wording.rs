//! Counts in a sentence.

use std::fmt::Display;

/// "1 row", "2 rows" or "3 balance entries".
pub fn counted(count: impl Display, noun: impl Display) -> String {
    let count = count.to_string();
    let noun = noun.to_string();
    match noun.strip_suffix("ry") {
        _ if count == "1" => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ries"),
        None => format!("{count} {noun}s"),
    }
}
