//! Walks through every list of every account, with one page in memory.

use std::collections::VecDeque;

use backon::Retryable;
use hookfold_log::{Origin, Record};
use hookfold_machines::Id;
use hookfold_providers::{Api, ApiRequest, DecodeError};
use serde::{Deserialize, Serialize};

use super::{
    ApiError,
    client::{Client, Reply},
};

/// The next page to ask for. It is stored, so that a backfill resumes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    /// `None` is the key's own.
    account: Option<Id>,
    /// `None` before the account's first list.
    list: Option<String>,
    after: Option<String>,
    /// The rest of the page of connected accounts, and whether it was the last.
    accounts: VecDeque<Id>,
    is_last_of_accounts: bool,
}

/// One page that was read.
pub struct Swept<'a> {
    pub account: Option<&'a Id>,
    pub list: &'a str,
    pub count: usize,
}

pub(super) struct Sweep<'a> {
    pub client: Client<'a>,
    pub lists: Vec<&'static str>,
    pub connected_accounts: bool,
    pub place: Place,
}

impl Sweep<'_> {
    /// The records of the next page, or `None` at the end. With `dated`, an object counts even if it was stored before.
    pub async fn next(&mut self, dated: bool, report: &impl Fn(Swept)) -> Result<Option<Vec<Record>>, ApiError> {
        let (list, request) = loop {
            let Place { account, list, after, .. } = &self.place;
            let name = list.as_deref().or(self.lists.first().copied()).unwrap_or_default();
            let known = self.lists.iter().copied().find(|it| *it == name);
            match known
                .and_then(|name| Some((name, self.client.access.api.list(name, account.as_ref(), after.as_deref())?)))
            {
                Some(next) => break next,
                None if self.next_account().await? => {}
                None => return Ok(None),
            }
        };
        let reply = self.get(&request).await?;
        let page = self.client.page(&request, &reply)?;
        if page.next.is_some() && page.next == self.place.after {
            return Err(DecodeError::new("the same page came twice").into());
        }
        report(Swept { account: self.place.account.as_ref(), list, count: page.pieces.len() });
        let following = self.lists.iter().skip_while(|it| **it != list).nth(1).copied().unwrap_or_default();
        self.place.list = Some(if page.next.is_some() { list } else { following }.into());
        self.place.after = page.next;

        let origin = if list == Api::EVENTS { Origin::Import } else { Origin::Fetched };
        let pieces = page.pieces.into_iter().map(|piece| if dated { piece.dated(reply.sent_at) } else { piece });
        Ok(Some(pieces.map(|piece| self.client.record(origin, &reply, piece)).collect()))
    }

    /// False if there is none.
    async fn next_account(&mut self) -> Result<bool, ApiError> {
        let after = self.place.account.as_ref().map(Id::as_str);
        let needs_page = self.connected_accounts && self.place.accounts.is_empty() && !self.place.is_last_of_accounts;
        if let Some(request) = self.client.access.api.list(Api::ACCOUNTS, None, after).filter(|_| needs_page) {
            let reply = self.get(&request).await?;
            let page = self.client.page(&request, &reply)?;
            self.place.is_last_of_accounts = page.next.is_none();
            self.place.accounts = page.pieces.into_iter().map(|piece| piece.id).collect();
        }
        let Some(account) = self.place.accounts.pop_front() else { return Ok(false) };
        (self.place.account, self.place.list, self.place.after) = (Some(account), None, None);
        Ok(true)
    }

    async fn get(&self, request: &ApiRequest) -> Result<Reply, ApiError> {
        let attempts = (|| self.client.get(request)).retry(self.client.backoff()).when(ApiError::may_pass);
        attempts.notify(|error, wait| tracing::warn!("{error}; trying again in {wait:.0?}")).await
    }
}
