//! One alert, and its ways to a person.

use std::time::Duration;

use chrono::{DateTime, Utc};
use hookfold_log::Log;
use hookfold_machines::counted;
use hookfold_projections::LetterGroup;
use hookfold_providers::StandardSigner;
use reqwest::{Url, header::CONTENT_TYPE};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{error::Error, runtime::http};

#[derive(Clone)]
pub struct Alerts {
    /// How long a cause stays quiet after its alert.
    pub repeat_after: Duration,
    pub target: Option<(Url, AlertFormat)>,
}

#[derive(Clone)]
pub enum AlertFormat {
    Json(StandardSigner),
    Slack,
}

#[derive(Serialize)]
pub(crate) struct Alert {
    #[serde(rename = "type")]
    event_type: &'static str,
    timestamp: DateTime<Utc>,
    text: String,
    data: Value,
}

impl Alert {
    pub fn of_letters(group: &LetterGroup, timestamp: DateTime<Utc>) -> Self {
        let LetterGroup { count, example, .. } = group;
        let cause = group.cause();
        let text = format!(
            "hookfold has {} of {cause}. Run `hookfold dead-letters show {example}`.",
            counted(count, "dead letter")
        );
        Self { event_type: "hookfold.dead_letters", timestamp, text, data: json!(group) }
    }

    pub fn of_concern(concern: &impl Serialize, words: String) -> Self {
        let text = format!("hookfold: {words}");
        Self { event_type: "hookfold.concern", timestamp: Utc::now(), text, data: json!(concern) }
    }

    pub async fn broadcast(&self, log: &Log) -> Result<(), Error> {
        Ok(log.broadcast_alert(json!(self).to_string().into()).await?)
    }

    /// To `alerts.url`, if there is one. Fails with the cause.
    pub async fn post(&self, alerts: &Alerts) -> Result<(), String> {
        let Some((url, format)) = &alerts.target else { return Ok(()) };
        let request = http::client(Duration::from_secs(5)).map_err(|error| error.to_string())?.post(url.clone());
        let request = match format {
            AlertFormat::Slack => {
                let text = self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                request.json(&json!({"text": text}))
            }
            AlertFormat::Json(signer) => {
                let id = format!("alert-{}", self.timestamp.timestamp_micros());
                let body = json!(self).to_string();
                let headers = signer.headers(&id, body.as_bytes(), Utc::now());
                let request = request.header(CONTENT_TYPE, "application/json").body(body);
                headers.into_iter().fold(request, |request, (name, value)| request.header(name, value))
            }
        };
        http::send(request).await.map_err(|error| error.to_string())
    }
}
