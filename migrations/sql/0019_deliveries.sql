-- What each destination was sent, and what it answered.

create table push_attempts (
  version bigint not null,
  started_at timestamptz not null,
  ordinal integer not null,
  milliseconds integer not null,
  status smallint,
  destination text collate "C" not null,
  failure text,
  answer text
);
-- It has no key, and a publication of the whole schema would otherwise forbid pruning it.
alter table push_attempts replica identity full;
create index on push_attempts (version);
create index on push_attempts (destination, started_at);
comment on table push_attempts is 'Internal. The latest requests to each destination about each change or forwarded event.';

-- For the changes of one row.
create index on changes (entity_id);

alter table dead_letters add column entity_kind text, add column entity_id text, add column reference text;
alter table dismissed_letters add column entity_kind text, add column entity_id text, add column reference text;
comment on column dead_letters.entity_kind is 'For a push, the kind of the row that it is about.';
comment on column dead_letters.entity_id is 'For a push, the id of that row.';
comment on column dead_letters.reference is 'For a push, your order id on that row.';

-- For the console's search.
create index on payouts (bank_reference) where bank_reference is not null;

comment on table traffic is 'Internal. Each source''s events by the hour of arrival, for its last two weeks.';
