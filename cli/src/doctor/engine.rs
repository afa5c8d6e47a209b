//! Whether an engine is at work, on the sources that the file describes.

use chrono::Utc;
use hookfold_engine::Operator;
use hookfold_log::SourceName;
use hookfold_machines::Kind;
use hookfold_projections::SharedEvents;
use itertools::Itertools;

use super::{Findings, Level, servers::in_time};
use crate::config::{Config, Source};

impl Findings {
    pub(super) async fn check_engine(&mut self, config: &Config) -> Option<()> {
        let operator = self.require("engine", config.operator().await)?;
        self.pass("checkpoint", in_time(operator.check_origin()).await, "the tables come from this log")?;
        match self.require("engine", in_time(operator.database().active_engine()).await)? {
            Some(holder) => self.add(Level::Ok, "engine", format!("{holder} is active")),
            None => self.add(Level::Warning, "engine", "none is active; start `hookfold engine` or `serve`"),
        }
        self.check_definitions(&operator, config).await?;
        self.check_shared_events(&operator).await
    }

    async fn check_definitions(&mut self, operator: &Operator, config: &Config) -> Option<()> {
        self.require("definitions", in_time(operator.read_definitions()).await)?;
        let known = operator.known_sources();
        for difference in known.differences() {
            let advice =
                "rows follow the log, so update this file, or run `hookfold migrate` to see what it would change";
            self.add(Level::Warning, "definitions", format!("{difference}; {advice}"));
        }
        for (name, source) in config.sources.iter().filter(|(name, _)| known.is_older(name.as_str())) {
            self.check_older_source(name, source);
        }
        for projection in config.catalog.projections() {
            let table = in_time(operator.database().check_own_table(projection.kind())).await;
            self.pass("projections", table, &format!("{} has its table", projection.kind()));
        }
        let retired = known.names().filter(|name| !config.sources.contains_key(*name)).join(", ");
        if !retired.is_empty() {
            self.add(Level::Ok, "definitions", format!("not in this file, and kept by the log: {retired}"));
        }
        Some(())
    }

    /// It keeps the defaults of the release that it began with.
    fn check_older_source(&mut self, name: &SourceName, source: &Source) {
        if let Err(lack) = source.provider.check_new(&source.options) {
            self.add(Level::Warning, "sources", format!("sources.{name}.{lack}"));
        }
        let announced = &source.options.announce_since;
        for kind in source.provider.kinds_on_request().iter().filter(|kind| !announced.contains_key(kind.name())) {
            let table = kind.table();
            let now = Utc::now().format("%FT%TZ");
            let detail = format!(
                "{name} fills {table}, and announces none of them; \
                 for that, add `{kind} = {now}` to the table sources.{name}.announce_since"
            );
            // A shop may be waiting for an order. Few services follow payouts.
            let level = if *kind == Kind::PAYOUT { Level::Ok } else { Level::Warning };
            self.add(level, "announce_since", detail);
        }
    }

    async fn check_shared_events(&mut self, operator: &Operator) -> Option<()> {
        for shared in self.require("sources", in_time(operator.database().shared_events()).await)? {
            let SharedEvents { sources: (first, second), count, example, .. } = shared;
            let detail = format!(
                "{first} and {second} have received {count} of the same events, such as {}, so those payments count \
                 twice; give each account one source. To move a source, keep its name and set its `path`",
                example.as_str()
            );
            self.add(Level::Warning, "sources", detail);
        }
        Some(())
    }
}
