//! Writes the tests' lifecycles into a folder, for the fuzzer to start from.

use std::{env, fs, io, path::PathBuf};

use hookfold_tests::{events::histories, providers, scenario};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).unwrap_or_default());
    let scenarios = scenario::all().into_iter().chain(providers::all().into_iter().flat_map(|it| it.lifecycles));
    for (number, events) in
        scenarios.map(|it| it.events).chain((0..20).map(|seed| histories(seed..seed + 1).events)).enumerate()
    {
        let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
        fs::write(folder.join(format!("decoders/seed-{number}")), &lines)?;
        let (hex, base64) = ("0".repeat(64), "A".repeat(43) + "=");
        let signatures =
            [format!("t=1,v1={hex}"), format!("ts=1;h1={hex}"), format!("v1,{base64} v1a,{base64}"), hex, base64];
        let signature = signatures.iter().cycle().nth(number).cloned().unwrap_or_default();
        let (url, body) = ("https://api.paypal.com/v1/notifications/certs/A", lines.lines().next().unwrap_or_default());
        fs::write(
            folder.join(format!("signatures/seed-{number}")),
            format!("{signature}\n1\n{url}\nSHA256withRSA\n{body}"),
        )?;
    }
    Ok(())
}
