-- Slow aggregates are folded beside the rest, and a rebuild is merged in parts.

-- A table without a key cannot be updated once it is published.
alter table traffic_counted add primary key (through);

alter table checkpoint add column merging jsonb, add column rebuild_by bigint;
comment on column checkpoint.merging is 'The rebuild that is being merged, part by part.';
comment on column checkpoint.rebuild_by is 'The sequence of the definitions by which the rebuild that is due was asked for.';

create table parked_objects (
  source text collate "C" not null,
  kind text collate "C" not null,
  id text collate "C" not null,
  first bigint not null,
  last bigint not null,
  folded bigint not null default 0,
  revised bigint not null default 0,
  told_through bigint not null default 0,
  since timestamptz not null default now(),
  failure text,
  primary key (source, kind, id)
);
comment on table parked_objects is 'Internal. Objects whose aggregates are slow, and whose rows may be behind the checkpoint.';
comment on column parked_objects.first is 'The first record that the rows may lack.';
comment on column parked_objects.last is 'The last record that has added to its facts, or changed them.';
comment on column parked_objects.folded is 'The record through which its rows are right.';
comment on column parked_objects.revised is 'The last command that has changed its facts.';
comment on column parked_objects.told_through is 'Services were told of the records up to here before the tables were lost.';
comment on column parked_objects.since is 'Since when its rows have waited.';
comment on column parked_objects.failure is 'Why Postgres refuses its rows.';

comment on table held_changes is 'Internal. Changes of parked aggregates, which wait for a record to put them on the feed.';
-- Their rows' later changes must not overtake them.
insert into parked_objects (source, kind, id, first, last, folded)
select source, kind, entity_id, max(version) + 1, max(version), max(version) from held_changes group by 1, 2, 3;

-- Or retention would read, once a minute, every event that came since the last vacuum.
alter index if exists events_received_at_idx set (autosummarize = on);
