//! What users' own projections cost the engine, beside the built-in tables.

use hookfold_tests::{Corpus, System, events::generic};
use serde_json::json;

use crate::{
    load::flood,
    measure::{Figures, committed, cpu_time, peak_mb, relayed},
};

const EVENTS: usize = 30_000;

const MACHINE: &str = "
    [projections.orders]
    types = ['order.*']
    customer_id = '/customer_id'
    steps = { open = ['completed', 'expired'], completed = ['paid', 'failed'] }
    fields.reference = { at = '/reference', personal = false }
    fields.currency = { at = '/currency', personal = false }
    fields.amount = { at = '/amount', type = 'integer', personal = false }
    fields.metadata = { at = '/metadata', type = 'json' }";

pub async fn run(runs: usize) {
    let (corpus, mut figures) = (Corpus::generated(), Figures::default());
    let other = |number| format!("[projections.other_{number}]\ntypes = ['other_{number}.*']\nfields.it = '/it'\n");
    let ten_others = String::from_iter((0..10).map(other));
    for _ in 0..runs {
        for (name, settings) in
            [("Stripe events, no projection", ""), ("Stripe events, ten of other events", &ten_others)]
        {
            let system = System::start(settings).await;
            flood(&system.spawn("ingest").await.ingest, 256, 0..EVENTS, |number| corpus.event(number)).await;
            catch_up(&system, name, &mut figures).await;
        }
        for (kind, table, count) in
            [("checkout", "checkouts", EVENTS), ("order", "orders", EVENTS), ("order", "orders", 5 * EVENTS)]
        {
            let system = System::start(&format!("sources.generic.live_since = 2020-01-01\n{MACHINE}")).await;
            let lines = String::from_iter((0..count).map(|number| step(kind, number)));
            system.run(&["log", "import", "--source", "generic", system.write("steps", lines).to_str().unwrap()]).await;
            catch_up(&system, &format!("{count} events into {table}"), &mut figures).await;
            assert_eq!(
                system.value(&format!("select count(*) from hookfold.{table} where state = 'paid'")).await,
                count / 3
            );
        }
    }
    figures.print();
}

fn step(kind: &str, number: usize) -> String {
    let id = format!("it_{}", number / 3);
    let data = json!({"id": id, "customer_id": id, "reference": id, "currency": "eur", "amount": 1000, "metadata": {"a": "b"}});
    format!("{}\n", generic(&format!("{kind}.{}", ["open", "completed", "paid"][number % 3]), number as i64, data))
}

async fn catch_up(system: &System, name: &str, figures: &mut Figures) {
    let engine = system.spawn_unready("engine");
    committed(system).await;
    relayed(system).await;
    let micros = cpu_time(&engine).as_secs_f64() * 1e6 / system.last_sequence().await as f64;
    figures.note(&format!("{name}: the engine's CPU for an event, µs"), micros);
    figures.note(&format!("{name}: its memory, MB"), peak_mb(engine.process.id()) as f64);
}
