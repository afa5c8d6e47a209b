//! What a row makes of its amounts: doubts against itself, proof of a capture, and what a dispute has lost.

use std::{env, fs};

use hookfold_machines::{Doubt, MovementKind};
use hookfold_providers::Options;
use hookfold_tests::{
    providers::{adyen, with},
    repository,
};
use serde_json::json;
use strum::VariantArray;

use crate::{
    run::{Run, decode_with},
    script::{check, events},
};

#[test]
fn a_row_that_contradicts_itself_says_how() {
    let scripts = [
        "0 payment.captured amount=1000
         1 refund.succeeded id=a payment_id=x amount=600
         2 refund.succeeded id=b payment_id=x amount=600
         => payments x in_doubt=true doubt=refund_exceeds_capture
         => refunds a
         => refunds b",
        "0 payment.captured amount=1000 currency=eur
         1 refund.succeeded id=a payment_id=x amount=5000 currency=sek
         => payments x in_doubt=true doubt=mixed_currencies
         => refunds a",
        "0 payment.captured amount=1000
         1 payment.refunded amount_refunded=300
         => payments x in_doubt=true doubt=state_contradicts_amounts",
        "0 payment.authorized amount=1000 amount_captured=500
         => payments x state=authorized in_doubt=true doubt=state_contradicts_amounts",
    ];
    scripts.into_iter().for_each(|script| check("generic", script));
}

#[test]
fn what_a_lost_event_or_a_failed_refund_explains_is_no_doubt() {
    let scripts = [
        "0 payment.authorized amount=1000
         1 payment.captured amount=400
         3 refund.succeeded id=a payment_id=x amount=700
         => payments x amount_refunded=700
         => refunds a",
        "0 payment.captured amount=1000
         1 refund.succeeded id=a payment_id=x amount=1000
         2 refund.succeeded id=b payment_id=x amount=1000
         3 refund.failed id=a
         => payments x state=refunded doubt=null
         => refunds a
         => refunds b",
    ];
    scripts.into_iter().for_each(|script| check("generic", script));
}

#[test]
fn only_money_that_has_moved_proves_a_capture() {
    let scripts = [
        "0 payment.pending amount=1000
         1 refund.pending id=a payment_id=x amount=100
         => payments x state=pending amount_refunded=0
         => refunds a",
        "0 payment.authorized amount=1000
         1 dispute.open id=d payment_id=x amount=1000 inquiry=true
         => payments x state=authorized dispute_state=open
         => disputes d",
        "0 payment.authorized amount=1000
         1 dispute.open id=d payment_id=x amount=1000
         => payments x state=captured
         => disputes d",
        "0 payment.pending amount=1000
         1 dispute.open id=d payment_id=x amount=1000
         2 payment.failed
         => payments x state=failed amount_captured=0
         => disputes d",
        "0 payment.captured amount=0
         => payments x state=authorized amount_captured=0",
    ];
    scripts.into_iter().for_each(|script| check("generic", script));
}

#[test]
fn a_lost_dispute_takes_only_what_was_not_refunded_unless_the_provider_says_more() {
    let history = "0 charge.succeeded
        1 refund.created amount=300
        => payments pi amount_refunded=300
        => refunds re";
    let endings = [
        ("", 700),
        (r#"balance_transactions=[{"amount":-1000,"currency":"usd"}]"#, 1000),
        (r#"balance_transactions=[{"amount":-1000,"currency":"usd"},{"amount":400,"currency":"usd"}]"#, 600),
        (r#"balance_transactions=[{"amount":-800,"currency":"eur"},{"amount":200,"currency":"eur"}]"#, 750),
    ];
    for (fields, lost) in endings {
        let script = format!(
            "{history}
             2 charge.dispute.created status=needs_response
             3 charge.dispute.closed status=lost {fields}
             => disputes dp amount=1000 amount_lost={lost}"
        );
        check("stripe", &script);
        let run = Run::of(&events("stripe", &script));
        let kept: i64 = run.entities.values().flat_map(|entity| entity.movements()).map(|it| it.amount).sum();
        assert_eq!(kept, 700 - lost, "{fields}");
    }
}

#[test]
fn a_chargeback_that_comes_back_moves_money_each_time() {
    let status = |code, second, status: &str| {
        let data = json!({"additionalData": {"disputeStatus": status}});
        let mut event = adyen::event(code, "X/D", 100, second);
        let item = &mut event["notificationItems"][0]["NotificationRequestItem"];
        *item = with(item.take(), data);
        decode_with("adyen", &event, &Options::default())
    };
    let events = [
        status("CHARGEBACK", 1, "Undefended"),
        status("CHARGEBACK_REVERSED", 2, "Pending"),
        status("SECOND_CHARGEBACK", 3, "Lost"),
    ];
    assert_eq!(Run::of(&events[..2]).rows()[1]["state"], "under_review");
    let run = Run::of(events.iter().rev());
    let movements = run.entities.values().flat_map(|entity| entity.movements());
    let of_dispute = movements.filter(|it| it.kind != MovementKind::Capture).map(|it| it.amount);
    assert_eq!(Vec::from_iter(of_dispute), [-100, 100, -100]);
}

#[test]
fn a_whole_object_that_omits_a_lasting_field_does_not_wipe_it() {
    check(
        "stripe",
        "0 customer.subscription.created status=active current_period_end=1770000000 cancel_at=1770000000 customer=cus
         1 customer.subscription.updated status=active
         => subscriptions sub current_period_end=2026-02-02T02:40:00Z customer_id=cus cancel_at=null state_since=2026-01-01T00:00:00Z",
    );
}

#[test]
fn an_unknown_type_about_money_is_in_doubt_until_the_next_event() {
    let unknown = "0 payment_intent.something_new status=succeeded";
    check("stripe", &format!("{unknown}\n=> payments pi state=captured in_doubt=true doubt=unknown_event"));
    check("stripe", &format!("{unknown}\n1 payment_intent.succeeded status=succeeded\n=> payments pi doubt=null"));
}

#[test]
fn a_whole_number_may_be_written_in_any_ordinary_way() {
    for amount in ["1000", "1000.0", "1e3", "1.0E3", r#""1000""#, r#""1000.00""#] {
        check("generic", &format!("0 payment.captured amount={amount}\n=> payments x amount_captured=1000"));
    }
    check(
        "generic",
        r#"0 subscription.active items=[{"quantity":"2","unit_amount":500.0,"interval":"month"}]
           => subscriptions x monthly_amount=1000"#,
    );
}

#[test]
fn a_field_that_has_since_become_a_column_kills_no_old_event() {
    check(
        "generic",
        "0 payment.pending subscription_id=42\n=> payments x subscription_id=null in_doubt=true doubt=unfit_value",
    );
    check("generic", "0 checkout.paid mode=live\n=> checkouts x mode=null");
}

/// `HOOKFOLD_UPDATE_DOCS=1` rewrites that part.
#[test]
fn the_docs_list_every_doubt() {
    let path = repository("docs/doubt.md");
    let page = fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_once("<!-- generated -->\n").unwrap();
    let (listed, after) = rest.split_once("<!-- end -->").unwrap();
    let item = |doubt: &Doubt| format!("- `{}`: {}\n", doubt.name(), doubt.meaning());
    let list = String::from_iter(Doubt::VARIANTS.iter().map(item));
    if env::var_os("HOOKFOLD_UPDATE_DOCS").is_some() {
        return fs::write(path, format!("{before}<!-- generated -->\n{list}<!-- end -->{after}")).unwrap();
    }
    assert_eq!(listed, list);
}
