//! `hookfold console`

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;

use crate::{config::Config, output::say};

pub fn run(config: &Config) -> Result<()> {
    Ok(say!("{}", link(config)?)?)
}

/// It signs in whoever opens it within some minutes.
pub fn link(config: &Config) -> Result<String> {
    let address = match config.admin.listen {
        any if any.ip().is_unspecified() => SocketAddr::from((Ipv4Addr::LOCALHOST, any.port())),
        address => address,
    };
    Ok(format!("http://{address}{}", config.tokens()?.sign_in_path().unwrap_or_default()))
}
