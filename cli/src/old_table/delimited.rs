//! A table as CSV, or in the text format of Postgres's `COPY`.

use std::{io::Read, iter};

use anyhow::{Context, Result, anyhow, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};

use super::cells::Cells;

/// A quote that is never closed would otherwise take in the whole file.
const MAX_ROW_BYTES: u64 = 64 << 20;
/// A spreadsheet may have a title above its header.
const MAX_TITLE_ROWS: usize = 10;

#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    /// `COPY` quotes nothing, and escapes with backslashes.
    is_copy: bool,
}

/// Where in a file the cells are.
struct Layout {
    dialect: Dialect,
    /// The header, and what is above it.
    rows_to_skip: usize,
    payload: usize,
    received: Option<usize>,
}

/// `head` is the start of `text`.
pub(super) fn read<R: Read>(
    text: R,
    head: &[u8],
    name: String,
    payload: &str,
    received: Option<&str>,
) -> Result<impl Iterator<Item = Result<Cells>> + use<R>> {
    let layout = Layout::of(head, payload, received).with_context(|| name.clone())?;
    let mut reader = layout.dialect.reader(text.take(MAX_ROW_BYTES));
    let rows = iter::from_fn(move || {
        let mut row = ByteRecord::new();
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let has_row = reader.read_byte_record(&mut row).with_context(|| format!("cannot read {name}"));
        let place = format!("{name}: row {}", row.position().map_or(0, |position| position.record() + 1));
        if reader.get_ref().limit() == 0 {
            return Some(Err(anyhow!("{place} is over 64 MiB; look for a quote that is not closed")));
        }
        has_row.map(|has_row| has_row.then_some((place, row))).transpose()
    });
    let is_blank = |row: &ByteRecord| row.as_slice().trim_ascii().is_empty();
    let rows = rows.skip(layout.rows_to_skip).filter(move |row| !row.as_ref().is_ok_and(|(_, row)| is_blank(row)));
    Ok(rows.map(move |row| row.and_then(|(place, row)| layout.cells(place, &row))))
}

impl Layout {
    /// The delimiter is the one by which the payload's column is found.
    fn of(head: &[u8], payload: &str, received: Option<&str>) -> Result<Self> {
        // Whatever writes CSV must quote a JSON object.
        let is_quoted = head.starts_with(b"\"") || head.windows(3).any(|it| matches!(it, [b'\t' | b'\n', b'"', b'{']));
        let dialects = [(b',', false), (b';', false), (b'\t', !is_quoted)];
        let dialects = dialects.map(|(delimiter, is_copy)| Dialect { delimiter, is_copy });
        let first_rows = |dialect: Dialect| dialect.reader(head).into_byte_records().map_while(Result::ok);

        if let Some(payload) = numbered(payload) {
            let is_event = |cell: &[u8]| {
                cell.starts_with(b"\\x") || cell.starts_with(b"\\\\x") || cell.starts_with(b"{") && cell.ends_with(b"}")
            };
            let fits = |it: &Dialect| first_rows(*it).next().is_some_and(|row| row.get(payload).is_some_and(is_event));
            let dialect = dialects.into_iter().rev().find(fits);
            let dialect = dialect.context("row 1 has no payload in that column; if it is a header, use its name")?;
            let received = received.map(|it| numbered(it).context("with no header, give --received-column a number"));
            return Ok(Self { dialect, rows_to_skip: 0, payload, received: received.transpose()? });
        }
        let header_in = |dialect: Dialect| {
            let mut rows = first_rows(dialect).take(MAX_TITLE_ROWS + 1).enumerate();
            rows.find_map(|(index, row)| Some((dialect, index, named(&row, payload)?, row)))
        };
        // Any delimiter finds a header of one column, and the last tells CSV from `COPY`.
        let (dialect, index, payload, header) = dialects.into_iter().rev().find_map(header_in).with_context(|| {
            format!("no header has the column `{payload}`; check its name, or give its number if there is no header")
        })?;
        let find = |it| named(&header, it).with_context(|| format!("the header has no column `{it}`; check its name"));
        Ok(Self { dialect, rows_to_skip: index + 1, payload, received: received.map(find).transpose()? })
    }

    fn cells(&self, place: String, row: &ByteRecord) -> Result<Cells> {
        let cell = |index: usize| {
            let cell = row.get(index).filter(|cell| !cell.is_empty() && *cell != b"\\N");
            let cell =
                cell.with_context(|| format!("{place} has nothing in column {}; fix or remove it", index + 1))?;
            let text = str::from_utf8(cell).ok().with_context(|| format!("{place} is not UTF-8; save it as UTF-8"))?;
            anyhow::Ok(if self.dialect.is_copy { unescaped(text) } else { text.into() })
        };
        let (payload, received) = (cell(self.payload)?, self.received.map(cell).transpose()?);
        let is_cut = payload.starts_with('{') && !payload.trim_end().ends_with('}');
        ensure!(
            !is_cut,
            "{place} has only the start of a payload; a spreadsheet cuts long cells, so export it with psql"
        );
        Ok(Cells { place, payload, received })
    }
}

impl Dialect {
    fn reader<R: Read>(self, text: R) -> Reader<R> {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.delimiter).quoting(!self.is_copy).from_reader(text)
    }
}

fn numbered(column: &str) -> Option<usize> {
    column.parse::<usize>().ok()?.checked_sub(1)
}

fn named(header: &ByteRecord, column: &str) -> Option<usize> {
    header.iter().position(|name| name.trim_ascii().eq_ignore_ascii_case(column.trim().as_bytes()))
}

/// The escapes that `COPY TO` writes.
fn unescaped(text: &str) -> String {
    let mut characters = text.chars();
    let next = || match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'b' => '\x08',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            itself => itself,
        }),
        plain => Some(plain),
    };
    iter::from_fn(next).collect()
}
