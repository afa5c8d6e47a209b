//! Three NATS servers, any of which can be cut off from the other two while its clients stay connected.

use std::path::Path;

use hookfold_servers::{Error, Nats, free_port};

use crate::link::Link;

const SIZE: usize = 3;

pub struct Cluster {
    /// Named `n0` to `n2`.
    pub servers: Vec<Nats>,
    routes: Vec<Route>,
}

struct Route {
    ends: [usize; 2],
    link: Link,
}

impl Cluster {
    /// The servers may not have elected a leader yet. Their routes need a runtime that keeps running.
    pub async fn start(folder: &Path) -> Result<Self, Error> {
        let (ports, mut routes) = ([free_port()?, free_port()?, free_port()?], Vec::new());
        for (to, port) in ports.into_iter().enumerate() {
            for from in (0..SIZE).filter(|from| *from != to) {
                routes.push(Route { ends: [from, to], link: Link::to(port).await? });
            }
        }
        let start = |(index, port): (usize, u16)| {
            let outgoing = routes.iter().filter(|route| route.ends.first() == Some(&index));
            let links: Vec<_> = outgoing.map(|route| route.link.port).collect();
            // Servers tell each other of a port on which no one listens, so they too come only by their links.
            let advertised = format!("advertise: \"127.0.0.1:{}\"", free_port()?);
            Nats::start_member(folder, index, port, &links, &advertised)
        };
        let servers = ports.into_iter().enumerate().map(start).collect::<Result<_, _>>()?;
        Ok(Self { servers, routes })
    }

    /// For a client that knows them all.
    pub fn url(&self) -> String {
        self.servers.iter().map(Nats::url).collect::<Vec<_>>().join(",")
    }

    pub fn cut_off(&self, server: usize) {
        self.routes_of(server).for_each(Link::block);
    }

    pub fn rejoin(&self, server: usize) {
        self.routes_of(server).for_each(Link::unblock);
    }

    fn routes_of(&self, server: usize) -> impl Iterator<Item = &Link> {
        self.routes.iter().filter(move |route| route.ends.contains(&server)).map(|route| &route.link)
    }
}
