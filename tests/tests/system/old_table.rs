//! `log import` reads an old table of webhooks, however it was written out.

use std::process::Command;

use hookfold_servers::postgres_program;
use hookfold_tests::{System, events::generic, output_of};
use serde_json::{Value, json};

const ARRIVAL: &str = "2026-01-01T00:00:02.500Z";

/// With all that a delimiter, a quote or an escape could spoil.
fn event(id: &str) -> Value {
    generic("payment.captured", 0, json!({"id": id, "metadata": {"note": "a,b;c\t\"d\"\n\\n é"}}))
}

async fn import(system: &System, file: impl AsRef<[u8]>, flags: &[&str]) -> Result<(), String> {
    system.write("old", file);
    let output = system.output(&[&["log", "import", "--source", "generic", "old"], flags].concat()).await;
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8(output.stderr).unwrap())
}

#[tokio::test]
async fn an_old_table_keeps_its_payloads_and_times_as_psql_or_a_spreadsheet_writes_it() {
    let system = System::start("sources.generic.live_since = 2026-06-01").await;
    let named = ["--payload-column", "body", "--received-column", "created_at"];
    let numbered = ["--payload-column", "2", "--received-column", "3"];
    let ways: [(&[&str], _); 6] = [
        (&["--csv", "-c", "table old"], named),
        (&["-c", "\\copy old to stdout with (format csv, header, delimiter ';')"], named),
        (&["-c", "\\copy old to stdout with (format csv)"], numbered),
        (&["-c", "\\copy old to stdout"], numbered),
        (&["-At", "-c", "select row_to_json(old) from old"], named),
        (&["-At", "-c", "select json_agg(old) from old"], named),
    ];
    let mut count = 0;
    for (sql_type, (args, flags)) in itertools::iproduct!(["text", "jsonb", "bytea"], ways) {
        count += 1;
        let text = format!("$${:#}$$", event(&format!("pay_{count}")));
        let body =
            if sql_type == "bytea" { format!("convert_to({text}, 'utf8')") } else { format!("{text}::{sql_type}") };
        let row = format!("select 1 as id, {body} as body, '{ARRIVAL}'::timestamptz as created_at");
        system.execute(&format!("drop table if exists old; create table old as {row}")).await;
        let mut psql = Command::new(postgres_program("psql").unwrap());
        psql.args(["-X", &system.postgres.url()])
            .args(args)
            .env("PGTZ", "Asia/Kolkata")
            .env("PGCLIENTENCODING", "UTF8");
        let imported = import(&system, output_of(psql).await.stdout, &flags).await;
        assert_eq!(imported, Ok(()), "{sql_type} {args:?}");
    }
    for (delimiter, time) in [(";", "01.01.2026 00:00:02.5"), ("\t", "1 Jan 2026 00:00:02.5"), (",", "1767225602500")] {
        count += 1;
        let body = event(&format!("pay_{count}")).to_string().replace('"', "\"\"");
        let sheet = format!("\u{feff}Webhooks|\r\n\r\nBody|Created_At\r\n\"{body}\"|{time}\r\n|\r\n");
        assert_eq!(import(&system, sheet.replace('|', delimiter), &named).await, Ok(()), "{delimiter:?}");
    }

    let _engine = system.spawn("engine").await;
    system.settle().await;
    let sql = format!(
        "select metadata from hookfold.payments, hookfold.events where starts_with(event_id, id || '-') and received_at = '{ARRIVAL}'"
    );
    assert_eq!(system.column(&sql).await, vec![event("pay")["data"]["metadata"].clone(); count]);
}

#[tokio::test]
async fn what_is_unclear_in_an_old_table_is_refused_by_its_row_and_never_quoted() {
    let system = System::start("sources.generic.live_since = 2026-06-01").await;
    let named = ["--payload-column", "body", "--received-column", "at"];
    let body = format!("\"{}\"", event("pay_secret").to_string().replace('"', "\"\""));
    let slashed = format!("body,at\n{body},02/01/2026 10:00\n");
    for (file, cause) in [
        (slashed.clone(), "row 2: its time of arrival is unclear"),
        (format!("body,at\n{body},{body}\n"), "row 2: its time of arrival is unclear"),
        (format!("body,at\n{body},2026-01-01\n{body},\n"), "row 3 has nothing in column 2"),
        (format!("payload,at\n{body},2026-01-01\n"), "no header has the column `body`"),
        (format!("body,time\n{body},2026-01-01\n"), "no column `at`"),
        ("body,at\n\"{\"\"id\"\": \"\"pay_secret\",2026-01-01\n".into(), "row 2 has only the start of a payload"),
        (json!({"body": event("pay_secret"), "at": null}).to_string(), "line 1 has nothing in `at`"),
    ] {
        let refusal = import(&system, file, &named).await.unwrap_err();
        assert!(refusal.contains(cause) && !refusal.contains("pay_secret"), "{refusal}");
    }
    assert_eq!(system.event_count().await, 0);

    import(&system, slashed, &[&named[..], &["--time-format", "%d/%m/%Y %H:%M"]].concat()).await.unwrap();
    assert_eq!(system.export().await.last().unwrap()["received_at"], "2026-01-02T10:00:00Z");
}
