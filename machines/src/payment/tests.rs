//! The upkeep gives what the plain rules give, after every event of random histories.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    disputes::Stakes,
    member::Member,
    rules::{Books, Circumstances, Holds, Totals},
    upkeep::Payment,
};
use crate::{Amount, Entry, Id, Key, Kind, Rejection, object::ObjectHistory};

#[allow(dead_code)]
#[path = "../../tests/fold/facts.rs"]
mod facts;
#[allow(dead_code)]
#[path = "../../tests/fold/random.rs"]
mod random;

#[derive(Debug, PartialEq)]
struct Outcome {
    totals: Totals,
    rejections: Vec<(Id, Rejection)>,
    holds: BTreeSet<Id>,
    losses: Vec<Option<Amount>>,
}

type Objects = BTreeMap<Key, ObjectHistory>;

/// Every rule, once, with nothing kept from before.
fn by_plain_rules(id: &Id, objects: &Objects) -> Outcome {
    let mut all = Vec::new();
    let mut holds = Holds::default();
    for (key, object) in objects {
        let mut member = Member::new(key.clone());
        member.follow(Some(object));
        holds.enter(&member);
        all.push(member);
    }
    let hold_ids = holds.refund_ids();
    let members = Vec::from_iter(all.iter().filter(|member| !hold_ids.contains(&member.key.id)));
    let circumstances = Circumstances::of(&members, &holds);

    let mut steps = Vec::new();
    for member in members {
        let Some(role) = circumstances.role_of(member, id) else { continue };
        steps.extend(member.steps_from(0).map(|(_, step)| (step, role)));
    }
    steps.sort_by_key(|(step, _)| step.moment);
    let mut books = Books::default();
    let mut rejections = Vec::new();
    for (step, role) in steps {
        match books.clone().enter(step, role) {
            Ok(next) => books = next,
            Err(rejection) => rejections.push((step.entry.event_id.clone(), rejection)),
        }
    }

    let of_kind = |kind| all.iter().filter(move |member| member.key.kind == kind);
    let loss_of = |dispute: &Member| {
        let refunds = of_kind(Kind::REFUND).filter_map(|refund| Some((refund.last()?, refund.summary().refund)));
        Stakes::of(dispute.last()?, dispute.summary().dispute.made_at, &books.disputed(), refunds).loss
    };
    Outcome { totals: books.totals, rejections, holds: hold_ids, losses: of_kind(Kind::DISPUTE).map(loss_of).collect() }
}

fn by_upkeep(payment: &Payment, objects: &Objects) -> Outcome {
    Outcome {
        totals: payment.books().totals,
        rejections: payment.rejections().iter().cloned().collect(),
        holds: objects.keys().filter(|key| payment.is_hold(key)).map(|key| key.id.clone()).collect(),
        losses: objects.keys().filter(|key| key.kind == Kind::DISPUTE).map(|key| payment.loss_of(key)).collect(),
    }
}

#[test]
fn the_upkeep_gives_what_the_plain_rules_give() {
    let id = Id::new("payment_1").unwrap();
    let mut outcomes = Vec::new();
    for seed in 0..600 {
        let mut objects = Objects::new();
        let mut payment = Payment::new(id.clone());
        // Long enough to be replayed from a checkpoint.
        for (count, event) in
            random::history_within(facts::schema_of(&random::OF_PAYMENTS), 40, seed).into_iter().enumerate()
        {
            for fact in event.facts {
                let Some(observation) = fact.observation().cloned() else { continue };
                let key = fact.key();
                let object = objects.entry(key.clone()).or_default();
                object.add(Entry { event_id: event.id.clone(), fact }.into(), observation);
                object.settle();
                payment.note(&key, Some(object));
            }
            payment.settle();
            let expected = by_plain_rules(&id, &objects);
            assert_eq!(by_upkeep(&payment, &objects), expected, "seed {seed}, after event {count}");
            outcomes.push(expected);
        }
    }
    let states = BTreeSet::from_iter(outcomes.iter().filter_map(|it| it.totals.state).map(<&str>::from));
    assert_eq!(states.len(), Kind::PAYMENT.states().len(), "some state was never tried");
    assert!(outcomes.iter().any(|it| !it.holds.is_empty()), "no hold was tried");
    assert!(outcomes.iter().any(|it| !it.rejections.is_empty()), "no rejection was tried");
    assert!(outcomes.iter().any(|it| it.losses.iter().any(Option::is_some)), "no loss was tried");
}
