//! A loopback port that passes connections on to Postgres, and counts its answers.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, copy},
    net::{TcpListener, TcpStream, tcp},
    select,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

/// In Postgres's protocol, the messages that end a statement and a round trip.
const COMMAND_COMPLETE: u8 = b'C';
const READY_FOR_QUERY: u8 = b'Z';

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Traffic {
    pub statements: u64,
    pub round_trips: u64,
}

/// Its clients must not ask for TLS.
pub struct Meter {
    pub port: u16,
    traffic: Arc<Mutex<Traffic>>,
    _task: AbortOnDropHandle<()>,
}

impl Meter {
    pub async fn before(postgres: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let traffic = Arc::<Mutex<Traffic>>::default();
        let shared = traffic.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(pass(client, postgres, shared.clone()));
            }
        });
        Self { port, traffic, _task: AbortOnDropHandle::new(task) }
    }

    /// What has passed since the last call.
    pub fn take(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock().unwrap())
    }
}

async fn pass(mut client: TcpStream, postgres: u16, traffic: Arc<Mutex<Traffic>>) -> io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, postgres)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_client, to_client) = client.split();
    let (from_server, mut to_server) = server.split();
    select! {
        asked = copy(&mut from_client, &mut to_server) => asked.map(drop),
        answered = pass_answers(from_server, to_client, &traffic) => answered,
    }
}

async fn pass_answers(from: tcp::ReadHalf<'_>, to: tcp::WriteHalf<'_>, traffic: &Mutex<Traffic>) -> io::Result<()> {
    let (mut from, mut to) = (BufReader::new(from), BufWriter::new(to));
    loop {
        let tag = from.read_u8().await?;
        let length = from.read_u32().await?;
        match tag {
            COMMAND_COMPLETE => traffic.lock().unwrap().statements += 1,
            READY_FOR_QUERY => traffic.lock().unwrap().round_trips += 1,
            _ => {}
        }
        to.write_u8(tag).await?;
        to.write_u32(length).await?;
        // The length counts itself.
        copy(&mut (&mut from).take(u64::from(length) - 4), &mut to).await?;
        if from.buffer().is_empty() {
            to.flush().await?;
        }
    }
}
