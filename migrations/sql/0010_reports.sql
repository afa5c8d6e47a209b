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
language plpgsql immutable parallel safe
as $$
declare
  seconds constant float8 := date_part('epoch', finish - start);
  months constant integer := round(seconds / 2629800);
  days constant integer := greatest(round(seconds / 86400), 1);
  whole constant interval := make_interval(months => months);
begin
  if months > 0 and (
    abs(date_part('epoch', start at time zone 'UTC' + whole - (finish at time zone 'UTC'))) <= 7200
    or abs(date_part('epoch', finish at time zone 'UTC' - whole - (start at time zone 'UTC'))) <= 7200)
  then
    return months;
  end if;
  return case when days % 7 = 0 then days / 7 * 12.0 / 52 else days * 12.0 / 365 end;
end $$;
comment on function months_in is 'The months that a billing period counts as: whole calendar months, or else 52 weeks or 365 days to a year.';

-- It reads from the top: lines become periods and prorations, those become prices, and `carried` weighs the latest
-- price against the subscription's stops.
create view billed_amounts as
with bills as not materialized (
  -- A subscription's recurring lines, summed by period. A written-off invoice counts unless another bills its period.
  select distinct on (l.subscription_id, l.source, l.period_start, l.period_end, l.proration)
    l.source, l.subscription_id, l.period_start, l.period_end, l.proration,
    sum(l.amount) - coalesce(sum(l.discount), 0) - coalesce(sum(l.tax_included), 0) as net,
    sum(l.amount) as gross,
    count(*) as lines,
    bool_or(i.billing_reason = 'subscription_create') as is_first
  from invoice_lines l join invoices i on (i.source, i.id) = (l.source, l.invoice_id)
  where l.recurring and l.subscription_id is not null and l.period_start < l.period_end and i.lines_complete
    and (i.state in ('open', 'paid') or i.state = 'uncollectible' and not exists (
      select from collection_pauses p
      where (p.source, p.subscription_id) = (l.source, l.subscription_id)
        and l.period_start >= paused_at and l.period_start < coalesce(resumed_at, 'infinity')))
  group by l.subscription_id, l.source, l.period_start, l.period_end, l.proration, i.state = 'uncollectible'
  order by l.subscription_id, l.source, l.period_start, l.period_end desc, l.proration, i.state = 'uncollectible'
), switches as materialized (
  -- An invoice credits the rest of one period just as another begins, as from monthly to yearly.
  select source, subscription_id, credit.period_end, min(period_start) as switched_at
  from invoice_lines credit join invoice_lines next using (source, invoice_id, subscription_id, period_start)
  where credit.proration and credit.amount < 0 and next.recurring and not next.proration and next.period_end <> credit.period_end
    and (select state in ('open', 'paid', 'uncollectible') from invoices i where (i.source, i.id) = (credit.source, credit.invoice_id))
  group by 1, 2, 3
), periods as materialized (
  select source, subscription_id, period_start, period_end, net, gross,
    -- A plan of four weeks or 30 days now and then falls on a calendar month. The same bill beside it tells.
    case
      when lag(period_end - period_start) over by_start = period_end - period_start and lag(net) over by_start = net
        and scale(lag(months) over by_start) > 0 then lag(months) over by_start
      when lead(period_end - period_start) over by_start = period_end - period_start and lead(net) over by_start = net
        and scale(lead(months) over by_start) > 0 then lead(months) over by_start
      else months
    end as months,
    -- Items that renew at different intervals are on different invoices, and no one of those tells the whole.
    (max(ends_at) over by_start > period_end + interval '1 day' or lead(period_end) over by_start < ends_at - interval '1 day')
      is true as is_one_of_several,
    (lead(period_start) over by_start = period_end) is true as is_renewed,
    (lag(period_end) over by_start = period_start and lag(net) over by_start = net and lag(months) over by_start = months)
      is true as is_as_before
  from (
    select *, coalesce(switched_at, period_end) as ends_at,
      case when period_start at time zone 'UTC' + '1 month' = period_end at time zone 'UTC' then 1
        else months_in(period_start, period_end) end as months
    from bills left join switches using (source, subscription_id, period_end) where not proration
    order by subscription_id, source, period_start, period_end desc
  ) as whole
  where ends_at > period_start
  window by_start as (partition by subscription_id, source order by period_start, period_end desc rows unbounded preceding)
), prorations as (
  -- Each beside the period that it changes, and the renewal that follows. A first period can be a proration alone.
  select p.source, p.subscription_id, p.period_start as since, p.period_end, p.net, p.lines, p.is_first,
    case when not base.is_one_of_several then base.net end as base_net, base.gross as base_gross,
    renewal.net / renewal.months as renewed_at, span.months,
    coalesce(base.period_start, (p.period_end at time zone 'UTC' - span.months * interval '1 month') at time zone 'UTC') as base_start
  from bills p
    left join periods base on (base.source, base.subscription_id, base.period_end) = (p.source, p.subscription_id, p.period_end)
      and base.period_start <= p.period_start
    left join periods renewal on (renewal.source, renewal.subscription_id, renewal.period_start) = (p.source, p.subscription_id, p.period_end)
      and renewal.months <= 120 and not renewal.is_one_of_several
    cross join lateral (select coalesce(base.months, renewal.months, (
      select count * case item ->> 'interval' when 'month' then 1 when 'year' then 12 end
      from subscriptions s, lateral (select items -> 0 as item, coalesce(items -> 0 ->> 'interval_count', '1')::numeric as count) as it
      where (s.source, s.id) = (p.source, p.subscription_id) and count between 1 and 36
    )) as months) as span
  where p.proration and not exists (
    select from switches s
    where (s.source, s.subscription_id, s.period_end, s.switched_at) = (p.source, p.subscription_id, p.period_end, p.period_start))
), estimates as materialized (
  -- Scaled up to the whole period, a proration's rounding grows too. `slack` bounds it.
  select source, subscription_id, since, period_end, base_start, renewed_at, months,
    coalesce(base_net, case when bool_or(is_first) over so_far then 0 end) + sum(net * scale) over so_far as estimate,
    sum(lines * scale) over so_far as slack,
    coalesce(nullif(base_net, 0) / nullif(base_gross, 0), 1) as share_paid,
    coalesce(base_gross - base_net, 0) as amount_off
  from prorations
    cross join lateral (select extract(epoch from period_end - base_start) / extract(epoch from period_end - since) as scale) as it
  window so_far as (partition by source, subscription_id, period_end, base_start order by since)
), gaps as materialized (
  -- From each of these times, the amount is unknown until the next period.
  select source, subscription_id, coalesce(created_at, updated_at) as since
  from invoices where subscription_id is not null and state in ('open', 'paid', 'uncollectible') and lines_complete is not true
  union all select source, subscription_id, since from estimates where estimate is null
  union all select source, subscription_id, period_start from periods where is_one_of_several
), prices as (
  -- What the subscription costs a month from `since`, within the period that began at `base_start`.
  select source, subscription_id, period_start as since, period_start as base_start,
    case when is_renewed then '10000-01-01' else period_end end as period_end, 0 as is_change, net / months as amount
  from periods
  -- Most renewals change nothing, and leaving them out halves the work. The one before them then has no end.
  where not is_one_of_several and (not (is_as_before and is_renewed)
    or (source, subscription_id, period_start) in (select distinct source, subscription_id, period_end from estimates)
    or (source, subscription_id) in (select distinct source, subscription_id from gaps))
  union all
  select source, subscription_id, since, base_start, period_end, 1, coalesce((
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
  from estimates e where estimate is not null
  -- So that each is worked out once.
  offset 0
), states as (
  select source, subscription_id, since, state in ('active', 'past_due') as is_running,
    lead(since, 1, 'infinity') over (partition by subscription_id, source order by position) as until
  from subscription_history where state is not null
), points (source, subscription_id, since, price, unknown_at, empty_at, stopped_until) as (
  -- Each time at which the amount may change. An array lets `max` carry the latest price forward.
  select source, subscription_id, since,
    case when amount < 2 ^ 63::numeric - 1 then array[
      date_part('epoch', since)::bigint, date_part('epoch', base_start)::bigint, is_change,
      date_part('epoch', period_end)::bigint, greatest(amount, 0)::bigint] end,
    case when amount >= 2 ^ 63::numeric - 1 then since end, null::timestamptz, null::timestamptz
  from prices
  union all
  select source, subscription_id, since, null, since, null, null from gaps
  union all
  -- A renewal that is void, or bills only usage.
  select source, subscription_id, created_at, null, null, created_at, null from invoices i
  where subscription_id is not null and created_at is not null and lines_complete and state in ('open', 'paid', 'uncollectible', 'void')
    and billing_reason in ('subscription_create', 'subscription_cycle', 'subscription_recurring')
    and not exists (
      select from invoice_lines l
      where (l.source, l.invoice_id) = (i.source, i.id) and recurring and i.state <> 'void' and (not proration or billing_reason = 'subscription_create'))
  union all
  select source, subscription_id, since, null, null, null, case when not is_running then until end from states
  union all
  -- It is older than its first event.
  select source, id, created_at, null, null, null, null
  from subscriptions join subscription_history h using (source)
  where subscription_id = id and position = 1 and created_at < since - interval '1 day'
  union all
  select source, subscription_id, unnest(array_remove(array[paused_at, resumed_at], null)), null, null, null, coalesce(resumed_at, 'infinity')
  from collection_pauses
  union all
  select source, id, ended_at, null, null, null, 'infinity' from subscriptions where ended_at is not null and state in ('canceled', 'expired')
), carried as (
  select source, subscription_id, since, lead(since) over so_far as until, max(price) over so_far as price,
    max(unknown_at) over so_far as unknown_at, max(empty_at) over so_far as empty_at, max(stopped_until) over so_far as stopped_until
  from points
  window so_far as (partition by subscription_id, source order by since)
), spans as (
  select source, subscription_id, since, until,
    case
      when stopped_until > since then 0
      when empty_at >= coalesce(to_timestamp(price[4] - 86400), empty_at) and (unknown_at >= empty_at) is not true then 0
      when unknown_at >= coalesce(to_timestamp(price[2]), unknown_at) then null
      -- After a stop that outlasts the period billed, it returns with the next invoice.
      when stopped_until >= to_timestamp(price[4]) then 0
      else price[5]
    end as mrr,
    -- A week after the next invoice was due, the amount is no longer known.
    case
      when stopped_until > since or price is null or empty_at >= to_timestamp(price[4] - 86400) then null
      when stopped_until >= to_timestamp(price[4]) then greatest(stopped_until + make_interval(secs => price[4] - price[2] + 604800), since)
      else greatest(to_timestamp(price[4] + 604800), since)
    end as lapses_at
  from carried where until is distinct from since
  offset 0
), parts as (
  select source, subscription_id, since, until, mrr, lapses_at,
    unnest(case when lapses_at < coalesce(until, now()) and mrr is not null then '{known, lapsed}' else '{whole}' end::text[]) as part
  from spans
)
select source, subscription_id,
  case part when 'lapsed' then lapses_at else since end as since,
  case part when 'known' then lapses_at else until end as until,
  case when part <> 'lapsed' then mrr::numeric end as mrr
from parts
where part <> 'known' or lapses_at > since;
comment on view billed_amounts is 'Each subscription''s billed MRR over time, in minor units.';

create view billed_mrr_by_month as
with closing as (
  select source, subscription_id, date_trunc('month', since at time zone time_zone) as month, mrr as amount,
    lag(mrr, 1, 0::numeric) over so_far as was,
    count(*) filter (where mrr > 0) over so_far > 1 as had_mrr
  from billed_amounts, report_settings
  where date_trunc('month', until at time zone time_zone) is distinct from date_trunc('month', since at time zone time_zone)
  window so_far as (partition by subscription_id, source order by since)
), owners as (
  select id as subscription_id, source, account, currency, exponent, livemode from subscriptions where currency is not null
  union all
  -- A subscription may be known only by its invoices.
  (select distinct on (subscription_id, source) subscription_id, source, account, currency, exponent, livemode from invoices i
   where subscription_id is not null and currency is not null
     and not exists (select from subscriptions s where (s.source, s.id) = (i.source, i.subscription_id) and s.currency is not null)
   order by subscription_id, source, id)
), moves as (
  select source, coalesce(account, '') as account, currency, exponent, month,
    sum(coalesce(amount, 0) - coalesce(was, 0)) as more_mrr,
    count(*) filter (where amount > 0) - count(*) filter (where was > 0) as more_subscriptions,
    count(was) - count(amount) as more_unknown,
    count(*) filter (where was is null) as were_unknown,
    sum(amount) filter (where was = 0 and not had_mrr) as new_mrr,
    sum(amount - was) filter (where amount > was and was > 0) as expansion_mrr,
    sum(was - amount) filter (where amount < was and amount > 0) as contraction_mrr,
    sum(was) filter (where amount = 0) as churned_mrr,
    sum(amount) filter (where was = 0 and had_mrr) as reactivated_mrr
  from closing join owners using (subscription_id, source) where livemode is not false
  group by 1, 2, 3, 4, 5
), months as (
  select source, account, currency, exponent, time_zone,
    -- One mistaken date must not give thousands of months.
    generate_series(min(month), least(greatest(max(month), now() at time zone time_zone), localtimestamp + '10 years'), '1 month') as month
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
  select moved_at, m.source, m.account, part.*,
    (position = 1 and p.fee is null and part.kind <> 'fee'
      -- Where fees come in entries, a dispute has one of its own.
      or part.kind = 'dispute_withdrawal'
        and exists (select from balance_entries e where (e.source, e.payment_id) = (m.source, m.payment_id) and charge_id is not null)
        and not exists (select from balance_entries e where (e.source, e.dispute_id) = (m.source, m.object_id))
    )::integer as lacks_fee
  from movements m
    join payments p on (p.source, p.id) = (m.source, m.payment_id)
    cross join lateral (values
      (m.kind, m.amount, m.currency, m.exponent),
      ('fee', case when position = 1 then p.fee end, p.fee_currency, p.fee_exponent)
    ) as part (kind, amount, currency, exponent)
  -- The platform's own payment counts a transfer's sale.
  where m.livemode is not false and p.source_transfer_id is null and part.amount is not null
  union all
  -- The fees that no captured payment has.
  select coalesce(e.created_at, e.updated_at), e.source, e.account, 'fee',
    case category when 'fee' then -net::numeric else fee end, e.currency, e.exponent, 0
  from balance_entries e left join payouts p on (p.source, p.id) = (e.source, e.payout_id)
  where (category = 'fee' or fee <> 0)
    and not exists (select from movements m where (m.source, m.payment_id, position) = (e.source, e.payment_id, 1) and category = 'payment')
    -- Stripe's entries do not tell their mode.
    and coalesce(e.livemode, p.livemode, (select livemode from payments where source = e.source order by id limit 1)) is not false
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
  source, account, id, state, reference, bank_reference, currency, exponent, amount, coalesce(entries, 0) as entries,
  case when is_summable then gross end as gross,
  case when is_summable then fees end as fees,
  case when is_summable then amount - net end as difference,
  case when is_foreign then false when is_summable then net = amount end as adds_up
from payouts
  left join (
    select source, payout_id as id, count(*) as entries,
      sum(case category when 'fee' then 0 else gross end) as gross,
      sum(case category when 'fee' then -net::numeric else fee end) as fees,
      sum(net) as net,
      count(net) = count(*) as has_amounts,
      min(currency) as first_currency, max(currency) as last_currency
    from balance_entries where payout_id is not null group by 1, 2
  ) as sums using (source, id)
  cross join report_settings
  cross join lateral (select
    coalesce(arrives_at, created_at, updated_at) as arrival,
    (first_currency <> last_currency or first_currency <> currency) is true as is_foreign
  ) as it
  -- While a fetch is under way, or after it has failed, some entries may be missing.
  cross join lateral (
    select has_amounts and not is_foreign and (source, id) not in (select distinct source, object_id from fetches) as is_summable
  ) as sure
where livemode is not false;
comment on view payout_checks is 'Each live payout beside the sum of its balance entries, in minor units.';

create view recovery_by_month as
select date_trunc('month', coalesce(created_at, updated_at) at time zone time_zone)::date as month, time_zone,
  source, account, currency, exponent,
  count(*) as failed_invoices,
  count(*) filter (where state = 'paid') as recovered_invoices,
  nullif(sum(due), 'NaN') as failed,
  nullif(coalesce(sum(due) filter (where state = 'paid'), 0), 'NaN') as recovered,
  nullif(coalesce(sum(due) filter (where state = 'open'), 0), 'NaN') as outstanding,
  nullif(coalesce(sum(due) filter (where state in ('uncollectible', 'void')), 0), 'NaN') as lost
-- A sum would pass over a null. NaN makes it unknown.
from invoices, report_settings, lateral (select coalesce(amount_due::numeric, 'NaN') as due) as it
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
      ('unknown_subscriptions', 'Subscriptions whose MRR is unknown. billed_amounts names them.'),
      ('captured', 'What was taken.'),
      ('refunded', 'Refunds, less those that failed on this day.'),
      ('disputed', 'What disputes took, less what they gave back on this day.'),
      ('net', 'captured - refunded - disputed, before fees.'),
      ('fees', 'What the provider charged. Null if some of it is unknown.'),
      ('known_fees', 'The fees that are known so far.'),
      ('payments_without_fee', 'Payments and disputes whose fee is still unknown.'),
      ('id', 'Its row in payouts.'),
      ('state', 'As in payouts.'),
      ('reference', 'As in payouts.'),
      ('bank_reference', 'As in payouts.'),
      ('amount', 'As in payouts.'),
      ('entries', 'How many balance entries are known to be in it.'),
      ('gross', 'Its entries before fees.'),
      ('difference', 'Its amount, less the net of its entries.'),
      ('adds_up', 'False if its entries do not add up to it. Null if there are none, if their amounts are unknown, or while they are fetched.'),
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
