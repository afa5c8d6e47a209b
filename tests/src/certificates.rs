//! Certificates for TLS on loopback.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::system::System;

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
