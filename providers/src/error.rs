//! What is wrong with a payload, or with a configuration.

use std::fmt::Display;

/// Names the field and what was expected of it, and never quotes the payload.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct DecodeError {
    message: String,
    /// The names that lead to the value at fault, if it is one value.
    pub(crate) path: Vec<String>,
}

impl DecodeError {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { message: reason.into(), path: Vec::new() }
    }

    pub fn missing(field: &str) -> Self {
        Self::new(format!("{field} is missing"))
    }

    pub fn invalid(field: &str, problem: impl Display) -> Self {
        Self::new(format!("{field}: {problem}")).at(field)
    }

    /// `field` is a path, such as `data.items[0].price`.
    pub(crate) fn at(self, field: &str) -> Self {
        let names = field.split('.').map(|name| name.split('[').next().unwrap_or_default().into());
        Self { path: names.collect(), ..self }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{key}: {advice}")]
pub struct Misconfigured {
    /// Within the source's table.
    pub key: String,
    pub advice: String,
}

impl Misconfigured {
    pub(crate) fn new(key: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { key: key.into(), advice: advice.into() }
    }
}
