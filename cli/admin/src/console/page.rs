//! What every page has.

use axum::{
    Extension,
    http::{HeaderValue, header},
    response::{Html, IntoResponse, Response},
};
use chrono::Utc;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{problem::Problem, results::new_ticket};

const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

/// The rows of one list.
pub(super) const PAGE: u16 = 50;

pub(super) type Page = Result<Content, Problem>;

/// A page's own part. It travels in the response to whoever frames it.
#[derive(Clone)]
pub(super) struct Content {
    pub title: String,
    /// For the search box.
    pub sought: Option<String>,
    pub main: Markup,
}

impl IntoResponse for Content {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

impl Content {
    /// A problem is a page too.
    pub fn take_from(response: &mut Response) -> Option<Self> {
        let Some(Problem { title, detail, .. }) = response.extensions_mut().remove() else {
            return response.extensions_mut().remove();
        };
        let main =
            html! { h1 { (title) } p.notice.sentence { (with_code(&detail)) } p { a href="/" { "To the overview" } } };
        Some(Self { title: title.into(), sought: None, main })
    }
}

pub(super) fn titled(title: &str, main: Markup) -> Page {
    Ok(Content { title: title.into(), sought: None, main })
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

/// What an action has done. It says when, since a reload shows it again.
pub(super) fn result(words: Markup) -> Markup {
    html! { .notice role="status" { span.hint { (Utc::now().format("%T UTC")) " " } (words) } }
}

/// For a form that acts, so that a second click is known for one.
pub(super) fn ticket() -> Markup {
    html! { input type="hidden" name="ticket" value=(new_ticket()); }
}

/// The name of a kind, a table or a column, in words.
pub(super) fn words(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}

/// Shows what is between backticks as code.
pub(super) fn with_code(sentence: &str) -> Markup {
    html! {
        @for (index, part) in sentence.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// Shows a problem from before the sign-in as a page, and tells the browser to trust nothing but our style sheet.
pub(super) async fn finish(mut response: Response) -> Response {
    if let Some(Content { title, main, .. }) = Content::take_from(&mut response) {
        response = (response.status(), document(&title, html! { main.narrow { (main) } })).into_response();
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
