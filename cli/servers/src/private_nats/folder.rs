//! The files of a private NATS server: its locks, its address and its settings.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::Write,
    ops::Range,
    os::unix::{
        fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, chown, fchown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use crate::{Error, nats, ports::is_free, process::last_words};

const ADDRESS: &str = "address.json";
const USER: &str = "hookfold";
/// Below those of [`crate::free_port`], and of outgoing connections.
const PORTS: Range<u16> = 16_000..20_000;

#[derive(Clone)]
pub(super) struct Folder {
    path: PathBuf,
    /// The user and the group to act for, when root runs a command in the folder of a service.
    owner: Option<(u32, u32)>,
}

/// It is kept from one start to the next, since services connect to it too.
#[derive(Serialize, Deserialize)]
pub(super) struct Address {
    /// Tells this server from another that has taken its port.
    pub name: String,
    pub port: u16,
    pub monitor_port: u16,
    password: String,
}

impl Address {
    pub fn url(&self) -> String {
        format!("nats://{USER}:{}@127.0.0.1:{}", self.password, self.port)
    }
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let is_new = !path.exists();
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        if is_new {
            fs::write(path.join(".gitignore"), "*\n")?;
        }
        let about = fs::metadata(path)?;
        let owner = (geteuid().is_root() && about.uid() != 0).then(|| (about.uid(), about.gid()));
        Ok(Self { path: std::path::absolute(path)?, owner })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn as_owner(&self, command: &mut Command) {
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
    }

    pub fn users_lock(&self) -> Result<File, Error> {
        self.file("users.lock", File::options().append(true))
    }

    /// `None` while a server runs, or while someone is starting one.
    pub fn lock_server(&self) -> Result<Option<File>, Error> {
        let lock = self.file("server.lock", File::options().append(true))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn new_log(&self) -> Result<File, Error> {
        let log = self.file(nats::LOG, File::options().append(true))?;
        log.set_len(0)?;
        Ok(log)
    }

    pub fn last_words(&self) -> String {
        last_words(&String::from_utf8_lossy(&fs::read(self.path.join(nats::LOG)).unwrap_or_default()))
    }

    pub fn failure(&self) -> Error {
        Error::DidNotStart { name: "NATS", log: self.path.join(nats::LOG), last_words: self.last_words() }
    }

    pub fn address(&self) -> Option<Address> {
        serde_json::from_slice(&fs::read(self.path.join(ADDRESS)).ok()?).ok()
    }

    /// Only for the holder of the server's lock. It moves a port only if another program has taken it.
    pub fn configure(&self, preferred_port: Option<u16>) -> Result<(), Error> {
        let random = || format!("hookfold{:032x}", rand::random::<u128>());
        let old = self.address();
        let address = Address {
            port: free_or_other(old.as_ref().map(|old| old.port).or(preferred_port))?,
            monitor_port: free_or_other(old.as_ref().map(|old| old.monitor_port))?,
            name: old.as_ref().map_or_else(random, |old| old.name.clone()),
            password: old.map_or_else(random, |old| old.password),
        };
        let Address { name, port, monitor_port, password } = &address;
        let access = format!("server_name: {name}\nauthorization {{ user: {USER}, password: \"{password}\" }}\n");
        self.replace(nats::CONFIG, &nats::config(*port, *monitor_port, &access))?;
        self.replace("url", &(address.url() + "\n"))?;
        self.replace(ADDRESS, &serde_json::json!(address).to_string())?;

        let data = self.path.join(nats::DATA);
        DirBuilder::new().recursive(true).mode(0o700).create(&data)?;
        Ok(chown(data, self.owner.map(|(user, _)| user), self.owner.map(|(_, group)| group))?)
    }

    /// Whoever reads the file meanwhile gets all of the old one, or all of the new.
    fn replace(&self, name: &str, text: &str) -> Result<(), Error> {
        const UNFINISHED: &str = "unfinished";
        self.file(UNFINISHED, File::options().write(true).truncate(true))?.write_all(text.as_bytes())?;
        Ok(fs::rename(self.path.join(UNFINISHED), self.path.join(name))?)
    }

    /// Only the folder's owner can read it.
    fn file(&self, name: &str, options: &mut OpenOptions) -> Result<File, Error> {
        let file = options.create(true).mode(0o600).custom_flags(nix::libc::O_NOFOLLOW).open(self.path.join(name))?;
        if let Some((user, group)) = self.owner {
            fchown(&file, Some(user), Some(group))?;
        }
        Ok(file)
    }
}

fn free_or_other(port: Option<u16>) -> Result<u16, Error> {
    let others = (0..1000).map(|_| rand::random_range(PORTS));
    port.into_iter().chain(others).find(|port| is_free(*port)).ok_or(Error::NoPort)
}
