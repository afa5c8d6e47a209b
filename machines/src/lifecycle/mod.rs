//! The built-in lifecycles, as state machines.
//!
//! Webhooks get lost and adoption starts mid-life, so an entity may begin in any state, and wherever
//! a path leads from one state to another, so does a single step. Only a step with no path is rejected.
//!
//! Each file says all there is to say about the order of one kind's states. The fold reads it as a `StepTable`.

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use strum::VariantArray;

pub use rejection::Rejection;
pub(crate) use table::{Claim, StateInfo, StepTable};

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

/// The way that an object usually goes, among states that can alternate. It settles a tie that nothing else does.
pub(crate) trait UsualOrder: Lifecycle {
    /// These come before all other states, in this order.
    const EARLY: &[Self::State];
    /// These come after all other states, in this order.
    const LATE: &[Self::State];
}

/// Where a machine leaves its rejection, since statig's handlers can only name a next state.
pub(crate) type Verdict = Option<Rejection>;

pub(crate) fn reject<S>(verdict: &mut Verdict, rejection: Rejection) -> statig::Outcome<S> {
    *verdict = Some(rejection);
    statig::Outcome::Handled
}

/// Declares a machine's public states, and resumes the statig machine beside it from any of them.
///
/// - `implied`: a state, and the earlier one that it proves.
/// - `back`: steps that the machine rejects, unless the event brings a [`crate::evidence::Reversal`].
/// - `early` and `late`: see [`UsualOrder`].
macro_rules! lifecycle {
    (
        $machine:ident takes $input:ident;
        states $public:ident { $($state:ident),+ $(,)? }
        implied { $($later:ident => $earlier:ident),* $(,)? }
        $(back { $($from:ident)|+ => $($to:ident)|+ })?
        $(early { $($early:ident),+ })?
        $(late { $($late:ident),+ })?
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

        impl super::UsualOrder for $machine {
            const EARLY: &[$public] = &[$($($public::$early),+)?];
            const LATE: &[$public] = &[$($($public::$late),+)?];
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

mod balance_entry;
mod checkout;
mod dispute;
mod invoice;
mod payment;
mod payout;
mod refund;
mod rejection;
mod subscription;
mod table;

pub use balance_entry::{BalanceEntryMachine, BalanceEntryState};
pub use checkout::{CheckoutMachine, CheckoutState};
pub use dispute::{DisputeMachine, DisputeState};
pub use invoice::{InvoiceMachine, InvoiceState};
pub(crate) use payment::{CaptureStep, Stage};
pub use payment::{PaymentInput, PaymentMachine, PaymentState};
pub use payout::{PayoutMachine, PayoutState};
pub use refund::{RefundMachine, RefundState};
pub use subscription::{SubscriptionMachine, SubscriptionState};
