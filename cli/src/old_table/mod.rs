//! Reads an old table of webhooks: each row has a payload, and perhaps the time at which it arrived.

mod arrival;
mod cells;
mod delimited;

use std::{
    collections::BTreeMap,
    io::{Cursor, Read},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{DateTime, Utc};
use itertools::{Either, Itertools};
use serde_json::value::RawValue;

use crate::event_files::{self, FileEvent};
use cells::Cells;

/// Enough for a header and a first row.
const HEAD_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Columns {
    /// The files are a table, with each event in this column: a name, or a number from 1 if there is no header
    #[arg(long, value_name = "COLUMN", requires = "source")]
    payload_column: Option<String>,
    /// The column with the time of arrival, which is in UTC unless it has a zone [default: now]
    #[arg(long, value_name = "COLUMN", requires = "payload_column")]
    received_column: Option<String>,
    /// How those times are written, if day and month could be confused, such as '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT", requires = "received_column")]
    time_format: Option<String>,
}

pub struct Row {
    pub event: FileEvent,
    pub received_at: Option<DateTime<Utc>>,
}

impl Columns {
    /// With no column named, the file holds plain events.
    pub fn read<'a>(&'a self, path: &Path) -> Result<impl Iterator<Item = Result<Row>> + Send + use<'a>> {
        let Some(payload) = self.payload_column.as_deref() else {
            return Ok(Either::Left(event_files::read(path)?.map_ok(|event| Row { event, received_at: None })));
        };
        let (name, received) = (path.display().to_string(), self.received_column.as_deref());
        let unreadable = || format!("cannot read {name}");
        let (mut head, mut rest) = (Vec::new(), event_files::open(path).with_context(unreadable)?);
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head).with_context(unreadable)?;
        let text = Cursor::new(head.clone()).chain(rest);

        // A table with no header may start with its payload.
        let is_json = matches!(head.trim_ascii_start(), [b'{' | b'[', ..]) && payload.parse::<usize>().is_err();
        let cells = if is_json {
            let rows = event_files::read_from(text, name);
            let advise = |error| anyhow!("{error:#}. If \\copy wrote it, write it with `psql -At` instead");
            let rows = rows.map(move |row| row.map_err(advise));
            Either::Left(rows.map(move |row| json_cells(row?, payload, received)))
        } else {
            Either::Right(delimited::read(text, &head, name, payload, received)?)
        };
        Ok(Either::Right(cells.map(|cells| self.row(cells?))))
    }

    fn row(&self, Cells { place, payload, received }: Cells) -> Result<Row> {
        let time = |text: String| arrival::parse(&text, self.time_format.as_deref());
        let received_at = received.map(time).transpose().map_err(|advice| anyhow!("{place}: {advice}"))?;
        // Postgres writes a bytea so.
        let json = match payload.strip_prefix("\\x") {
            Some(digits) => hex::decode(digits).ok().and_then(|bytes| String::from_utf8(bytes).ok()),
            None => Some(payload),
        };
        let json = json.filter(|json| json.trim_start().starts_with('{'));
        let json = json.with_context(|| format!("{place} has no JSON object as its payload; fix or remove it"))?;
        Ok(Row { event: FileEvent { place, json }, received_at })
    }
}

/// A `json` column comes as an object, and a `text` column as a string.
fn json_cells(FileEvent { place, json }: FileEvent, payload: &str, received: Option<&str>) -> Result<Cells> {
    let row: BTreeMap<String, &RawValue> =
        serde_json::from_str(&json).map_err(|_| anyhow!("{place} is no row; each row is a JSON object"))?;
    let cell = |column: &str| {
        let value = row.iter().find(|(name, _)| name.eq_ignore_ascii_case(column)).map(|(_, value)| value.get());
        let value = value.with_context(|| format!("{place} has no column `{column}`; check its name"))?;
        ensure!(value != "null", "{place} has nothing in `{column}`; fix or remove it");
        Ok(serde_json::from_str(value).unwrap_or_else(|_| value.to_owned()))
    };
    let (payload, received) = (cell(payload)?, received.map(cell).transpose()?);
    Ok(Cells { place, payload, received })
}
