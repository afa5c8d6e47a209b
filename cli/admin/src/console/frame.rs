//! What surrounds each page for someone who is signed in, and the time that a page may take.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use hookfold_engine::Acceptance;
use maud::html;
use tokio::{join, time::timeout};

use super::page::{Content, document, path};
use crate::{admin::Admin, problem::Problem};

/// With the search for the cause, that makes less than 5 s.
const PATIENCE: Duration = Duration::from_secs(4);

pub(super) async fn frame(State(admin): State<Arc<Admin>>, request: Request, next: Next) -> Response {
    let engine = admin.engine();
    let section = request.uri().path().split('/').nth(1).unwrap_or_default().to_owned();
    let answer = async {
        // An action has its own limit, and is not to be cut short.
        if !request.method().is_safe() {
            return next.run(request).await;
        }
        match timeout(PATIENCE, next.run(request)).await {
            Ok(response) => response,
            Err(_) => Problem::unavailable(engine.operator().cause_of_delay().await).into_response(),
        }
    };
    let (mut response, intake) = join!(answer, engine.operator().intake());
    let Some(Content { title, sought, main }) = Content::take_from(&mut response) else { return response };

    let acceptance = intake.acceptance();
    let tone = match acceptance {
        Acceptance::All => "good",
        Acceptance::Partial => "warn",
        _ => "bad",
    };
    let tab = |target: &str| {
        html! { a href=(path([target])) aria-current=[(section == target).then_some("page")] { (target.replace(['-', '_'], " ")) } }
    };
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header {
            .bar {
                a.brand href="/" { "hookfold" }
                form role="search" action="/search" {
                    input type="search" name="q" value=[sought] required aria-label="Search"
                        placeholder="Any id, reference or customer";
                    button { "Search" }
                }
                a class={ "intake " (tone) } href="/" { (acceptance) }
                @if admin.tokens().are_set() { form method="post" action="/sign-out" { button { "Sign out" } } }
            }
            nav.bar aria-label="Tables" { @for kind in admin.kinds().iter() { (tab(kind.table())) } (tab("money")) (tab("overdue-rows"))
                (tab("destinations")) (tab("dead-letters")) }
        }
        main #main { (main) }
    };
    (response.status(), document(&title, body)).into_response()
}
