-- An empty database is filled in bulk.

alter table checkpoint add column loaded bigint;
comment on column checkpoint.loaded is 'Null, except while an empty database is filled in bulk. Then it says how far that has come, in records, and the tables are incomplete.';
