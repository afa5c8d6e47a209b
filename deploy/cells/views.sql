-- Run it after each `hookfold migrate`, with your cells' schemas in the list.
do $$
declare
  cells constant text[] := array['europe', 'america'];
  relation text;
begin
  create schema if not exists all_cells;
  foreach relation in array array[
    'payments', 'refunds', 'disputes', 'subscriptions', 'invoices', 'checkouts', 'payouts', 'movements',
    'money_by_account', 'billed_mrr_by_month', 'rows_in_doubt', 'dead_letters'
  ] loop
    execute format('create or replace view all_cells.%I as %s', relation, (
      select string_agg(format('select %L::text as cell, * from %I.%I', cell, cell, relation), ' union all ')
      from unnest(cells) as cell));
  end loop;
end $$;
