//! Shares a bounded resource among senders who are not verified yet.
//!
//! Refusing the newcomer would let slow senders shut out honest ones. So the oldest must leave, and
//! since an honest request is over in milliseconds, it is hardly ever the oldest.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use tokio_util::sync::CancellationToken;

pub(crate) struct Crowd {
    limit: usize,
    members: Mutex<Members>,
}

#[derive(Default)]
struct Members {
    /// In the order in which they must leave: by whether they have proved honest, and then by arrival.
    shares: BTreeMap<(bool, u64), (usize, CancellationToken)>,
    total: usize,
    arrivals: u64,
}

/// Dropping it gives its share back.
pub(crate) struct Member {
    crowd: Arc<Crowd>,
    arrival: u64,
    is_honest: AtomicBool,
    pub evicted: CancellationToken,
}

impl Crowd {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, members: Mutex::default() })
    }

    pub fn join(self: &Arc<Self>) -> Member {
        let (mut members, evicted) = (self.members(), CancellationToken::new());
        members.arrivals += 1;
        let arrival = members.arrivals;
        members.shares.insert((false, arrival), (0, evicted.clone()));
        Member { crowd: self.clone(), arrival, is_honest: AtomicBool::new(false), evicted }
    }

    pub fn evict_oldest(&self) {
        self.members().evict(None);
    }

    fn members(&self) -> MutexGuard<'_, Members> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Members {
    /// False if there is no one else.
    fn evict(&mut self, but: Option<(bool, u64)>) -> bool {
        let oldest = self.shares.keys().copied().find(|key| Some(*key) != but);
        let Some((share, evicted)) = oldest.and_then(|key| self.shares.remove(&key)) else { return false };
        self.total -= share;
        evicted.cancel();
        true
    }
}

impl Member {
    /// Makes this its share, and evicts others until that fits.
    pub fn hold(&self, amount: usize) {
        let mut members = self.crowd.members();
        let Some((share, _)) = members.shares.get_mut(&self.key()) else { return };
        let before = std::mem::replace(share, amount);
        members.total = members.total - before + amount;
        while members.total > self.crowd.limit && members.evict(Some(self.key())) {}
    }

    pub fn prove_honest(&self) {
        let mut members = self.crowd.members();
        if let Some(share) = members.shares.remove(&self.key()) {
            self.is_honest.store(true, Relaxed);
            members.shares.insert(self.key(), share);
        }
    }

    fn key(&self) -> (bool, u64) {
        (self.is_honest.load(Relaxed), self.arrival)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut members = self.crowd.members();
        members.total -= members.shares.remove(&self.key()).map_or(0, |(share, _)| share);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_stranger_makes_room_and_a_share_comes_back() {
        let crowd = Crowd::new(10);
        let members = [(); 4].map(|()| crowd.join());
        members[0].prove_honest();
        members.iter().for_each(|member| member.hold(3));
        assert_eq!(members.each_ref().map(|it| it.evicted.is_cancelled()), [false, true, false, false]);
        drop(members);
        let members = crowd.members();
        assert_eq!((members.total, members.shares.len()), (0, 0));
    }
}
