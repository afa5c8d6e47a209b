//! A secret, or where to find it. It is read only by the role that needs it.

use std::{env, fmt, fs, path::PathBuf};

use chrono::{DateTime, Utc};
use hookfold_machines::Time;
use secrecy::{ExposeSecret, SecretString};
use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor, value::MapAccessDeserializer},
};

const FORMS: &str = r#"a string, { value = "…" }, { env = "NAME" } or { file = "path" }"#;

pub struct Secret {
    place: Place,
    expires: Option<Time>,
}

enum Place {
    Here(SecretString),
    Env(String),
    File(PathBuf),
}

impl Secret {
    pub fn expires(&self) -> Option<DateTime<Utc>> {
        self.expires.map(Time::get)
    }

    pub fn read(&self) -> Result<SecretString, String> {
        let text = match &self.place {
            Place::Here(text) => text.expose_secret().to_owned(),
            Place::Env(name) => env::var(name).map_err(|_| format!("the variable {name} is not set; export it"))?,
            Place::File(path) => fs::read_to_string(path)
                .map_err(|error| format!("cannot read {} ({error}); check the path and its rights", path.display()))?,
        };
        // Editors add a BOM and a line end. No provider's secret has either.
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err("it is empty; fill it in".into()),
            text if text.contains(char::is_control) => {
                Err("it has several lines, or is not UTF-8; keep only the secret".into())
            }
            text => Ok(text.into()),
        }
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Forms)
    }
}

struct Forms;

impl<'de> Visitor<'de> for Forms {
    type Value = Secret;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(FORMS)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Secret, E> {
        Ok(Secret { place: Place::Here(text.into()), expires: None })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Secret, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            value: Option<SecretString>,
            env: Option<String>,
            file: Option<PathBuf>,
            #[serde(default, deserialize_with = "crate::time::deserialize")]
            expires: Option<Time>,
        }
        let Table { value, env, file, expires } = Table::deserialize(MapAccessDeserializer::new(map))?;
        let place = match (value, env, file) {
            (Some(text), None, None) => Place::Here(text),
            (None, Some(name), None) => Place::Env(name),
            (None, None, Some(path)) => Place::File(path),
            _ => return Err(A::Error::custom(format!("write it as {FORMS}"))),
        };
        Ok(Secret { place, expires })
    }
}
