-- For analysts: money and recurring revenue over time. For audits: what operators did.

create table movements (
  source text collate "C" not null,
  payment_id text collate "C" not null,
  position integer not null,
  kind text not null,
  amount bigint not null,
  currency text,
  exponent smallint,
  moved_at timestamptz not null,
  livemode boolean,
  object_id text collate "C",
  primary key (payment_id, source, position)
);
create index on movements (moved_at);
comment on table movements is 'Money by the time it moved. Fees and payouts are absent.';
comment on column movements.source is 'The payment''s source.';
comment on column movements.payment_id is 'Its row in payments.';
comment on column movements.position is 'The place among the payment''s movements, from 1.';
comment on column movements.kind is 'capture, refund, refund_reversal, dispute_withdrawal or dispute_reinstatement.';
comment on column movements.amount is 'In minor units. Positive towards the merchant.';
comment on column movements.currency is 'ISO 4217 code, in upper case.';
comment on column movements.exponent is 'The provider''s decimals for the currency: amount / 10 ^ exponent is in whole units.';
comment on column movements.moved_at is 'The provider''s time. A capture that no event dates is as old as its payment.';
comment on column movements.livemode is 'False for the provider''s test mode.';
comment on column movements.object_id is 'The refund or the dispute, if it is known by id.';

create table subscription_history (
  source text collate "C" not null,
  subscription_id text collate "C" not null,
  position integer not null,
  state text,
  monthly_amount bigint,
  since timestamptz not null,
  event_id text collate "C" not null,
  primary key (subscription_id, source, position)
);
comment on table subscription_history is 'A row for each change of a subscription''s state or monthly_amount, in true order.';
comment on column subscription_history.source is 'The subscription''s source.';
comment on column subscription_history.subscription_id is 'Its row in subscriptions, which has the currency.';
comment on column subscription_history.position is 'The place in its history, from 1.';
comment on column subscription_history.state is 'Its state from then on.';
comment on column subscription_history.monthly_amount is 'Minor units a month from then on.';
comment on column subscription_history.since is 'The provider''s time for the event.';
comment on column subscription_history.event_id is 'The event that showed it.';

create table commands (
  sequence bigint primary key,
  command text not null,
  recorded_at timestamptz not null,
  result jsonb not null
);
comment on table commands is 'Operators'' commands that have taken effect in this database.';
comment on column commands.sequence is 'Where the command is in the log. Its corrections have this version.';
comment on column commands.command is 'replay, merge (the end of a rebuild), retry, dismiss or erase.';
comment on column commands.recorded_at is 'When it was given.';
comment on column commands.result is 'Counts of the rows that it changed, by table.';

create table erasures (
  source text collate "C" not null,
  id text collate "C" not null,
  sequence bigint not null,
  erased_at timestamptz not null,
  primary key (source, id)
);
comment on table erasures is 'The customers and objects whose personal data is erased, now and in any later event.';
comment on column erasures.source is 'The source in hookfold''s configuration.';
comment on column erasures.id is 'The provider''s id for the customer or the object.';
comment on column erasures.sequence is 'Its row in commands.';
comment on column erasures.erased_at is 'When the command was given.';

create table report_settings (
  only_row boolean primary key default true check (only_row),
  time_zone text not null default 'UTC'
);
insert into report_settings default values;
comment on table report_settings is 'Internal. Set by hookfold migrate, from reports.time_zone.';

create view money_by_day as
select
  (moved_at at time zone time_zone)::date as day, time_zone, currency, exponent,
  coalesce(sum(amount) filter (where kind = 'capture'), 0) as captured,
  coalesce(-sum(amount) filter (where kind in ('refund', 'refund_reversal')), 0) as refunded,
  coalesce(-sum(amount) filter (where kind in ('dispute_withdrawal', 'dispute_reinstatement')), 0) as disputed,
  sum(amount) as net
from movements, report_settings
where livemode is not false
group by 1, 2, 3, 4;
comment on view money_by_day is 'Live money by day and currency, in minor units. net = captured - refunded - disputed.';

create view mrr_by_month as
with closing as (
  select distinct on (h.source, subscription_id, month)
    h.source, subscription_id, date_trunc('month', since at time zone time_zone) as month, currency, exponent,
    case when h.state in ('active', 'past_due') then coalesce(h.monthly_amount, 0) else 0 end::numeric as amount
  from subscription_history h join subscriptions s on (s.source, s.id) = (h.source, subscription_id), report_settings
  where livemode is not false and currency is not null
  order by h.source, subscription_id, month, position desc
), moves as (
  select *, lag(amount, 1, 0::numeric) over (partition by source, subscription_id order by month) as was from closing
), months as (
  select currency, exponent, time_zone,
    generate_series(min(month), greatest(max(month), now() at time zone time_zone), '1 month') as month
  from moves, report_settings group by currency, exponent, time_zone
)
select
  month::date, time_zone, currency, exponent,
  sum(sum(amount - was)) over so_far as mrr,
  (sum(sum(sign(amount) - sign(was))) over so_far)::bigint as subscriptions,
  coalesce(sum(amount) filter (where was = 0), 0) as new_mrr,
  coalesce(sum(amount - was) filter (where was > 0 and amount > 0), 0) as expansion_mrr,
  coalesce(sum(was) filter (where amount = 0), 0) as churned_mrr,
  count(*) filter (where was > 0 and amount = 0) as churned_subscriptions
from months left join moves using (currency, exponent, month)
group by months.month, time_zone, currency, exponent
window so_far as (partition by currency, exponent order by months.month);
comment on view mrr_by_month is
  'Live active and past_due subscriptions at each month''s end, in minor units, and the change from the month before.';

create view rows_in_doubt as
select * from (
  select 'payment' as kind, source, id, state, provider_status, reference, updated_at, livemode from payments where in_doubt
  union all select 'refund', source, id, state, provider_status, reference, updated_at, livemode from refunds where in_doubt
  union all select 'dispute', source, id, state, provider_status, reference, updated_at, livemode from disputes where in_doubt
  union all select 'subscription', source, id, state, provider_status, reference, updated_at, livemode from subscriptions where in_doubt
  union all select 'invoice', source, id, state, provider_status, reference, updated_at, livemode from invoices where in_doubt
  union all select 'checkout', source, id, state, provider_status, reference, updated_at, livemode from checkouts where in_doubt
) as doubtful
where livemode is not false;
comment on view rows_in_doubt is 'Live rows to check at the provider. hookfold show says why.';

do $$
declare
    it record;
begin
    for it in
        select table_name, name, about from information_schema.columns join (values
            ('day', 'In time_zone.'),
            ('month', 'Its first day, in time_zone.'),
            ('time_zone', 'reports.time_zone in hookfold''s configuration.'),
            ('currency', 'ISO 4217 code, in upper case.'),
            ('exponent', 'An amount / 10 ^ exponent is in whole units.'),
            ('captured', 'What was taken.'),
            ('refunded', 'Refunds, less those that failed on this day.'),
            ('disputed', 'What disputes took, less what they gave back on this day.'),
            ('net', 'captured - refunded - disputed.'),
            ('mrr', 'The monthly amounts of active and past_due subscriptions at the month''s end.'),
            ('subscriptions', 'How many of them have an amount.'),
            ('new_mrr', 'From subscriptions that had none a month before.'),
            ('expansion_mrr', 'Upgrades less downgrades.'),
            ('churned_mrr', 'What subscriptions that now have none had a month before.'),
            ('churned_subscriptions', 'How many those are.'),
            ('kind', 'payment, refund, dispute, subscription, invoice or checkout.')
        ) as described (name, about) on column_name = name
        where table_schema = current_schema and table_name in ('money_by_day', 'mrr_by_month', 'rows_in_doubt')
        union all
        select 'rows_in_doubt', name, 'As in the entity''s table.'
        from unnest(array['source', 'id', 'state', 'provider_status', 'reference', 'updated_at', 'livemode']) as name
    loop
        execute format('comment on column %I.%I is %L', it.table_name, it.name, it.about);
    end loop;
end $$;
