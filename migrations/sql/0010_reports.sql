-- The views behind `hookfold report`. docs/money.md defines each figure.

-- One row is too few for Postgres to count by itself, and it would plan for a thousand.
analyze report_settings;

-- An unknown amount, as of a tiered price, leaves the last known one standing.
create or replace view mrr_by_month as
with closing as (
  select distinct on (h.source, subscription_id, month)
    h.source, subscription_id, date_trunc('month', since at time zone time_zone) as month, currency, exponent,
    case when h.state in ('active', 'past_due') then coalesce(h.monthly_amount, (
      select monthly_amount from subscription_history known
      where (known.source, known.subscription_id) = (h.source, h.subscription_id)
        and known.position < h.position and known.monthly_amount is not null and known.state in ('active', 'past_due')
      order by known.position desc limit 1
    ), 0) else 0 end::numeric as amount
  from subscription_history h join subscriptions s on (s.source, s.id) = (h.source, subscription_id), report_settings
  where livemode is not false and currency is not null
  order by h.source, subscription_id, month, position desc
), moves as (
  select *, lag(amount, 1, 0::numeric) over (partition by source, subscription_id order by month) as was from closing
), months as (
  select currency, exponent, time_zone,
    generate_series(min(month), greatest(max(month), now() at time zone time_zone), '1 month') as month
  from moves, report_settings group by currency, exponent, time_zone
)
select
  month::date, time_zone, currency, exponent,
  sum(sum(amount - was)) over so_far as mrr,
  (sum(sum(sign(amount) - sign(was))) over so_far)::bigint as subscriptions,
  coalesce(sum(amount) filter (where was = 0), 0) as new_mrr,
  coalesce(sum(amount - was) filter (where was > 0 and amount > 0), 0) as expansion_mrr,
  coalesce(sum(was) filter (where amount = 0), 0) as churned_mrr,
  count(*) filter (where was > 0 and amount = 0) as churned_subscriptions
from months left join moves using (currency, exponent, month)
group by months.month, time_zone, currency, exponent
window so_far as (partition by currency, exponent order by months.month);
comment on view mrr_by_month is
  'List prices of live active and past_due subscriptions at each month''s end, before discounts. billed_mrr_by_month has what was billed.';
comment on column mrr_by_month.mrr is
  'List prices a month, before discounts and whatever is collected. A tiered price counts as the subscription''s last known one, or 0.';

-- Two hours are allowed for summer time, and for a period that ends at 23:59:59. Both directions are tried, since
-- a subscription of the 31st runs from 28 February to 31 March.
create function months_in(start timestamptz, finish timestamptz) returns numeric
language sql immutable parallel safe
as $$
  select case
    when whole > 0 and least(
      abs(extract(epoch from utc_start + make_interval(months => whole) - utc_finish)),
      abs(extract(epoch from utc_finish - make_interval(months => whole) - utc_start))) <= 7200 then whole
    when days % 7 = 0 then days / 7 * 12 / 52
    else days * 12 / 365
  end
  from (select
    start at time zone 'UTC' as utc_start,
    finish at time zone 'UTC' as utc_finish,
    round(extract(epoch from finish - start) / 2629800)::integer as whole,
    greatest(round(extract(epoch from finish - start) / 86400), 1) as days
  ) as period
$$;
comment on function months_in is 'The months that a billing period counts as: whole calendar months, or else 52 weeks or 365 days to a year.';

create view billed_amounts as
with bills as (
  -- A subscription's recurring lines, summed by period.
  select l.source, l.subscription_id, l.period_start, l.period_end, l.proration,
    sum(l.amount - coalesce(l.discount, 0)::numeric - coalesce(l.tax_included, 0)) as net,
    sum(l.amount) as gross,
    count(*) as lines,
    bool_or(i.billing_reason = 'subscription_create') as is_first
  from invoice_lines l join invoices i on (i.source, i.id) = (l.source, l.invoice_id)
  where l.recurring and l.subscription_id is not null and l.period_start < l.period_end and i.lines_complete
    and (i.state in ('open', 'paid') or i.state = 'uncollectible' and not exists (
      select from collection_pauses p
      where (p.source, p.subscription_id) = (l.source, l.subscription_id)
        and l.period_start >= paused_at and l.period_start < coalesce(resumed_at, 'infinity')))
  group by 1, 2, 3, 4, 5
), lengths as materialized (
  -- Many periods share their dates.
  select period_start, period_end, months_in(period_start, period_end) as months
  from (select distinct period_start, period_end from bills where not proration) as dates
), periods as materialized (
  select * from bills join lengths using (period_start, period_end) where not proration
), prorations as (
  -- Each beside the period that it changes, and the renewal that follows. A first period can be a proration alone.
  select p.source, p.subscription_id, p.period_start as since, p.period_end, p.net, p.lines, p.is_first,
    base.net as base_net, base.gross as base_gross, renewal.net / renewal.months as renewed_at, span.months,
    coalesce(base.period_start, (p.period_end at time zone 'UTC' - span.months * interval '1 month') at time zone 'UTC') as base_start
  from bills p
    left join periods base on (base.source, base.subscription_id, base.period_end) = (p.source, p.subscription_id, p.period_end)
      and base.period_start <= p.period_start
    left join periods renewal on (renewal.source, renewal.subscription_id, renewal.period_start) = (p.source, p.subscription_id, p.period_end)
    cross join lateral (select coalesce(base.months, renewal.months, (
      select (coalesce(items -> 0 ->> 'interval_count', '1'))::numeric * case items -> 0 ->> 'interval' when 'month' then 1 when 'year' then 12 end
      from subscriptions s where (s.source, s.id) = (p.source, p.subscription_id) and items -> 0 -> 'interval_count' between 'null' and '36'
    )) as months) as span
  where p.proration
), estimates as (
  -- Scaled up to the whole period, a proration's rounding grows too. `slack` bounds it.
  select source, subscription_id, since, period_end, base_start, renewed_at, months,
    coalesce(base_net, case when bool_or(is_first) over so_far then 0 end) + sum(net * scale) over so_far as estimate,
    sum(lines * scale) over so_far as slack,
    coalesce(nullif(base_net, 0) / nullif(base_gross, 0), 1) as share_paid,
    coalesce(base_gross - base_net, 0) as amount_off
  from prorations
    cross join lateral (select extract(epoch from period_end - base_start) / extract(epoch from period_end - since) as scale) as it
  window so_far as (partition by source, subscription_id, period_end, base_start order by since)
), prices as (
  -- What the subscription costs a month from `since`. Null is unknown. At one instant, the higher `rank` holds.
  select source, subscription_id, period_start as since, period_end, period_start as base_start, 0 as rank, net / months as amount
  from periods
  union all
  select source, subscription_id, since, period_end, base_start, 1, coalesce((
    -- The likeliest price within the slack: the next invoice's, a list price with the same discount, or a round one.
    select price from (
      select 1 as place, renewed_at as price
      union all
      select 2 + abs(extract(epoch from h.since - e.since)) / 1e12, unnest(array[monthly_amount * share_paid, monthly_amount - amount_off / months])
      from subscription_history h where (h.source, h.subscription_id) = (e.source, e.subscription_id)
      union all
      select 5 + digits, round(estimate / share_paid, digits) * share_paid / months from unnest(array[-2, -1]) as digits
    ) as candidates
    where abs(price * months - estimate) <= slack + months / 2 order by place, abs(price * months - estimate) limit 1
  ), estimate / months)
  from estimates e
  union all
  select source, subscription_id, coalesce(created_at, updated_at), 'infinity', coalesce(created_at, updated_at), 2, null
  from invoices where subscription_id is not null and state in ('open', 'paid', 'uncollectible') and lines_complete is not true
), states as (
  select source, subscription_id, since, state in ('active', 'past_due') as is_running,
    lead(since, 1, 'infinity') over (partition by subscription_id, source order by position) as until
  from subscription_history where state is not null
), stops as (
  select source, subscription_id, since, until from states where not is_running
  union all select source, subscription_id, paused_at, coalesce(resumed_at, 'infinity') from collection_pauses
  union all select source, id, ended_at, 'infinity' from subscriptions where ended_at is not null and state in ('canceled', 'expired')
), points as (
  -- Each time at which the amount may change. An array lets `max` carry the latest price forward.
  select source, subscription_id, since, null::timestamptz as stopped_until,
    array[date_part('epoch', since), date_part('epoch', base_start), rank, date_part('epoch', period_end),
      case when amount is not null then greatest(round(amount), 0) end]::float8[] as price
  from prices
  union all select source, subscription_id, since, until, null from stops
  union all select source, subscription_id, since, null, null from states where is_running
  union all select source, subscription_id, resumed_at, null, null from collection_pauses where resumed_at is not null
), carried as (
  select source, subscription_id, since, lead(since) over so_far as until,
    max(stopped_until) over so_far as stopped_until, max(price) over so_far as price
  from points
  window so_far as (partition by subscription_id, source order by since)
)
select source, subscription_id, since, until,
  -- After a stop that outlasts the period billed, it returns with the next invoice.
  case when stopped_until > since or date_part('epoch', stopped_until) >= price[4] then 0 else price[5]::numeric end as mrr
from carried
where until is distinct from since;
comment on view billed_amounts is 'Each subscription''s billed MRR over time, in minor units.';

create view billed_mrr_by_month as
with closing as (
  select source, subscription_id, date_trunc('month', since at time zone time_zone) as month, mrr as amount,
    lag(mrr, 1, 0::numeric) over so_far as was,
    max(mrr) over so_far > 0 and max(mrr) over (so_far rows between unbounded preceding and 1 preceding) > 0 as had_mrr
  from billed_amounts, report_settings
  where date_trunc('month', until at time zone time_zone) is distinct from date_trunc('month', since at time zone time_zone)
  window so_far as (partition by subscription_id, source order by since)
), owners as materialized (
  -- A subscription may be known only by its invoices. One whose items renew at different intervals has no one period.
  select distinct on (subscription_id, source) * from (
    select id as subscription_id, source, 1 as place, account, currency, exponent, livemode,
      jsonb_array_length(items) > 1 and (
        select count(distinct (item -> 'interval', item -> 'interval_count')) > 1 from jsonb_array_elements(items) as item
      ) as has_mixed_intervals
    from subscriptions where currency is not null
    union all
    select subscription_id, source, 2, account, currency, exponent, livemode, false from invoices i
    where subscription_id is not null and currency is not null
      and not exists (select from subscriptions s where (s.source, s.id) = (i.source, i.subscription_id) and s.currency is not null)
  ) as named
  order by subscription_id, source, place, currency
), moves as (
  select source, coalesce(account, '') as account, currency, exponent, month,
    sum(coalesce(amount, 0) - coalesce(was, 0)) as more_mrr,
    count(*) filter (where amount > 0) - count(*) filter (where was > 0) as more_subscriptions,
    count(was) - count(amount) as more_unknown,
    count(*) filter (where was is null) as were_unknown,
    sum(amount) filter (where was = 0 and had_mrr is not true) as new_mrr,
    sum(amount - was) filter (where amount > was and was > 0) as expansion_mrr,
    sum(was - amount) filter (where amount < was and amount > 0) as contraction_mrr,
    sum(was) filter (where amount = 0) as churned_mrr,
    sum(amount) filter (where was = 0 and had_mrr) as reactivated_mrr
  from (
    select source, account, currency, exponent, month, had_mrr,
      case when has_mixed_intervals then nullif(least(amount, 1), 1) else amount end as amount,
      case when has_mixed_intervals then nullif(least(was, 1), 1) else was end as was
    from closing join owners using (subscription_id, source) where livemode is not false
  ) as closings
  group by 1, 2, 3, 4, 5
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
select month::date, time_zone, source, nullif(account, '') as account, currency, exponent,
  case when unknown_subscriptions = 0 then known_mrr end as mrr,
  case when unknown_subscriptions = 0 then known_subscriptions end as subscriptions,
  case when are_moves_known then coalesce(new_mrr, 0) end as new_mrr,
  case when are_moves_known then coalesce(expansion_mrr, 0) end as expansion_mrr,
  case when are_moves_known then coalesce(contraction_mrr, 0) end as contraction_mrr,
  case when are_moves_known then coalesce(churned_mrr, 0) end as churned_mrr,
  case when are_moves_known then coalesce(reactivated_mrr, 0) end as reactivated_mrr,
  known_mrr, unknown_subscriptions
from totals cross join lateral (select unknown_subscriptions = 0 and coalesce(were_unknown, 0) = 0 as are_moves_known) as it;
comment on view billed_mrr_by_month is
  'Live MRR as invoices billed it, at each month''s end, in minor units: after discounts, and without tax, usage and one-off items.';

create view money_by_account as
with parts as (
  select moved_at, m.source, m.account, part.*, (position = 1 and p.fee is null and part.kind <> 'fee')::integer as lacks_fee
  from movements m
    join payments p on (p.source, p.id) = (m.source, m.payment_id)
    cross join lateral (values
      (m.kind, m.amount, m.currency, m.exponent),
      ('fee', case when position = 1 then p.fee end, p.fee_currency, p.fee_exponent)
    ) as part (kind, amount, currency, exponent)
  -- The platform's own payment counts a transfer's sale.
  where m.livemode is not false and p.source_transfer_id is null and part.amount is not null
  union all
  -- An entry that does not tell its mode has that of its payout.
  select coalesce(e.created_at, e.updated_at), e.source, e.account, 'fee',
    case category when 'fee' then -net::numeric else fee end, e.currency, e.exponent, 0
  from balance_entries e left join payouts p on (p.source, p.id) = (e.source, e.payout_id)
  where (category = 'fee' or category <> 'payment' and fee <> 0) and coalesce(e.livemode, p.livemode, p.id is not null)
), days as (
  select (moved_at at time zone time_zone)::date as day, time_zone, source, account, currency, exponent,
    coalesce(sum(amount) filter (where kind = 'capture'), 0) as captured,
    coalesce(-sum(amount) filter (where kind in ('refund', 'refund_reversal')), 0) as refunded,
    coalesce(-sum(amount) filter (where kind in ('dispute_withdrawal', 'dispute_reinstatement')), 0) as disputed,
    coalesce(sum(amount) filter (where kind <> 'fee'), 0) as net,
    coalesce(sum(amount) filter (where kind = 'fee'), 0) as known_fees,
    sum(lacks_fee) as payments_without_fee
  from parts, report_settings
  group by 1, 2, 3, 4, 5, 6
)
select day, time_zone, source, account, currency, exponent, captured, refunded, disputed, net,
  -- A missing fee may be in any currency.
  case when sum(payments_without_fee) over (partition by day, source, account) = 0 then known_fees end as fees,
  known_fees, payments_without_fee
from days;
comment on view money_by_account is 'Live money by day, source, account and currency, in minor units, with the provider''s fees.';

create view payout_checks as
select
  -- Midnight in UTC is how providers write a date.
  (arrival at time zone case when arrival = date_trunc('day', arrival, 'UTC') then 'UTC' else time_zone end)::date as day,
  source, account, id, state, reference, bank_reference, currency, exponent, amount, entries,
  case when is_summable then gross end as gross,
  case when is_summable then fees end as fees,
  case when is_summable then amount - net end as difference,
  case when is_foreign then false when is_summable then net = amount end as adds_up
from payouts p
  cross join report_settings
  cross join lateral (select coalesce(arrives_at, created_at, updated_at) as arrival) as dated
  cross join lateral (
    select count(*) as entries,
      sum(gross) filter (where category is distinct from 'fee') as gross,
      sum(case category when 'fee' then -net::numeric else fee end) as fees,
      sum(net) as net,
      bool_or(e.currency <> p.currency) as is_foreign,
      bool_and(net is not null and coalesce(e.currency = p.currency, true)) as is_summable
    from balance_entries e where (e.source, e.payout_id) = (p.source, p.id)
  ) as sums
where livemode is not false;
comment on view payout_checks is 'Each live payout beside the sum of its balance entries, in minor units.';

create view recovery_by_month as
select date_trunc('month', coalesce(created_at, updated_at) at time zone time_zone)::date as month, time_zone,
  source, account, currency, exponent,
  count(*) as failed_invoices,
  count(*) filter (where state = 'paid') as recovered_invoices,
  sum(amount_due) as failed,
  coalesce(sum(amount_due) filter (where state = 'paid'), 0) as recovered,
  coalesce(sum(amount_due) filter (where state = 'open'), 0) as outstanding,
  coalesce(sum(amount_due) filter (where state in ('uncollectible', 'void')), 0) as lost
from invoices, report_settings
where livemode is not false and state in ('open', 'paid', 'uncollectible', 'void')
  and coalesce(payment_failed, attempt_count > 1 or attempt_count = 1 and state = 'open' and next_attempt_at is not null)
group by 1, 2, 3, 4, 5, 6;
comment on view recovery_by_month is 'Live invoices with a failed payment, by the month in which they were made, and what became of them.';

do $$
declare
  it record;
begin
  for it in
    select table_name, name, about from information_schema.columns join (values
      ('day', 'In reports.time_zone.'),
      ('month', 'Its first day, in time_zone.'),
      ('time_zone', 'reports.time_zone in hookfold''s configuration.'),
      ('source', 'The source in hookfold''s configuration.'),
      ('account', 'The connected account, if any.'),
      ('currency', 'ISO 4217 code, in upper case.'),
      ('exponent', 'An amount / 10 ^ exponent is in whole units.'),
      ('subscription_id', 'Its row in subscriptions.'),
      ('since', 'From when the amount holds.'),
      ('until', 'Null for the latest.'),
      ('mrr', 'What is billed a month. Null if some of it is unknown.'),
      ('subscriptions', 'How many subscriptions have MRR. Null if some are unknown.'),
      ('new_mrr', 'From subscriptions that never had MRR at a month''s end.'),
      ('expansion_mrr', 'What subscriptions that grew have gained since the month before.'),
      ('contraction_mrr', 'What subscriptions that shrank have lost since the month before.'),
      ('churned_mrr', 'What subscriptions that now have none had a month before.'),
      ('reactivated_mrr', 'From subscriptions that had none a month before, and some earlier.'),
      ('known_mrr', 'The MRR of all but the unknown subscriptions.'),
      ('unknown_subscriptions', 'Running subscriptions for which there is no invoice with all its lines.'),
      ('captured', 'What was taken.'),
      ('refunded', 'Refunds, less those that failed on this day.'),
      ('disputed', 'What disputes took, less what they gave back on this day.'),
      ('net', 'captured - refunded - disputed, before fees.'),
      ('fees', 'What the provider charged. Null if some of it is unknown.'),
      ('known_fees', 'The fees that are known so far.'),
      ('payments_without_fee', 'Payments whose fee is unknown.'),
      ('id', 'Its row in payouts.'),
      ('state', 'As in payouts.'),
      ('reference', 'As in payouts.'),
      ('bank_reference', 'As in payouts.'),
      ('amount', 'As in payouts.'),
      ('entries', 'How many balance entries are known to be in it.'),
      ('gross', 'Its entries before fees.'),
      ('difference', 'Its amount, less the net of its entries.'),
      ('adds_up', 'False if its entries do not add up to it. Null if their amounts are unknown, or there are none.'),
      ('failed_invoices', 'Invoices with at least one failed attempt to collect them.'),
      ('recovered_invoices', 'Those of them that are paid.'),
      ('failed', 'What was due on them.'),
      ('recovered', 'The part that is paid.'),
      ('outstanding', 'The part that is still open.'),
      ('lost', 'The part that is written off or void.')
    ) as described (name, about) on column_name = name
    where table_schema = current_schema
      and table_name in ('billed_amounts', 'billed_mrr_by_month', 'money_by_account', 'payout_checks', 'recovery_by_month')
  loop
    execute format('comment on column %I.%I is %L', it.table_name, it.name, it.about);
  end loop;
end $$;
