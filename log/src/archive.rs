//! Replaces records with copies that hold less.
//!
//! Invariant: a copy is stored before its original is removed, and keeps its sequence and its mark.
//! Retention's copies go in order to the archive, whose sequences are those of the log. A single
//! record's copy goes to `hookfold.erased.<sequence>`. Readers look in all three streams.

use crate::{
    Error, Log, SourceName, Stored,
    batch::Outgoing,
    record::SOURCE_HEADER,
    refusal::ALLOW_DELETION,
    streams::{ARCHIVE, ERASED, EVENTS},
};

/// NATS's largest file. A purge unlinks whole files, and leaves the text in one that it only shortens.
const BLOCK_BYTES: usize = 8 << 20;

impl Log {
    /// Fails unless single records can be overwritten, as an erasure needs.
    pub async fn check_replaceable(&self) -> Result<(), Error> {
        for name in [EVENTS, ARCHIVE, ERASED] {
            let config = self.stream(name).await?.cached_info().config.clone();
            if config.deny_delete || config.sealed {
                let cause = format!("the stream {} has deny_delete", name.name);
                return Err(Error::Refused { cause, advice: ALLOW_DELETION });
            }
        }
        Ok(())
    }

    /// Fails unless originals can be removed once they are archived, as retention needs.
    pub async fn check_archivable(&self) -> Result<(), Error> {
        self.check_replaceable().await?;
        if self.stream(EVENTS).await?.cached_info().config.deny_purge {
            let cause = format!("the stream {} has deny_purge", EVENTS.name);
            return Err(Error::Refused { cause, advice: ALLOW_DELETION });
        }
        Ok(())
    }

    /// The record at `sequence`, or its copy.
    pub async fn get(&self, sequence: u64) -> Result<Option<Stored>, Error> {
        // In the order in which a record moves, so that one on the move is not missed.
        let mut message = self.message(EVENTS, sequence).await?;
        if message.is_none() {
            message = self.message(ARCHIVE, sequence).await?;
        }
        if message.is_none() {
            message = self.last_message(ERASED, &ERASED.subject(sequence)).await?;
        }
        Ok(message.map(|it| Stored::parse(sequence, &it.subject, &it.headers, it.payload)).transpose()?)
    }

    /// Stores `copy`, and overwrites every other form of its record on disk.
    pub async fn replace(&self, copy: &Stored) -> Result<(), Error> {
        let subject = ERASED.subject(copy.sequence);
        let mut headers = copy.record.headers();
        headers.insert(SOURCE_HEADER, copy.record.source.as_str());
        let newest =
            self.publish(Outgoing { subject: subject.clone(), headers, body: copy.record.body.clone() }).await?;
        while let Some(older) = self.next_message(ERASED, &subject, 1).await?.filter(|it| it.sequence < newest.sequence)
        {
            self.shred(ERASED, older.sequence).await?;
        }
        self.shred(EVENTS, copy.sequence).await?;
        self.shred(ARCHIVE, copy.sequence).await.map(drop)
    }

    /// The sequence up to which the archive has copies.
    pub async fn archived(&self) -> Result<u64, Error> {
        Ok(self.state_of(ARCHIVE).await?.last_sequence)
    }

    /// The copies must follow [`Log::archived`] with no gap.
    pub async fn archive(&self, copies: &[Stored]) -> Result<(), Error> {
        let Some(first) = copies.first() else { return Ok(()) };
        let outgoing = |Stored { record, .. }: &Stored| {
            let form = if record.reduced.is_some() { "reduced" } else { "whole" };
            let subject = ARCHIVE.subject(format_args!("{form}.{}", record.topic()));
            Outgoing { subject, headers: record.headers(), body: record.body.clone() }
        };
        self.publish_after(first.sequence - 1, &copies.iter().map(outgoing).collect::<Vec<_>>()).await
    }

    /// The source's next record after `sequence` that was archived without being reduced.
    pub async fn next_archived_whole(&self, source: &SourceName, sequence: u64) -> Result<Option<Stored>, Error> {
        let message = self.next_message(ARCHIVE, &ARCHIVE.subject(format!("whole.{source}")), sequence + 1).await?;
        Ok(message.map(Stored::of_message).transpose()?)
    }

    /// Removes the originals of what is archived.
    pub async fn drop_archived_originals(&self) -> Result<(), Error> {
        let archived = self.archived().await?;
        let first = self.state_of(EVENTS).await?.first_sequence.max(1);
        // Only the newest can share a file with records that stay, so only they need the slow way.
        let mut shredded = 0;
        for sequence in (first..=archived).rev() {
            if shredded > BLOCK_BYTES {
                return self.purge_before(EVENTS, sequence + 1).await;
            }
            shredded += self.shred(EVENTS, sequence).await?;
        }
        Ok(())
    }
}
