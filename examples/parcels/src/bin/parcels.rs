//! All of hookfold, with parcels.

use std::process::ExitCode;

use hookfold_core::InvalidCatalog;

fn main() -> Result<ExitCode, InvalidCatalog> {
    Ok(hookfold::main(parcels::catalog()?))
}
