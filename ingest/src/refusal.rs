//! Every answer that is no acknowledgement.

use axum::{
    http::{
        StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use hookfold_providers::SignatureError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "no source has this name; post to /webhooks/NAME, with a NAME from [sources] in the configuration, or its `path`"
    )]
    UnknownSource,
    #[error("the source does not allow {}; check its allow_from, and ingest.trusted_proxies",
        .0.map_or("an unreadable address".into(), |it| it.to_string()))]
    Address(Option<std::net::IpAddr>),
    #[error("the body is over {limit} bytes; raise ingest.max_body to accept it")]
    TooLarge { limit: usize },
    #[error("the body holds over {limit} events; send fewer at once")]
    TooMany { limit: usize },
    #[error("the user or the password is missing or wrong; send those of the source's basic_auth")]
    Credentials,
    #[error(transparent)]
    Certificate(NotFetched),
    #[error("the body did not arrive whole and in time; send it again")]
    Incomplete,
    #[error(transparent)]
    Signature(#[from] SignatureError),
    #[error("too many deliveries are waiting")]
    Overloaded,
    #[error(transparent)]
    Log(#[from] hookfold_log::Error),
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::UnknownSource => StatusCode::NOT_FOUND,
            Self::Address(_) => StatusCode::FORBIDDEN,
            Self::Credentials => StatusCode::UNAUTHORIZED,
            Self::TooLarge { .. } | Self::TooMany { .. } | Self::Log(hookfold_log::Error::TooLarge) => {
                StatusCode::PAYLOAD_TOO_LARGE
            }
            Self::Incomplete => StatusCode::REQUEST_TIMEOUT,
            Self::Signature(_) => StatusCode::BAD_REQUEST,
            Self::Overloaded | Self::Certificate(_) | Self::Log(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self.status() {
            // The cause is ours, and is for our log.
            status @ StatusCode::SERVICE_UNAVAILABLE => {
                (status, [(RETRY_AFTER, "5")], "not stored; send it again later\n").into_response()
            }
            status @ StatusCode::UNAUTHORIZED => {
                (status, [(WWW_AUTHENTICATE, "Basic realm=\"hookfold\"")], format!("{self}\n")).into_response()
            }
            status => (status, format!("{self}\n")).into_response(),
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum NotFetched {
    #[error("the provider has no such certificate")]
    Unknown,
    #[error("the provider's certificate cannot be fetched ({0}); let this node reach the provider over HTTPS")]
    Unavailable(&'static str),
}
