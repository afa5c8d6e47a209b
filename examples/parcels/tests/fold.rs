use std::{error::Error, fs::File, process::Command};

use hookfold_core::{Fold, check_any_order};
use serde_json::{Value, json};

const EVENTS: &str = include_str!("../events.jsonl");

#[test]
fn any_order_and_any_repeats_give_the_same_rows() -> Result<(), Box<dyn Error>> {
    let bodies = Vec::from_iter(EVENTS.lines());
    Ok(check_any_order(&parcels::catalog()?, "courier", &bodies)?)
}

#[test]
fn a_parcel_is_announced_once_and_an_impossible_scan_is_rejected() -> Result<(), Box<dyn Error>> {
    let mut fold = Fold::new(&parcels::catalog()?, "courier")?;
    let mut announced = Vec::new();
    for body in EVENTS.lines() {
        announced.extend(fold.apply(body)?.into_iter().flat_map(|change| change.first_reached));
    }
    assert_eq!(announced, ["in_transit", "delivered", "labelled", "returned"]);

    let rejections = fold.finish().rejections;
    let named = Vec::from_iter(rejections.iter().map(|(event, rejection)| (event.as_str(), rejection.name())));
    assert_eq!(named, [("scan-5", "parcel_already_returned")]);
    Ok(())
}

#[test]
fn the_program_folds_a_file() -> Result<(), Box<dyn Error>> {
    let output = Command::new(env!("CARGO_BIN_EXE_fold-parcels")).stdin(File::open("events.jsonl")?).output()?;
    let mut rows = Vec::new();
    for line in String::from_utf8(output.stdout)?.lines() {
        let row: Value = serde_json::from_str(line)?;
        rows.push(json!([row["id"], row["state"], row["reference"], row["postage"], row["exponent"], row["doubt"]]));
    }
    let expected = json!([
        ["PX1", "delivered", "order-1001", 690, 2, null],
        ["PX2", "returned", "order-1002", 450, 2, "impossible_step"]
    ]);
    assert_eq!(json!(rows), expected);
    Ok(())
}
