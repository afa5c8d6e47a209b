create or replace view rows_in_doubt as
select * from (
  select 'payment' as kind, source, id, state, provider_status, reference, updated_at, livemode, doubt from payments where in_doubt
  union all select 'refund', source, id, state, provider_status, reference, updated_at, livemode, doubt from refunds where in_doubt
  union all select 'dispute', source, id, state, provider_status, reference, updated_at, livemode, doubt from disputes where in_doubt
  union all select 'subscription', source, id, state, provider_status, reference, updated_at, livemode, doubt from subscriptions where in_doubt
  union all select 'invoice', source, id, state, provider_status, reference, updated_at, livemode, doubt from invoices where in_doubt
  union all select 'checkout', source, id, state, provider_status, reference, updated_at, livemode, doubt from checkouts where in_doubt
  union all select 'payout', source, id, state, provider_status, reference, updated_at, livemode, doubt from payouts where in_doubt
  union all select 'balance_entry', source, id, state, provider_status, reference, updated_at, livemode, doubt from balance_entries where in_doubt
) as doubtful
where livemode is not false;
