//! RSA over the transmission's id and time, the webhook's id, and the body's CRC-32. The source's secret is the webhook's id.

use chrono::{DateTime, SecondsFormat};
use http::HeaderMap;
use sha2::{Digest, Sha256};

use crate::{CannotSign, Delivery, Draft, Encoding, Options, Secret, SignatureError, Signed, signature::header};

pub(super) const ID: &str = "PayPal-Transmission-Id";
const TIME: &str = "PayPal-Transmission-Time";
const SIGNATURE: &str = "PayPal-Transmission-Sig";
const CERTIFICATE: &str = "PayPal-Cert-Url";
const ALGORITHM: &str = "PayPal-Auth-Algo";
const RSA: &str = "SHA256withRSA";

/// A retry may keep its first time, and PayPal retries for three days.
const TOLERANCE_SECONDS: u64 = 4 * 24 * 3600;

/// Each host, and whether it is live.
const HOSTS: [(&str, bool); 4] = [
    ("api.paypal.com", true),
    ("api-m.paypal.com", true),
    ("api.sandbox.paypal.com", false),
    ("api-m.sandbox.paypal.com", false),
];

/// The header is not signed, so all but the certificate's name must match letter for letter.
pub(super) fn certificate_url(headers: &HeaderMap, options: &Options) -> Result<String, SignatureError> {
    let url = header(headers, CERTIFICATE)?;
    let hosts = HOSTS.iter().filter(|(_, is_live)| !options.excludes(Some(*is_live)));
    let mut names = hosts.filter_map(|(host, _)| url.strip_prefix(&format!("https://{host}/v1/notifications/certs/")));
    let is_plain =
        |name: &str| (1..=100).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    names.any(is_plain).then(|| url.into()).ok_or(SignatureError::Certificate)
}

fn message(id: &str, time: &str, webhook_id: &Secret, body: &[u8]) -> String {
    format!("{id}|{time}|{}|{}", webhook_id.text(), crc32fast::hash(body))
}

pub(super) fn verify(delivery: &Delivery) -> Result<(), SignatureError> {
    let malformed = |name: &str| SignatureError::Malformed(name.into());
    let signature = Encoding::Base64.decode(delivery.header(SIGNATURE)?).ok_or_else(|| malformed(SIGNATURE))?;
    let (id, time) = (delivery.header(ID)?, delivery.header(TIME)?);
    let sent_at = DateTime::parse_from_rfc3339(time).map_err(|_| malformed(TIME))?;
    if delivery.header(ALGORITHM)? != RSA {
        return Err(malformed(ALGORITHM));
    }
    let certificate =
        delivery.certificate.filter(|it| it.is_valid_at(delivery.now)).ok_or(SignatureError::Certificate)?;
    delivery.any_secret(|secret| certificate.has_signed(&message(id, time, secret, delivery.body), &signature))?;
    delivery.check_age(sent_at.timestamp(), TOLERANCE_SECONDS)
}

/// It names no certificate, so only a source with one of its own accepts it.
pub(super) fn sign(draft: &Draft) -> Result<Signed, CannotSign> {
    let id = hex::encode(Sha256::digest(draft.body));
    let time = draft.now.to_rfc3339_opts(SecondsFormat::Secs, true);
    let signature = draft.private_key.and_then(|key| key.sign(&message(&id, &time, draft.secret, draft.body)));
    let signature = signature
        .ok_or(CannotSign("PayPal signs with RSA; give --private-key, the key of the source's certificate_file"))?;
    Ok(draft.with([(ID, id), (TIME, time), (SIGNATURE, Encoding::Base64.encode(signature)), (ALGORITHM, RSA.into())]))
}
