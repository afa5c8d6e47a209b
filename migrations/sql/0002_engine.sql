-- What the engine keeps beside the entities: what it has read, and what it has told.

create table events (
  source text collate "C" not null,
  event_id text collate "C" not null,
  type text,
  sequence bigint not null unique,
  occurred_at timestamptz,
  received_at timestamptz not null,
  outcome text not null,
  reason text,
  arrived_late boolean not null,
  primary key (event_id, source)
);
create index on events using brin (received_at);
comment on table events is 'One row for each distinct event, whatever became of it.';
comment on column events.source is 'The source in hookfold''s configuration.';
comment on column events.event_id is 'The provider''s id for the event, or the SHA-256 of a body that has none.';
comment on column events.type is 'The provider''s name for the type of event.';
comment on column events.sequence is 'Where its first copy is in the log.';
comment on column events.occurred_at is 'The provider''s time for the event.';
comment on column events.received_at is 'When its first copy arrived.';
comment on column events.outcome is 'applied, late (took its true place before a newer one), rejected (impossible), ignored or dead.';
comment on column events.reason is 'Why it is rejected, ignored or dead.';
comment on column events.arrived_late is 'It arrived after a newer event, even if it is rejected now.';

create table transitions (
  source text collate "C" not null,
  kind text collate "C" not null,
  id text collate "C" not null,
  position integer not null,
  state text not null,
  occurred_at timestamptz not null,
  event_id text collate "C" not null,
  primary key (id, source, kind, position)
);
comment on table transitions is 'Each entity''s states in their true order. A late event rewrites them.';
comment on column transitions.source is 'The entity''s source.';
comment on column transitions.kind is 'payment, refund, dispute, subscription, invoice or checkout.';
comment on column transitions.id is 'The entity''s id.';
comment on column transitions.position is 'The place in the entity''s history, from 1.';
comment on column transitions.state is 'The state that was entered.';
comment on column transitions.occurred_at is 'The provider''s time for the event.';
comment on column transitions.event_id is 'The event that showed the state.';

create table changes (
  version bigint not null,
  ordinal integer not null,
  source text collate "C" not null,
  kind text collate "C" not null,
  entity_id text collate "C" not null,
  state text,
  first_reached text[] not null,
  retracted text[] not null,
  correction boolean not null,
  event_id text,
  "row" jsonb,
  previous jsonb,
  recorded_at timestamptz not null,
  traceparent text,
  primary key (version, ordinal)
);
comment on table changes is 'The outbox: what services are told, in order.';
comment on column changes.version is 'The sequence of the log record that caused the change.';
comment on column changes.ordinal is 'The place among the changes of that record, from 1.';
comment on column changes.source is 'The entity''s source.';
comment on column changes.kind is 'payment, refund, dispute, subscription, invoice or checkout.';
comment on column changes.entity_id is 'The entity''s id.';
comment on column changes.state is 'The state after the change.';
comment on column changes.first_reached is 'States that were never announced for this entity before.';
comment on column changes.retracted is 'States that were announced, and that have been overturned.';
comment on column changes.correction is 'A rebuild or a replay made the change, and no new event.';
comment on column changes.event_id is 'The event that caused it. Null for a correction.';
comment on column changes."row" is 'The row after the change, without personal data. Null if it was removed.';
comment on column changes.previous is 'The old values of the changed columns. Null if the row is new.';
comment on column changes.recorded_at is 'When the log record arrived.';
comment on column changes.traceparent is 'The W3C trace context of that record, if it was traced.';

create table changes_pruned (
  only_row boolean primary key default true check (only_row),
  version bigint not null default 0,
  ordinal integer not null default 0
);
insert into changes_pruned default values;
comment on table changes_pruned is 'Internal. The newest change that retention has removed.';

create table dead_letters (
  id text collate "C" primary key,
  kind text not null,
  state text not null,
  source text collate "C" not null,
  event_id text collate "C",
  sequence bigint not null,
  destination text,
  reason text not null,
  created_at timestamptz not null
);
create index on dead_letters (sequence, id);
comment on table dead_letters is 'What needs a person. Rejected events are not here.';
comment on column dead_letters.id is 'What the dead-letters command calls it.';
comment on column dead_letters.kind is 'event: it could not be understood. push: a destination would not take a change. fetch: the provider would not answer. command: it had no effect.';
comment on column dead_letters.state is 'open; or for a moment retrying or dismissing. A letter that is resolved or dismissed is removed.';
comment on column dead_letters.source is 'The source of the event.';
comment on column dead_letters.event_id is 'Its row in events.';
comment on column dead_letters.sequence is 'Where the event is in the log.';
comment on column dead_letters.destination is 'For a push, the destination in hookfold''s configuration.';
comment on column dead_letters.reason is 'What was wrong. It never quotes the payload.';
comment on column dead_letters.created_at is 'When the event arrived, or the last attempt failed.';

create table fetches (
  id text collate "C" primary key,
  source text collate "C" not null,
  resource text not null,
  object_id text not null,
  account text,
  sequence bigint not null,
  event_id text not null,
  fresh_after timestamptz not null,
  due_at timestamptz,
  attempts integer not null
);
create index on fetches (source, due_at);
comment on table fetches is 'Internal. The objects that the provider is still to be asked for. One with no due_at is a dead letter.';

create table facts (
  sequence bigint not null,
  position integer not null,
  source text collate "C" not null,
  event_id text collate "C" not null,
  kind text collate "C" not null,
  object_id text collate "C" not null,
  parent_id text collate "C",
  format smallint not null,
  fact text not null,
  primary key (sequence, position)
);
create index on facts (object_id);
create index on facts (parent_id) where parent_id is not null;
comment on table facts is 'Internal. What each event said about each object: the input of the fold.';

create table milestones (
  source text collate "C" not null,
  kind text collate "C" not null,
  id text collate "C" not null,
  reached text[] not null,
  announced text[] not null,
  retracted text[] not null,
  primary key (id, source, kind)
);
comment on table milestones is 'Internal. The states that an entity has reached, and those that services were told of.';

create table checkpoint (
  only_row boolean primary key default true check (only_row),
  sequence bigint not null default 0,
  fingerprint text not null default '',
  holder text,
  held_until timestamptz,
  began_at bigint,
  is_copy boolean not null default false
);
insert into checkpoint default values;
comment on table checkpoint is 'The last log record that the tables reflect, and the engine that may write.';
comment on column checkpoint.sequence is 'Every record up to this one is in the tables.';
comment on column checkpoint.fingerprint is 'Identifies that record, so that another log is not taken for this one.';
comment on column checkpoint.holder is 'The active engine.';
comment on column checkpoint.held_until is 'When a standby may take over, unless the holder renews.';
comment on column checkpoint.began_at is 'Where the log ended when these tables were first filled. Replays up to there have nothing to heal.';
comment on column checkpoint.is_copy is 'A rebuild made this schema, and may empty it. No engine runs on it.';
