//! The tokens of the private port, and what each allows.

use axum::http::{HeaderMap, header::AUTHORIZATION};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// With no token at all, the port is open to whoever is on this machine.
#[derive(Default)]
pub struct Tokens {
    pub admin: Option<SecretString>,
    pub read_only: Vec<SecretString>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Right {
    Read,
    Act,
}

impl Tokens {
    pub(crate) fn are_set(&self) -> bool {
        self.admin.is_some() || !self.read_only.is_empty()
    }

    /// That of the bearer token, if the headers have one.
    pub(crate) fn right_in(&self, headers: &HeaderMap) -> Option<Right> {
        self.right_of(bearer(headers)?)
    }

    pub(crate) fn right_of(&self, offered: &str) -> Option<Right> {
        // Digests, so that not even a token's length shows in the time taken.
        let offered = Sha256::digest(offered);
        let matches = |token: &SecretString| bool::from(Sha256::digest(token.expose_secret()).ct_eq(&offered));
        if self.admin.iter().any(matches) {
            Some(Right::Act)
        } else {
            self.read_only.iter().any(matches).then_some(Right::Read)
        }
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
