create or replace view mrr_by_month as
with closing as (
  select distinct on (h.source, subscription_id, month)
    h.source, subscription_id, date_trunc('month', since at time zone time_zone) as month, currency, exponent,
    case when h.state in ('active', 'past_due') then h.monthly_amount else 0 end::numeric as amount
  from subscription_history h join subscriptions s on (s.source, s.id) = (h.source, subscription_id), report_settings
  where livemode is not false and currency is not null and (account is null or s.source not in (table platform_sources))
    -- One mistaken date must not give thousands of months.
    and since < now() + interval '1 year'
  order by h.source, subscription_id, month, position desc
), moves as (
  select *, lag(amount, 1, 0::numeric) over (partition by source, subscription_id order by month) as was from closing
), months as (
  select currency, exponent, time_zone,
    generate_series(min(month), greatest(max(month), now() at time zone time_zone), '1 month') as month
  from moves, report_settings group by currency, exponent, time_zone
), totals as (
  select month, time_zone, currency, exponent,
    sum(sum(coalesce(amount, 0) - coalesce(was, 0))) over so_far as known_mrr,
    (sum(count(*) filter (where amount > 0) - count(*) filter (where was > 0)) over so_far)::bigint as known_subscriptions,
    (sum(count(was) - count(amount)) over so_far)::bigint as unknown_subscriptions,
    count(subscription_id) = count(amount + was) as are_moves_known,
    coalesce(sum(amount) filter (where was = 0), 0) as new_mrr,
    coalesce(sum(amount - was) filter (where was > 0 and amount > 0), 0) as expansion_mrr,
    coalesce(sum(was) filter (where amount = 0), 0) as churned_mrr,
    count(*) filter (where (was > 0 or was is null) and amount = 0) as churned_subscriptions
  from months left join moves using (currency, exponent, month)
  group by months.month, time_zone, currency, exponent
  window so_far as (partition by currency, exponent order by months.month)
)
select month::date, time_zone, currency, exponent,
  case when unknown_subscriptions = 0 then known_mrr end as mrr,
  known_subscriptions + unknown_subscriptions as subscriptions,
  case when are_moves_known then new_mrr end as new_mrr,
  case when are_moves_known then expansion_mrr end as expansion_mrr,
  case when are_moves_known then churned_mrr end as churned_mrr,
  churned_subscriptions, known_mrr, unknown_subscriptions
from totals;
comment on column mrr_by_month.mrr is
  'List prices a month, before discounts and whatever is collected. Null if one is unknown, as a tiered price is.';
comment on column mrr_by_month.known_mrr is 'The MRR of all but the unknown subscriptions.';
comment on column mrr_by_month.unknown_subscriptions is 'Active and past_due subscriptions whose list price is unknown.';
