//! The settings in a Postgres URL.
//!
//! Invariant: one that could protect the connection is honoured or refused. sqlx would pass over what it does not know.

use std::env;

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

use crate::Error;

const ROOT_CERTIFICATE: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];
/// sqlx obeys these, and `options[NAME]`.
const OBEYED: &str = "sslmode ssl-mode sslcert ssl-cert sslkey ssl-key statement-cache-capacity \
                      host hostaddr port dbname user password application_name options";
/// These protect nothing.
const HARMLESS: &str = "connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count \
                        tcp_user_timeout client_encoding fallback_application_name load_balance_hosts \
                        target_session_attrs sslcompression sslnegotiation sslsni gssdelegation pgbouncer";
/// The variables that libpq reads in place of a protection that the URL does not name.
const VARIABLES: [(&str, &str); 9] = [
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
];

pub(crate) fn options_of(url: &Url) -> Result<PgConnectOptions, Error> {
    let mut obeyed = url.clone();
    obeyed.query_pairs_mut().clear();
    let mut has_root_certificate = env::var_os("PGSSLROOTCERT").is_some();
    for (name, value) in url.query_pairs() {
        let is_root_certificate = ROOT_CERTIFICATE.contains(&&*name);
        has_root_certificate |= is_root_certificate;
        if is_root_certificate && value == "system" {
            obeyed.query_pairs_mut().append_pair("sslmode", "verify-full");
        } else if is_root_certificate || is_among(&name, OBEYED) || name.starts_with("options[") {
            obeyed.query_pairs_mut().append_pair(&name, &value);
        } else if !asks_for_nothing(&name, &value) {
            return Err(Error::UnmetSetting(name_to_show(&name)));
        }
    }
    for (variable, name) in VARIABLES {
        let is_overridden = url.query_pairs().any(|(given, _)| given == name);
        if !is_overridden && env::var(variable).is_ok_and(|value| !asks_for_nothing(name, &value)) {
            return Err(Error::UnmetSetting(format!("the variable {variable}")));
        }
    }

    let options = PgConnectOptions::from_url(&obeyed).map_err(|_| Error::BadUrl)?;
    // sqlx trusts the public authorities beside the given one. Without the host's name, any site's certificate would do.
    Ok(match options.get_ssl_mode() {
        PgSslMode::VerifyCa => options.ssl_mode(PgSslMode::VerifyFull),
        PgSslMode::Prefer | PgSslMode::Require if has_root_certificate => options.ssl_mode(PgSslMode::VerifyFull),
        _ => options,
    })
}

fn is_among(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|known| known == name)
}

/// Whether it holds already, or allows what hookfold does.
fn asks_for_nothing(name: &str, value: &str) -> bool {
    match name {
        "channel_binding" | "gssencmode" => matches!(value, "disable" | "prefer"),
        "requiressl" => value == "0",
        "sslcertmode" => value == "allow",
        "ssl_min_protocol_version" => matches!(value, "TLSv1" | "TLSv1.1" | "TLSv1.2"),
        _ => is_among(name, HARMLESS),
    }
}

/// With an unescaped `?` in a password, the rest of that is taken for a name.
fn name_to_show(name: &str) -> String {
    let is_plain = name.len() < 32 && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    format!("{} in postgres.url", if is_plain { name } else { "a setting" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode_of(query: &str) -> Result<String, String> {
        let url = Url::parse(&format!("postgres://user@127.0.0.1/db?{query}")).unwrap();
        options_of(&url).map(|it| format!("{:?}", it.get_ssl_mode())).map_err(|error| error.to_string())
    }

    #[test]
    fn a_protection_is_honoured_or_refused() {
        for query in ["sslmode=verify-ca", "sslmode=require&sslrootcert=ca.pem", "sslrootcert=system"] {
            assert_eq!(mode_of(query).as_deref(), Ok("VerifyFull"), "{query}");
        }
        assert_eq!(mode_of("sslmode=require&channel_binding=prefer&connect_timeout=3").as_deref(), Ok("Require"));

        let unmet = "channel_binding=require require_auth=scram-sha-256 gssencmode=require sslcrl=list.pem ssl=true \
                     requiressl=1 requirepeer=postgres ssl_min_protocol_version=TLSv1.3 sslmod=require SSLMODE=require";
        for query in unmet.split_whitespace() {
            let (name, _) = query.split_once('=').unwrap();
            assert!(mode_of(query).unwrap_err().contains(&format!("{name} in postgres.url")), "{query}");
        }
    }
}
