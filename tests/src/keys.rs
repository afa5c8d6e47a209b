//! An RSA key for the tests that play PayPal, and certificates for TLS. All are made anew for each run.

use std::sync::LazyLock;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_RSA_SHA256};

use crate::System;

pub struct Keys {
    pub certificate: String,
    pub private_key: String,
}

pub static RSA: LazyLock<Keys> = LazyLock::new(|| {
    let key = KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap();
    Keys {
        certificate: CertificateParams::default().self_signed(&key).unwrap().pem(),
        private_key: key.serialize_pem(),
    }
});

/// Writes `ca.pem`, and `own.pem` with `own.key`, which it has signed for loopback.
pub fn write_certificates(system: &System) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "a test's authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let own = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    system.write("ca.pem", authority.pem());
    system.write("own.pem", own.pem());
    system.write("own.key", key.serialize_pem());
}
