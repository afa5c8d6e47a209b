-- Each row says when it was last written, so that a warehouse can copy only what has changed.

alter table checkpoint add column row_version bigint not null default 0;
comment on column checkpoint.row_version is 'No row has a greater row_version.';

-- A transaction that writes sets hookfold.row_version. `migrate` gives the column to the tables that it makes itself.
do $$
declare
  name text;
begin
  foreach name in array array[
    'payments', 'refunds', 'disputes', 'subscriptions', 'invoices', 'checkouts', 'payouts', 'balance_entries', 'events',
    'transitions', 'movements', 'subscription_history', 'collection_pauses', 'invoice_lines', 'invoice_periods']
  loop
    execute format($sql$
      alter table %1$I add column row_version bigint not null
        default coalesce(nullif(current_setting('hookfold.row_version', true), '')::bigint, 0);
      comment on column %1$I.row_version is 'Grows with each write to the row, in the order of the commits.'$sql$, name);
  end loop;
end $$;
