create or replace view payout_checks as
select
  -- Midnight in UTC is how providers write a date.
  (arrival at time zone case when arrival = date_trunc('day', arrival, 'UTC') then 'UTC' else time_zone end)::date as day,
  source, account, id, state, reference, bank_reference, currency, exponent, amount, entries,
  case when is_summable then gross end as gross,
  case when is_summable then fees end as fees,
  case when is_summable then amount - net end as difference,
  case when is_foreign then false when is_summable then net = amount end as adds_up
from payouts
  cross join lateral (
    select count(*) as entries,
      sum(case category when 'fee' then 0 else gross end) as gross,
      sum(case category when 'fee' then -net::numeric else fee end) as fees,
      sum(net) as net,
      count(net) = nullif(count(*), 0) as has_amounts,
      min(currency) as first_currency, max(currency) as last_currency
    from balance_entries e where (e.payout_id, e.source) = (payouts.id, payouts.source)
  ) as sums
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
