-- Indexes for what services ask.

-- A subscription is looked up by its user at each sign-in. The busier tables are spared the cost of such an index.
create index on subscriptions using gin (metadata jsonb_path_ops) where metadata is not null;

create index on payments (account, source, id) where account is not null;
create index on refunds (account, source, id) where account is not null;
create index on disputes (account, source, id) where account is not null;
create index on subscriptions (account, source, id) where account is not null;
create index on invoices (account, source, id) where account is not null;
create index on checkouts (account, source, id) where account is not null;

create index on changes using brin (recorded_at);
