-- An empty database is filled in bulk.

alter table checkpoint add column loaded bigint, add column failed_loads integer not null default 0;
comment on column checkpoint.loaded is 'Null, except while an empty database is filled in bulk. Then it says how far that has come, in records, and the tables are incomplete.';
comment on column checkpoint.failed_loads is 'How often filling it in bulk was cut short or given up.';
