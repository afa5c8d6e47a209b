//! Which workers the active engine runs beside the projector, and what each is given.

use std::{collections::BTreeMap, time::Duration};

use hookfold_projections::Fence;

use crate::{
    feed::{Alerter, Alerts, ChangeRetention, Destination, PushOptions, Pusher, Relay},
    fetch::{ApiAccess, Refetcher},
    inspect::TrafficCounter,
    operator::Operator,
    privacy::PayloadRetention,
    projector::Tables,
    repair::Recovery,
    runtime::{Signals, Supervisor},
    sources::Sources,
};

#[derive(Clone)]
pub struct Settings {
    pub sources: Sources,
    /// The most records in one transaction.
    pub batch_size: usize,
    /// How long a change is kept after it was published.
    pub change_retention: Duration,
    /// How long a payload is kept whole.
    pub payload_retention: Duration,
    pub destinations: Vec<Destination>,
    pub alerts: Alerts,
    /// The sources that have an API key.
    pub apis: Vec<ApiAccess>,
}

pub(crate) fn start(
    operator: &Operator,
    settings: &Settings,
    push_options: &BTreeMap<String, PushOptions>,
    fence: Fence,
) -> Supervisor {
    let Tables { log, database, registry, .. } = operator.live();
    let Signals { health, letters_changed, .. } = &operator.signals;
    let destinations: Vec<_> = settings.destinations.iter().map(|destination| destination.name.clone()).collect();

    let mut supervisor = Supervisor::new(health.clone());
    supervisor.start(Relay { outbox: operator.outbox(), destinations: destinations.clone() });
    supervisor.start(Alerter {
        log: log.clone(),
        database: database.clone(),
        alerts: settings.alerts.clone(),
        letters_changed: letters_changed.clone(),
    });
    supervisor.start(TrafficCounter { database: database.clone() });
    supervisor.start(operator.overwriter());
    supervisor.start(PayloadRetention {
        log: log.clone(),
        database: database.clone(),
        registry: registry.clone(),
        redacting: operator.redacting.clone(),
        keep_for: settings.payload_retention,
    });
    supervisor.start(ChangeRetention {
        log: log.clone(),
        database: database.clone(),
        fence: fence.clone(),
        keep_for: settings.change_retention,
        destinations,
    });
    supervisor.start(Recovery {
        commands: operator.commands.clone(),
        fence: fence.clone(),
        letters_changed: letters_changed.clone(),
    });
    for destination in &settings.destinations {
        supervisor.start(Pusher {
            outbox: operator.outbox(),
            fence: fence.clone(),
            destination: destination.clone(),
            options: push_options.get(&destination.name).cloned().unwrap_or_default(),
            letters_changed: letters_changed.clone(),
        });
    }
    for access in &settings.apis {
        supervisor.start(Refetcher {
            log: log.clone(),
            database: database.clone(),
            fence: fence.clone(),
            access: access.clone(),
            letters_changed: letters_changed.clone(),
        });
    }
    supervisor
}
