//! The library finds the mistakes that one can make in a machine or a provider.

use std::sync::atomic::{AtomicI64, Ordering};

use hookfold_core::{
    AllowList, CannotSign, Catalog, Common, DecodeError, Delivery, Dialect, Draft, Event, Fault, Id, Input, Occasion,
    SignatureError, Signed, Stamp, Text, Time, check_any_order,
};
use serde::Deserialize;
use serde_json::json;

use drafts::{DraftState, Note};

mod drafts {
    use hookfold_core::{
        Rejection, Verdict, kind, lifecycle, reject,
        statig::{self, prelude::*},
    };

    kind! {
        Note in "notes" follows DraftMachine {
            author: Text .personal(),
        }
    }

    kind! {
        Quote in "quotes" follows DraftMachine {
            price: Money,
        }
    }

    lifecycle! {
        DraftMachine has DraftState { Open, Sent }
    }

    #[state_machine(initial = "State::open()")]
    impl DraftMachine {
        #[state]
        fn open(event: &DraftState) -> Outcome<State> {
            Transition((*event).into())
        }

        #[state]
        fn sent(context: &mut Verdict, event: &DraftState) -> Outcome<State> {
            if *event == DraftState::Sent { Handled } else { reject(context, Rejection::new("sent", "it was sent")) }
        }
    }
}

/// It cannot skip `begun`.
mod jobs {
    use hookfold_core::{
        Rejection, Verdict, kind, lifecycle, reject,
        statig::{self, prelude::*},
    };

    const NO: Rejection = Rejection::new("no", "it cannot");

    kind! {
        Job in "jobs" follows JobMachine {
            size: Count,
        }
    }

    lifecycle! {
        JobMachine has JobState { Queued, Begun, Done }
    }

    #[state_machine(initial = "State::queued()")]
    impl JobMachine {
        #[state]
        fn queued(context: &mut Verdict, event: &JobState) -> Outcome<State> {
            if *event == JobState::Done { reject(context, NO) } else { Transition((*event).into()) }
        }

        #[state]
        fn begun(event: &JobState) -> Outcome<State> {
            Transition((*event).into())
        }

        #[state]
        fn done() -> Outcome<State> {
            Handled
        }
    }
}

/// It rejects even its own state.
mod seals {
    use hookfold_core::{
        Rejection, Verdict, kind, lifecycle, reject,
        statig::{self, prelude::*},
    };

    kind! {
        Seal in "seals" follows SealMachine {
            size: Count,
        }
    }

    lifecycle! {
        SealMachine has SealState { Whole, Broken }
    }

    #[state_machine(initial = "State::whole()")]
    impl SealMachine {
        #[state]
        fn whole(event: &SealState) -> Outcome<State> {
            Transition((*event).into())
        }

        #[state]
        fn broken(context: &mut Verdict) -> Outcome<State> {
            reject(context, Rejection::new("no", "it cannot"))
        }
    }
}

#[test]
fn the_catalog_refuses_a_machine_that_would_give_wrong_rows() {
    let refusals = [
        (Catalog::built_in().machine::<drafts::Quote>(), "quote.price is money"),
        (Catalog::built_in().machine::<jobs::Job>(), "from queued to done by way of begun"),
        (Catalog::built_in().machine::<seals::Seal>(), "seal does not stay broken"),
    ];
    for (catalog, words) in refusals {
        let refusal = format!("{:?}", catalog.unwrap_err());
        assert!(refusal.contains(words), "{refusal}");
    }
}

/// A provider of notes, with one mistake.
enum Flawed {
    IdIsShared,
    ReadsAClock(AtomicI64),
    ListIsShort,
    KeepsWhatIsPersonal,
}

#[derive(Deserialize)]
struct Body {
    id: Id,
    at: Time,
    status: Text,
    author: Option<Text>,
}

impl Dialect for Flawed {
    fn name(&self) -> &'static str {
        "flawed"
    }

    fn verify(&self, _: &Delivery) -> Result<(), SignatureError> {
        Err(SignatureError::NoSecretMatches)
    }

    fn sign(&self, _: &Draft) -> Result<Signed, CannotSign> {
        Err(CannotSign("it has no signatures"))
    }

    fn event_id(&self, input: &Input) -> Option<Id> {
        matches!(self, Self::IdIsShared).then(|| input.parse::<Body>().unwrap().id)
    }

    fn decode(&self, input: &Input) -> Result<Event, DecodeError> {
        let Body { id, mut at, status, author } = input.parse()?;
        if let Self::ReadsAClock(clock) = self {
            at = json!(clock.fetch_add(1, Ordering::Relaxed)).try_into().unwrap();
        }
        let note = Note::new(DraftState::named(status.as_str()), Some(&status)).author(author);
        Ok(Stamp::whole(at, Occasion::Step, Common::default()).event(status, id, note))
    }

    fn allow_list(&self, _: &Input) -> AllowList {
        match self {
            Self::ListIsShort => AllowList::new(&["id at"], &[]),
            _ => AllowList::new(&["id at status author"], &[]),
        }
    }
}

#[test]
fn the_check_of_any_order_finds_each_mistake() {
    let bodies = [r#"{"id":"n","at":1,"status":"open"}"#, r#"{"id":"n","at":2,"status":"sent","author":"a clerk"}"#];
    let notes = Catalog::built_in().machine::<Note>().unwrap();
    let fault = |flawed, bodies: &[&str]| {
        check_any_order(&notes.clone().provider(flawed).unwrap(), "flawed", bodies).unwrap_err()
    };
    assert!(matches!(fault(Flawed::KeepsWhatIsPersonal, &bodies), Fault::NotErased(1)));
    assert!(matches!(fault(Flawed::IdIsShared, &bodies), Fault::DependsOnOrder { .. }));
    assert!(matches!(fault(Flawed::ReadsAClock(1.into()), &bodies), Fault::DependsOnOrder { .. }));
    assert!(matches!(fault(Flawed::ListIsShort, &bodies), Fault::LostByRetention(0)));
    assert!(matches!(fault(Flawed::ListIsShort, &["{}"]), Fault::Unreadable(0, _)));
    assert!(matches!(fault(Flawed::ListIsShort, &[]), Fault::NoRows));
}

#[test]
fn a_name_is_taken_once() {
    assert!(Catalog::built_in().machine::<Note>().unwrap().machine::<Note>().is_err());
    assert!(Catalog::built_in().provider(Flawed::IdIsShared).unwrap().provider(Flawed::ListIsShort).is_err());
    assert!(parcels::catalog().unwrap().projection("parcels", toml::from_str("types = ['a.*']").unwrap()).is_err());
}
