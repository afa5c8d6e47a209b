//! What the console's pages show, and in which words.

use std::{env, path::Path};

use hookfold_tests::{
    Node, System,
    browser::Browser,
    events::{START, generic, payment, payout_with_entry},
    json_lines,
};
use itertools::Itertools;
use serde_json::{Value, json};

const FIELD: &str = "a_field_with_a_very_long_name_of_48_letters_here";
const STATE: &str = "waiting_for_the_warehouse_to_confirm_the_parcels";

fn parcels() -> String {
    format!(
        "[projections.parcels]
        types = ['parcel.*']
        status = '/status'
        steps = {{ placed = ['{STATE}'] }}
        fields.{FIELD} = '/words'
        fields.tracking = {{ at = '/tracking', index = true }}
        fields.number = {{ at = '/number', type = 'integer', index = true }}"
    )
}

async fn with_events(settings: &str, events: &[Value]) -> (System, Node) {
    let system = System::start(settings).await;
    let node = system.spawn("serve").await;
    node.deliver("generic", events).await;
    system.settle().await;
    (system, node)
}

fn parcel(id: &str, number: i64) -> Value {
    let data = json!({"id": id, "status": STATE, "words": "handle with care", "tracking": format!("TR-{id}"), "number": number});
    generic("parcel.moved", 0, data)
}

#[tokio::test]
async fn a_months_figures_are_those_of_the_report_with_its_zone_and_warnings() {
    let currencies = ["aud", "brl", "cad", "chf", "czk", "dkk", "gbp", "huf", "inr", "jpy", "mxn", "nok", "zar"];
    let sale = |currency| {
        generic("payment.captured", 65 * 86_400, json!({"id": currency, "amount": 4321, "currency": currency}))
    };
    let mut events = json_lines(include_str!("../../../examples/money.jsonl"));
    events.extend(currencies.map(sale));
    events.push(generic("subscription.active", 0, json!({"id": "sub_unbilled", "currency": "sek"})));
    let (system, node) = with_events("reports.time_zone = 'Europe/Berlin'", &events).await;

    for month in ["2026-01", "2026-02", "2026-03"] {
        let page = node.page(&format!("/money?month={month}")).await;
        let output = system.output(&["report", "--month", month]).await;
        let warnings = String::from_utf8(output.stderr).unwrap().replace('`', "");
        assert!(warnings.contains("mrr is unknown"), "{warnings}");
        page.shows(&["Europe/Berlin"]).shows(&warnings.lines().collect_vec());
        for (report, columns) in
            [("money", &[("gross", 4), ("refunds", 5), ("net", 7), ("fees", 8)][..]), ("mrr", &[("MRR", 4)])]
        {
            for line in system.run(&["report", report, "--csv", "--month", month]).await.lines().skip(1) {
                let cells = line.split(',').collect_vec();
                let row = page.html.split("<tr>").find(|row| row.contains(&format!("currency={}", cells[3]))).unwrap();
                for (label, index) in columns {
                    let shown = match cells[*index] {
                        "" => r#"warn">unknown"#.into(),
                        figure => format!(r#"figure">{figure}<"#),
                    };
                    assert!(
                        row.contains(&format!(r#"data-label="{label}"><span class="{shown}"#)),
                        "{label} of {line}: {row}"
                    );
                }
            }
        }
    }
    let march = node.page("/money?month=2026-03").await;
    node.page(&march.link("ZAR")).await.shows(&["Net by day", "2026-03-0743.21"]);
    let unknown = node.page(&march.link("SEK")).await;
    assert!(unknown.shows(&["2026-03unknown"]).html.contains(r#"<text class="unknown""#));
}

#[tokio::test]
async fn the_order_of_arrival_shows_without_opening_an_event() {
    let events = [payment("pay_1", "refunded", 2), payment("pay_1", "captured", 1), payment("pay_1", "authorized", 0)];
    let (_system, node) = with_events("", &events).await;
    let html = node.page("/payments/generic/pay_1").await.html;
    let arrivals = html.split(r#"<td data-label="arrived">"#).skip(1).filter_map(|cell| cell.split('<').next());
    assert_eq!(arrivals.collect_vec(), ["3rd", "2nd", "1st"]);
}

#[tokio::test]
async fn lists_have_what_support_needs_and_search_finds_bank_references_and_indexed_fields() {
    let of_payment =
        |id| json!({"id": id, "payment_id": "pay_0", "amount": 5, "currency": "eur", "respond_by": START + 864_000});
    let invoice = |id, period: i64, at| {
        generic("invoice.paid", at, json!({"id": id, "subscription_id": "sub_1", "period_start": START + period}))
    };
    let mut events = (0..110).map(|n| payment(&format!("pay_{n}"), "captured", n)).collect_vec();
    events.extend([
        generic("refund.succeeded", 200, of_payment("re_1")),
        generic("dispute.open", 200, of_payment("dp_1")),
    ]);
    events.extend([
        invoice("in_old", 0, 900),
        invoice("in_new", 500, 600),
        generic("subscription.active", 0, json!({"id": "sub_1"})),
    ]);
    events.extend([
        generic("payout.paid", 0, json!({"id": "po_1", "bank_reference": "BANK-77"})),
        parcel("box_1", 41),
        parcel("box_2", 42),
    ]);
    let (_system, node) = with_events(&parcels(), &events).await;

    node.page("/refunds").await.shows(&["pay_0"]);
    node.page("/disputes").await.shows(&["pay_0", "respond by", "2026-01-11"]);
    let invoices = node.page("/subscriptions/generic/sub_1").await.text();
    assert!(invoices.find("in_new").unwrap() < invoices.find("in_old").unwrap(), "{invoices}");
    for (wanted, found) in [("BANK-77", "po_1"), ("TR-box_1", "box_1"), ("42", "box_2")] {
        assert!(node.page(&format!("/search?q={wanted}")).await.url.path().ends_with(found), "{wanted}");
    }

    let first = node.page("/payments").await;
    let second = node.page(&first.lacks(&["Newer"]).link("Older")).await;
    let third = node.page(&second.link("Older")).await;
    let second_again = node.page(&third.link("Newer")).await;
    assert_eq!(second_again.text(), second.text());
    assert_eq!(node.page(&second_again.link("Newer")).await.text(), first.text());
}

#[tokio::test]
async fn pages_speak_in_words() {
    let mut events = Vec::from(payout_with_entry());
    events.push(generic("payment.captured", 0, json!({"id": "pay_1", "amount": 5, "currency": "eur", "metadata": {}})));
    events.extend([generic("customer.made", 0, json!({"id": "cus_1"})), json!({"id": "unreadable"})]);
    let (system, node) = with_events("", &events).await;
    system.execute("insert into hookfold.traffic values (now() - interval '217 hours', 'stripe', 1, 0, 0, now() - interval '217 hours')").await;
    let pages = [
        ("/", &["1 dead letter of", "9 days ago"][..]),
        ("/balance_entries", &["balance entries · hookfold"]),
        ("/balance_entries/generic/be_1", &["balance entry be_1"]),
        ("/payouts/generic/po_1", &["the sum of 1 entry"]),
        ("/payments/generic/pay_1", &[]),
        ("/search?q=cus_1-customer.made-0", &["something that has no built-in table"]),
    ];
    for (path, words) in pages {
        node.page(path).await.shows(words).lacks(&[
            "(s)",
            "balance_entries",
            "balance_entry be",
            "untracked_object",
            "metadata{}",
            "metadata {}",
        ]);
    }
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn long_names_fit_on_a_phone() {
    let (system, node) = with_events(&parcels(), &[parcel("box_1", 1)]).await;
    let browser = Browser::start(&system).await;
    browser.emulate((390, 1500), "light").await;
    let facts = "({
        fits: [document.documentElement, ...document.querySelectorAll('.scroll, .badge')].every(it => it.scrollWidth <= it.clientWidth),
        values: [...document.querySelectorAll('dd')].every(it => it.clientWidth > 150),
        states: [...document.querySelectorAll('.lifecycle g')].every(it => it.lastChild.getBBox().width < it.firstChild.getBBox().width)})";
    for (name, path) in [("long-list", "/parcels"), ("long-row", "/parcels/generic/box_1")] {
        browser.open(&format!("{}{path}", node.admin)).await;
        if let Some(folder) = env::var_os("HOOKFOLD_SCREENSHOTS") {
            browser.screenshot(&Path::new(&folder).join(format!("{name}.png"))).await;
        }
        browser.shows("handle with care").await;
        assert_eq!(browser.evaluate(facts).await, json!({"fits": true, "values": true, "states": true}), "{path}");
    }
}
