//! Signing in. Pages show payloads, so only the admin token will do.
//!
//! A session is its expiry, signed with that token: every engine accepts it, and a new token ends it.

use std::sync::Arc;

use axum::{
    Form,
    extract::{Request, State},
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
    Admin, Tokens,
    access::{Right, require_local_host, require_same_origin},
    problem::Problem,
};

const NAME: &str = "hookfold_session";
const LIFE: Duration = Duration::hours(12);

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
        require_local_host(headers)?;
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

pub(super) async fn page(State(admin): State<Arc<Admin>>, headers: HeaderMap) -> Response {
    let tokens = admin.tokens();
    if !tokens.are_set() || has_session(&tokens, &headers) {
        return Redirect::to("/").into_response();
    }
    (StatusCode::OK, form(&tokens, "/", None)).into_response()
}

pub(super) async fn sign_in(
    State(admin): State<Arc<Admin>>,
    headers: HeaderMap,
    Form(Attempt { token, next }): Form<Attempt>,
) -> Result<Response, Problem> {
    require_same_origin(&headers)?;
    let tokens = admin.tokens();
    let session = match tokens.right_of(token.trim()) {
        Some(Right::Act) => session(&tokens, Utc::now().timestamp() + LIFE.whole_seconds()),
        _ => None,
    };
    let Some(session) = session else {
        return Ok(form(&tokens, &next, Some("That is not the value of admin.token.")));
    };
    let is_https = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    // Lax, so that a link from a chat works. It is sent with no other site's POST.
    let cookie = Cookie::build((NAME, session)).path("/").http_only(true).same_site(SameSite::Lax).secure(is_https);
    // A browser takes `//host` and `/\host` for another site.
    let is_ours = next.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']));
    let next = if is_ours && next.bytes().all(|byte| byte.is_ascii_graphic()) { &next } else { "/" };
    Ok(([(SET_COOKIE, cookie.max_age(LIFE).to_string())], Redirect::to(next)).into_response())
}

pub(super) async fn sign_out(headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    require_same_origin(&headers)?;
    Ok(([(SET_COOKIE, Cookie::build(NAME).path("/").removal().to_string())], Redirect::to("/")))
}

fn session(tokens: &Tokens, expiry: i64) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(tokens.admin.as_ref()?.expose_secret().as_bytes()).ok()?;
    let signature = mac.chain_update(format!("{NAME} {expiry}")).finalize().into_bytes();
    Some(format!("{expiry}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

fn has_session(tokens: &Tokens, headers: &HeaderMap) -> bool {
    let is_valid = |offered: &str| {
        let expiry = offered.split('.').next()?.parse().ok().filter(|expiry| *expiry > Utc::now().timestamp())?;
        Some(session(tokens, expiry)?.as_bytes().ct_eq(offered.as_bytes()).into())
    };
    let mut cookies = headers.get_all(COOKIE).iter().flat_map(|it| it.to_str()).flat_map(Cookie::split_parse).flatten();
    cookies.any(|cookie| cookie.name() == NAME && is_valid(cookie.value()) == Some(true))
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
        assert!(accepts(session(&tokens("new"), future).unwrap()));
        assert!(!accepts(session(&tokens("old"), future).unwrap()));
        let expired = session(&tokens("new"), past).unwrap();
        assert!(!accepts(expired.replace(&past.to_string(), &future.to_string())) && !accepts(expired));
    }
}
