//! Writes the tests' lifecycles into a folder, for the fuzzer to start from.

use std::{env, fs, io, path::PathBuf};

use hookfold_tests::{
    events::{histories, payment},
    providers, scenario,
};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).unwrap_or_default());
    let lifecycles = providers::all().into_iter().flat_map(|it| it.lifecycles);
    let written = scenario::all().into_iter().chain(lifecycles).map(|it| (it.provider, it.events));
    let generated = (0..20).map(|seed| ("stripe".into(), histories(seed..seed + 1).events));
    let generic =
        ["authorized", "captured", "refunded"].into_iter().zip(0..).map(|(state, at)| payment("pay_1", state, at));
    let all = written.chain(generated).chain([("generic".into(), generic.collect())]);
    for (number, (provider, events)) in all.enumerate() {
        let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
        fs::write(folder.join(format!("decoders/seed-{number}")), format!("{provider}\n{lines}"))?;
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
