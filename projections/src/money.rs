//! The reports on money. Each reads a view, and gives its amounts in whole units.

use std::fmt;

use chrono::NaiveDate;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use sqlx::PgPool;
use tokio::{runtime::Handle, sync::OwnedSemaphorePermit};

use crate::{Database, Error, select::JsonQuery};

/// These statements read whole tables once. Compiling them would take longer than running them.
const BEGIN: &str = "begin read only; set local jit = off; set local work_mem = '128MB'";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Report {
    MoneyByDay,
    /// As `MoneyByDay`, and much quicker, since it has no fees.
    NetByDay,
    MoneyByMonth,
    Mrr,
    Payouts,
    Recovery,
    Movements,
}

/// What a report covers. A report by month has each month that the days touch.
#[derive(Debug, Clone, Default)]
pub struct ReportScope {
    pub first_day: Option<NaiveDate>,
    pub last_day: Option<NaiveDate>,
    pub source: Option<String>,
    /// An empty one means no connected account.
    pub account: Option<String>,
    /// Only for [`Report::Payouts`].
    pub payout_id: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellType {
    /// A day, a month or a time.
    Date,
    Text,
    /// A decimal number in whole units of the row's currency.
    Money,
    Count,
    Boolean,
}

#[derive(Debug)]
pub struct ReportTable {
    pub columns: Vec<(&'static str, CellType)>,
    /// `None` is unknown.
    pub rows: Vec<Vec<Option<String>>>,
}

/// How many rows have moved money, or bill it, in an amount that is unknown.
#[derive(Debug, Default, serde::Deserialize)]
pub struct Uncounted {
    pub payments: u64,
    pub refunds: u64,
    pub disputes: u64,
    pub subscriptions: u64,
}

/// A comment by which one query is found again.
pub(crate) struct Tag(u128);

impl Tag {
    pub fn new() -> Self {
        Self(rand::random())
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/* report {:032x} */", self.0)
    }
}

/// Cancels a report's query if no one waits for it any more. Postgres would carry on by itself.
struct UnderWay(Option<(PgPool, Tag, Option<OwnedSemaphorePermit>)>);

impl Drop for UnderWay {
    fn drop(&mut self) {
        let Some(((pool, tag, place), runtime)) = self.0.take().zip(Handle::try_current().ok()) else { return };
        runtime.spawn(async move {
            // By its text and not by its process, which a pooler may have given to someone else by now.
            let sql = "select pg_cancel_backend(pid) from pg_stat_activity
                where state = 'active' and starts_with(query, $1)";
            sqlx::query(sql).bind(tag.to_string()).execute(&pool).await.ok();
            drop(place);
        });
    }
}

impl ReportTable {
    pub const MAX_ROWS: usize = 500_000;

    pub fn cell<'a>(&self, row: &'a [Option<String>], column: &str) -> Option<&'a str> {
        row.get(self.columns.iter().position(|(name, _)| *name == column)?)?.as_deref()
    }
}

impl Report {
    /// The first is its day or month.
    fn columns(self) -> Vec<(&'static str, CellType)> {
        use CellType::{Boolean, Count, Date, Money, Text};
        let money = [(Money, "captured refunded disputed net fees known_fees"), (Count, "payments_without_fee")];
        let (period, own): (_, &[_]) = match self {
            Self::MoneyByDay => ("day", &money),
            Self::NetByDay => ("day", &[(Money, "net")]),
            Self::MoneyByMonth => ("month", &money),
            Self::Mrr => (
                "month",
                &[
                    (Money, "mrr"),
                    (Count, "subscriptions"),
                    (Money, "new_mrr expansion_mrr contraction_mrr churned_mrr reactivated_mrr known_mrr"),
                    (Count, "unknown_subscriptions"),
                ],
            ),
            Self::Payouts => (
                "day",
                &[
                    (Text, "id state reference bank_reference"),
                    (Money, "amount gross fees difference"),
                    (Count, "entries"),
                    (Boolean, "adds_up"),
                ],
            ),
            Self::Recovery => (
                "month",
                &[(Count, "failed_invoices recovered_invoices"), (Money, "failed recovered outstanding lost")],
            ),
            Self::Movements => {
                ("day", &[(Text, "payment_id kind object_id reference"), (Money, "amount"), (Date, "received_at")])
            }
        };
        let groups = [(Date, period), (Text, "source account currency")].into_iter().chain(own.iter().copied());
        groups.flat_map(|(cell_type, names)| names.split(' ').map(move |name| (name, cell_type))).collect()
    }

    /// `$1` and `$2` are the first day and the last.
    fn rows(self) -> &'static str {
        match self {
            Self::MoneyByDay => "select * from $schema.money_by_account where day between $1 and $2",
            Self::NetByDay => {
                "select day, source, account, currency, exponent, sum(amount) as net
                 from $schema.movements m, $schema.report_settings,
                   lateral (select (moved_at at time zone time_zone)::date as day) as dated
                 where moved_at between $1 - 1 and $2 + 2 and day between $1 and $2 and livemode is not false
                   and not exists (
                     select from $schema.payments p
                     where (p.source, p.id) = (m.source, m.payment_id) and source_transfer_id is not null)
                 group by 1, 2, 3, 4, 5"
            }
            Self::MoneyByMonth => {
                "select *,
                   case when sum(payments_without_fee) over (partition by month, source, account) = 0 then known_fees end as fees
                 from (
                   select to_char(day, 'YYYY-MM') as month, source, account, currency, exponent,
                     sum(captured) as captured, sum(refunded) as refunded, sum(disputed) as disputed, sum(net) as net,
                     sum(known_fees) as known_fees, sum(payments_without_fee) as payments_without_fee
                   from $schema.money_by_account where day between $1 and $2 group by 1, 2, 3, 4, 5) as months"
            }
            Self::Mrr => "select * from $schema.billed_mrr_by_month where month between date_trunc('month', $1::timestamp) and $2",
            Self::Payouts => "select * from $schema.payout_checks where day between $1 and $2 and id = coalesce($5, id)",
            Self::Recovery => {
                "select * from $schema.recovery_by_month where month between date_trunc('month', $1::timestamp) and $2"
            }
            Self::Movements => {
                "select day, m.source, m.account, m.currency, m.exponent, payment_id, kind, object_id, reference, m.amount,
                   to_char(received_at at time zone time_zone, 'YYYY-MM-DD HH24:MI:SS') as received_at
                 from $schema.movements m left join $schema.payments p on (p.source, p.id) = (m.source, payment_id),
                   $schema.report_settings, lateral (select (moved_at at time zone time_zone)::date as day) as dated
                 where day between $1 and $2 and m.livemode is not false and source_transfer_id is null"
            }
        }
    }
}

impl Database {
    /// Live rows only, in the order of their columns. Fails if there are more than [`ReportTable::MAX_ROWS`].
    pub async fn report(&self, report: Report, scope: &ReportScope) -> Result<ReportTable, Error> {
        let columns = report.columns();
        let as_text = |(name, cell_type): &(&str, CellType)| match cell_type {
            CellType::Money => format!("round({name} * 0.1 ^ exponent::numeric, exponent)::text"),
            CellType::Date if *name == "month" => format!("left(to_json({name}) #>> '{{}}', 7)"),
            CellType::Date => format!("to_json({name}) #>> '{{}}'"),
            _ => format!("{name}::text"),
        };
        let tag = Tag::new();
        let sql = format!(
            "{tag} select to_json(array[{cells}]) from ({rows}) it
             where source = coalesce($3, source) and coalesce(account, '') = coalesce($4, account, '')
             order by {order} limit {limit}",
            cells = columns.iter().map(as_text).join(", "),
            rows = report.rows(),
            order = columns.iter().take(6).map(|(name, _)| format!("{name} nulls first")).join(", "),
            limit = ReportTable::MAX_ROWS + 1,
        );
        // hookfold keeps no time outside these years.
        let [earliest, latest] = [1969, 10_000].map(|year| NaiveDate::from_yo_opt(year, 365));
        let query = self.select(&sql).bind(scope.first_day.or(earliest)).bind(scope.last_day.or(latest));
        let query = query.bind(&scope.source).bind(&scope.account).bind(&scope.payout_id);
        let rows = self.all_as_report(tag, query).await?;
        if rows.len() > ReportTable::MAX_ROWS {
            return Err(Error::ReportTooLong(ReportTable::MAX_ROWS));
        }
        Ok(ReportTable { columns, rows })
    }

    /// For a query that begins with `tag`. Only a few run at once, so that the API keeps its connections.
    pub(crate) async fn all_as_report<T>(&self, tag: Tag, query: JsonQuery<'_, T>) -> Result<Vec<T>, Error>
    where
        T: DeserializeOwned + Send + Unpin + 'static,
    {
        let place = self.reports.clone().acquire_owned().await.ok();
        let mut under_way = UnderWay(Some((self.pool.clone(), tag, place)));
        let rows = self.all_within(BEGIN, query).await;
        under_way.0 = None;
        rows
    }

    /// The zone in which reports count days, and the day there.
    pub async fn zone_and_today(&self) -> Result<(String, NaiveDate), Error> {
        let sql =
            "select json_build_array(time_zone, (now() at time zone time_zone)::date) from $schema.report_settings";
        self.all(self.select(sql)).await?.pop().ok_or(Error::NotMigrated)
    }

    /// The live rows that no figure counts, in one source or in all.
    pub async fn uncounted(&self, source: Option<&str>) -> Result<Uncounted, Error> {
        let count = |table, condition: String| {
            format!(
                "(select count(*) from $schema.{table} it where livemode is not false and source = coalesce($1, source) and {condition})"
            )
        };
        let has_no_movement =
            "not exists (select from $schema.movements where (source, payment_id) = (it.source, 'refund:' || it.id))";
        let tag = Tag::new();
        let sql = format!(
            "{tag} select json_build_object('payments', {}, 'refunds', {}, 'disputes', {}, 'subscriptions', {})",
            count("payments", "amount_captured is null".into()),
            count("refunds", format!("state in ('pending', 'succeeded') and (amount is null or payment_id is null and {has_no_movement})")),
            count("disputes", "state = 'lost' and amount is null and amount_lost is null".into()),
            count(
                "subscriptions",
                "state in ('active', 'past_due') and currency is null and not exists (
                   select from $schema.invoices where (source, subscription_id) = (it.source, it.id) and currency is not null)".into()
            ),
        );
        self.all_as_report(tag, self.select(&sql).bind(source)).await?.pop().ok_or(Error::NotMigrated)
    }
}
