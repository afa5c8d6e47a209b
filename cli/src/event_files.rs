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
            match first_value_in(rest) {
                Some(Ok((end, shape))) => {
                    let (blank, value) = split_blank(rest.get(..end).unwrap_or_default());
                    let first_line = self.line + line_ends(blank);
                    self.line = first_line + line_ends(value);
                    self.start += end;
                    let value = str::from_utf8(value).or_else(|error| {
                        let line = first_line + line_ends(value.get(..error.valid_up_to()).unwrap_or_default());
                        bail!("{}: line {line} is not UTF-8; save the file as UTF-8", self.name)
                    })?;
                    return events_in(value, shape, &self.name, first_line).map(Some);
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

/// What is known of a top-level value once it has been passed over.
#[derive(Clone, Copy)]
enum Shape {
    /// An object with an id.
    Event,
    /// It may be a list of events.
    Unknown,
}

/// Where the first value ends. Nearly every value is an event with an id, and one pass then tells both.
fn first_value_in(text: &[u8]) -> Option<serde_json::Result<(usize, Shape)>> {
    #[derive(Deserialize)]
    struct Ids {
        id: Option<IgnoredAny>,
        event_id: Option<IgnoredAny>,
    }
    let mut objects = Deserializer::from_slice(text).into_iter::<Ids>();
    if text.trim_ascii_start().starts_with(b"{")
        && let Some(Ok(Ids { id, event_id })) = objects.next()
    {
        return Some(Ok((objects.byte_offset(), id.or(event_id).map_or(Shape::Unknown, |_| Shape::Event))));
    }
    let mut values = Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    Some(values.next()?.map(|_| (values.byte_offset(), Shape::Unknown)))
}

fn split_blank(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.len() - text.trim_ascii_start().len())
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

fn events_in(value: &str, shape: Shape, name: &str, first_line: usize) -> Result<Vec<FileEvent>> {
    #[derive(Deserialize)]
    struct Page<'a> {
        #[serde(borrow)]
        data: Vec<&'a RawValue>,
    }
    let listed = match shape {
        Shape::Event => None,
        Shape::Unknown if value.starts_with('[') => Some(serde_json::from_str(value)?),
        Shape::Unknown => serde_json::from_str::<Page>(value).ok().map(|page| page.data),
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
    memchr::memchr_iter(b'\n', text).count()
}
