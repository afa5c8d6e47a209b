//! What `migrate` sets up for analysts.

use sqlx::{AssertSqlSafe, query, query_scalar, raw_sql};

use crate::{Database, Error};

impl Database {
    /// The zone in which the views count days and months.
    pub async fn set_time_zone(&self, name: &str) -> Result<(), Error> {
        // By name only: Postgres would take `+02:00` too, and read it as west of Greenwich.
        let sql =
            "update $schema.report_settings set time_zone = name from pg_timezone_names where lower(name) = lower($1)";
        let updated = query(self.schema.sql(sql)).bind(name).execute(&self.pool).await?;
        if updated.rows_affected() == 0 { Err(Error::UnknownTimeZone) } else { Ok(()) }
    }

    /// The roles that [`Database::grant_read`] has let in.
    pub async fn readers(&self) -> Result<Vec<String>, Error> {
        let sql = "
            select to_json(rolname) from pg_roles where oid in (
              select grantee from pg_default_acl, aclexplode(defaclacl)
              where defaclnamespace = to_regnamespace('$schema') and defaclobjtype = 'r' and privilege_type = 'SELECT')";
        self.all(self.select(sql)).await
    }

    /// Lets `role` read every table and view, also those of later migrations.
    pub async fn grant_read(&self, role: &str) -> Result<(), Error> {
        let sql = "
            select format('
              grant usage on schema %1$I to %2$I;
              grant select on all tables in schema %1$I to %2$I;
              alter default privileges in schema %1$I grant select on tables to %2$I', $1::text, rolname)
            from pg_roles where rolname = $2";
        let grants: Option<String> =
            query_scalar(sql).bind(self.schema.to_string()).bind(role).fetch_optional(&self.pool).await?;
        raw_sql(AssertSqlSafe(grants.ok_or(Error::UnknownRole)?)).execute(&self.pool).await?;
        Ok(())
    }
}
