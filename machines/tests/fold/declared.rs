//! A kind that is described at run time goes through the same fold as the built-in ones.

use hookfold_machines::{
    Kind, Kinds,
    kind::{Column, ColumnType, Declaration, InvalidKind, NamedRejection},
};
use serde_json::json;

use crate::{
    facts::{Event, image, loaded, schema_of, step},
    incremental::assert_agrees_with_whole_fold,
    random,
};

fn parcels() -> Kind {
    let declaration = Declaration::new("parcels", None)
        .column(Column::new("carrier", ColumnType::Text))
        .column(Column::new("scans", ColumnType::Count).rises())
        .step("packed", "shipped")
        .step("shipped", "delivered")
        .step("packed", "canceled")
        .rejection(NamedRejection {
            name: "too_late".into(),
            meaning: "it had left".into(),
            from: Vec::new(),
            to: vec!["canceled".into()],
        });
    declaration.into_kind().unwrap()
}

#[test]
fn its_ties_follow_its_steps_and_an_impossible_step_is_rejected() {
    let kind = parcels();
    let event = |number, second, state| {
        Event::among(&[kind], number, [step("parcel", second, image(kind, state, json!({"carrier": "post"})))])
    };
    let events = [
        event(1, 0, "shipped"),
        event(2, 0, "packed"),
        event(3, 5, "delivered"),
        event(4, 9, "canceled"),
        event(5, 9, "packed"),
    ];
    let store = loaded(&events);
    let (entities, verdicts) = store.fold();
    assert_eq!(verdicts, [].into());

    let (key, parcel) = entities.first_key_value().unwrap();
    let rejections = store.rejections_by(key);
    assert_eq!(Vec::from_iter(parcel.transitions().map(|it| it.state)), ["packed", "shipped", "delivered"]);
    assert_eq!(parcel.row.to_columns()["carrier"], "post");
    assert!(parcel.row.in_doubt);
    let named = Vec::from_iter(rejections.iter().map(|(event_id, rejection)| (event_id.as_str(), rejection.name())));
    assert_eq!(named, [("evt_4", "too_late"), ("evt_5", "step_not_allowed")]);
}

#[test]
fn it_is_folded_event_by_event() {
    let kind = parcels();
    for seed in 0..200 {
        assert_agrees_with_whole_fold(&random::history_within(schema_of(&[kind]), random::EVENTS, seed), seed);
    }
}

#[test]
fn kinds_sort_by_name_however_many_are_declared_and_in_whatever_order() {
    let declare = |number| Declaration::new(&format!("kind_{number:03}"), None).into_kind().unwrap();
    let kinds =
        (0..300).rev().map(declare).chain([Kind::PAYOUT]).fold(Kinds::default(), |all, kind| all.with(kind).unwrap());
    assert_eq!([kinds[0], kinds[1], kinds[300]].map(Kind::name), ["payout", "kind_000", "kind_299"]);
    assert_eq!(Kinds::default().named("kind_000"), None);
}

#[test]
fn a_name_that_is_taken_or_could_not_stand_in_sql_is_refused() {
    let with_column = |name| Declaration::new("boxes", None).column(Column::new(name, ColumnType::Text));
    let cases = [
        (Declaration::new("payments", None), InvalidKind::NameTaken("payments".into())),
        (Declaration::new("a'; --", None), InvalidKind::NotAName("a'; --".into())),
        (with_column("state"), InvalidKind::NameTaken("state".into())),
        (with_column("Size"), InvalidKind::NotAName("Size".into())),
        (Declaration::new("boxes", None).step("new", "it's"), InvalidKind::NotAName("it's".into())),
    ];
    for (declaration, error) in cases {
        let payments = Kinds::default().with(Kind::PAYMENT).unwrap();
        assert_eq!(declaration.into_kind().and_then(|kind| payments.with(kind)).err(), Some(error));
    }
}
