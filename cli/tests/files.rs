//! The files that users hand us: configuration and events. Nothing here needs a server.

#![allow(clippy::unwrap_used)]

use std::{fs, process::Command};

use tempfile::TempDir;

/// Runs in a folder that holds only `file`, and gives stdout or, on failure, stderr.
fn run(args: &[&str], file: (&str, &[u8]), variables: &[(&str, &str)]) -> Result<String, String> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(file.0), file.1).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_hookfold"));
    let output = command.current_dir(&folder).env_clear().envs(variables.iter().copied()).args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn bad_configuration_names_the_file_the_key_and_the_fix_and_no_secret() {
    let source = "[sources.shop]\nprovider = 'stripe'\n";
    let cases = [
        (format!("{source}secrets = []"), "sources.shop.secrets: a source needs a secret"),
        (source.into(), "sources.shop.secrets: a source needs a secret"),
        (format!("{source}secrets = [' ']"), "sources.shop.secrets: it is empty"),
        (format!("{source}secrets = 'whsec_x'"), "sources.shop.secrets: write it as a list"),
        (
            format!("{source}secret = ['whsec_x']"),
            "sources.shop.secret: unknown key; remove it, or use one of: provider",
        ),
        (format!("{source}secrets = [whsec_x]"), "line 4 is not valid TOML"),
        (format!("{source}secrets = [{{ env = 'UNSET' }}]"), "sources.shop.secrets: the variable UNSET is not set"),
        (format!("{source}secrets = [{{ file = 'absent' }}]"), "sources.shop.secrets: cannot read"),
        (format!("{source}secrets = ['whsec_x']\nlive_since = 'soon'"), "sources.shop.live_since: not a time; write"),
        (
            format!("{source}secrets = ['whsec_x']\nlivemode = 'whsec_x'"),
            "sources.shop.livemode: write it as a boolean",
        ),
        ("[sources.shop]\nsecrets = ['whsec_x']".into(), "sources.shop.provider: it is missing"),
        ("[sources.shop]\nprovider = 'strip'".into(), "sources.shop.provider: unknown provider; use one of: stripe"),
        ("[sources.'a.b']\nprovider = 'stripe'".into(), "a name has"),
        ("[ingest]\nlisten = '8080'".into(), "ingest.listen: write it like"),
        ("[ingest]\nmax_body = '1 GiB'".into(), "ingest.max_body: set it between"),
        (String::new(), "sources: there are none"),
    ];
    for (settings, expected) in cases {
        let file = format!("nats.url = 'nats://127.0.0.1:1'\n{settings}");
        let error = run(&["ingest", "--config", "my.toml"], ("my.toml", file.as_bytes()), &[]).unwrap_err();
        assert!(error.contains("my.toml: ") && error.contains(expected), "{settings}\n{error}");
        assert!(!error.contains("whsec_x"), "{error}");
    }
}

#[test]
fn the_environment_overrides_a_key_and_is_named_when_it_is_wrong() {
    let file = ("hookfold.toml", &b"nats.url = 'nats://127.0.0.1:1'\npostgres.url = 'postgres://127.0.0.1:1'"[..]);
    let error = run(&["engine"], file, &[("HOOKFOLD_ADMIN__LISTEN", "192.0.2.1:8081")]).unwrap_err();
    assert!(error.contains("admin.token: it is needed off loopback"), "{error}");
    let error = run(&["engine"], file, &[("HOOKFOLD_ADMIN__LISTN", "x")]).unwrap_err();
    assert!(error.contains("the variable HOOKFOLD_ADMIN__LISTN: unknown key"), "{error}");
}

#[test]
fn init_writes_a_file_that_loads_and_never_overwrites_one() {
    let event = br#"{"id":"evt_1","type":"customer.created","created":1,"data":{"object":{"object":"customer"}}}"#;
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("new.toml");
    let path = path.to_str().unwrap();
    run(&["init", "--config", path], ("unused", b""), &[]).unwrap();
    run(&["fold", "--config", path, "--source", "shop", "event"], ("event", event), &[]).unwrap();
    assert!(run(&["init", "--config", path], ("unused", b""), &[]).unwrap_err().contains("--force"));
}

fn fold(content: impl AsRef<[u8]>) -> Result<String, String> {
    run(&["fold", "--provider", "generic", "--json", "events"], ("events", content.as_ref()), &[])
}

#[test]
fn every_form_of_an_event_file_gives_the_same_rows() {
    let lines = include_str!("../../examples/events/generic.jsonl");
    let list = lines.trim().replace('\n', ",\n");
    let rows = fold(lines).unwrap();
    assert!(rows.contains(r#""state":"refunded""#) && rows.contains(r#""table":"payments""#), "{rows}");
    for form in [
        format!("[{list}]"),
        format!(r#"{{"object": "list", "data": [{list}], "has_more": false}}"#),
        format!("\u{feff}\r\n{}", lines.replace('\n', "\r\n\r\n")),
    ] {
        assert_eq!(fold(&form).unwrap(), rows, "{form}");
    }
}

#[test]
fn a_bad_event_file_is_named_with_its_line() {
    let event = r#"{"id":"evt_1","type":"payment.captured","created":1,"data":{"id":"pay_1"}}"#;
    let cases: [(Vec<u8>, _); 6] = [
        (format!("{event}\n\nnonsense\n").into(), "events: line 3 is not JSON"),
        (format!("{event}\n7\n").into(), "events: line 2 holds no event"),
        (format!("\n[\n{event},\nnull\n]").into(), "events: line 4 holds no event"),
        (format!("{event}\n{{\"id\":\"evt_2\"}}").into(), "events: line 2: dead"),
        (b"\xff\xfe{\0".into(), "UTF-16"),
        (b"\n".into(), "no events"),
    ];
    for (content, expected) in cases {
        let error = fold(content).unwrap_err();
        assert!(error.contains(expected), "{expected} is not in {error}");
    }
}
