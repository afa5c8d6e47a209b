create table dismissed_letters (like dead_letters including indexes);
comment on table dismissed_letters is 'Internal. The letters on events that a person has dismissed, and may reopen.';

create table traffic (
  hour timestamptz not null,
  source text collate "C" not null,
  events bigint not null,
  late bigint not null,
  failed bigint not null,
  last_at timestamptz not null,
  primary key (source, hour)
);
create index on traffic (hour);
comment on table traffic is 'Internal. Each source''s events by the hour of arrival, for two weeks.';

create table traffic_counted (through bigint not null);
insert into traffic_counted values (0);
comment on table traffic_counted is 'Internal. The last record of the log that traffic includes.';
