//! Every state against every input, for each built-in machine, and the docs that follow from that.
//!
//! `HOOKFOLD_UPDATE_DOCS=1` rewrites the generated parts of `docs/lifecycles.md`.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

use std::{collections::BTreeSet, env, fs, path::Path};

use hookfold_machines::{
    Kinds, Rejection,
    lifecycle::{
        BalanceEntryMachine, CheckoutMachine, DisputeMachine, InvoiceMachine, Lifecycle, PaymentMachine, PayoutMachine,
        RefundMachine, SubscriptionMachine,
    },
};
use strum::VariantArray;

type Name = &'static str;

/// Few entities pass through these, so the docs also show the way past them.
const DETOURS: [Name; 1] = ["uncollectible"];

/// What a machine does, by name.
struct Machine {
    name: Name,
    states: Vec<Name>,
    steps: Vec<Step>,
    /// A state, and the earlier one that it implies.
    implied: Vec<(Name, Name)>,
    back_edges: Vec<(Name, Name)>,
}

struct Step {
    from: Name,
    input: Name,
    outcome: Result<Name, Name>,
}

fn enumerate<L: Lifecycle>(name: Name) -> Machine {
    let states = L::State::VARIANTS.iter().copied();
    let steps_from = |state: L::State| {
        L::Claim::VARIANTS.iter().map(move |&input| Step {
            from: state.into(),
            input: input.into(),
            outcome: L::step(state, input).map(Into::into).map_err(Rejection::name),
        })
    };
    Machine {
        name,
        states: states.clone().map(Into::into).collect(),
        steps: states.clone().flat_map(steps_from).collect(),
        back_edges: states
            .clone()
            .flat_map(|from| states.clone().map(move |to| (from, to)))
            .filter(|&(from, to)| L::is_back_edge(from, to))
            .map(|(from, to)| (from.into(), to.into()))
            .collect(),
        implied: states.filter_map(|state| Some((state.into(), L::implied_by(state)?.into()))).collect(),
    }
}

fn machines() -> [Machine; 8] {
    [
        enumerate::<PaymentMachine>("payment"),
        enumerate::<RefundMachine>("refund"),
        enumerate::<DisputeMachine>("dispute"),
        enumerate::<SubscriptionMachine>("subscription"),
        enumerate::<InvoiceMachine>("invoice"),
        enumerate::<CheckoutMachine>("checkout"),
        enumerate::<PayoutMachine>("payout"),
        enumerate::<BalanceEntryMachine>("balance_entry"),
    ]
}

/// For each machine, a row per state and a column per input. `+` enters the state that the input
/// claims, `=` stays, and a number is a rejection, counted from 1 in the list that follows.
const EXPECTED: [(&str, &[Name]); 8] = [
    (
        "                    pending authorized shows_hold captured shows_capture partially_refunded refunded failed canceled released
         pending             +       +          +          +        +             +                  +        +      +        +
         authorized          +       +          +          +        +             +                  +        +      +        +
         captured            1       1          1          +        +             +                  +        2      3        =
         partially_refunded  1       1          1          =        +             +                  +        2      3        =
         refunded            1       1          1          4        +             +                  +        2      3        =
         failed              +       +          +          +        +             +                  +        +      +        +
         canceled            5       5          =          6        6             6                  6        5      +        +",
        &[
            "attempt_after_capture",
            "failure_after_capture",
            "cancel_after_capture",
            "capture_after_full_refund",
            "attempt_after_cancel",
            "capture_after_cancel",
        ],
    ),
    (
        "           pending succeeded failed canceled
         pending    +       +         +      +
         succeeded  +       +         +      +
         failed     1       1         +      1
         canceled   1       1         1      +",
        &["refund_already_ended"],
    ),
    (
        "              open under_review won lost closed
         open          +    +            +   +    +
         under_review  +    +            +   +    +
         won           1    1            +   1    1
         lost          +    +            +   +    +
         closed        +    +            +   +    +",
        &["dispute_already_won"],
    ),
    (
        "            incomplete trialing active past_due unpaid paused canceled expired
         incomplete  +          +        +      +        +      +      +        +
         trialing    1          +        +      +        +      +      +        +
         active      1          +        +      +        +      +      +        +
         past_due    1          +        +      +        +      +      +        +
         unpaid      1          +        +      +        +      +      +        +
         paused      1          +        +      +        +      +      +        +
         canceled    2          2        2      2        2      2      +        2
         expired     2          2        2      2        2      2      2        +",
        &["subscription_already_started", "subscription_already_ended"],
    ),
    (
        "               draft open paid uncollectible void deleted
         draft          +     +    +    +             +    +
         open           1     +    +    +             +    1
         paid           3     3    +    3             3    3
         uncollectible  1     2    +    +             +    1
         void           3     3    3    3             +    3
         deleted        3     3    3    3             3    +",
        &["invoice_already_finalized", "invoice_already_written_off", "invoice_already_closed"],
    ),
    (
        "           open completed paid failed expired
         open       +    +         +    +      +
         completed  1    +         +    +      1
         paid       2    2         +    2      2
         failed     2    2         2    +      2
         expired    2    2         2    2      +",
        &["checkout_already_completed", "checkout_already_ended"],
    ),
    (
        "            pending in_transit paid failed canceled
         pending     +       +          +    +      +
         in_transit  1       +          +    +      +
         paid        2       2          +    +      2
         failed      3       3          3    +      3
         canceled    3       3          3    3      +",
        &["payout_already_sent", "payout_already_paid", "payout_already_ended"],
    ),
    (
        "           pending available
         pending    +       +
         available  1       +",
        &["entry_already_available"],
    ),
];

#[test]
fn every_state_answers_every_input_as_its_table_says() {
    for (machine, (table, rejections)) in machines().into_iter().zip(EXPECTED) {
        let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
        let (inputs, rows) = rows.split_first().unwrap();
        assert_eq!(rows.len() * inputs.len(), machine.steps.len(), "{}", machine.name);

        for Step { from, input, outcome } in machine.steps {
            let row = rows.iter().find(|row| row[0] == from).unwrap();
            let expected = match (row[1 + inputs.iter().position(|it| *it == input).unwrap()], input) {
                ("+", "shows_hold") => Ok("authorized"),
                ("+", "shows_capture") => Ok("captured"),
                ("+", "released") => Ok("canceled"),
                ("+", claimed) => Ok(claimed),
                ("=", _) => Ok(from),
                (number, _) => Err(rejections[number.parse::<usize>().unwrap() - 1]),
            };
            assert_eq!(outcome, expected, "a {} that is {from}, given {input}", machine.name);
        }
    }
}

#[test]
fn wherever_two_steps_lead_one_does_so_an_event_may_be_lost() {
    for machine in machines() {
        for &state in &machine.states {
            for further in machine.reach(state).into_iter().flat_map(|next| machine.reach(next)) {
                assert!(machine.reach(state).contains(further), "{}: {state} to {further}", machine.name);
            }
        }
    }
}

#[test]
fn an_implied_state_leads_to_the_state_that_implies_it() {
    for machine in machines() {
        for (later, earlier) in &machine.implied {
            assert!(machine.reach(earlier).contains(later), "{}: {earlier} to {later}", machine.name);
        }
    }
}

#[test]
fn the_docs_show_what_the_machines_do() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/lifecycles.md");
    let written = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let steps = machines().map(|machine| machine.description()).concat();

    let mut current = written.clone();
    for (name, part) in [("machines", steps), ("rejections", rejection_names())] {
        let marker = format!("<!-- generated: {name} -->\n");
        let start = current.find(&marker).unwrap() + marker.len();
        let length = current.split_at(start).1.find("<!-- end -->").unwrap();
        current.replace_range(start..start + length, &part);
    }
    if env::var_os("HOOKFOLD_UPDATE_DOCS").is_some() {
        fs::write(&path, &current).unwrap();
    } else {
        assert!(written == current, "docs/lifecycles.md has drifted; run this test with HOOKFOLD_UPDATE_DOCS=1");
    }
}

impl Machine {
    /// The states one step away, `state` included.
    fn reach(&self, state: Name) -> BTreeSet<Name> {
        self.steps.iter().filter(|step| step.from == state).filter_map(|step| step.outcome.ok()).collect()
    }

    /// States that alternate freely are one group, and an arrow that two others add up to is left out.
    fn description(&self) -> String {
        let mut groups: Vec<Vec<Name>> = Vec::new();
        for &state in &self.states {
            match groups.iter_mut().find(|group| self.reach(group[0]) == self.reach(state)) {
                Some(group) => group.push(state),
                None => groups.push(vec![state]),
            }
        }
        let node = |group: &[Name]| if group.len() > 1 { format!("({})", group.join(", ")) } else { group[0].into() };
        let leads = |from: &[Name], to: &[Name]| from != to && self.reach(from[0]).contains(to[0]);

        let is_on_the_way = |between: &&Vec<Name>| !DETOURS.contains(&between[0]);
        let is_next = |from: &[Name], to: &[Name]| {
            leads(from, to) && !groups.iter().filter(is_on_the_way).any(|it| leads(from, it) && leads(it, to))
        };
        let mut text = format!("- **`{}`:** ", self.name);
        let mut last = node(&groups[0]);
        text += &last;
        for from in &groups {
            let next = Vec::from_iter(groups.iter().filter(|to| is_next(from, to)).map(|to| node(to)));
            if next.is_empty() {
                continue;
            }
            if last != node(from) {
                text += &format!("; {}", node(from));
            }
            last = next.join(" or ");
            text += &format!(" → {last}");
        }
        text += ".\n";
        if !self.implied.is_empty() {
            let implied: Vec<_> =
                self.implied.iter().map(|(later, first)| format!("`{later}` implies `{first}`")).collect();
            text += &format!("  In `first_reached`, {}.\n", implied.join("; "));
        }
        if !self.back_edges.is_empty() {
            let names = |end: fn(&(Name, Name)) -> Name| {
                let names: BTreeSet<_> = self.back_edges.iter().map(|edge| format!("`{}`", end(edge))).collect();
                Vec::from_iter(names).join(" or ")
            };
            text += &format!("  At some providers, {} can go back to {}.\n", names(|it| it.0), names(|it| it.1));
        }
        text
    }
}

fn rejection_names() -> String {
    let names = Vec::from_iter(Kinds::built_in().rejections().map(|it| format!("`{}`", it.name())));
    Vec::from_iter(names.chunks(4).map(|line| line.join(", "))).join(",\n") + ".\n"
}
