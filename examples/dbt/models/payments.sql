{#
  `updated_at` is the provider's time, so a late refund, a correction or an erasure would slip past it.
  A removed row leaves nothing to select, so the hook finds those by their keys.
  While a lost database is filled in bulk, its tables are incomplete, and both statements do nothing.
#}
{{ config(
    materialized='incremental',
    unique_key=['source', 'id'],
    post_hook="
      delete from {{ this }} copied
      where (select loaded is null from {{ source('hookfold', 'checkpoint') }})
        and not exists (
          select from {{ source('hookfold', 'payments') }} live where (live.source, live.id) = (copied.source, copied.id))"
) }}

select source, id, state, reference, currency, amount_captured, amount_refunded, metadata, updated_at, row_version
from {{ source('hookfold', 'payments') }}
where (select loaded is null from {{ source('hookfold', 'checkpoint') }})
{% if is_incremental() %}
  and row_version > (select coalesce(max(row_version), -1) from {{ this }})
{% endif %}
