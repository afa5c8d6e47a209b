//! How a custom sender signs.

use std::borrow::Cow;

use hookfold_machines::Id;
use http::{HeaderMap, HeaderName};

use sha2::{Digest, Sha256};

use crate::{
    CannotSign, Delivery, Draft, Encoding, Misconfigured, Scheme, Secret, SignatureError, Signed, StandardSigner,
    TOLERANCE_SECONDS,
    options::Preset,
    signature::{header, seconds_in},
    standard_webhooks,
};

impl Scheme {
    fn is_standard(&self) -> bool {
        matches!(self.scheme, Some(Preset::StandardWebhooks | Preset::Svix))
    }

    /// The two simple presets, spelled out.
    fn expanded(&self) -> Cow<'_, Self> {
        let (header, prefix, encoding) = match self.scheme {
            Some(Preset::Github) => ("X-Hub-Signature-256", "sha256=", Encoding::Hex),
            Some(Preset::Shopify) => ("X-Shopify-Hmac-Sha256", "", Encoding::Base64),
            _ => return Cow::Borrowed(self),
        };
        Cow::Owned(Self { header: Some(header.into()), prefix: prefix.into(), encoding, ..Self::default() })
    }

    pub(super) fn type_header(&self) -> Option<&'static str> {
        match self.scheme? {
            Preset::Github => Some("X-GitHub-Event"),
            Preset::Shopify => Some("X-Shopify-Topic"),
            Preset::StandardWebhooks | Preset::Svix => None,
        }
    }

    /// An id that is not signed would let a captured body count twice, so it is never used.
    pub(super) fn signed_id<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        if self.is_standard() {
            standard_webhooks::field(headers, "id").ok()
        } else {
            header(headers, self.id_header.as_ref()?).ok()
        }
    }

    pub(super) fn check(&self) -> Result<(), Misconfigured> {
        let fault = |key, advice: &str| Err(Misconfigured::new(format!("signature.{key}"), advice));
        let headers =
            [("header", &self.header), ("timestamp_header", &self.timestamp_header), ("id_header", &self.id_header)];
        if self.scheme.is_some() {
            let is_alone =
                headers.iter().all(|(_, name)| name.is_none()) && self.signed.is_none() && self.prefix.is_empty();
            return if is_alone { Ok(()) } else { fault("scheme", "a preset needs no other key; remove it or them") };
        }
        if self.header.is_none() {
            return fault("header", "name the header that holds the signature, or name a preset as `scheme`");
        }
        if let Some((key, _)) =
            headers.iter().find(|(_, name)| name.as_ref().is_some_and(|it| it.parse::<HeaderName>().is_err()))
        {
            return fault(*key, "write it as a header's name, like \"X-Signature\"");
        }
        let signed = self.template();
        if signed.matches("{body}").count() != 1 {
            return fault("signed", "it must hold {body} once, like \"{timestamp}.{body}\"");
        }
        if signed.contains("{timestamp}") != self.timestamp_header.is_some()
            || signed.contains("{id}") != self.id_header.is_some()
        {
            return fault(
                "signed",
                "{timestamp} goes with timestamp_header, and {id} with id_header; give both or neither",
            );
        }
        Ok(())
    }

    pub(super) fn check_secret(&self, secret: &Secret) -> Result<(), &'static str> {
        let advice = "write it as the sender gives it: whsec_ or whpk_, and then base64";
        if self.is_standard() && !standard_webhooks::is_key(secret) { Err(advice) } else { Ok(()) }
    }

    pub(super) fn verify(&self, delivery: &Delivery) -> Result<(), SignatureError> {
        if self.is_standard() {
            return standard_webhooks::verify(delivery);
        }
        let scheme = self.expanded();
        let name = scheme.header.as_deref().unwrap_or_default();
        // Shopify's newer deliveries leave out the `X-`.
        let other_name = name.strip_prefix("X-").filter(|_| self.scheme == Some(Preset::Shopify));
        let text = other_name.and_then(|name| delivery.header(name).ok()).map_or_else(|| delivery.header(name), Ok)?;
        let offered = scheme.encoding.macs(name, text.strip_prefix(&scheme.prefix))?;
        let read = |name: &Option<String>| name.as_ref().map(|name| delivery.header(name)).transpose();
        let (timestamp, id) = (read(&scheme.timestamp_header)?, read(&scheme.id_header)?);
        let seconds =
            scheme.timestamp_header.as_ref().zip(timestamp).map(|(name, text)| seconds_in(name, text)).transpose()?;
        delivery.check_macs(&offered, |secret| {
            Some(scheme.mac(secret, timestamp.unwrap_or_default(), id.unwrap_or_default(), delivery.body))
        })?;
        seconds.map_or(Ok(()), |seconds| delivery.check_age(seconds, TOLERANCE_SECONDS))
    }

    pub(super) fn sign(&self, draft: &Draft, id: Option<Id>) -> Result<Signed, CannotSign> {
        let id = id.unwrap_or_else(|| Id::from_sha256(Sha256::digest(draft.body).into()));
        if self.is_standard() {
            let signer = StandardSigner::new(vec![draft.secret.clone()]);
            let signer =
                signer.map_err(|_| CannotSign("the first secret must be whsec_ and 16 or more bytes in base64"))?;
            return Ok(draft.with(signer.headers(id.as_str(), draft.body, draft.now)));
        }
        let scheme = self.expanded();
        let mac = scheme.encoding.encode(scheme.mac(draft.secret, &draft.timestamp(), id.as_str(), draft.body));
        let headers = [
            (&scheme.header, format!("{}{mac}", scheme.prefix)),
            (&scheme.timestamp_header, draft.timestamp()),
            (&scheme.id_header, id.as_str().into()),
        ];
        Ok(draft.with(headers.into_iter().filter_map(|(name, value)| Some((name.as_deref()?, value)))))
    }

    fn template(&self) -> &str {
        self.signed.as_deref().unwrap_or("{body}")
    }

    fn mac(&self, secret: &Secret, timestamp: &str, id: &str, body: &[u8]) -> [u8; 32] {
        let (before, after) = self.template().split_once("{body}").unwrap_or_default();
        // The id is the sender's text, so it goes in last.
        let [before, after] = [before, after].map(|text| text.replace("{timestamp}", timestamp).replace("{id}", id));
        secret.hmac(&[before.as_bytes(), body, after.as_bytes()])
    }
}
