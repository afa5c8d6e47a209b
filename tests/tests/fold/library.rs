//! The fold as `docs/library.md` offers it.

use std::{fs, process::Command, thread};

use hookfold_core::{Catalog, Fold, check_any_order};
use hookfold_tests::{events::generic, repository};
use serde_json::{Value, json};

fn declaring(catalog: Catalog, name: &str, toml: &str) -> Catalog {
    catalog.projection(name, toml::from_str(toml).unwrap()).unwrap()
}

fn rows_by(catalog: &Catalog, events: &[Value]) -> Vec<Value> {
    let mut fold = Fold::new(catalog, "generic").unwrap();
    for event in events {
        fold.apply(event.to_string()).unwrap();
    }
    fold.finish().rows.iter().map(|row| row.columns().into()).collect()
}

#[test]
fn two_catalogs_give_one_name_two_meanings_at_once() {
    let forwards = declaring(Catalog::built_in(), "order", "types = ['order.*']\nsteps.placed = ['shipped']");
    let backwards = declaring(Catalog::built_in(), "order", "types = ['order.*']\nsteps.shipped = ['placed']");
    let events = ["order.placed", "order.shipped"].map(|name| generic(name, 0, json!({"id": "o"})));
    thread::scope(|scope| {
        for (catalog, state) in [(&forwards, "shipped"), (&backwards, "placed")] {
            let events = &events;
            scope.spawn(move || (0..50).for_each(|_| assert_eq!(rows_by(catalog, events)[0]["state"], state)));
        }
    });
    assert_eq!(rows_by(&Catalog::built_in(), &events), [Value::Null; 0]);
}

#[test]
fn a_catalog_takes_more_than_200_names() {
    let add = |catalog, number| declaring(catalog, &format!("t{number}"), &format!("types = ['t{number}.*']"));
    let catalog = (0..300).fold(Catalog::built_in(), add);
    assert_eq!(rows_by(&catalog, &[generic("t299.made", 0, json!({"id": "last"}))])[0]["id"], "last");
}

#[test]
fn the_generic_provider_takes_a_machine_from_outside() {
    let event = generic("parcel.delivered", 0, json!({"id": "PX1", "grams": 40, "signed_by": "a neighbour"}));
    check_any_order(&parcels::catalog().unwrap(), "generic", &[event.to_string()]).unwrap();
    let rows = rows_by(&parcels::catalog().unwrap(), &[event]);
    assert_eq!((&rows[0]["state"], &rows[0]["grams"]), (&json!("delivered"), &json!(40)));
}

#[test]
fn the_offline_fold_depends_on_no_server_s_client() {
    let names_in = |features: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["tree", "--frozen", "--edges=normal,build", "--prefix=none", "--package=parcels"]).args(features);
        let output = cargo.current_dir(repository("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let (offline, whole) = (names_in(&["--no-default-features"]), names_in(&[]));
    for name in ["sqlx", "async-nats", "tokio"] {
        assert!(whole.contains(name) && !offline.contains(name), "{name}");
    }
    assert!(!whole.contains("hookfold-generators") && !whole.contains("hookfold-tests"));
}

#[test]
fn the_page_shows_the_example_s_own_code() {
    let read = |path: &str| fs::read_to_string(repository(path)).unwrap();
    let files = "src/parcel src/courier src/lib src/bin/fold-parcels src/bin/parcels tests/fold";
    let example = String::from_iter(files.split(' ').map(|file| read(&format!("examples/parcels/{file}.rs"))));
    let page = read("docs/library.md");
    let blocks = Vec::from_iter(page.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap()));
    assert_eq!(blocks.len(), 6);
    blocks.into_iter().for_each(|block| assert!(example.contains(block), "{block}"));
}

#[test]
fn a_declared_machine_names_its_rejections_with_no_server() {
    let toml = "types = ['order.*']\nsteps.placed = ['shipped']\nrejections.placed_again.from = ['shipped']";
    let mut fold = Fold::new(&declaring(Catalog::built_in(), "order", toml), "generic").unwrap();
    for (name, second) in [("order.shipped", 0), ("order.placed", 1)] {
        fold.apply(generic(name, second, json!({"id": "o"})).to_string()).unwrap();
    }
    assert_eq!(Vec::from_iter(fold.finish().rejections.values().map(|it| it.name())), ["placed_again"]);
}
