//! An RSA key for the tests that play PayPal, and certificates for TLS. All are made anew for each run.

use std::sync::LazyLock;

use rcgen::{CertificateParams, KeyPair, PKCS_RSA_SHA256};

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
