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
