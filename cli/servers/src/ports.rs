//! Loopback ports that stay free while their server restarts.

use std::{
    net::{Ipv4Addr, TcpListener, UdpSocket},
    ops::Range,
    sync::{Mutex, PoisonError},
};

use crate::Error;

const BLOCK_SIZE: u16 = 50;
/// Ports 20,000 to 31,999: below the range that the system hands to outgoing connections.
const BLOCKS: Range<u16> = 400..640;

/// Ports that no other sandbox hands out. Holding the first one's UDP port says so, and leaves TCP free.
struct Block {
    unused: Range<u16>,
    _claim: UdpSocket,
}

impl Block {
    fn claim(number: u16) -> Option<Self> {
        let first = number * BLOCK_SIZE;
        Some(Self { unused: first..first + BLOCK_SIZE, _claim: UdpSocket::bind((Ipv4Addr::LOCALHOST, first)).ok()? })
    }
}

/// A port that is free, and that no running process has been given before.
pub fn free_port() -> Result<u16, Error> {
    static CLAIMED: Mutex<Vec<Block>> = Mutex::new(Vec::new());
    let mut claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        if let Some(port) = claimed.last_mut().and_then(|block| block.unused.find(|port| is_free(*port))) {
            return Ok(port);
        }
        let mut tries = (0..1000).map(|_| rand::random_range(BLOCKS));
        claimed.push(tries.find_map(Block::claim).ok_or(Error::NoPort)?);
    }
}

pub fn port_or_free(preferred: u16) -> Result<u16, Error> {
    if is_free(preferred) { Ok(preferred) } else { free_port() }
}

pub(crate) fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_given_once_and_its_block_cannot_be_claimed_again() {
        let mut ports: Vec<_> = (0..3 * BLOCK_SIZE).map(|_| free_port().unwrap()).collect();
        ports.sort_unstable();
        assert!(ports.is_sorted_by(|one, next| one < next), "{ports:?}");
        assert!(ports.iter().all(|port| Block::claim(port / BLOCK_SIZE).is_none()));
    }
}
