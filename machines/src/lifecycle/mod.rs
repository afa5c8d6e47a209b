//! The six lifecycles, as state machines.
//!
//! Webhooks get lost and adoption starts mid-life, so an entity may begin in any state, and wherever
//! a path leads from one state to another, so does a single step. Only a step with no path is rejected.

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use strum::VariantArray;

pub use rejection::Rejection;

pub trait Lifecycle {
    type State: Copy + Eq + Debug + Into<&'static str> + VariantArray;
    /// What an event claims.
    type Input: Copy + Eq + Debug + Into<&'static str> + Into<Self::State> + VariantArray + Serialize + DeserializeOwned;

    fn step(state: Self::State, input: Self::Input) -> Result<Self::State, Rejection>;

    /// An earlier state that an entity in `state` has certainly been in.
    fn implied_by(state: Self::State) -> Option<Self::State>;

    /// Whether some providers have this step, though [`Lifecycle::step`] rejects it.
    fn is_back_edge(from: Self::State, to: Self::State) -> bool;
}

/// Where a machine leaves its rejection, since statig's handlers can only name a next state.
type Verdict = Option<Rejection>;

fn reject<S>(verdict: &mut Verdict, rejection: Rejection) -> statig::Outcome<S> {
    *verdict = Some(rejection);
    statig::Outcome::Handled
}

/// Declares a machine's public states, and resumes the statig machine beside it from any of them.
macro_rules! lifecycle {
    (
        $machine:ident takes $input:ident;
        states $public:ident { $($state:ident),+ $(,)? }
        implied { $($later:ident => $earlier:ident),* $(,)? }
        $(back { $($from:ident)|+ => $($to:ident)|+ })?
    ) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[derive(strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $public {
            $($state),+
        }

        impl From<$public> for State {
            fn from(state: $public) -> Self {
                match state {
                    $($public::$state => State::$state {}),+
                }
            }
        }

        impl super::Lifecycle for $machine {
            type State = $public;
            type Input = $input;

            fn step(state: $public, input: $input) -> Result<$public, super::Rejection> {
                let mut verdict = None;
                let mut machine = $machine.uninitialized_state_machine();
                *machine.state_mut() = state.into();
                let mut machine = machine.init_with_context(&mut verdict);
                machine.handle_with_context(&input, &mut verdict);
                let next = match machine.state() {
                    $(State::$state {} => $public::$state),+
                };
                verdict.map_or(Ok(next), Err)
            }

            fn implied_by(state: $public) -> Option<$public> {
                match state {
                    $($public::$later => Some($public::$earlier),)*
                    _ => None,
                }
            }

            fn is_back_edge(from: $public, to: $public) -> bool {
                match (from, to) {
                    $(($($public::$from)|+, $($public::$to)|+) => true,)?
                    _ => false,
                }
            }
        }
    };
}

mod checkout;
mod dispute;
mod invoice;
mod payment;
mod refund;
mod rejection;
mod subscription;

pub use checkout::{CheckoutMachine, CheckoutState};
pub use dispute::{DisputeMachine, DisputeState};
pub use invoice::{InvoiceMachine, InvoiceState};
pub use payment::{PaymentInput, PaymentMachine, PaymentState};
pub use refund::{RefundMachine, RefundState};
pub use subscription::{SubscriptionMachine, SubscriptionState};
