//! What the fold needs to know of a statig machine, and the macro that tells it.

use std::fmt::Debug;

use strum::VariantArray;

use super::rejection::Rejection;

/// [`lifecycle!`](crate::lifecycle!) implements it.
pub trait Lifecycle {
    type State: Copy + Eq + Debug + Into<&'static str> + VariantArray;
    /// What an event says of its object's state.
    type Claim: Copy + Eq + Debug + Into<&'static str> + Into<Self::State> + VariantArray;

    /// The way that an object usually goes, among states that can alternate. It settles a tie that nothing else does.
    /// These come before all other states, in this order.
    const EARLY: &[Self::State];
    /// These come after all other states, in this order.
    const LATE: &[Self::State];

    fn step(state: Self::State, claim: Self::Claim) -> Result<Self::State, Rejection>;

    /// An earlier state that an entity in `state` has certainly been in.
    fn implied_by(state: Self::State) -> Option<Self::State>;

    /// Whether some providers have this step, though [`Lifecycle::step`] rejects it.
    fn is_back_edge(from: Self::State, to: Self::State) -> bool;
}

/// Declares a machine and the enum of its states. The statig machine beside it has a handler for each state.
///
/// - `takes`: what events claim, if that is not simply a state.
/// - `implied`: a state, and the earlier one that it proves.
/// - `back`: steps that the machine rejects, unless the event brings evidence of a reversal.
/// - `early` and `late`: see [`Lifecycle::EARLY`].
#[macro_export]
macro_rules! lifecycle {
    (
        $machine:ident has $states:ident { $($state:ident),+ $(,)? }
        takes $claim:ident
        $(implied { $($later:ident => $earlier:ident),+ $(,)? })?
        $(back { $($from:ident)|+ => $($to:ident)|+ })?
        $(early { $($early:ident),+ })?
        $(late { $($late:ident),+ })?
    ) => {
        pub struct $machine;

        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $states {
            $($state),+
        }

        impl $crate::for_macros::VariantArray for $states {
            const VARIANTS: &'static [Self] = &[$(Self::$state),+];
        }

        impl $states {
            /// The state of this name, such as `in_transit`.
            pub fn named(name: &str) -> Option<Self> {
                [$(Self::$state),+].into_iter().find(|state| <&str>::from(*state) == name)
            }
        }

        impl From<$states> for &'static str {
            fn from(state: $states) -> Self {
                $crate::for_macros::paste! {
                    match state {
                        $($states::$state => stringify!([<$state:snake>])),+
                    }
                }
            }
        }

        impl From<$states> for State {
            fn from(state: $states) -> Self {
                match state {
                    $($states::$state => State::$state {}),+
                }
            }
        }

        impl $crate::lifecycle::Lifecycle for $machine {
            type State = $states;
            type Claim = $claim;

            const EARLY: &'static [$states] = &[$($($states::$early),+)?];
            const LATE: &'static [$states] = &[$($($states::$late),+)?];

            fn step(state: $states, claim: $claim) -> Result<$states, $crate::Rejection> {
                let mut verdict = None;
                let mut machine = $machine.uninitialized_state_machine();
                *machine.state_mut() = state.into();
                let mut machine = machine.init_with_context(&mut verdict);
                machine.handle_with_context(&claim, &mut verdict);
                let next = match machine.state() {
                    $(State::$state {} => $states::$state),+
                };
                verdict.map_or(Ok(next), Err)
            }

            fn implied_by(state: $states) -> Option<$states> {
                match state {
                    $($($states::$later => Some($states::$earlier),)+)?
                    _ => None,
                }
            }

            fn is_back_edge(from: $states, to: $states) -> bool {
                match (from, to) {
                    $(($($states::$from)|+, $($states::$to)|+) => true,)?
                    _ => false,
                }
            }
        }
    };
    ($machine:ident has $states:ident { $($state:tt)+ } $($part:ident { $($content:tt)* })*) => {
        $crate::lifecycle! { $machine has $states { $($state)+ } takes $states $($part { $($content)* })* }
    };
}
