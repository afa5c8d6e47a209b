//! Dead letters by their cause, and those that were dismissed.

use serde::{Deserialize, Serialize};

use crate::{Database, DeadLetter, Error, LetterGroup, LetterKind, dead_letters::LetterList};

/// What the letters of a [`LetterGroup`] have in common.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LetterCause {
    pub kind: LetterKind,
    pub source: String,
    pub destination: Option<String>,
    pub reason: String,
}

impl From<&DeadLetter> for LetterCause {
    fn from(letter: &DeadLetter) -> Self {
        let DeadLetter { kind, source, destination, reason, .. } = letter.clone();
        Self { kind, source, destination, reason }
    }
}

impl From<&LetterGroup> for LetterCause {
    fn from(LetterGroup { kind, source, destination, reason, .. }: &LetterGroup) -> Self {
        Self { kind: *kind, source: source.clone(), destination: destination.clone(), reason: reason.clone() }
    }
}

impl Database {
    pub async fn letter_in(&self, list: LetterList, id: &str) -> Result<Option<DeadLetter>, Error> {
        let sql = format!("select to_json(it) from {} where id = $1", list.rows());
        Ok(self.all(self.select(&sql).bind(id)).await?.pop())
    }

    /// Those of these letters that are in the list, oldest first.
    pub async fn letters_named(&self, list: LetterList, ids: &[String]) -> Result<Vec<DeadLetter>, Error> {
        let sql = format!("select to_json(it) from {} where id = any($1) order by sequence, id", list.rows());
        self.all_afresh(self.select(&sql).bind(ids)).await
    }

    /// How many letters of this cause wait for a person.
    pub async fn count_letters(&self, list: LetterList, cause: &LetterCause) -> Result<u64, Error> {
        let sql =
            format!("select to_json(count(*)) from {} where state = 'open' and to_jsonb(it) @> $1::jsonb", list.rows());
        Ok(self.all(self.select(&sql).bind(serde_json::to_string(cause)?)).await?.pop().unwrap_or_default())
    }

    /// The 100 causes with the newest letters.
    pub async fn causes_in(&self, list: LetterList) -> Result<Vec<LetterGroup>, Error> {
        let sql = format!(
            "select to_json(cause) from (
               select kind, source, destination, reason, count(*), min(id) as example,
                 min(created_at) as oldest, max(created_at) as newest
               from {} where state = 'open' group by 1, 2, 3, 4 order by newest desc limit 100) cause",
            list.rows()
        );
        self.all(self.select(&sql)).await
    }

    /// A page of the letters, of one cause or of all, oldest first, after the one with this sequence and id.
    pub async fn letters_in(
        &self,
        list: LetterList,
        cause: Option<&LetterCause>,
        after: Option<(u64, String)>,
        limit: u16,
    ) -> Result<Vec<DeadLetter>, Error> {
        let sql = format!(
            "select to_json(it) from {}
             where (sequence, id) > ($1, $2) and ($4::jsonb = 'null' or to_jsonb(it) @> $4::jsonb)
             order by sequence, id limit $3",
            list.rows()
        );
        let (sequence, id) = after.unwrap_or_default();
        let query = self.select(&sql).bind(sequence.cast_signed()).bind(id).bind(i64::from(limit));
        self.all(query.bind(serde_json::to_string(&cause)?)).await
    }

    /// The newest letters on events, of one source or of all.
    pub async fn newest_dead_events(&self, source: Option<&str>, limit: u16) -> Result<Vec<DeadLetter>, Error> {
        let sql = "
            select to_json(it) from $schema.dead_letters it
            where kind = 'event' and ($1::text is null or source = $1) order by sequence desc limit $2";
        self.all(self.select(sql).bind(source).bind(i64::from(limit))).await
    }
}
