//! Signing in. Pages show payloads, so only the admin token will do.
//!
//! A session is its expiry, signed with that token: every engine accepts it, and a new token ends it.

use std::sync::Arc;

use axum::{
    Form,
    extract::{Query, Request, State},
    http::{
        HeaderMap, StatusCode, Uri,
        header::{COOKIE, ORIGIN, REFERER, SET_COOKIE},
        uri::PathAndQuery,
    },
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::Utc;
use cookie::{Cookie, SameSite, time::Duration};
use hmac::{Hmac, KeyInit, Mac};
use maud::html;
use secrecy::ExposeSecret;
use serde::Deserialize;
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::page::document;
use crate::{
    Tokens,
    access::{require_local, require_same_origin},
    admin::Admin,
    problem::Problem,
    tokens::Right,
};

const NAME: &str = "hookfold_session";
const LIFE: Duration = Duration::hours(12);
const PASS: &str = "hookfold_pass";
const PASS_LIFE: Duration = Duration::minutes(15);

#[derive(Deserialize)]
pub(super) struct Attempt {
    token: String,
    next: String,
}

pub(super) async fn guard(State(admin): State<Arc<Admin>>, request: Request, next: Next) -> Result<Response, Problem> {
    let (tokens, headers, is_safe) = (admin.tokens(), request.headers(), request.method().is_safe());
    if !is_safe {
        require_same_origin(headers)?;
    }
    if !tokens.are_set() {
        require_local(headers, request.version())?;
    } else if !has_session(&tokens, headers) && tokens.right_in(headers) != Some(Right::Act) {
        let referrer = headers.get(REFERER).and_then(|it| it.to_str().ok()?.parse::<Uri>().ok()).unwrap_or_default();
        let (here, complaint) = match is_safe {
            true => (request.uri(), None),
            false => (&referrer, Some("Your session had ended, so nothing was done. Sign in, and do it again.")),
        };
        return Ok(form(&tokens, here.path_and_query().map_or("/", PathAndQuery::as_str), complaint));
    }
    Ok(next.run(request).await)
}

#[derive(Deserialize)]
pub(super) struct Link {
    pass: Option<String>,
}

/// With a pass from [`Tokens::sign_in_path`], it signs in at once.
pub(super) async fn page(State(admin): State<Arc<Admin>>, headers: HeaderMap, Query(link): Query<Link>) -> Response {
    let tokens = admin.tokens();
    if !tokens.are_set() || has_session(&tokens, &headers) {
        return Redirect::to("/").into_response();
    }
    match link.pass {
        Some(pass) if is_valid(&tokens, PASS, &pass) => begin_session(&tokens, &headers, "/"),
        Some(_) => form(&tokens, "/", Some("That link has expired. `hookfold console` prints a new one.")),
        None => (StatusCode::OK, form(&tokens, "/", None)).into_response(),
    }
}

impl Tokens {
    /// A link that signs in for some minutes, and holds no token. `None` without an admin token.
    pub fn sign_in_path(&self) -> Option<String> {
        Some(format!("/sign-in?pass={}", signed(self, PASS, Utc::now().timestamp() + PASS_LIFE.whole_seconds())?))
    }
}

pub(super) async fn sign_in(
    State(admin): State<Arc<Admin>>,
    headers: HeaderMap,
    Form(Attempt { token, next }): Form<Attempt>,
) -> Result<Response, Problem> {
    require_same_origin(&headers)?;
    let tokens = admin.tokens();
    Ok(match tokens.right_of(token.trim()) {
        Some(Right::Act) => begin_session(&tokens, &headers, &next),
        _ => form(&tokens, &next, Some("That is not the value of admin.token.")),
    })
}

fn begin_session(tokens: &Tokens, headers: &HeaderMap, next: &str) -> Response {
    let session = signed(tokens, NAME, Utc::now().timestamp() + LIFE.whole_seconds()).unwrap_or_default();
    let is_https = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    // Lax, so that a link from a chat works. It is sent with no other site's POST.
    let cookie = Cookie::build((NAME, session)).path("/").http_only(true).same_site(SameSite::Lax).secure(is_https);
    // A browser takes `//host` and `/\host` for another site.
    let is_ours = next.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']));
    let next = if is_ours && next.bytes().all(|byte| byte.is_ascii_graphic()) { next } else { "/" };
    ([(SET_COOKIE, cookie.max_age(LIFE).to_string())], Redirect::to(next)).into_response()
}

pub(super) async fn sign_out(headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    require_same_origin(&headers)?;
    Ok(([(SET_COOKIE, Cookie::build(NAME).path("/").removal().to_string())], Redirect::to("/")))
}

fn signed(tokens: &Tokens, purpose: &str, expiry: i64) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(tokens.admin.as_ref()?.expose_secret().as_bytes()).ok()?;
    let signature = mac.chain_update(format!("{purpose} {expiry}")).finalize().into_bytes();
    Some(format!("{expiry}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

fn is_valid(tokens: &Tokens, purpose: &str, offered: &str) -> bool {
    let expiry = offered.split('.').next().and_then(|expiry| expiry.parse().ok());
    let expected = expiry.filter(|expiry| *expiry > Utc::now().timestamp()).and_then(|it| signed(tokens, purpose, it));
    expected.is_some_and(|expected| expected.as_bytes().ct_eq(offered.as_bytes()).into())
}

fn has_session(tokens: &Tokens, headers: &HeaderMap) -> bool {
    let mut cookies = headers.get_all(COOKIE).iter().flat_map(|it| it.to_str()).flat_map(Cookie::split_parse).flatten();
    cookies.any(|cookie| cookie.name() == NAME && is_valid(tokens, NAME, cookie.value()))
}

fn form(tokens: &Tokens, next: &str, complaint: Option<&str>) -> Response {
    if tokens.admin.is_none() {
        let advice = "Only read tokens are set, and pages show payloads. Set `admin.token` to use the console.";
        return Problem::new(StatusCode::UNAUTHORIZED, advice).into_response();
    }
    let body = html! {
        main.narrow {
            h1 { "Sign in to hookfold" }
            @if let Some(complaint) = complaint { p.notice role="alert" { (complaint) } }
            form method="post" action="/sign-in" {
                input type="hidden" name="next" value=(next);
                label {
                    "Admin token" input type="password" name="token" required autofocus autocomplete="current-password";
                }
                button { "Sign in" }
            }
            p { "Or open the link that " code { "hookfold console" } " prints." }
        }
    };
    (StatusCode::UNAUTHORIZED, document("Sign in", body)).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_needs_its_own_expiry_and_the_current_token() {
        let tokens = |token: &str| Tokens { admin: Some(token.into()), read_only: Vec::new() };
        let accepts = |value: String| {
            has_session(
                &tokens("new"),
                &[(COOKIE, format!("a=b; {NAME}={value}").parse().unwrap())].into_iter().collect(),
            )
        };
        let (past, future) = (Utc::now().timestamp() - 1, Utc::now().timestamp() + 600);
        assert!(accepts(signed(&tokens("new"), NAME, future).unwrap()));
        assert!(!accepts(signed(&tokens("old"), NAME, future).unwrap()));
        let expired = signed(&tokens("new"), NAME, past).unwrap();
        assert!(!accepts(expired.replace(&past.to_string(), &future.to_string())) && !accepts(expired));
    }
}
