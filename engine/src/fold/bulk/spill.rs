//! Records on disk, each under a key, which come back in parts that fit in memory.
//!
//! Invariant: the records of one key are in one part, in the order in which they were written.

use std::{
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
};

use serde::{Deserialize, Serialize};

/// Each has a file descriptor and a buffer.
const MAX_PARTS_AT_ONCE: u64 = 128;
const BUFFER_BYTES: usize = 32 << 10;

pub(super) fn key_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(io::Error::other)
}

pub(super) fn decode<'a, T: Deserialize<'a>>(record: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(record).map_err(io::Error::other)
}

/// Records as a spill has them: a key, a length, and that many bytes.
#[derive(Default)]
pub(super) struct Records(Vec<u8>);

impl Records {
    pub fn push(&mut self, key: u64, record: &[u8]) {
        self.0.extend(key.to_le_bytes());
        self.0.extend((record.len() as u64).to_le_bytes());
        self.0.extend(record);
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let (_, length) = read_head(&mut rest).ok()?;
            rest.split_off(..length as usize)
        })
    }

    pub fn bytes(&self) -> u64 {
        self.0.len() as u64
    }
}

/// Its file has no name, so nothing is left of it however the process ends.
pub(super) struct Spill {
    file: BufWriter<File>,
    bytes: u64,
    /// How often its records have been split, or `None` if they all have one key.
    splits: Option<u32>,
}

impl Spill {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?), bytes: 0, splits: Some(0) })
    }

    pub fn append(&mut self, records: &Records) -> io::Result<()> {
        self.bytes += records.bytes();
        self.file.write_all(&records.0)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn read(self) -> io::Result<Records> {
        let mut records = Vec::with_capacity(self.bytes as usize);
        self.into_reader()?.read_to_end(&mut records)?;
        Ok(Records(records))
    }

    /// Parts of about `size` bytes, unless one key has more. Keys that `group_of` makes equal count as one.
    pub fn into_parts(self, size: u64, mut group_of: impl FnMut(u64) -> u64) -> impl Iterator<Item = io::Result<Self>> {
        let mut unread = vec![self];
        std::iter::from_fn(move || {
            loop {
                let spill = unread.pop()?;
                let Some(splits) = spill.splits.filter(|_| spill.bytes > 2 * size) else { return Some(Ok(spill)) };
                match spill.split(size, splits, &mut group_of) {
                    Ok(parts) => unread.extend(parts),
                    Err(error) => return Some(Err(error)),
                }
            }
        })
    }

    fn split(self, size: u64, splits: u32, mut group_of: impl FnMut(u64) -> u64) -> io::Result<Vec<Self>> {
        let count = (self.bytes / size).clamp(2, MAX_PARTS_AT_ONCE);
        let mut parts = (0..count).map(|_| Ok((Self::new()?, None))).collect::<io::Result<Vec<_>>>()?;
        let mut reader = self.into_reader()?;
        let mut record = Vec::new();
        while !reader.fill_buf()?.is_empty() {
            let (key, length) = read_head(&mut reader)?;
            record.resize(length as usize, 0);
            reader.read_exact(&mut record)?;

            let key = if splits == 0 { group_of(key) } else { key };
            let Some((part, first_key)) = parts.get_mut((key_of(&(splits, key)) % count) as usize) else { continue };
            let has_one_key = *first_key.get_or_insert(key) == key && (part.bytes == 0 || part.splits.is_none());
            part.splits = (!has_one_key).then_some(splits + 1);
            part.bytes += 16 + length;
            [&key.to_le_bytes()[..], &length.to_le_bytes(), &record]
                .iter()
                .try_for_each(|it| part.file.write_all(it))?;
        }
        Ok(parts.into_iter().map(|(part, _)| part).filter(|part| part.bytes > 0).collect())
    }

    fn into_reader(self) -> io::Result<BufReader<File>> {
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        Ok(BufReader::with_capacity(BUFFER_BYTES, file))
    }
}

fn read_head(input: &mut impl Read) -> io::Result<(u64, u64)> {
    let (mut key, mut length) = ([0; 8], [0; 8]);
    input.read_exact(&mut key)?;
    input.read_exact(&mut length)?;
    Ok((u64::from_le_bytes(key), u64::from_le_bytes(length)))
}
