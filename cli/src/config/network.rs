//! An address, or a range of them.

use std::net::IpAddr;

use anyhow::Result;
use ipnet::IpNet;

/// A range in CIDR notation, or one address.
#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Network(IpNet);

impl Network {
    pub fn all(networks: &[Self]) -> Vec<IpNet> {
        networks.iter().map(|network| network.0).collect()
    }
}

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| "write it like \"192.0.2.7\" or \"10.0.0.0/8\"")
    }
}
