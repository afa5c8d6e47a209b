//! Keeps `billed_spans` what the rows of each subscription give.
//!
//! Invariant: it changes in the same transaction as those rows.

use std::collections::BTreeMap;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use hookfold_machines::{
    Id, Kind, Line,
    billing::{self, Billing, InvoicePeriod},
};
use serde::Serialize;
use serde_json::json;
use sqlx::{query_scalar, raw_sql, types::Json};

use crate::{Database, EntityId, EntityWrite, Error, Fence, Transaction, transaction::BY_KEY};

const AT_ONCE: usize = 200;

/// For the subscriptions in `$1` and `$2`, with at most `$3` rows in each list.
const BILLINGS: &str = "
    select json_build_object('source', source, 'subscription_id', id,
        'subscription', (select to_json(it) from (
            select state, created_at, ended_at, items -> 0 as first_item, account, currency, exponent, livemode
            from $schema.subscriptions s where (s.source, s.id) = (wanted.source, wanted.id)) it),
        'history', array(select to_json(it) from (
            select state, monthly_amount, since from $schema.subscription_history h
            where (h.subscription_id, h.source) = (wanted.id, wanted.source) order by position limit $3) it),
        'pauses', array(select json_build_object('paused_at', paused_at, 'resumed_at', resumed_at) from $schema.collection_pauses p
            where (p.subscription_id, p.source) = (wanted.id, wanted.source) order by position limit $3),
        'periods', array(select json_build_array(invoice_id, p) from $schema.invoice_periods p
            where (p.subscription_id, p.source) = (wanted.id, wanted.source) order by invoice_id, position limit $3),
        'invoices', (select coalesce(json_object_agg(named.id, it), '{}') from (
            select id from $schema.invoices i where i.subscription_id = wanted.id and i.source || '' = wanted.source
            union
            (select invoice_id from $schema.invoice_periods p
             where (p.subscription_id, p.source) = (wanted.id, wanted.source) order by invoice_id, position limit $3)
            order by 1 limit $3) named, lateral (
                select subscription_id, state, billing_reason, lines_complete, created_at, updated_at, account, currency, exponent, livemode
                from $schema.invoices i where (i.source, i.id) = (wanted.source, named.id) offset 0) it))
    from unnest($1::text[], $2::text[]) as wanted (source, id)";

#[derive(Serialize)]
struct Numbered<K, T> {
    #[serde(flatten)]
    key: K,
    position: usize,
    #[serde(flatten)]
    item: T,
}

impl Transaction<'_> {
    /// Before these are written, since an invoice may leave its subscription.
    pub(crate) async fn note_billing(&mut self, entities: &BTreeMap<EntityId, EntityWrite>) -> Result<(), Error> {
        let Some(to_rebill) = &mut self.to_rebill else { return Ok(()) };
        let mut corrected = Vec::new();
        for (entity @ EntityId { source, kind, id }, write) in entities {
            if *kind == Kind::SUBSCRIPTION {
                to_rebill.insert((source.clone(), id.clone()));
            } else if *kind == Kind::INVOICE {
                let versions = write.before.iter().chain(&write.after);
                to_rebill
                    .extend(versions.flat_map(|it| it.billed_subscriptions()).map(|id| (source.clone(), id.clone())));
                corrected.extend(write.is_correction.then_some(entity));
            }
        }
        if !corrected.is_empty() {
            let sql = "
                select json_build_array(source, subscription_id) from json_to_recordset($1::json) as wanted (source text, id text), lateral (
                    select subscription_id from $schema.invoices i where (i.source, i.id) = (wanted.source, wanted.id)
                    union select subscription_id from $schema.invoice_periods p where (invoice_id, p.source) = (wanted.id, wanted.source)) it
                where subscription_id is not null";
            let found = query_scalar(self.schema.sql(sql))
                .bind(serde_json::to_string(&corrected)?)
                .fetch_all(&mut *self.db)
                .await?;
            to_rebill.extend(found.into_iter().map(|Json(subscription): Json<(String, Id)>| subscription));
        }
        Ok(())
    }

    pub(crate) async fn rebill(&mut self) -> Result<(), Error> {
        let subscriptions = Vec::from_iter(self.to_rebill.take().unwrap_or_default());
        for page in subscriptions.chunks(AT_ONCE) {
            let (sources, ids): (Vec<_>, Vec<_>) =
                page.iter().map(|(source, id)| (source.as_str(), id.as_str())).unzip();
            let query =
                query_scalar(self.schema.sql(BILLINGS)).bind(sources).bind(ids).bind(Billing::MAX_ROWS as i64 + 1);
            let billings: Vec<Json<Billing>> = query.fetch_all(&mut *self.db).await?;

            let (mut rows, mut lengths) = (Vec::new(), Vec::new());
            for Json(billing) in &billings {
                let mut key = json!(billing.owner());
                if let Some(key) = key.as_object_mut() {
                    key.extend([
                        ("source".into(), json!(billing.source)),
                        ("subscription_id".into(), json!(billing.subscription_id)),
                    ]);
                }
                let spans = billing::spans(billing);
                lengths.push(Numbered { key: key.clone(), position: spans.len(), item: () });
                rows.extend(spans.into_iter().zip(1..).map(|(item, position)| Numbered {
                    key: key.clone(),
                    position,
                    item,
                }));
            }
            self.upsert("billed_spans", &["source", "subscription_id", "position"], &rows).await?;
            let sql = "
                delete from $schema.billed_spans stored using json_populate_recordset(null::$schema.billed_spans, $1::json) last
                where (stored.source, stored.subscription_id) = (last.source, last.subscription_id) and stored.position > last.position";
            self.execute(sql, &lengths).await?;
        }
        Ok(())
    }

    /// Has the commit work out every subscription's MRR.
    pub(crate) async fn note_all_billing(&mut self) -> Result<(), Error> {
        let all = self.billed_subscriptions().await?;
        self.note_billing_of(all).await
    }

    async fn billed_subscriptions(&mut self) -> Result<Vec<(String, Id)>, Error> {
        let sql = "
            select json_build_array(source, id) from (
                select source, id from $schema.subscriptions
                union select source, subscription_id from $schema.invoices where subscription_id is not null
                union select source, subscription_id from $schema.invoice_periods) it
            order by source, id";
        let all: Vec<Json<_>> = query_scalar(self.schema.sql(sql)).fetch_all(&mut *self.db).await?;
        Ok(all.into_iter().map(|Json(subscription)| subscription).collect())
    }

    async fn note_billing_of(&mut self, subscriptions: Vec<(String, Id)>) -> Result<(), Error> {
        self.to_rebill = Some(subscriptions.into_iter().collect());
        raw_sql(BY_KEY).execute(&mut *self.db).await?;
        Ok(())
    }

    /// For invoices that an earlier release has folded.
    pub(crate) async fn fill_invoice_periods(&mut self) -> Result<(), Error> {
        let sql = "
            select json_build_array(source, id, array(
                select to_json(l) from $schema.invoice_lines l where (invoice_id, l.source) = (i.id, i.source) and recurring))
            from $schema.invoices i where lines_complete and (source, id) > ($1, $2) order by source, id limit $3";
        let mut after = (String::new(), String::new());
        loop {
            let query = query_scalar(self.schema.sql(sql)).bind(&after.0).bind(&after.1).bind(AT_ONCE as i64);
            let page: Vec<Json<(String, String, Vec<Line>)>> = query.fetch_all(&mut *self.db).await?;
            let Some(Json((source, id, _))) = page.last() else { return Ok(()) };
            after = (source.clone(), id.clone());
            let mut rows = Vec::new();
            for Json((source, id, lines)) in &page {
                let number =
                    |(item, position)| Numbered { key: json!({"source": source, "invoice_id": id}), position, item };
                rows.extend(InvoicePeriod::all_of(lines).into_iter().zip(1..).map(number));
            }
            self.upsert("invoice_periods", &["source", "invoice_id", "position"], &rows).await?;
        }
    }
}

impl Database {
    /// For tables that have been loaded in bulk. It has up to `at_once` transactions side by side.
    pub async fn bill_all(&self, fence: &Fence, at_once: usize) -> Result<(), Error> {
        if self.is_scratch {
            return Ok(());
        }
        let all = self.begin_loading(fence).await?.billed_subscriptions().await?;
        let bill = |page: Vec<(String, Id)>| async move {
            let mut tx = self.begin_loading(fence).await?;
            tx.note_billing_of(page).await?;
            tx.commit().await
        };
        let pages = stream::iter(all).chunks(AT_ONCE).map(Ok);
        pages.try_for_each_concurrent(at_once, bill).boxed().await
    }
}
