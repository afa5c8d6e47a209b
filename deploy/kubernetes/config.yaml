# The files come from a Secret named hookfold. The roles pick up a new token or signing secret by
# themselves. A new URL needs a restart.
apiVersion: v1
kind: ConfigMap
metadata: { name: hookfold }
data:
  hookfold.toml: |
    nats.url = { file = "nats-url" }
    nats.monitor_urls = ["http://nats-0.nats:8222", "http://nats-1.nats:8222", "http://nats-2.nats:8222"]
    postgres.url = { file = "postgres-url" }
    ingest = { listen = "0.0.0.0:8080", metrics_listen = "0.0.0.0:9090" }
    admin = { listen = "0.0.0.0:8081", token = { file = "admin-token" }, read_tokens = [{ file = "read-token" }] }
    sources.shop = { provider = "stripe", secrets = [{ file = "stripe-secret" }], livemode = true }
