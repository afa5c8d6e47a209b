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
