//! `hookfold migrate`

use anyhow::Result;

use crate::{config::Config, output::say};

pub async fn run(config: &Config) -> Result<()> {
    let applied = migrate(config).await?;
    for name in &applied {
        say!("Applied migration: {name}")?;
    }
    Ok(say!("The streams and the schema {} are up to date.", config.postgres.schema)?)
}

pub async fn migrate(config: &Config) -> Result<Vec<&'static str>> {
    let database = config.database()?;
    config.log().await?.migrate(&config.stream_settings()).await?;
    Ok(database.migrate().await?)
}
