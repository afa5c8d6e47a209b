//! Reads events from a file: one object, an array, a provider's list page, or any of these a line.
//!
//! Each event keeps its bytes. One top-level value is in memory at a time.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    iter,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Deserializer, value::RawValue};

const READ_AT_ONCE: usize = 1 << 20;
const MAX_VALUE_BYTES: usize = 512 << 20;

pub struct FileEvent {
    /// The file and line, for messages.
    pub place: String,
    pub json: String,
}

/// `-` is stdin.
pub fn read(path: &Path) -> Result<impl Iterator<Item = Result<FileEvent>> + Send + use<>> {
    let name = path.display().to_string();
    let text = open(path).with_context(|| format!("cannot read {name}"))?;
    Ok(read_from(text, name))
}

/// `name` is for messages.
pub fn read_from(text: impl Read + Send, name: String) -> impl Iterator<Item = Result<FileEvent>> + Send {
    let mut values = Values { text, name, buffer: Vec::new(), start: 0, line: 1, is_at_end: false };
    iter::from_fn(move || values.next_events().transpose()).flatten_ok()
}

/// The top-level values of a file.
struct Values<R> {
    text: R,
    name: String,
    buffer: Vec<u8>,
    /// Where in the buffer the next value is looked for, and the line of that.
    start: usize,
    line: usize,
    is_at_end: bool,
}

impl<R: Read> Values<R> {
    fn next_events(&mut self) -> Result<Option<Vec<FileEvent>>> {
        loop {
            let rest = self.buffer.get(self.start..).unwrap_or_default();
            let mut values = Deserializer::from_slice(rest).into_iter::<&RawValue>();
            match values.next() {
                Some(Ok(value)) => {
                    let blank = rest.get(..values.byte_offset() - value.get().len()).unwrap_or_default();
                    let first_line = self.line + line_ends(blank);
                    self.line = first_line + line_ends(value.get().as_bytes());
                    self.start += values.byte_offset();
                    return events_in(value.get(), &self.name, first_line).map(Some);
                }
                Some(Err(error)) if self.is_at_end || !is_cut_off(&error, rest) => {
                    let line = self.line + error.line().saturating_sub(1);
                    let message = error.to_string();
                    let cause = message.split(" at line ").next().unwrap_or_default();
                    (self.start, self.is_at_end) = (self.buffer.len(), true);
                    bail!(
                        "{}: line {line} is not JSON ({cause} at column {}); fix or remove it",
                        self.name,
                        error.column()
                    );
                }
                None if self.is_at_end => return Ok(None),
                _ => self.read_more().with_context(|| format!("cannot read {}", self.name))?,
            }
        }
    }

    /// As much again as it holds, so that a large value is parsed only a few times.
    fn read_more(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        ensure!(self.buffer.len() <= MAX_VALUE_BYTES, "one JSON value is over 512 MiB; write one event a line");
        let wanted = self.buffer.len().clamp(READ_AT_ONCE, MAX_VALUE_BYTES / 4);
        self.is_at_end = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        Ok(())
    }
}

/// A number that the buffer cuts short, such as `1.`, is a syntax error at its very end.
fn is_cut_off(error: &serde_json::Error, text: &[u8]) -> bool {
    error.is_eof() || error.line() > line_ends(text)
}

/// The file's text, without a BOM.
pub fn open(path: &Path) -> Result<impl Read + Send + use<>> {
    let file: Box<dyn Read + Send> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut text = BufReader::new(file);
    match text.fill_buf()? {
        [0xef, 0xbb, 0xbf, ..] => text.consume(3),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("it is UTF-16; save it as UTF-8"),
        [0x1f, 0x8b, ..] => bail!("it is compressed; unpack it with gunzip"),
        _ => {}
    }
    Ok(text)
}

fn events_in(value: &str, name: &str, first_line: usize) -> Result<Vec<FileEvent>> {
    #[derive(Deserialize)]
    struct Page<'a> {
        id: Option<IgnoredAny>,
        event_id: Option<IgnoredAny>,
        #[serde(borrow)]
        data: Vec<&'a RawValue>,
    }
    let listed = if value.starts_with('[') {
        Some(serde_json::from_str(value)?)
    } else {
        serde_json::from_str::<Page>(value).ok().filter(|it| it.id.or(it.event_id).is_none()).map(|it| it.data)
    };
    let events = listed.map_or(vec![value], |listed: Vec<&RawValue>| listed.into_iter().map(RawValue::get).collect());

    let mut line = first_line;
    let mut counted = 0;
    let locate = |event: &str| {
        let start = event.as_ptr().addr() - value.as_ptr().addr();
        line += line_ends(value.as_bytes().get(counted..start).unwrap_or_default());
        counted = start;
        ensure!(event.starts_with('{'), "{name}: line {line} holds no event; each event is a JSON object");
        Ok(FileEvent { place: format!("{name}: line {line}"), json: event.into() })
    };
    events.into_iter().map(locate).collect()
}

fn line_ends(text: &[u8]) -> usize {
    text.iter().filter(|byte| **byte == b'\n').count()
}
