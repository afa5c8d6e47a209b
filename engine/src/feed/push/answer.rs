//! The start of a destination's answer, made fit to keep.

use std::time::Duration;

use memchr::memmem;
use percent_encoding::percent_decode_str;
use reqwest::{
    Request, Response, Url,
    header::{AUTHORIZATION, HeaderMap},
};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;

const KEPT_BYTES: usize = 256;
/// More is read than is kept, so that a secret is known though the cut goes through it.
const READ_BYTES: usize = 4096;
/// The status has decided, so a slow body holds nothing up.
const PATIENCE: Duration = Duration::from_millis(100);
/// A shorter text would match by chance.
const SHORTEST_SECRET: usize = 4;
/// A part of a path that is this long may be a token.
const SHORTEST_TOKEN: usize = 12;

/// What an answer might quote, and must not keep.
pub(super) struct Masks(Vec<SecretString>);

impl Masks {
    pub fn new(url: &Url, secrets: &[SecretString]) -> Self {
        let tokens = url.path().split('/').filter(|part| part.len() >= SHORTEST_TOKEN);
        let values = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.splitn(2, '=').last());
        let of_url = tokens.chain(values).chain([url.username()]).chain(url.password());
        let of_url = of_url.flat_map(|part| [part.into(), percent_decode_str(part).decode_utf8_lossy().into_owned()]);
        let secrets = secrets.iter().map(|secret| secret.expose_secret().trim_start_matches("whsec_").to_owned());
        Self(of_url.chain(secrets).map(Into::into).collect())
    }

    /// `credentials` are those of the request. `None` if the body is empty.
    pub async fn start_of(&self, mut answer: Response, credentials: &HeaderMap) -> Option<String> {
        let mut body = Vec::new();
        let read = async {
            while body.len() < READ_BYTES
                && let Ok(Some(chunk)) = answer.chunk().await
            {
                body.extend(chunk.iter().take(READ_BYTES));
            }
        };
        timeout(PATIENCE, read).await.ok();
        (!body.is_empty()).then(|| self.fit_to_keep(body, credentials))
    }

    fn fit_to_keep(&self, mut body: Vec<u8>, credentials: &HeaderMap) -> String {
        // Such a value is a list, as in `t=1,v1=ab12`, and an answer may quote one item.
        let items = credentials.values().flat_map(|value| value.as_bytes().split(|byte| b" ,;=".contains(byte)));
        let items = items.filter(|item| item.len() >= SHORTEST_TOKEN);
        let secrets = self.0.iter().map(|secret| secret.expose_secret().as_bytes()).chain(items);
        let original = body.clone();
        for secret in secrets.filter(|secret| secret.len() >= SHORTEST_SECRET) {
            for start in memmem::find_iter(&original, secret) {
                body.iter_mut().skip(start).take(secret.len()).for_each(|byte| *byte = b'*');
            }
        }
        body.truncate(KEPT_BYTES);
        // Postgres cannot store a NUL.
        String::from_utf8_lossy(&body).replace('\0', "\u{fffd}")
    }
}

/// The headers with which a request could be repeated by someone else.
pub(super) fn credentials_of(request: &Request) -> HeaderMap {
    let is_credential = |name: &str| name == AUTHORIZATION || name.contains("signature") || name.contains("hmac");
    let credentials = request.headers().iter().filter(|(name, _)| is_credential(name.as_str()));
    credentials.map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_even_where_the_cut_goes_through_it() {
        let url = "https://ada:p%40ssword@example.com/hooks/a-long-path-token?key=query-token".parse().unwrap();
        let masks = Masks::new(&url, &["whsec_c2lnbmluZw".into()]);
        let signature = [("stripe-signature".parse().unwrap(), "t=1,v1=0123456789abcdef".parse().unwrap())];
        let kept = |body: &str| masks.fit_to_keep(body.into(), &HeaderMap::from_iter(signature.clone()));
        assert_eq!(
            kept("no /hooks/a-long-path-token?key=query-token for p@ssword, whsec_c2lnbmluZw, 0123456789abcdef\0"),
            "no /hooks/*****************?key=*********** for ********, whsec_**********, ****************\u{fffd}"
        );
        assert_eq!(kept(&("x".repeat(250) + "c2lnbmluZw")), "x".repeat(250) + "******");
    }
}
