create or replace view recovery_by_month as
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
