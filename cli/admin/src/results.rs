//! What the console's buttons have done.
//!
//! Invariant: a result is shown only on the page that its action has led to, in the words of whoever carried it out.
//! An address holds only its key. On another engine the key finds nothing, and the page shows how things stand.

use std::{sync::Arc, time::Duration};

use axum::{http::Uri, response::Redirect};
use maud::Markup;
use moka::future::Cache;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use crate::problem::Problem;

const KEPT_FOR: Duration = Duration::from_mins(10);
const KEPT_BYTES: u64 = 16 << 20;

/// By the address of the page that shows it.
#[derive(Clone)]
pub(crate) struct Results(Cache<String, Markup>);

/// For a form's hidden field. Two clicks on one form have the same.
pub(crate) fn new_ticket() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Results {
    pub fn new() -> Self {
        let size = |address: &String, result: &Markup| (address.len() + result.0.len()).try_into().unwrap_or(u32::MAX);
        Self(Cache::builder().time_to_live(KEPT_FOR).weigher(size).max_capacity(KEPT_BYTES).build())
    }

    /// Carries out an action, and leads to `page` with its result. A second click gets the first one's result.
    pub async fn once(
        &self,
        page: &str,
        (action, ticket): (&str, Option<&str>),
        work: impl Future<Output = Result<Markup, Problem>> + Send + 'static,
    ) -> Result<Redirect, Problem> {
        let key =
            Sha256::new().chain_update(action).chain_update(ticket.map_or_else(new_ticket, Into::into)).finalize();
        let address = format!("{page}{}result={:.32}", if page.contains('?') { '&' } else { '?' }, hex::encode(key));
        let (results, key) = (self.0.clone(), decoded(&address));
        // In a task of its own, since a second click cancels the first one's request.
        let done = tokio::spawn(async move { results.try_get_with(key, work).await }).await;
        done.map_err(Problem::unavailable)?.map_err(Arc::unwrap_or_clone)?;
        Ok(Redirect::to(&address))
    }

    pub async fn at(&self, address: &Uri) -> Option<Markup> {
        self.0.get(&decoded(address.path_and_query()?.as_str())).await
    }
}

/// A browser may spell an address in its own way.
fn decoded(address: &str) -> String {
    percent_decode_str(address).decode_utf8_lossy().into()
}
