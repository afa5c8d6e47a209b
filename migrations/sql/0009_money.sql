-- Invoices in full, fees and payouts. Old rows have nulls, and old invoices no lines, until a rebuild fills them.

alter table payments add column fee bigint, add column fee_currency text, add column fee_exponent smallint;
comment on column payments.fee is 'What the provider charged for taking it, in minor units of fee_currency. Null until that is known.';
comment on column payments.fee_currency is 'The currency of fee. It differs from currency if the provider converted the payment.';
comment on column payments.fee_exponent is 'The provider''s decimals for fee_currency.';

alter table invoices
  add column subtotal bigint,
  add column discount bigint,
  add column tax bigint,
  add column total bigint,
  add column country text,
  add column payment_failed boolean,
  add column lines_complete boolean;
comment on column invoices.subtotal is 'As billed, in minor units.';
comment on column invoices.discount is 'All its discounts, in minor units.';
comment on column invoices.tax is 'All its tax, also any that the prices include, in minor units.';
comment on column invoices.total is 'After discounts and with tax, before the customer''s credit, in minor units. It may be negative.';
comment on column invoices.country is 'The country of the billing address, as the provider writes it.';
comment on column invoices.payment_failed is 'True if an attempt to collect it has failed, even if it was paid later.';
comment on column invoices.lines_complete is 'False while invoice_lines has only some of its lines. Null if no event has listed any.';

alter table checkouts add column line_items jsonb;
comment on column checkouts.line_items is 'What was bought, with the fields of invoice_lines. Null until all of it is fetched.';

alter table movements add column account text, add column event_id text collate "C", add column received_at timestamptz;
update movements set account = payments.account
from payments where (payments.source, payments.id) = (movements.source, payment_id) and payments.account is not null;
comment on table movements is 'Money by the time it moved, before fees.';
comment on column movements.account is 'The payment''s connected account, if any.';
comment on column movements.event_id is 'The first event that shows it.';
comment on column movements.received_at is 'When that event arrived.';

create table invoice_lines (
  source text collate "C" not null,
  invoice_id text collate "C" not null,
  position integer not null,
  id text collate "C",
  product_id text collate "C",
  price_id text collate "C",
  subscription_id text collate "C",
  quantity bigint,
  amount bigint,
  discount bigint,
  tax bigint,
  tax_included bigint,
  period_start timestamptz,
  period_end timestamptz,
  recurring boolean not null,
  proration boolean not null,
  primary key (invoice_id, source, position)
);
comment on table invoice_lines is 'The lines of each invoice, in its minor units. Each adds amount - discount + tax - tax_included to its total.';
comment on column invoice_lines.source is 'The invoice''s source.';
comment on column invoice_lines.invoice_id is 'Its row in invoices, which has the currency, and says whether these are all its lines.';
comment on column invoice_lines.position is 'The place on the invoice, from 1.';
comment on column invoice_lines.id is 'The provider''s id for the line.';
comment on column invoice_lines.product_id is 'The provider''s id for the product.';
comment on column invoice_lines.price_id is 'The provider''s id for the price.';
comment on column invoice_lines.subscription_id is 'Its row in subscriptions.';
comment on column invoice_lines.quantity is 'How many units it bills.';
comment on column invoice_lines.amount is 'As billed, before discounts. A credit is negative.';
comment on column invoice_lines.discount is 'Its discounts, or else its share of the invoice''s.';
comment on column invoice_lines.tax is 'Its tax, or else its share of the invoice''s.';
comment on column invoice_lines.tax_included is 'The part of tax that is in amount already.';
comment on column invoice_lines.period_start is 'The start of the period that it bills.';
comment on column invoice_lines.period_end is 'The end of that period.';
comment on column invoice_lines.recurring is 'It bills a subscription in advance. One-off items and usage do not.';
comment on column invoice_lines.proration is 'It charges or credits the rest of a period, after a change.';

create table collection_pauses (
  source text collate "C" not null,
  subscription_id text collate "C" not null,
  position integer not null,
  paused_at timestamptz not null,
  resumed_at timestamptz,
  primary key (subscription_id, source, position)
);
comment on table collection_pauses is 'Each time in which a subscription''s invoices were not collected.';
comment on column collection_pauses.source is 'The subscription''s source.';
comment on column collection_pauses.subscription_id is 'Its row in subscriptions.';
comment on column collection_pauses.position is 'The place among its pauses, from 1.';
comment on column collection_pauses.paused_at is 'The provider''s time for the first event that showed the pause.';
comment on column collection_pauses.resumed_at is 'Null while it lasts.';

create table payouts (
  source text collate "C" not null,
  id text collate "C" not null,
  state text,
  provider_status text,
  state_since timestamptz,
  in_doubt boolean not null,
  doubt text,
  currency text,
  exponent smallint,
  amount bigint,
  arrives_at timestamptz,
  failure_code text,
  bank_reference text,
  livemode boolean,
  account text,
  reference text collate "C",
  metadata jsonb,
  extra jsonb,
  created_at timestamptz,
  updated_at timestamptz not null,
  primary key (source, id)
);
comment on table payouts is 'Money that the provider sends to the merchant''s bank.';
comment on column payouts.state is 'pending, in_transit, paid, failed or canceled. A paid one can still fail.';
comment on column payouts.amount is 'In minor units. Negative if the provider takes money from the bank.';
comment on column payouts.arrives_at is 'When it reached the bank, or is expected to.';
comment on column payouts.failure_code is 'The provider''s code for why it failed.';
comment on column payouts.bank_reference is 'What identifies it on the bank''s statement.';

create table balance_entries (
  source text collate "C" not null,
  id text collate "C" not null,
  state text,
  provider_status text,
  state_since timestamptz,
  in_doubt boolean not null,
  doubt text,
  category text,
  provider_type text,
  currency text,
  exponent smallint,
  gross bigint,
  fee bigint,
  net bigint,
  payment_id text collate "C",
  charge_id text collate "C",
  refund_id text collate "C",
  dispute_id text collate "C",
  payout_id text collate "C",
  livemode boolean,
  account text,
  reference text collate "C",
  metadata jsonb,
  extra jsonb,
  created_at timestamptz,
  updated_at timestamptz not null,
  primary key (source, id)
);
create index on balance_entries (payout_id) where payout_id is not null;
create index on balance_entries (payment_id) where payment_id is not null;
create index on balance_entries (refund_id) where refund_id is not null;
create index on balance_entries (dispute_id) where dispute_id is not null;
comment on table balance_entries is 'A change of the merchant''s balance at the provider. A payout is made of these.';
comment on column balance_entries.state is 'pending, or available to be paid out, when it was last fetched.';
comment on column balance_entries.category is 'payment, refund, dispute, fee, payout or other.';
comment on column balance_entries.provider_type is 'The provider''s own word for the category.';
comment on column balance_entries.gross is 'In minor units. Positive towards the merchant.';
comment on column balance_entries.fee is 'What the provider kept of it, in minor units.';
comment on column balance_entries.net is 'gross - fee.';
comment on column balance_entries.payment_id is 'Its row in payments. Null until the charge that it names has been seen.';
comment on column balance_entries.charge_id is 'The provider''s id for that charge.';
comment on column balance_entries.refund_id is 'Its row in refunds.';
comment on column balance_entries.dispute_id is 'Its row in disputes.';
comment on column balance_entries.payout_id is 'The row in payouts that it is part of, once that is known.';

-- What every entity table has.
do $$
declare
  entity text;
  it record;
begin
  foreach entity in array array['payouts', 'balance_entries'] loop
    execute format('create index on %I (reference) where reference is not null', entity);
    execute format('create index on %I (state, updated_at)', entity);
    execute format('create index on %I (created_at)', entity);
    execute format('create index on %I (updated_at) where in_doubt', entity);
    execute format('create index on %I (account, source, id) where account is not null', entity);
    for it in
      select attname, col_description('payments'::regclass, attnum) as about from pg_attribute
      where attrelid = 'payments'::regclass and attname in (
        'source', 'id', 'provider_status', 'state_since', 'in_doubt', 'doubt', 'currency', 'exponent', 'livemode',
        'account', 'reference', 'metadata', 'extra', 'created_at', 'updated_at')
    loop
      execute format('comment on column %I.%I is %L', entity, it.attname, it.about);
    end loop;
  end loop;
end $$;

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
comment on column rows_in_doubt.kind is 'A built-in kind, such as payment.';
