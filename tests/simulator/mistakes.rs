//! What operators get wrong. Each mistake is made under traffic while nothing else is broken, and is judged at once.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hookfold_engine::with_its_projections;
use hookfold_machines::Id;
use hookfold_projections::{Columns, EntityId};
use hookfold_providers::Catalog;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    DRAFTS, PARCELS, PEOPLE,
    bystanders::deliver,
    deck::Mistake,
    program::{LOOK_EVERY, failure_of, run_until_success},
    rig::Rig,
    subscriber::Subscriber,
    verdict::settle,
};

const DUMP: &str = "before-the-mistake.sql";
const PATIENCE: Duration = Duration::from_mins(3);

pub(crate) struct Scene<'a> {
    pub rig: &'a mut Rig,
    pub subscriber: &'a Subscriber,
    /// Of the rows that this scene makes. No other has it.
    pub id: String,
}

impl Scene<'_> {
    pub async fn play(mut self, mistake: Mistake) -> Result<()> {
        self.until_at_rest().await?;
        match mistake {
            Mistake::RestoreAfterFill => self.restore_after_fill().await,
            Mistake::ReplayUnderForeignKey => self.replay_under_foreign_key().await,
            Mistake::DropUnderView => self.drop_under_view().await,
            Mistake::DropWhileOwed => self.drop_while_owed().await,
            Mistake::MendAfterRetention => self.mend_after_retention().await,
            Mistake::RestoreWithoutTable => self.restore_without_table().await,
        }
    }

    async fn restore_after_fill(&mut self) -> Result<()> {
        self.send_payment("order-1").await?;
        self.change_reference_key().await?;
        self.rig.dump_database(DUMP).await?;
        self.run(&["rebuild", "--only", PARCELS]).await?;
        self.rig.restore_database(DUMP).await?;
        self.until_at_rest().await?;
        let reference = self.row("payment").await?.and_then(|mut row| row.remove("reference"));
        ensure!(reference == Some("order-1".into()), "the rebuild of one projection has changed a payment");
        Ok(())
    }

    async fn replay_under_foreign_key(&mut self) -> Result<()> {
        self.rig.label_parcels().await?;
        self.run(&["replay", "--source", PEOPLE]).await?;
        self.rig.lost_labels().await?.map_or(Ok(()), |problem| Err(anyhow::Error::msg(problem)))
    }

    async fn drop_under_view(&mut self) -> Result<()> {
        self.set_drafts(true).await?;
        self.rig.execute(&format!("create or replace view public.open_drafts as table hookfold.{DRAFTS}")).await?;
        self.set_drafts(false).await?;
        let mut drop = self.rig.hookfold.command(&["migrate", "--drop", DRAFTS]);
        let refusal = failure_of(&mut drop, &self.rig.hookfold.path("mistake.log")).await?;
        ensure!(refusal.is_some(), "a table was dropped from under a view");
        self.send_draft().await?;
        ensure!(self.row(DRAFTS).await?.is_some(), "a drop that failed has left its table out of date");
        self.rig.execute("drop view public.open_drafts").await?;
        self.drop_drafts().await
    }

    /// The verdict tells whether the destination has got all that it was owed.
    async fn drop_while_owed(&mut self) -> Result<()> {
        self.set_drafts(true).await?;
        self.rig.destination.is_down.send_replace(true);
        self.send_draft().await?;
        self.drop_drafts().await?;
        self.rig.destination.is_down.send_replace(false);
        Ok(())
    }

    async fn mend_after_retention(&mut self) -> Result<()> {
        let sequence = self.send_payment(&"too long".repeat(400)).await?;
        ensure!(self.row("payment").await?.is_none(), "the event is no dead letter");
        self.rig.toggle(|settings| &mut settings.has_short_feed)?;
        self.rig.overrule().await?;
        let database = self.rig.database()?;
        until("the feed is pruned", async || Ok(database.oldest_cursor().await?.record() > sequence)).await?;
        self.rig.toggle(|settings| &mut settings.has_short_feed)?;
        self.change_reference_key().await?;

        self.rig.lose_database().await?;
        self.until_at_rest().await?;
        until("the mended order is announced", async || {
            let received = self.subscriber.received.borrow();
            Ok(received.values().rev().any(|it| it.subject == self.id && it.data.first_reached == ["captured"]))
        })
        .await
    }

    async fn restore_without_table(&mut self) -> Result<()> {
        self.rig.dump_database(DUMP).await?;
        self.set_drafts(true).await?;
        self.send_draft().await?;
        self.rig.restore_database(DUMP).await?;
        self.until_at_rest().await?;
        ensure!(self.row(DRAFTS).await?.is_some(), "a restore has cost a projection its row");
        self.drop_drafts().await
    }

    async fn change_reference_key(&mut self) -> Result<()> {
        self.rig.settings.reference_key = format!("key_of_{}", self.id);
        self.rig.settings.roll_out()?;
        self.rig.overrule().await?;
        self.until_at_rest().await
    }

    /// In the file only, if it is to go.
    async fn set_drafts(&mut self, has_drafts: bool) -> Result<()> {
        self.rig.settings.has_drafts = has_drafts;
        self.rig.settings.roll_out()?;
        if has_drafts {
            self.rig.overrule().await?;
            self.run(&["rebuild", "--only", DRAFTS]).await?;
        }
        Ok(())
    }

    async fn drop_drafts(&mut self) -> Result<()> {
        self.set_drafts(false).await?;
        self.run(&["migrate", "--drop", DRAFTS]).await
    }

    async fn send_draft(&self) -> Result<u64> {
        self.send("draft.saved", json!({"id": self.id})).await
    }

    async fn send_payment(&self, reference: &str) -> Result<u64> {
        self.send("payment.captured", json!({"id": self.id, "metadata": {&self.rig.settings.reference_key: reference}}))
            .await
    }

    /// Returns the checkpoint, once that has passed the event.
    async fn send(&self, event_type: &str, data: Value) -> Result<u64> {
        let event = json!({"id": self.id, "type": event_type, "created": chrono::Utc::now(), "data": data});
        deliver(vec![event], PEOPLE, self.rig)?.await?;
        Ok(settle(self.rig).await?.positions().await?.0)
    }

    async fn row(&self, kind: &str) -> Result<Option<Columns>> {
        let database = with_its_projections(&self.rig.database()?, &Catalog::built_in()).await?;
        let kind = database.kinds().named(kind).context("the tables have no such kind")?;
        let entity = EntityId { source: PEOPLE.into(), kind, id: Id::new(&self.id)? };
        Ok(database.row(&entity).await?)
    }

    async fn run(&self, args: &[&str]) -> Result<()> {
        run_until_success(self.rig.hookfold.command(args), &self.rig.hookfold.path("mistake.log")).await
    }

    /// Until the engine has also done whatever it had missed.
    async fn until_at_rest(&self) -> Result<()> {
        let database = settle(self.rig).await?.database;
        until("the engine has recovered", async || {
            let is_filled = database.own_tables().await?.iter().all(|table| table.is_filled);
            Ok(is_filled && database.due_rebuild().await?.is_none() && database.merging().await?.is_none())
        })
        .await?;
        settle(self.rig).await.map(drop)
    }
}

async fn until(what: &str, check: impl AsyncFn() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    // A server may still be getting over the fault before.
    while !check().await.unwrap_or(false) {
        ensure!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}
