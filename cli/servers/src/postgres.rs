//! A private Postgres server.

use std::{
    fs::{self, DirBuilder},
    os::unix::{
        fs::{DirBuilderExt, chown, symlink},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, User, geteuid},
};

use crate::{Error, Process, programs};

pub struct Postgres {
    home: Home,
    pub port: u16,
    password: String,
    is_frozen: bool,
    pub process: Process,
}

/// Where the server lives, and as whom: it refuses to run as root.
struct Home {
    folder: PathBuf,
    user: Option<User>,
    programs: PathBuf,
}

impl Postgres {
    /// Keeps its data in `folder`, and finds it there again.
    pub fn start(folder: &Path, port: u16) -> Result<Self, Error> {
        let home = Home::at(folder)?;
        if !home.folder.join("data").exists() {
            home.initialise()?;
        }
        let password = fs::read_to_string(home.folder.join("password"))?;
        Ok(Self { process: home.serve(port)?, home, port, password, is_frozen: false })
    }

    /// Ends every one of its processes at once, with nothing flushed.
    pub fn crash(&mut self) {
        self.process.end(Signal::SIGQUIT);
    }

    /// Stops or resumes every one of its processes. Needs Linux.
    pub fn set_frozen(&mut self, is_frozen: bool) {
        self.is_frozen = is_frozen;
        let id = self.process.id();
        if is_frozen {
            self.process.freeze();
        }
        // While their parent is frozen, it reaps none of them, so none of these ids can be a stranger's.
        let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
        for child in children.split_whitespace().filter_map(|child| child.parse().ok()) {
            kill(Pid::from_raw(child), if is_frozen { Signal::SIGSTOP } else { Signal::SIGCONT }).ok();
        }
        if !is_frozen {
            self.process.thaw();
        }
    }

    /// Crashes the server if it runs, and starts it again.
    pub fn restart(&mut self) -> Result<(), Error> {
        self.crash();
        self.process = self.home.serve(self.port)?;
        Ok(())
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/postgres", self.password, self.port)
    }
}

impl Drop for Postgres {
    /// A server that is left frozen would never stop.
    fn drop(&mut self) {
        if self.is_frozen {
            self.set_frozen(false);
        }
    }
}

impl Home {
    fn at(folder: &Path) -> Result<Self, Error> {
        let named = |name| User::from_name(name).ok().flatten();
        let user = geteuid().is_root().then(|| named("postgres").or_else(|| named("nobody")).ok_or(Error::NoUser));
        let major = fs::read_to_string(folder.join("data/PG_VERSION")).ok().and_then(|text| text.trim().parse().ok());
        let programs = programs::postgres_folder(major)?;
        let mut home = Self { folder: std::path::absolute(folder)?, user: user.transpose()?, programs };

        if !folder.exists() {
            home.make_folder()?;
            // Root's folders are often closed to other users.
            if home.user.is_some() && !home.command("test").arg("-w").arg(&home.folder).status()?.success() {
                fs::remove_dir(folder)?;
                fs::create_dir_all("/var/lib/hookfold")?;
                home.folder = format!("/var/lib/hookfold/postgres-{:016x}", rand::random::<u64>()).into();
                home.make_folder()?;
                symlink(&home.folder, folder)?;
            }
        }
        home.folder = fs::canonicalize(folder)?;
        Ok(home)
    }

    fn make_folder(&self) -> Result<(), Error> {
        DirBuilder::new().mode(0o700).create(&self.folder)?;
        self.hand_over(&self.folder)
    }

    fn hand_over(&self, path: &Path) -> Result<(), Error> {
        Ok(chown(path, self.user.as_ref().map(|user| user.uid.as_raw()), None)?)
    }

    fn initialise(&self) -> Result<(), Error> {
        let password = self.folder.join("password");
        fs::write(&password, format!("{:032x}", rand::random::<u128>()))?;
        self.hand_over(&password)?;
        // Built under another name, so that an interrupted start leaves no half-made database.
        let unfinished = self.folder.join("unfinished");
        fs::remove_dir_all(&unfinished).ok();

        let mut initdb = self.command(self.programs.join("initdb"));
        initdb.args(["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]);
        initdb.arg("--pwfile").arg(password).arg(&unfinished);
        let mut process = Process::spawn(&mut initdb, &self.folder.join("postgres.log"))?;
        process.wait_until("initdb", |process| process.exit_status().is_some_and(|status| status.success()))?;
        Ok(fs::rename(unfinished, self.folder.join("data"))?)
    }

    fn serve(&self, port: u16) -> Result<Process, Error> {
        let data = self.folder.join("data");
        let mut postgres = self.command(self.programs.join("postgres"));
        postgres.arg("-D").arg(&data).args([
            "-h",
            "127.0.0.1",
            "-p",
            &port.to_string(),
            "-k",
            "",
            "-c",
            "timezone=UTC",
        ]);
        let mut process = Process::spawn(&mut postgres, &self.folder.join("postgres.log"))?;
        process.wait_until("Postgres", |process| {
            let status = fs::read_to_string(data.join("postmaster.pid")).unwrap_or_default();
            status.starts_with(&format!("{}\n", process.id())) && status.trim_end().ends_with("ready")
        })?;
        Ok(process)
    }

    fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        command.current_dir("/").env("LC_ALL", "C");
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }
}
