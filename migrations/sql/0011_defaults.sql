-- What the safe defaults need to remember.

-- The previous release lets a stale file outrank the log. Without the lease, it looks at the schema and stops.
update checkpoint set holder = null, held_until = null;

create table live_sources (
  source text collate "C" primary key,
  first_live bigint not null,
  last_ignored bigint
);
comment on table live_sources is 'Internal. The sources that have had a live event.';
comment on column live_sources.first_live is 'The sequence of the first. Unless the source is a sandbox, no test is announced after it.';
comment on column live_sources.last_ignored is 'The sequence of the last that livemode = false has ignored.';

do $$
declare
  name text;
begin
  for name in
    select unnest(array['payments', 'refunds', 'disputes', 'subscriptions', 'invoices', 'checkouts', 'payouts'])
    union select it.name from projections it where to_regclass(quote_ident(it.name)) is not null
  loop
    execute format(
      'insert into live_sources select distinct source, 0 from %I where livemode is not false on conflict do nothing', name);
  end loop;
end $$;

alter table projections add column fill_due boolean not null default false, add column held_after bigint;
comment on column projections.fill_due is 'The engine is filling it from history. Until then, it announces no state.';
comment on column projections.held_after is 'While a changed machine is being filled: the last record whose states it has announced.';
update projections set fill_due = true where not is_filled and (definition -> 'steps')::jsonb <> '{}';
