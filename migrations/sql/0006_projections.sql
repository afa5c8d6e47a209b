-- Users' own projections. `migrate` makes their tables from their definitions.

create table projections (
  name text collate "C" primary key,
  definition json,
  is_filled boolean not null default false
);
comment on table projections is 'The tables that were made for the projections in the configuration.';
comment on column projections.name is 'The name of the table, and its kind.';
comment on column projections.definition is 'What the engine folds it by. Null until an engine has taken it up.';
comment on column projections.is_filled is 'False while it lacks older events. hookfold rebuild --only adds them.';

-- Each projection numbers its own facts of an event, so that it can be rebuilt without the others. `kind` is in no
-- index, since a plan that was made for an empty table would read all of that index to find one object.
alter table facts drop constraint facts_pkey, replica identity full;
create index on facts (sequence);

comment on column transitions.kind is 'A built-in kind, such as payment, or the name of a projection.';
comment on column changes.kind is 'A built-in kind, such as payment, or the name of a projection.';
