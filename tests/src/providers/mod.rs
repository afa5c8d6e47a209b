//! Lifecycles at each provider but Stripe, short enough to run in every order. The bodies hold little more than
//! what is read.

pub mod adyen;
mod examples;
pub mod gocardless;
pub mod paddle;
pub mod paypal;
pub mod razorpay;
pub mod square;

pub use examples::with;

pub use examples::time;

pub use examples::Examples;

pub use examples::EMAIL;

pub fn all() -> [Examples; 6] {
    [
        adyen::examples(),
        gocardless::examples(),
        paddle::examples(),
        paypal::examples(),
        razorpay::examples(),
        square::examples(),
    ]
}
