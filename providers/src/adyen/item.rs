//! One notification item.

use hookfold_machines::{Amount, Currency, Id, Metadata, Text, Time};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::envelope::unquoted;
use crate::{DecodeError, json, money::Quoted};

pub(super) const KEPT: &str = "
    pspReference originalReference merchantAccountCode merchantReference eventCode eventDate success amount value
    currency paymentMethod additionalData";

pub(super) const METADATA: &str = "metadata.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Item {
    pub event_code: Text,
    pub event_date: Time,
    pub psp_reference: Id,
    #[serde(default, deserialize_with = "json::unless_blank")]
    pub original_reference: Option<Id>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    pub merchant_reference: Option<Text>,
    pub merchant_account_code: Option<Id>,
    pub payment_method: Option<Text>,
    success: Value,
    amount: Option<Money>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    reason: Option<Text>,
    additional_data: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Money {
    value: Option<Quoted>,
    #[serde(default, deserialize_with = "json::unless_blank")]
    currency: Option<Currency>,
}

impl Item {
    /// `None` for an outcome that we cannot read, which is an unknown status.
    pub fn success(&self) -> Option<bool> {
        unquoted(&self.success).parse().ok()
    }

    pub fn payment_id(&self) -> &Id {
        self.original_reference.as_ref().unwrap_or(&self.psp_reference)
    }

    pub fn failure_reason(&self) -> Option<&Text> {
        let is_refused = self.event_code.as_str() == "AUTHORISATION" && self.success() == Some(false);
        if is_refused { self.reason.as_ref() } else { None }
    }

    pub fn amount(&self) -> Option<Amount> {
        Some(self.amount.as_ref()?.value?.0)
    }

    pub fn currency(&self) -> Option<Currency> {
        self.amount.as_ref()?.currency.clone()
    }

    /// A field of `additionalData`.
    pub fn data<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, DecodeError> {
        let Some(value) = self.additional_data.as_ref().and_then(|data| data.get(name)) else { return Ok(None) };
        json::unless_blank(value).map_err(|_| {
            let mut error =
                DecodeError::invalid("NotificationRequestItem.additionalData", format_args!("{name} cannot be read"));
            // It may have a dot in it.
            error.path.push(name.into());
            error
        })
    }

    /// The first of these fields that it has.
    pub fn first_data<T: DeserializeOwned>(&self, names: &[&str]) -> Result<Option<T>, DecodeError> {
        names.iter().find_map(|name| self.data(name).transpose()).transpose()
    }

    pub fn data_names(&self) -> impl Iterator<Item = &String> {
        self.additional_data.iter().flat_map(Map::keys)
    }

    pub fn metadata(&self) -> Result<Option<Metadata>, DecodeError> {
        let fields = self.additional_data.iter().flatten();
        let own: Map<_, _> =
            fields.filter_map(|(name, it)| Some((name.strip_prefix(METADATA)?.into(), it.clone()))).collect();
        let metadata = (!own.is_empty()).then(|| Value::Object(own).try_into());
        metadata.transpose().map_err(|invalid| DecodeError::invalid("additionalData", invalid))
    }
}
