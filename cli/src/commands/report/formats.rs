//! A report for a terminal, a program or a spreadsheet.

use std::io::{self, Write};

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use csv::{Terminator, WriterBuilder};
use hookfold_projections::{CellType, ReportTable};
use serde::Serializer;
use serde_json::value::{RawValue, to_raw_value};

use crate::output::{printable, say};

/// Without it, Excel reads the file in the system's old encoding.
const BYTE_ORDER_MARK: &str = "\u{FEFF}";

/// A spreadsheet expects that of its owner's country.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    DecimalPoint,
    DecimalComma,
}

pub fn table(report: &ReportTable) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(report.columns.iter().map(|(name, _)| name.to_uppercase()));
    for row in &report.rows {
        table.add_row(row.iter().zip(&report.columns).map(|(cell, (_, cell_type))| match (cell, cell_type) {
            (Some(text), _) => printable(text),
            (None, CellType::Text) => "-".into(),
            (None, _) => "unknown".into(),
        }));
    }
    for (column, (_, cell_type)) in table.column_iter_mut().zip(&report.columns) {
        if matches!(cell_type, CellType::Money | CellType::Count) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    say!("{}", table.trim_fmt())
}

/// An amount keeps its digits, which a float might not.
pub fn json(name: &str, report: &ReportTable) -> Result<()> {
    let mut output = io::stdout().lock();
    for row in &report.rows {
        let mut fields = vec![("report", to_raw_value(name)?)];
        for (cell, (column, cell_type)) in row.iter().zip(&report.columns) {
            let value = match (cell, cell_type) {
                (Some(text), CellType::Money | CellType::Count | CellType::Boolean) => {
                    RawValue::from_string(text.clone())?
                }
                _ => to_raw_value(cell)?,
            };
            fields.push((column, value));
        }
        let mut line = Vec::new();
        serde_json::Serializer::new(&mut line).collect_map(fields)?;
        line.push(b'\n');
        output.write_all(&line)?;
    }
    Ok(())
}

pub fn csv(report: &ReportTable, dialect: Dialect) -> Result<()> {
    let delimiter = if dialect == Dialect::DecimalComma { b';' } else { b',' };
    let mut writer =
        WriterBuilder::new().delimiter(delimiter).terminator(Terminator::CRLF).from_writer(Vec::from(BYTE_ORDER_MARK));
    writer.write_record(report.columns.iter().map(|(name, _)| name))?;
    for row in &report.rows {
        writer.write_record(row.iter().zip(&report.columns).map(|(cell, (_, cell_type))| {
            let text = cell.as_deref().unwrap_or_default();
            match cell_type {
                CellType::Text => as_text(text),
                CellType::Money if dialect == Dialect::DecimalComma => text.replace('.', ","),
                _ => text.into(),
            }
        }))?;
    }
    Ok(io::stdout().write_all(&writer.into_inner()?)?)
}

/// An apostrophe keeps a spreadsheet from taking text for a formula, or for a number or a date that it would rewrite.
fn as_text(text: &str) -> String {
    // A spreadsheet of the other dialect would cut the cell at such a mark, and read on from there.
    let guarded = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\t', '\r']);
        if is_formula { format!("'{part}") } else { part.into() }
    };
    let is_plain_number = text.len() <= 11 && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_numeric = text.starts_with(|first: char| first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_digit() || b".,:/-+eE% ".contains(&byte));
    if is_numeric && !is_plain_number {
        return format!("'{text}");
    }
    text.split_inclusive([',', ';', '\n']).map(guarded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_a_spreadsheet_would_run_or_rewrite_gets_an_apostrophe() {
        for text in ["=1+1", "+49 30", "-2", "@SUM(A1)", "\t=1", " =1", "00123", "1e5", "2026-03", "4242424242424242"] {
            assert_eq!(as_text(text), format!("'{text}"));
        }
        for text in ["order-1001", "1001", "a=b", "Müller, Inc.", ""] {
            assert_eq!(as_text(text), text);
        }
        assert_eq!(as_text("a;=1+1"), "a;'=1+1");
    }
}
