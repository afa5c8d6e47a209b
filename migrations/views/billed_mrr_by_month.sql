create or replace view billed_mrr_by_month as
with closing as (
  -- The spans that hold at some month's end, each beside the one before.
  select source, account, currency, exponent, month, mrr as amount, is_waived,
    lag(mrr, 1, 0::bigint) over so_far as was,
    lag(is_waived, 1, false) over so_far as was_waived,
    count(*) filter (where mrr > 0) over so_far > 1 as had_mrr
  from billed_spans, report_settings, lateral (select date_trunc('month', since at time zone time_zone) as month) as it
  where livemode is not false and currency is not null
    and case when lapses_at >= now() then mrr is not null else date_trunc('month', until at time zone time_zone) is distinct from month end
    -- One mistaken date must not give thousands of months.
    and since < now() + interval '1 year'
  window so_far as (partition by subscription_id, source order by position rows unbounded preceding)
), moves as (
  select source, coalesce(account, '') as account, currency, exponent, month,
    sum(coalesce(amount, 0) - coalesce(was, 0)) as more_mrr,
    count(*) filter (where amount > 0) - count(*) filter (where was > 0) as more_subscriptions,
    count(was) - count(amount) as more_unknown,
    count(*) filter (where was is null) as were_unknown,
    sum(amount) filter (where was = 0 and not had_mrr) as new_mrr,
    sum(amount - was) filter (where amount > was and (was > 0 or was_waived and had_mrr)) as expansion_mrr,
    sum(was - amount) filter (where amount < was and (amount > 0 or is_waived)) as contraction_mrr,
    sum(was) filter (where amount = 0 and not is_waived) as churned_mrr,
    sum(amount) filter (where was = 0 and had_mrr and not was_waived) as reactivated_mrr
  from closing group by 1, 2, 3, 4, 5
), months as (
  select source, account, currency, exponent, time_zone,
    generate_series(min(month), greatest(max(month), now() at time zone time_zone), '1 month') as month
  from moves, report_settings group by source, account, currency, exponent, time_zone
), totals as (
  select *,
    sum(more_mrr) over so_far as known_mrr,
    (sum(more_subscriptions) over so_far)::bigint as known_subscriptions,
    (sum(more_unknown) over so_far)::bigint as unknown_subscriptions
  from months left join moves using (source, account, currency, exponent, month)
  window so_far as (partition by source, account, currency, exponent order by month)
)
-- A replaced view must keep the collation of its columns.
select month::date, time_zone, source, nullif(account, '') collate "default" as account, currency, exponent,
  case when unknown_subscriptions = 0 then known_mrr end as mrr,
  case when unknown_subscriptions = 0 then known_subscriptions end as subscriptions,
  case when are_moves_known then coalesce(new_mrr, 0) end as new_mrr,
  case when are_moves_known then coalesce(expansion_mrr, 0) end as expansion_mrr,
  case when are_moves_known then coalesce(contraction_mrr, 0) end as contraction_mrr,
  case when are_moves_known then coalesce(churned_mrr, 0) end as churned_mrr,
  case when are_moves_known then coalesce(reactivated_mrr, 0) end as reactivated_mrr,
  known_mrr, unknown_subscriptions
from totals cross join lateral (select unknown_subscriptions = 0 and coalesce(were_unknown, 0) = 0 as are_moves_known) as it;

comment on column billed_mrr_by_month.churned_mrr is 'What subscriptions that now have none had a month before. A free month is no churn.';

-- Only release 0.2.0's view used it, unless one of yours does.
do $$ begin drop function if exists months_in; exception when dependent_objects_still_exist then null; end $$;
