//! A kind that is described at run time goes through the same fold as the built-in ones.

use hookfold_machines::{
    Kind, Rejection,
    kind::{ColumnType, Declaration, DeclaredColumn, InvalidDeclaration},
};
use serde_json::json;

use crate::{
    facts::{Event, image, loaded, schema_of, step},
    incremental::assert_agrees_with_whole_fold,
    random,
};

fn parcels() -> Kind {
    let declaration = Declaration::new("parcels")
        .column(DeclaredColumn::new("carrier", ColumnType::Text))
        .column(DeclaredColumn::new("scans", ColumnType::Count).rises())
        .step("packed", "shipped")
        .step("shipped", "delivered")
        .step("packed", "canceled");
    Kind::declare(&declaration).unwrap()
}

#[test]
fn its_ties_follow_its_steps_and_an_impossible_step_is_rejected() {
    let kind = parcels();
    let event = |number, second, state| {
        Event::numbered(number, [step("parcel", second, image(kind, state, json!({"carrier": "post"})))])
    };
    let events = [event(1, 0, "shipped"), event(2, 0, "packed"), event(3, 5, "delivered"), event(4, 9, "canceled")];
    let (entities, rejections) = loaded(&events).fold();

    let parcel = entities.values().next().unwrap();
    assert_eq!(Vec::from_iter(parcel.transitions().map(|it| it.state)), ["packed", "shipped", "delivered"]);
    assert_eq!(parcel.row.to_columns()["carrier"], "post");
    assert!(parcel.row.in_doubt);
    assert_eq!(rejections, [(events[3].id.clone(), Rejection::StepNotAllowed)].into());
}

#[test]
fn it_is_folded_event_by_event() {
    for seed in 0..200 {
        assert_agrees_with_whole_fold(&random::history_within(schema_of(&[parcels()]), seed), seed);
    }
}

#[test]
fn declaring_it_again_makes_no_new_description() {
    assert!(std::ptr::eq(parcels().description(), parcels().description()));
    assert_eq!("parcels".parse(), Ok(parcels()));
}

#[test]
fn a_name_that_is_taken_or_could_not_stand_in_sql_is_refused() {
    let with_column = |name| Declaration::new("boxes").column(DeclaredColumn::new(name, ColumnType::Text));
    let cases = [
        (Declaration::new("payments"), InvalidDeclaration::NameTaken("payments".into())),
        (Declaration::new("a'; --"), InvalidDeclaration::NotAName("a'; --".into())),
        (with_column("state"), InvalidDeclaration::NameTaken("state".into())),
        (with_column("Size"), InvalidDeclaration::NotAName("Size".into())),
        (Declaration::new("boxes").step("new", "it's"), InvalidDeclaration::NotAName("it's".into())),
    ];
    for (declaration, error) in cases {
        assert_eq!(Kind::declare(&declaration), Err(error));
    }
}
