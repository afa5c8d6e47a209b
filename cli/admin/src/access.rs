//! Who may ask what.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{
        HeaderMap, StatusCode, Version,
        header::{HOST, ORIGIN},
        uri::Authority,
    },
    middleware::Next,
    response::Response,
};
use tokio::sync::watch;

use crate::{
    Current,
    admin::Admin,
    problem::Problem,
    tokens::{Right, Tokens},
};

const PROXY_HEADERS: [&str; 8] = [
    "forwarded",
    "via",
    "x-real-ip",
    "x-client-ip",
    "x-original-forwarded-for",
    "true-client-ip",
    "cf-connecting-ip",
    "fastly-client-ip",
];

pub(crate) async fn guard(State(admin): State<Arc<Admin>>, request: Request, next: Next) -> Result<Response, Problem> {
    let headers = request.headers();
    let right = admit(&admin.tokens(), headers, request.version())?;
    if !request.method().is_safe() {
        require_same_origin(headers)?;
        if right != Right::Act {
            return Err(Problem::new(StatusCode::FORBIDDEN, "this token can only read; use admin.token"));
        }
    }
    Ok(next.run(request).await)
}

pub(crate) fn admit(tokens: &Tokens, headers: &HeaderMap, version: Version) -> Result<Right, Problem> {
    if !tokens.are_set() {
        return require_local(headers, version).map(|()| Right::Act);
    }
    let missing = || Problem::new(StatusCode::UNAUTHORIZED, "send a valid token, as `Authorization: Bearer TOKEN`");
    tokens.right_in(headers).ok_or_else(missing)
}

/// Returns once a reload has taken away the token in these headers.
pub(crate) async fn revoked(mut current: watch::Receiver<Current>, headers: HeaderMap) {
    let is_revoked = |it: &Current| it.tokens.are_set() && it.tokens.right_in(&headers).is_none();
    current.wait_for(is_revoked).await.ok();
}

fn host(headers: &HeaderMap) -> Option<&str> {
    headers.get(HOST)?.to_str().ok()
}

/// For a port with no token, which is for this machine alone.
pub(crate) fn require_local(headers: &HeaderMap, version: Version) -> Result<(), Problem> {
    let is_of_proxy = |name: &str| name.starts_with("x-forwarded-") || PROXY_HEADERS.contains(&name);
    // Left to itself, nginx adds no header, and speaks HTTP/1.0.
    if version == Version::HTTP_10 || headers.keys().any(|name| is_of_proxy(name.as_str())) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this request came through a proxy; set admin.token for that"));
    }
    require_local_host(headers)
}

/// A web page can make its own name resolve to loopback. It cannot make a browser send one of these.
fn require_local_host(headers: &HeaderMap) -> Result<(), Problem> {
    let is_local =
        |name: &str| name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if host(headers).is_none_or(|host| host.parse().is_ok_and(|host: Authority| is_local(host.host()))) {
        return Ok(());
    }
    Err(Problem::new(StatusCode::FORBIDDEN, "without admin.token, use localhost or an IP address as the host"))
}

/// Browsers say where a request comes from. Other clients say nothing, and carry no one's cookies.
pub(crate) fn require_same_origin(headers: &HeaderMap) -> Result<(), Problem> {
    let is_ours = match (headers.get("sec-fetch-site"), headers.get(ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.to_str().ok().and_then(|it| it.split_once("://")).is_some_and(|(_, it)| Some(it) == host(headers))
        }
        (None, None) => true,
    };
    is_ours.then_some(()).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "another site may not act here"))
}
