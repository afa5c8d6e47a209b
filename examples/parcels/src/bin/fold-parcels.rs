//! Folds the courier's events on stdin, one a line, and prints the rows. It needs no server.

use std::{error::Error, io};

use hookfold_core::Fold;

fn main() -> Result<(), Box<dyn Error>> {
    let mut fold = Fold::new(&parcels::catalog()?, "courier")?;
    for line in io::stdin().lines() {
        fold.apply(line?)?;
    }
    for row in fold.finish().rows {
        println!("{}", serde_json::to_string(&row.columns())?);
    }
    Ok(())
}
