//! What a destination can opt into.

use serde::Deserialize;

use crate::feed::{current::Include, modes::CheckoutMode};

#[derive(Debug, Clone, Default)]
pub struct PushOptions {
    pub content_type: ContentType,
    pub include: Vec<Include>,
    /// Only checkouts of these modes are sent. An empty list allows all.
    pub modes: Vec<CheckoutMode>,
}

/// The body is the same with either.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum ContentType {
    #[default]
    #[serde(rename = "application/json")]
    Json,
    /// A CloudEvents SDK looks in the body only if it is told this.
    #[serde(rename = "application/cloudevents+json")]
    CloudEvents,
}

impl ContentType {
    pub(super) fn header(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::CloudEvents => "application/cloudevents+json",
        }
    }
}
