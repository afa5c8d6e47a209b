-- The entity tables. Each row is a function of the set of events behind it, and what is unknown is null.
-- Ids sort by their bytes, so that no upgrade of the system's locales can corrupt an index.

create table payments (
  source text collate "C" not null,
  id text collate "C" not null,
  state text,
  provider_status text,
  in_doubt boolean not null,
  currency text,
  exponent smallint,
  amount bigint,
  amount_captured bigint not null,
  amount_refunded bigint not null,
  customer_id text collate "C",
  dispute_state text,
  failure_code text,
  livemode boolean,
  account text,
  reference text collate "C",
  metadata jsonb,
  extra jsonb,
  created_at timestamptz,
  updated_at timestamptz not null,
  primary key (source, id)
);
create index on payments (customer_id) where customer_id is not null;
create index on payments (reference) where reference is not null;
create index on payments (state, updated_at);
create index on payments (created_at);
create index on payments (updated_at) where in_doubt;
comment on table payments is 'A payment, gathered from its intent, charges, refunds and disputes.';
comment on column payments.state is 'pending, authorized, captured, partially_refunded, refunded, failed or canceled. failed is not final.';
comment on column payments.currency is 'ISO 4217 code, in upper case.';
comment on column payments.amount is 'What was asked for, in minor units.';
comment on column payments.amount_captured is 'What was taken, in minor units.';
comment on column payments.amount_refunded is 'Pending and succeeded refunds, in minor units. Disputes and released holds do not count.';
comment on column payments.customer_id is 'The provider''s id for the customer.';
comment on column payments.dispute_state is 'That of an undecided dispute if there is one, else lost, else won, else closed.';
comment on column payments.failure_code is 'The provider''s code for the last failure.';

create table refunds (
  source text collate "C" not null,
  id text collate "C" not null,
  state text,
  provider_status text,
  in_doubt boolean not null,
  payment_id text collate "C",
  currency text,
  exponent smallint,
  amount bigint,
  livemode boolean,
  account text,
  reference text collate "C",
  metadata jsonb,
  extra jsonb,
  created_at timestamptz,
  updated_at timestamptz not null,
  primary key (source, id)
);
create index on refunds (payment_id) where payment_id is not null;
create index on refunds (reference) where reference is not null;
create index on refunds (state, updated_at);
create index on refunds (created_at);
create index on refunds (updated_at) where in_doubt;
comment on table refunds is 'A refund. A released hold is none.';
comment on column refunds.state is 'pending, succeeded, failed or canceled.';
comment on column refunds.payment_id is 'Its row in payments. Null until the charge that it names has been seen.';
comment on column refunds.currency is 'ISO 4217 code, in upper case.';
comment on column refunds.amount is 'In minor units.';

create table disputes (
  source text collate "C" not null,
  id text collate "C" not null,
  state text,
  provider_status text,
  in_doubt boolean not null,
  payment_id text collate "C",
  currency text,
  exponent smallint,
  amount bigint,
  reason text,
  respond_by timestamptz,
  livemode boolean,
  account text,
  reference text collate "C",
  metadata jsonb,
  extra jsonb,
  created_at timestamptz,
  updated_at timestamptz not null,
  primary key (source, id)
);
create index on disputes (payment_id) where payment_id is not null;
create index on disputes (reference) where reference is not null;
create index on disputes (state, updated_at);
create index on disputes (created_at);
create index on disputes (updated_at) where in_doubt;
comment on table disputes is 'A chargeback or an inquiry.';
comment on column disputes.state is 'open, under_review, won, lost or closed.';
comment on column disputes.payment_id is 'Its row in payments. Null until the charge that it names has been seen.';
comment on column disputes.currency is 'ISO 4217 code, in upper case.';
comment on column disputes.amount is 'The disputed amount, in minor units.';
comment on column disputes.reason is 'The provider''s code for the complaint.';
comment on column disputes.respond_by is 'When evidence is due.';

create table subscriptions (
  source text collate "C" not null,
  id text collate "C" not null,
  state text,
  provider_status text,
  in_doubt boolean not null,
  customer_id text collate "C",
  plan_id text,
  quantity bigint,
  items jsonb,
  currency text,
  exponent smallint,
  monthly_amount bigint,
  current_period_end timestamptz,
  trial_end timestamptz,
  cancel_at_period_end boolean,
  cancel_at timestamptz,
  ended_at timestamptz,
  livemode boolean,
  account text,
  reference text collate "C",
  metadata jsonb,
  extra jsonb,
  created_at timestamptz,
  updated_at timestamptz not null,
  primary key (source, id)
);
create index on subscriptions (customer_id) where customer_id is not null;
create index on subscriptions (reference) where reference is not null;
create index on subscriptions (state, updated_at);
create index on subscriptions (created_at);
create index on subscriptions (updated_at) where in_doubt;
comment on table subscriptions is 'A subscription.';
comment on column subscriptions.state is 'incomplete, trialing, active, past_due, unpaid, paused, canceled or expired.';
comment on column subscriptions.customer_id is 'The provider''s id for the customer.';
comment on column subscriptions.plan_id is 'The price of the first item.';
comment on column subscriptions.quantity is 'The quantity of the first item.';
comment on column subscriptions.items is 'Every item, with price_id, quantity, unit_amount, interval and interval_count.';
comment on column subscriptions.currency is 'ISO 4217 code, in upper case.';
comment on column subscriptions.monthly_amount is 'Minor units a month, before discounts and without metered items.';
comment on column subscriptions.current_period_end is 'When the period being served ends.';
comment on column subscriptions.trial_end is 'When the trial ends or ended.';
comment on column subscriptions.cancel_at_period_end is 'It will not renew.';
comment on column subscriptions.cancel_at is 'When it is set to end.';
comment on column subscriptions.ended_at is 'When it ended.';

create table invoices (
  source text collate "C" not null,
  id text collate "C" not null,
  state text,
  provider_status text,
  in_doubt boolean not null,
  customer_id text collate "C",
  subscription_id text collate "C",
  payment_ids text[],
  currency text,
  exponent smallint,
  amount_due bigint,
  amount_paid bigint,
  billing_reason text,
  attempt_count bigint,
  next_attempt_at timestamptz,
  paid_at timestamptz,
  period_start timestamptz,
  period_end timestamptz,
  livemode boolean,
  account text,
  reference text collate "C",
  metadata jsonb,
  extra jsonb,
  created_at timestamptz,
  updated_at timestamptz not null,
  primary key (source, id)
);
create index on invoices (customer_id) where customer_id is not null;
create index on invoices (subscription_id) where subscription_id is not null;
create index on invoices using gin (payment_ids) where payment_ids is not null;
create index on invoices (reference) where reference is not null;
create index on invoices (state, updated_at);
create index on invoices (created_at);
create index on invoices (updated_at) where in_doubt;
comment on table invoices is 'An invoice.';
comment on column invoices.state is 'draft, open, paid, uncollectible, void or deleted.';
comment on column invoices.customer_id is 'The provider''s id for the customer.';
comment on column invoices.subscription_id is 'Its row in subscriptions.';
comment on column invoices.payment_ids is 'Its rows in payments. Null if none is known.';
comment on column invoices.currency is 'ISO 4217 code, in upper case.';
comment on column invoices.amount_due is 'In minor units.';
comment on column invoices.amount_paid is 'In minor units.';
comment on column invoices.billing_reason is 'The provider''s word for why it was made.';
comment on column invoices.attempt_count is 'How often payment was tried.';
comment on column invoices.next_attempt_at is 'When payment will be tried next.';
comment on column invoices.paid_at is 'When it was paid.';
comment on column invoices.period_start is 'The start of the period that the provider states for it.';
comment on column invoices.period_end is 'The end of that period.';

create table checkouts (
  source text collate "C" not null,
  id text collate "C" not null,
  state text,
  provider_status text,
  in_doubt boolean not null,
  customer_id text collate "C",
  payment_id text,
  subscription_id text,
  currency text,
  exponent smallint,
  amount bigint,
  livemode boolean,
  account text,
  reference text collate "C",
  metadata jsonb,
  extra jsonb,
  created_at timestamptz,
  updated_at timestamptz not null,
  primary key (source, id)
);
create index on checkouts (customer_id) where customer_id is not null;
create index on checkouts (payment_id) where payment_id is not null;
create index on checkouts (subscription_id) where subscription_id is not null;
create index on checkouts (reference) where reference is not null;
create index on checkouts (state, updated_at);
create index on checkouts (created_at);
create index on checkouts (updated_at) where in_doubt;
comment on table checkouts is 'A hosted checkout.';
comment on column checkouts.state is 'open, completed (payment still due), paid (or none needed), failed or expired.';
comment on column checkouts.customer_id is 'The provider''s id for the customer.';
comment on column checkouts.payment_id is 'Its row in payments.';
comment on column checkouts.subscription_id is 'Its row in subscriptions.';
comment on column checkouts.currency is 'ISO 4217 code, in upper case.';
comment on column checkouts.amount is 'The total, in minor units.';

-- The columns that every entity table has.
do $$
declare
  it record;
begin
  for it in
    select * from unnest(array['payments', 'refunds', 'disputes', 'subscriptions', 'invoices', 'checkouts']) as tables (entity), (values
      ('source', 'The source in hookfold''s configuration.'),
      ('id', 'The provider''s id.'),
      ('provider_status', 'The provider''s own word for the state.'),
      ('in_doubt', 'The events contradict each other, tie in a way that matters, or carry an unknown status.'),
      ('livemode', 'False for the provider''s test mode.'),
      ('account', 'The connected account, if any.'),
      ('reference', 'The merchant''s order id.'),
      ('metadata', 'The merchant''s own data on the provider''s object.'),
      ('extra', 'The values that the source''s configuration picks from the provider''s object.'),
      ('exponent', 'The provider''s decimals for the currency: an amount / 10 ^ exponent is in whole units.'),
      ('created_at', 'When the provider made the object.'),
      ('updated_at', 'The provider''s time for the latest event behind the row.')
    ) as columns (name, about)
  loop
    execute format('comment on column %I.%I is %L', it.entity, it.name, it.about);
  end loop;
end $$;
