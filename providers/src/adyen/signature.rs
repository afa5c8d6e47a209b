//! A standard webhook signs eight fields of each item. Adyen's other webhooks sign the body, in a header.

use serde::Deserialize;
use serde_json::Value;

use super::envelope::{Envelope, Wrapped, unquoted};
use crate::{CannotSign, Delivery, Draft, Encoding, Secret, SignatureError, Signed, json, signature::hmac_sha256};

const HEADER: &str = "HmacSignature";
const FIELD: &str = "additionalData.hmacSignature";
pub(super) const NOT_A_KEY: &str = "Adyen's HMAC key is hexadecimal; copy it from the webhook's settings";

/// Any JSON fits, so that an item which is signed and unreadable is still stored.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Item {
    pub psp_reference: Value,
    pub original_reference: Value,
    merchant_account_code: Value,
    merchant_reference: Value,
    amount: Value,
    pub event_code: Value,
    pub success: Value,
    pub event_date: Value,
    additional_data: Value,
}

impl Item {
    fn read(json: &str) -> Option<Self> {
        json::parse(json, "").ok().map(|wrapped: Wrapped<Self>| wrapped.item)
    }

    fn mac(&self, secret: &Secret) -> Option<[u8; 32]> {
        let of_amount = |name| self.amount.get(name).unwrap_or(&Value::Null);
        let fields = [
            &self.psp_reference,
            &self.original_reference,
            &self.merchant_account_code,
            &self.merchant_reference,
            of_amount("value"),
            of_amount("currency"),
            &self.event_code,
            &self.success,
        ];
        Some(hmac_sha256(&key_of(secret)?, &[fields.map(unquoted).join(":").as_bytes()]))
    }
}

pub(super) fn key_of(secret: &Secret) -> Option<Vec<u8>> {
    hex::decode(secret.text()).ok()
}

fn envelope(body: &[u8]) -> Option<Envelope<'_>> {
    json::parse(json::text_of(body).ok()?, "").ok().filter(|it: &Envelope| !it.notification_items.is_empty())
}

pub(super) fn verify(delivery: &Delivery) -> Result<(), SignatureError> {
    let Some(envelope) = envelope(delivery.body) else {
        let offered = Encoding::Base64.macs(HEADER, [delivery.header(HEADER)?])?;
        return delivery.check_macs(&offered, |secret| Some(hmac_sha256(&key_of(secret)?, &[delivery.body])));
    };
    envelope.notification_items.iter().try_for_each(|json| {
        let item = Item::read(json.get()).unwrap_or_default();
        let text = item.additional_data.get("hmacSignature").and_then(Value::as_str);
        let offered = Encoding::Base64.macs(FIELD, [text.ok_or_else(|| SignatureError::Missing(FIELD.into()))?])?;
        delivery.check_macs(&offered, |secret| item.mac(secret))
    })
}

pub(super) fn sign(draft: &Draft) -> Result<Signed, CannotSign> {
    let key = key_of(draft.secret).ok_or(CannotSign(NOT_A_KEY))?;
    if envelope(draft.body).is_none() {
        return Ok(draft.with([(HEADER, Encoding::Base64.encode(hmac_sha256(&key, &[draft.body])))]));
    }
    let with_signatures = || {
        let mut body: Value = json::parse(json::text_of(draft.body).ok()?, "").ok()?;
        for wrapped in body.get_mut("notificationItems")?.as_array_mut()? {
            let mac = Encoding::Base64.encode(Item::read(&wrapped.to_string())?.mac(draft.secret)?);
            let data =
                wrapped.pointer_mut(super::ITEM)?.as_object_mut()?.entry("additionalData").or_insert(Value::Null);
            let mut fields = data.as_object().cloned().unwrap_or_default();
            fields.insert("hmacSignature".into(), mac.into());
            *data = fields.into();
        }
        Some(Signed { headers: Vec::new(), body: body.to_string().into() })
    };
    with_signatures().ok_or(CannotSign("each of notificationItems must hold a NotificationRequestItem"))
}
