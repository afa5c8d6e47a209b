//! Why an event is impossible.

/// Its name, such as `capture_after_full_refund`, is stored as the event's `reason`. Its meaning is for the person who
/// looks into it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rejection {
    name: &'static str,
    meaning: &'static str,
}

impl Rejection {
    pub const fn new(name: &'static str, meaning: &'static str) -> Self {
        Self { name, meaning }
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn meaning(self) -> &'static str {
        self.meaning
    }
}

/// Where a machine leaves its rejection, since statig's handlers can only name a next state.
pub type Verdict = Option<Rejection>;

/// Ends a statig handler. The state stays as it is, and the row is put in doubt.
pub fn reject<S>(verdict: &mut Verdict, rejection: Rejection) -> statig::Outcome<S> {
    *verdict = Some(rejection);
    statig::Outcome::Handled
}
