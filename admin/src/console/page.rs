//! What every page has.

use axum::{
    http::{HeaderValue, header},
    response::{Html, IntoResponse, Response},
};
use hookfold_machines::Kind;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::problem::Problem;

const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub(super) type Page = Result<Html<String>, Problem>;

pub(super) fn page(title: &str, content: Markup) -> Page {
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header {
            a.brand href="/" { "hookfold" }
            form role="search" action="/search" {
                input type="search" name="q" required aria-label="Search" placeholder="Any id, reference or customer";
                button { "Search" }
            }
            nav aria-label="Tables" {
                @for kind in Kind::in_force() { a href=(path([kind.table()])) { (kind.table()) } }
                a href="/dead-letters" { "dead letters" }
            }
        }
        main #main { (content) }
    };
    Ok(document(title, body))
}

pub(super) fn document(title: &str, body: Markup) -> Html<String> {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · hookfold" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/console.css";
            }
            body { (body) }
        }
    };
    Html(markup.into_string())
}

/// It scrolls by itself where the screen is narrow, and so the keyboard must reach it.
pub(super) fn table(name: &str, columns: &[&str], rows: Markup) -> Markup {
    html! {
        .scroll role="region" aria-label=(name) tabindex="0" {
            table {
                thead { tr { @for column in columns { th scope="col" { (column) } } } }
                tbody { (rows) }
            }
        }
    }
}

pub(super) fn path<'a>(segments: impl IntoIterator<Item = &'a str>) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    format!("/{}", segments.into_iter().map(|it| utf8_percent_encode(it, UNSAFE)).join("/"))
}

pub(super) fn with_query<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    format!("{path}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
}

/// Shows a problem as a page, and tells the browser to trust nothing but our style sheet.
pub(super) async fn finish(mut response: Response) -> Response {
    if let Some(Problem { title, detail, .. }) = response.extensions_mut().remove() {
        response = (response.status(), page(title, html! { h1 { (title) } p { (detail) } })).into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
