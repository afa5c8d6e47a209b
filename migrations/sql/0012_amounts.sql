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
