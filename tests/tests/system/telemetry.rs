//! Traces and metrics, as an OTLP receiver and a real Prometheus get them.

use std::{fs, process::Command};

use chrono::Utc;
use hookfold_servers::free_port;
use hookfold_tests::{
    PUSH_SECRET, Receiver, System,
    api::{self, intent},
    events::{generic, payment, unreadable},
    eventually, repository, tool, until,
};
use opentelemetry_proto::tonic::{
    collector::{metrics::v1::ExportMetricsServiceRequest, trace::v1::ExportTraceServiceRequest},
    trace::v1::Span,
};
use prost::Message;
use serde_json::{Value, json};

fn pushing_to(service: &Receiver) -> String {
    format!("destinations.service = {{ url = '{}', secrets = ['{PUSH_SECRET}'] }}\n", service.url)
}

fn exported<T: Message + Default>(collector: &Receiver, path: &str) -> Vec<T> {
    collector.received().into_iter().filter(|it| it.uri.path() == path).map(|it| T::decode(it.body).unwrap()).collect()
}

fn traceparent(span: &Span) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    format!("00-{}-{}-01", hex(&span.trace_id), hex(&span.span_id))
}

#[tokio::test]
async fn one_trace_follows_an_event_across_processes_to_the_service() {
    let (collector, service) = (Receiver::start().await, Receiver::start().await);
    let system = System::start(&pushing_to(&service)).await;
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "50"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "200"),
    ];
    let (ingest, _engine) = (system.spawn_with("ingest", &variables), system.spawn_with("engine", &variables));
    ingest.wait_until_ready(&ingest.ingest).await;
    assert_eq!(ingest.signed("generic", b"{}", "forged", Utc::now()).send().await.unwrap().status(), 400);
    let event = generic("payment.captured", 0, json!({"id": "pay_1", "metadata": {"note": "private words"}}));
    ingest.deliver("generic", [&event]).await;

    let [request, append, fold, publish, push] = eventually("all five spans are exported", async || {
        let all = exported::<ExportTraceServiceRequest>(&collector, "/v1/traces")
            .into_iter()
            .flat_map(|it| it.resource_spans);
        let spans: Vec<_> = all.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect();
        let named = |name| spans.iter().find(|span| span.name == name).unwrap().clone();
        (spans.len() == 5).then(|| ["POST /webhooks/{source}", "append", "fold", "publish", "push"].map(named))
    })
    .await;
    assert!(request.parent_span_id.is_empty() && append.parent_span_id == request.span_id);
    for span in [&fold, &publish, &push] {
        assert_eq!((&span.trace_id, &span.parent_span_id), (&request.trace_id, &append.span_id));
        let value = |key| format!("{:?}", span.attributes.iter().find(|it| it.key == key).unwrap().value);
        assert!(
            value("hookfold.event.id").contains(&event["id"].to_string())
                && value("hookfold.entity.id").contains("\"pay_1\"")
        );
    }
    let message =
        system.jetstream().await.get_stream("HOOKFOLD_CHANGES").await.unwrap().get_raw_message(1).await.unwrap();
    assert_eq!(message.headers.get("traceparent").unwrap().as_str(), traceparent(&publish));
    assert_eq!(system.feed().await[0]["traceparent"], traceparent(&append));
    assert_eq!(service.received()[0].headers["traceparent"], traceparent(&push));

    until("the metrics are exported, with no scrape", async || {
        let all = exported::<ExportMetricsServiceRequest>(&collector, "/v1/metrics")
            .into_iter()
            .flat_map(|it| it.resource_metrics);
        let names: Vec<_> = all.flat_map(|it| it.scope_metrics).flat_map(|it| it.metrics).map(|it| it.name).collect();
        let wanted = [
            "ingest.answer.duration",
            "ingest.signature_failures",
            "engine.events",
            "engine.lag_seconds",
            "push.attempts",
        ];
        wanted.iter().all(|name| names.contains(&format!("hookfold.{name}")))
    })
    .await;
    assert!(!collector.received().iter().any(|it| String::from_utf8_lossy(&it.body).contains("private words")));
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_neither_events_nor_the_stop() {
    let (system, collector) = (System::start("").await, Receiver::start().await);
    collector.answer(|_| None::<()>);
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "10"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "8"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"),
    ];
    let mut node = system.spawn_with("serve", &variables);
    node.wait_until_ready(&node.ingest).await;
    node.deliver("generic", &(0..100).map(|n| payment(&format!("pay_{n}"), "captured", 0)).collect::<Vec<_>>()).await;
    assert_eq!(system.feed().await.len(), 100);
    assert!(!collector.received().is_empty() && node.process.terminate().unwrap().success());
}

#[tokio::test]
#[ignore = "needs Prometheus; `scripts/setup --tools` fetches it"]
async fn prometheus_has_data_for_every_panel_and_no_label_from_a_sender() {
    let (service, provider, [metrics, port]) =
        (Receiver::start().await, Receiver::start().await, [(); 2].map(|()| free_port().unwrap()));
    provider.answer(|_| Some(axum::Json(intent("pi_1", "succeeded"))));
    let own = format!("ingest.metrics_listen = '127.0.0.1:{metrics}'\nadmin.read_tokens = ['reader']\n");
    let system = System::start(&(own + &pushing_to(&service) + &api::settings("stripe", &provider))).await;
    let (ingest, engine) = (system.spawn("ingest").await, system.spawn("engine").await);
    let doubtful = api::stripe_event("payment_intent.any", 1, intent("pi_1", "stranger_status"));
    ingest.deliver("stripe", [&doubtful]).await;
    let (paid, canceled) = (payment("pay_1", "captured", 0), payment("pay_1", "canceled", 1));
    ingest.deliver("generic", [&paid, &paid, &canceled, &unreadable("pay_2", "")]).await;
    assert_eq!(ingest.signed("generic", b"{}", "forged", Utc::now()).send().await.unwrap().status(), 400);
    assert_eq!(ingest.post("generic_stranger", "{}").await.status(), 404);

    let targets = [format!("127.0.0.1:{metrics}"), engine.admin.replace("http://", "")];
    let job = json!({"job_name": "hookfold", "authorization": {"credentials": "reader"}, "static_configs": [{"targets": targets}]});
    let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
    let mut prometheus = Command::new(tool("prometheus"));
    prometheus
        .current_dir(system.folder())
        .arg("--config.file")
        .arg(system.write("prometheus.yml", config.to_string()));
    let _prometheus = system
        .background(prometheus.args(["--storage.tsdb.path=tsdb", &format!("--web.listen-address=127.0.0.1:{port}")]));
    let query = async |expression: &str| {
        let request = ingest.http.get(format!("http://127.0.0.1:{port}/api/v1/query")).query(&[("query", expression)]);
        let answer: Value = request.send().await.ok()?.json().await.ok()?;
        answer["data"]["result"].as_array().filter(|series| !series.is_empty()).cloned()
    };

    let dashboard: Value = serde_json::from_slice(&fs::read(repository("deploy/grafana.json")).unwrap()).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let panels = panels.map(|it| it["targets"][0]["expr"].as_str().unwrap().replace("$__rate_interval", "1m"));
    let values = [
        "hookfold_ingest_deliveries_total{outcome='repeat'} == 1",
        "sum(hookfold_ingest_answer_duration_seconds_count{class='4xx'}) == 2",
        "hookfold_rows_in_doubt{kind='payment'} == 1",
        "hookfold_dead_letters == 1 and hookfold_engine_lag_seconds == 0 and hookfold_engine_ready == 1",
    ];
    for expression in panels.chain(values.map(Into::into)) {
        eventually(&expression, async || query(&expression).await).await;
    }
    assert!(!json!(query("{job='hookfold'}").await.unwrap()).to_string().contains("stranger"));
}
