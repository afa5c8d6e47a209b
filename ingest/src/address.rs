//! Where a request comes from.

use std::net::{IpAddr, SocketAddr};

use axum::http::HeaderMap;
use ipnet::IpNet;

pub(crate) fn is_among(address: IpAddr, networks: &[IpNet]) -> bool {
    networks.iter().any(|network| network.contains(&address))
}

/// Each proxy appends the address that it heard from, so the list is true from its end, for as long
/// as it was a trusted proxy that wrote it. `None` if such a proxy wrote no address.
pub(crate) fn sender(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> Option<IpAddr> {
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
    let mut sender = peer;
    while is_among(sender, proxies)
        && let Some(hop) = hops.next()
    {
        let hop = str::from_utf8(hop).ok()?.trim();
        sender = hop.parse().or_else(|_| hop.parse().map(|it: SocketAddr| it.ip())).ok()?.to_canonical();
    }
    Some(sender)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_proxy_is_believed() {
        let cases: [(_, &[&str], _); 7] = [
            ("192.0.2.1", &["198.51.100.7"], Some("192.0.2.1")),
            ("10.0.0.1", &[], Some("10.0.0.1")),
            ("10.0.0.1", &["198.51.100.7, 192.0.2.1"], Some("192.0.2.1")),
            ("10.0.0.1", &["nonsense", "192.0.2.1:443, 10.0.0.2"], Some("192.0.2.1")),
            ("10.0.0.1", &["::ffff:192.0.2.1"], Some("192.0.2.1")),
            ("10.0.0.1", &["[2001:db8::1]:443"], Some("2001:db8::1")),
            ("10.0.0.1", &["192.0.2.1, unknown"], None),
        ];
        for (peer, lines, expected) in cases {
            let headers =
                lines.iter().map(|line| ("x-forwarded-for".parse().unwrap(), line.parse().unwrap())).collect();
            let found = sender(peer.parse().unwrap(), &headers, &["10.0.0.0/8".parse().unwrap()]);
            assert_eq!(found, expected.map(|it| it.parse().unwrap()), "{lines:?}");
        }
    }
}
