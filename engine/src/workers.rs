//! Which workers the active engine runs beside the projector, and what each is given.

use std::sync::Arc;

use hookfold_projections::Fence;

use crate::{
    clock::Ticker,
    feed::{Alerter, Alerts, ChangeRetention, Destination, Pusher, Relay},
    fetch::{ApiAccess, CatchUp, Client, Inquirer, Refetcher},
    inspect::TrafficCounter,
    operator::Operator,
    privacy::PayloadRetention,
    projector::{LaneWorker, Tables},
    repair::Recovery,
    runtime::{Signals, Supervisor},
    sources::{Policy, Refetch, Sources},
};

#[derive(Clone)]
pub struct Settings {
    pub sources: Sources,
    /// The most records in one transaction.
    pub batch_size: usize,
    pub policy: Policy,
    pub destinations: Vec<Destination>,
    pub alerts: Alerts,
    /// The sources that have an API key.
    pub apis: Vec<ApiAccess>,
}

pub(crate) fn start(operator: &Operator, settings: &Settings, fence: Fence) -> Supervisor {
    let Tables { log, database, registry, .. } = operator.live();
    let Signals { health, letters_changed, committed, .. } = &operator.signals;
    let mut supervisor = Supervisor::new(health.clone());
    supervisor.start(Relay { outbox: operator.outbox(), committed: committed.clone(), registry: registry.clone() });
    supervisor.start(LaneWorker { tables: operator.live().clone(), fence: fence.clone() });
    supervisor.start(Ticker { commands: operator.commands.clone() });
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
    });
    supervisor.start(ChangeRetention {
        log: log.clone(),
        database: database.clone(),
        fence: fence.clone(),
        registry: registry.clone(),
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
            registry: registry.clone(),
            letters_changed: letters_changed.clone(),
        });
    }
    for access in &settings.apis {
        let client = Arc::new(Client::new(access.clone()));
        supervisor.start(Refetcher {
            log: log.clone(),
            database: database.clone(),
            fence: fence.clone(),
            client: client.clone(),
            letters_changed: letters_changed.clone(),
        });
        if settings.sources.refetch_policy(&access.source) != Refetch::Never {
            supervisor.start(Inquirer { log: log.clone(), database: database.clone(), client: client.clone() });
        }
        if let Some(every) = access.catch_up {
            let rival = access.rival_among(&settings.apis).cloned();
            supervisor.start(CatchUp { live: operator.live().clone(), client, every, rival });
        }
    }
    supervisor
}
