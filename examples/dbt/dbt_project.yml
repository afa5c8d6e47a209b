# An incremental copy of hookfold's payments. With dbt-postgres installed, and libpq's variables set, run `dbt run` here.
name: warehouse
profile: warehouse
flags:
  send_anonymous_usage_stats: false
