-- The fold works out billed MRR, and views come from files that `migrate` replaces.

create table invoice_periods (
  source text collate "C" not null,
  invoice_id text collate "C" not null,
  position integer not null,
  subscription_id text collate "C" not null,
  period_start timestamptz,
  period_end timestamptz,
  proration boolean not null,
  net bigint,
  gross bigint,
  lines integer not null,
  has_credit boolean not null,
  primary key (invoice_id, source, position)
);
create index on invoice_periods (subscription_id, source, invoice_id, position);
comment on table invoice_periods is 'Internal. The recurring lines of each invoice, summed by subscription and period.';

create table billed_spans (
  source text collate "C" not null,
  subscription_id text collate "C" not null,
  position integer not null,
  since timestamptz not null,
  until timestamptz,
  mrr bigint,
  is_waived boolean not null,
  lapses_at timestamptz,
  account text collate "C",
  currency text,
  exponent smallint,
  livemode boolean,
  primary key (subscription_id, source, position)
);
comment on table billed_spans is 'Internal. What the view billed_amounts shows, whatever the time is.';

create table view_files (name text primary key, sql text not null);
comment on table view_files is 'Internal. The file that each view was last made from.';
