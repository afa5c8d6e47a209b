//! A loopback port that passes connections on to another, until they are cut.

use std::{
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    select,
    sync::Notify,
    task::{JoinHandle, JoinSet},
    time::sleep,
};

use hookfold_servers::Error;

pub struct Link {
    pub port: u16,
    scissors: Arc<Notify>,
    is_blocked: Arc<AtomicBool>,
    task: JoinHandle<()>,
}

impl Link {
    pub async fn to(target: u16) -> Result<Self, Error> {
        Self::slow_to(target, Duration::ZERO).await
    }

    /// Each connection waits for `delay` before it is passed on.
    pub async fn slow_to(target: u16, delay: Duration) -> Result<Self, Error> {
        let (listener, scissors) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, Arc::new(Notify::new()));
        let (port, cut) = (listener.local_addr()?.port(), scissors.clone());
        let is_blocked = Arc::new(AtomicBool::new(false));
        let is_shut = is_blocked.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                select! {
                    accepted = listener.accept() => {
                        if let (Ok((near, _)), false) = (accepted, is_shut.load(Ordering::SeqCst)) {
                            connections.spawn(pass(near, target, delay));
                        }
                    }
                    Some(_) = connections.join_next() => {}
                    () = cut.notified() => connections.abort_all(),
                }
            }
        });
        Ok(Self { port, scissors, is_blocked, task })
    }

    /// Drops every open connection, with whatever is on its way.
    pub fn cut(&self) {
        self.scissors.notify_one();
    }

    /// Cuts it, and drops new connections too.
    pub fn block(&self) {
        self.is_blocked.store(true, Ordering::SeqCst);
        self.cut();
    }

    pub fn unblock(&self) {
        self.is_blocked.store(false, Ordering::SeqCst);
    }
}

async fn pass(mut near: TcpStream, target: u16, delay: Duration) -> std::io::Result<(u64, u64)> {
    sleep(delay).await;
    let mut far = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    copy_bidirectional(&mut near, &mut far).await
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}
