//! The binaries that are measured side by side.

use std::{env, path::PathBuf};

use hookfold_tests::{System, under_test};

pub struct Program {
    pub name: &'static str,
    pub path: PathBuf,
}

impl Program {
    pub fn current() -> Self {
        Self { name: "hookfold", path: under_test() }
    }

    /// This checkout's, after the last release's if `HOOKFOLD_RELEASED` names it.
    pub fn all() -> Vec<Self> {
        let released =
            env::var_os("HOOKFOLD_RELEASED").map(|path| Self { name: "The last release", path: path.into() });
        released.into_iter().chain([Self::current()]).collect()
    }

    pub async fn start(&self) -> System {
        let system = System::unmigrated("");
        system.use_program(self.path.clone());
        system.run(&["migrate"]).await;
        system
    }
}
