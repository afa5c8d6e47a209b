//! Statements over many rows at once. The rows travel as one JSON array, and Postgres gives each
//! value its column's type.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use sqlx::query;

use crate::{Error, Transaction, schema::quoted};

/// Whether a table has the column `row_version`.
#[derive(Clone, Copy)]
pub(crate) enum Versions {
    Kept,
    None,
}

impl Transaction<'_> {
    /// For an internal table. Leaves alone a row that is already as given.
    pub(crate) async fn upsert(&mut self, table: &str, key: &[&str], rows: &[impl Serialize]) -> Result<(), Error> {
        self.upsert_with(table, key, rows, Versions::None, None).await
    }

    /// `looked_up` is one more column, and the SQL for its value in the row `given`.
    pub(crate) async fn upsert_with(
        &mut self,
        table: &str,
        key: &[&str],
        rows: &[impl Serialize],
        versions: Versions,
        looked_up: Option<(&str, &str)>,
    ) -> Result<(), Error> {
        let mut columns = columns_of(rows)?;
        let mut values = list("", &columns);
        if let Some((column, sql)) = looked_up {
            columns.push(column.into());
            values = format!("{values}, {sql}");
        }
        let others = columns.iter().filter(|column| !key.contains(&column.as_str()));
        let version = match versions {
            Versions::Kept => ", row_version = default",
            Versions::None => "",
        };
        let sql = format!(
            "insert into $schema.{} as stored ({all}) select {values} from {} given
             on conflict ({}) do update set ({}) = row({new}){version} where row({}) is distinct from row({new})",
            quoted(table),
            typed(table),
            list("", key),
            list("", others.clone()),
            list("stored.", others.clone()),
            all = list("", &columns),
            new = list("excluded.", others),
        );
        self.execute(&sql, rows).await
    }

    /// Deletes the rows that agree with one of `rows` in the columns of `key`.
    pub(crate) async fn delete(&mut self, table: &str, key: &[&str], rows: &[impl Serialize]) -> Result<(), Error> {
        let (stored, given) = (list("stored.", key), list("given.", key));
        let (name, rows_given) = (quoted(table), typed(table));
        let sql = format!("delete from $schema.{name} stored using {rows_given} given where ({stored}) = ({given})");
        self.execute(&sql, rows).await
    }

    /// Runs `sql` with the rows as `$1`, unless there are none.
    pub(crate) async fn execute(&mut self, sql: &str, rows: &[impl Serialize]) -> Result<(), Error> {
        if !rows.is_empty() {
            query(self.schema.sql(sql)).bind(serde_json::to_string(rows)?).execute(&mut *self.db).await?;
        }
        Ok(())
    }
}

fn typed(table: &str) -> String {
    format!("json_populate_recordset(null::$schema.{}, $1::json)", quoted(table))
}

/// The names are those of a struct's fields or of a kind's columns, never a sender's text.
fn columns_of(rows: &[impl Serialize]) -> Result<Vec<String>, Error> {
    Ok(match serde_json::to_value(rows.first())? {
        Value::Object(columns) => columns.into_iter().map(|(column, _)| column).collect(),
        _ => Vec::new(),
    })
}

pub(crate) fn list(prefix: &str, columns: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    columns.into_iter().map(|column| format!("{prefix}{}", quoted(column.as_ref()))).join(", ")
}
