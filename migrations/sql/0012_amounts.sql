-- An unknown amount is null, and a connected account's money is not the platform's.

alter table payments alter amount_captured drop not null, alter amount_refunded drop not null;
comment on column payments.amount_captured is 'What was taken, in minor units. Null if money was taken, and no event says how much.';
comment on column payments.amount_refunded is
  'Pending and succeeded refunds, in minor units. Disputes and released holds do not count. Null if a refund''s amount is unknown.';
update payments set amount_captured = null where amount_captured = 0 and state in ('captured', 'partially_refunded', 'refunded');

alter table subscriptions add column pause_at timestamptz;
comment on column subscriptions.pause_at is 'When a pause that is scheduled will begin.';

alter table balance_entries add column withheld_tax bigint;
comment on column balance_entries.withheld_tax is 'Tax that the provider kept back for a tax office, in minor units. It is no fee.';
comment on column balance_entries.net is 'gross - fee - withheld_tax.';

comment on column movements.payment_id is 'Its row in payments. A refund or a dispute that has none is here as refund:ID or dispute:ID.';

create table platform_sources (source text collate "C" primary key);
comment on table platform_sources is 'Internal. The sources in which an account is a connected seller''s, and not the merchant''s own.';

create or replace view money_by_day as
select
  (moved_at at time zone time_zone)::date as day, time_zone, currency, exponent,
  coalesce(sum(amount) filter (where kind = 'capture'), 0) as captured,
  coalesce(-sum(amount) filter (where kind in ('refund', 'refund_reversal')), 0) as refunded,
  coalesce(-sum(amount) filter (where kind in ('dispute_withdrawal', 'dispute_reinstatement')), 0) as disputed,
  sum(amount) as net
from movements, report_settings
where livemode is not false and (account is null or source not in (table platform_sources))
  -- The platform's own payment counts this sale.
  and not exists (
    select from payments
    where (payments.source, payments.id) = (movements.source, movements.payment_id) and source_transfer_id is not null)
group by 1, 2, 3, 4;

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

create or replace view money_by_account as
with sandboxes as (
  select source from payments group by source having bool_and(livemode is false)
), parts as (
  select moved_at, m.source, m.account, part.*,
    (position = 1 and p.id is not null and p.fee is null and part.kind <> 'fee'
      -- Where fees come in entries, a dispute has one of its own.
      or part.kind = 'dispute_withdrawal'
        and exists (select from balance_entries e where (e.source, e.payment_id) = (m.source, m.payment_id) and charge_id is not null)
        and not exists (select from balance_entries e where (e.source, e.dispute_id) = (m.source, m.object_id))
    )::integer as lacks_fee
  from movements m
    left join payments p on (p.source, p.id) = (m.source, m.payment_id)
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
    and coalesce(e.livemode, p.livemode, e.source not in (table sandboxes))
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
