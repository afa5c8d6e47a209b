//! Loopback ports that stay free while their server restarts.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    sync::{Mutex, PoisonError},
};

use crate::Error;

/// Below the range that the system hands to outgoing connections.
const CANDIDATES: Range<u16> = 20_000..32_000;

/// A port that is free, and that this process has not been given before.
pub fn free_port() -> Result<u16, Error> {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut tries = (0..1000).map(|_| rand::random_range(CANDIDATES));
    tries.find(|port| given.insert(*port) && is_free(*port)).ok_or(Error::NoPort)
}

pub fn port_or_free(preferred: u16) -> Result<u16, Error> {
    if is_free(preferred) { Ok(preferred) } else { free_port() }
}

fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}
