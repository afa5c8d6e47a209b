//! What the configuration alone can tell.

use chrono::{TimeDelta, Utc};
use hookfold_log::SourceName;

use super::{Findings, Level};
use crate::config::{Config, Source};

const NOTICE: TimeDelta = TimeDelta::days(14);

impl Findings {
    pub(super) fn check_settings(&mut self, config: &Config) {
        let for_engine = || config.engine_settings().and_then(|_| config.tokens()).map(drop);
        let read = config.ingest_settings().and_then(|_| if config.has_postgres() { for_engine() } else { Ok(()) });
        self.pass("configuration", read, &format!("{} and its secrets can be used", config.path.display()));
        for (name, source) in &config.sources {
            self.check_expiry(name, source);
        }
    }

    fn check_expiry(&mut self, name: &SourceName, source: &Source) {
        let key = format!("sources.{name}.secrets");
        let now = Utc::now();
        let last = source.expiries().collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
        match last {
            Some(last) if last <= now => {
                self.add(
                    Level::Error,
                    "secrets",
                    format!("all of {key} have expired, so every delivery is refused; add a new one"),
                );
            }
            Some(last) if last < now + NOTICE => {
                self.add(Level::Warning, "secrets", format!("the last of {key} expires at {last}; add its successor"));
            }
            _ if source.expiries().flatten().any(|expiry| expiry <= now) => {
                self.add(Level::Warning, "secrets", format!("one of {key} has expired; remove it"));
            }
            _ => {}
        }
    }
}
