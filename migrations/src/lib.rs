//! The schema, as SQL files that name no schema: the caller sets `search_path`.
//!
//! Invariant: a released migration never changes. A new one leaves the previous release working, or says in
//! `needs_version` that it does not, and that release then refuses the schema.

pub struct Migration {
    pub version: i32,
    pub name: &'static str,
    /// A binary must know this version to use a schema that has this migration.
    pub needs_version: i32,
    pub sql: &'static str,
}

pub const ALL: &[Migration] = &[
    Migration { version: 1, name: "entities", needs_version: 1, sql: include_str!("../sql/0001_entities.sql") },
    Migration { version: 2, name: "engine", needs_version: 2, sql: include_str!("../sql/0002_engine.sql") },
    Migration { version: 3, name: "history", needs_version: 3, sql: include_str!("../sql/0003_history.sql") },
    Migration { version: 4, name: "safety", needs_version: 4, sql: include_str!("../sql/0004_safety.sql") },
    Migration { version: 5, name: "meaning", needs_version: 4, sql: include_str!("../sql/0005_meaning.sql") },
    Migration { version: 6, name: "projections", needs_version: 6, sql: include_str!("../sql/0006_projections.sql") },
    Migration { version: 7, name: "services", needs_version: 6, sql: include_str!("../sql/0007_services.sql") },
    Migration { version: 8, name: "on_call", needs_version: 6, sql: include_str!("../sql/0008_on_call.sql") },
    Migration { version: 9, name: "money", needs_version: 9, sql: include_str!("../sql/0009_money.sql") },
    Migration { version: 10, name: "reports", needs_version: 9, sql: include_str!("../sql/0010_reports.sql") },
    Migration { version: 11, name: "defaults", needs_version: 11, sql: include_str!("../sql/0011_defaults.sql") },
    Migration { version: 12, name: "amounts", needs_version: 12, sql: include_str!("../sql/0012_amounts.sql") },
    Migration { version: 13, name: "isolation", needs_version: 13, sql: include_str!("../sql/0013_isolation.sql") },
    Migration { version: 14, name: "billing", needs_version: 14, sql: include_str!("../sql/0014_billing.sql") },
    Migration { version: 15, name: "derived", needs_version: 15, sql: include_str!("../sql/0015_derived.sql") },
    Migration { version: 16, name: "overdue", needs_version: 16, sql: include_str!("../sql/0016_overdue.sql") },
    Migration { version: 17, name: "bulk", needs_version: 17, sql: include_str!("../sql/0017_bulk.sql") },
    Migration {
        version: 18,
        name: "row_versions",
        needs_version: 18,
        sql: include_str!("../sql/0018_row_versions.sql"),
    },
    Migration { version: 19, name: "deliveries", needs_version: 19, sql: include_str!("../sql/0019_deliveries.sql") },
];

/// The migration that has brought users' own tables, whose names a later one may need.
pub const PROJECTIONS: i32 = 6;

/// The migration that has brought `row_version`, which a user's own table may have had as a field.
pub const ROW_VERSIONS: i32 = 18;

/// The migration that last changed the rules of billed MRR. An older schema has its MRR worked out anew.
pub const BILLING_RULES: i32 = 14;

/// Each view's name and file. Unlike a migration, a file may change. It only ever adds columns, at the end, so that
/// `create or replace` leaves users' own views on it standing.
pub const VIEWS: &[(&str, &str)] = &[
    ("billed_amounts", include_str!("../views/billed_amounts.sql")),
    ("billed_mrr_by_month", include_str!("../views/billed_mrr_by_month.sql")),
    ("money_by_account", include_str!("../views/money_by_account.sql")),
    ("money_by_day", include_str!("../views/money_by_day.sql")),
    ("mrr_by_month", include_str!("../views/mrr_by_month.sql")),
    ("overdue_rows", include_str!("../views/overdue_rows.sql")),
    ("payout_checks", include_str!("../views/payout_checks.sql")),
    ("recovery_by_month", include_str!("../views/recovery_by_month.sql")),
    ("rows_in_doubt", include_str!("../views/rows_in_doubt.sql")),
];
