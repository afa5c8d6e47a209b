//! The tables that hold a numbered list for each entity. Only the items that differ are written.

use std::collections::BTreeMap;

use hookfold_machines::{Edits, Entity, Kind};
use serde::Serialize;

use crate::{EntityId, EntityWrite, Error, Transaction, bulk::Versions};

pub(crate) struct HistoryTable {
    pub name: &'static str,
    /// The column that holds the entity's id.
    pub id: &'static str,
    /// `None` if it has every kind, and a column to tell them apart.
    pub kind: Option<Kind>,
    /// The columns beside the key.
    pub values: &'static [&'static str],
    /// One of them that Postgres works out from the `given` row, with its SQL.
    looked_up: Option<(&'static str, &'static str)>,
}

const TRANSITIONS: HistoryTable = HistoryTable {
    name: "transitions",
    id: "id",
    kind: None,
    values: &["state", "occurred_at", "event_id"],
    looked_up: None,
};
pub(crate) const MOVEMENTS: HistoryTable = HistoryTable {
    name: "movements",
    id: "payment_id",
    kind: Some(Kind::PAYMENT),
    values: &[
        "kind",
        "amount",
        "currency",
        "exponent",
        "moved_at",
        "livemode",
        "object_id",
        "account",
        "event_id",
        "received_at",
    ],
    looked_up: Some((
        "received_at",
        "(select received_at from $schema.events where (source, event_id) = (given.source, given.event_id))",
    )),
};
pub(crate) const SUBSCRIPTION_HISTORY: HistoryTable = HistoryTable {
    name: "subscription_history",
    id: "subscription_id",
    kind: Some(Kind::SUBSCRIPTION),
    values: &["state", "monthly_amount", "since", "event_id"],
    looked_up: None,
};
pub(crate) const COLLECTION_PAUSES: HistoryTable = HistoryTable {
    name: "collection_pauses",
    id: "subscription_id",
    kind: Some(Kind::SUBSCRIPTION),
    values: &["paused_at", "resumed_at"],
    looked_up: None,
};
pub(crate) const INVOICE_LINES: HistoryTable = HistoryTable {
    name: "invoice_lines",
    id: "invoice_id",
    kind: Some(Kind::INVOICE),
    values: &[
        "id",
        "product_id",
        "price_id",
        "subscription_id",
        "quantity",
        "amount",
        "discount",
        "tax",
        "tax_included",
        "period_start",
        "period_end",
        "recurring",
        "proration",
    ],
    looked_up: None,
};
pub(crate) const INVOICE_PERIODS: HistoryTable = HistoryTable {
    name: "invoice_periods",
    id: "invoice_id",
    kind: Some(Kind::INVOICE),
    values: &["subscription_id", "period_start", "period_end", "proration", "net", "gross", "lines", "has_credit"],
    looked_up: None,
};
pub(crate) const HISTORY_TABLES: [HistoryTable; 6] =
    [TRANSITIONS, MOVEMENTS, SUBSCRIPTION_HISTORY, COLLECTION_PAUSES, INVOICE_LINES, INVOICE_PERIODS];

impl HistoryTable {
    /// What `id` holds for an entity. `None` if its kind has no such list.
    pub fn owner(&self, entity: &EntityId) -> Option<String> {
        let id = entity.id.as_str();
        if self.kind == Some(Kind::PAYMENT) && [Kind::REFUND, Kind::DISPUTE].contains(&entity.kind) {
            return Some(format!("{}:{id}", entity.kind));
        }
        self.kind.is_none_or(|kind| kind == entity.kind).then(|| id.into())
    }

    /// The reverse of [`HistoryTable::owner`]: SQL for the kind and the id of a row's entity.
    pub fn entity(&self) -> String {
        match self.kind {
            None => format!("kind, {}", self.id),
            Some(kind) if kind == Kind::PAYMENT => {
                "coalesce(substring(payment_id from '^(refund|dispute):'), 'payment'), \
            regexp_replace(payment_id, '^(refund|dispute):', '')"
                    .into()
            }
            Some(kind) => format!("'{kind}', {}", self.id),
        }
    }

    pub fn key(&self) -> Vec<&'static str> {
        ["source", self.id].into_iter().chain(self.kind.is_none().then_some("kind")).chain(["position"]).collect()
    }
}

#[derive(Serialize)]
struct Numbered<'a, T> {
    source: &'a str,
    #[serde(flatten)]
    id: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<Kind>,
    position: usize,
    #[serde(flatten)]
    item: Option<&'a T>,
}

impl Transaction<'_> {
    pub(crate) async fn write_histories(&mut self, entities: &BTreeMap<EntityId, EntityWrite>) -> Result<(), Error> {
        self.write_history(TRANSITIONS, entities, Edits::of_transitions).await?;
        self.write_history(MOVEMENTS, entities, Edits::of_movements).await?;
        self.write_history(SUBSCRIPTION_HISTORY, entities, Edits::of_monthly_amounts).await?;
        self.write_history(COLLECTION_PAUSES, entities, Edits::of_pauses).await?;
        self.write_history(INVOICE_LINES, entities, Edits::of_lines).await?;
        self.write_history(INVOICE_PERIODS, entities, Edits::of_periods).await
    }

    async fn write_history<'a, T: Serialize + Sync>(
        &mut self,
        table: HistoryTable,
        entities: &'a BTreeMap<EntityId, EntityWrite>,
        edits_between: fn(Option<&Entity>, Option<&'a Entity>) -> Edits<'a, T>,
    ) -> Result<(), Error> {
        let mut changed = Vec::new();
        let mut shortened = Vec::new();
        for (entity, write) in entities {
            let Some(owner) = table.owner(entity) else { continue };
            let row = |position, item| Numbered {
                source: &entity.source,
                id: [(table.id, owner.clone())].into(),
                kind: table.kind.is_none().then_some(entity.kind),
                position,
                item,
            };
            let edits = edits_between(write.before.as_deref(), write.after.as_deref());
            changed.extend(edits.changed.iter().map(|&(index, item)| row(index + 1, Some(item))));
            if write.is_correction || edits.length < edits.length_before {
                shortened.push(row(edits.length, None));
            }
        }
        self.upsert_with(table.name, &table.key(), &changed, Versions::Kept, table.looked_up).await?;

        let HistoryTable { name, id, .. } = table;
        let kind = if table.kind.is_none() { "and stored.kind = last.kind" } else { "" };
        let sql = format!(
            "delete from $schema.{name} stored using json_populate_recordset(null::$schema.{name}, $1::json) last
             where (stored.source, stored.{id}) = (last.source, last.{id}) {kind} and stored.position > last.position"
        );
        self.execute(&sql, &shortened).await
    }
}
