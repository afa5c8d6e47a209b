//! The console, over HTTP and in Chromium. `HOOKFOLD_SCREENSHOTS=FOLDER` keeps pictures of its pages.

use std::{env, fs, path::Path};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use hookfold_servers::free_port;
use hookfold_tests::{
    Node, Receiver, System,
    browser::{Browser, ENTER},
    events::{generic, histories, payment, unreadable},
    http, json_lines, repository,
};
use itertools::Itertools;
use reqwest::redirect::Policy;
use serde_json::json;
use sha2::Sha256;

use crate::{
    deploy::{adapted, behind_nginx},
    push::destination,
};

const MARKUP: &str = "\"'><img src=x onerror=alert(1)><script>document.title='taken'</script>";
const TOKENS: &str = "admin.token = 'sesame'\nadmin.read_tokens = ['reader']\n";

async fn with_the_demo(settings: &str) -> (System, Node) {
    let system = System::start(settings).await;
    let node = system.spawn("serve").await;
    let demo = json_lines(&fs::read_to_string(repository("cli/src/commands/demo.jsonl")).unwrap());
    node.deliver("stripe", demo.iter().rev()).await;
    let data = json!({"id": format!("a/../{MARKUP}"), "amount": 500, "currency": "jpy", "customer_id": "cus_9", "metadata": {"order_id": MARKUP}});
    let marked =
        ["payment.canceled", "payment.captured"].into_iter().zip(0..).map(|(kind, at)| generic(kind, at, data.clone()));
    node.deliver("generic", &marked.chain([unreadable("pay_dead", MARKUP)]).collect::<Vec<_>>()).await;
    system.settle().await;
    (system, node)
}

async fn text(node: &Node, path: &str) -> String {
    let answer = node.get(path).await;
    assert_eq!(answer.status(), 200, "{path}");
    answer.text().await.unwrap()
}

#[tokio::test]
async fn one_search_finds_anything_and_lists_page_through_everything() {
    let (system, node) = with_the_demo("").await;
    for (wanted, shown) in [
        ("pi_1001", "49.00 EUR"),
        ("ch_1001", "/refunds/stripe/re_1001"),
        ("+order-1002+", "12.50 EUR"),
        ("cus_9", "the payment was canceled, and a later event shows money taken"),
        ("cus_9", "500 JPY"),
        ("pay_dead-payment.captured-0", "&lt;script&gt;"),
        ("nobody", "Nothing is known"),
    ] {
        let page = text(&node, &format!("/search?q={wanted}")).await;
        assert!(page.contains(shown) && !page.contains("<script"), "{wanted}: {page}");
    }
    for (path, status) in
        [("/payments/stripe/none", 404), ("/records/999", 404), ("/payments?after=x", 400), ("/search?q=%00", 400)]
    {
        let answer = node.get(path).await;
        assert_eq!(
            (answer.status().as_u16(), answer.headers()["content-type"].to_str().unwrap()),
            (status, "text/html; charset=utf-8")
        );
    }

    let tied: Vec<_> = (0..120).map(|n| payment(&format!("pay_{n}"), ["captured", "failed"][n % 2], 0)).collect();
    node.deliver("generic", &tied).await;
    node.deliver("stripe", &histories(0..8).events).await;
    system.settle().await;
    for (query, count) in
        [("?source=generic&reference=", 121), ("?source=generic&state=failed", 60), ("?in_doubt=true", 1)]
    {
        let (mut next, mut links) = (Some(query.to_owned()), Vec::new());
        while let Some(query) = next {
            let page = text(&node, &format!("/payments{query}")).await;
            links.extend(page.split('"').filter(|it| it.starts_with("/payments/")).map(str::to_owned));
            next = page
                .split('"')
                .find(|it| it.starts_with('?') && it.contains("after="))
                .map(|it| it.replace("&amp;", "&"));
        }
        assert!(links.len() == count && links.iter().all_unique(), "{query}: {links:?}");
    }
    for row in system.rows().await.iter().filter(|row| row["source"] == "stripe") {
        let page =
            text(&node, &format!("/{}/stripe/{}", row["table"].as_str().unwrap(), row["id"].as_str().unwrap())).await;
        assert!(page.contains("visited current"), "{row}");
    }
}

#[tokio::test]
async fn only_the_admin_token_signs_in_and_no_other_site_can_act() {
    let (system, node) = with_the_demo(TOKENS).await;
    let http = http().redirect(Policy::none()).build().unwrap();
    let url = |path: &str| format!("{}{path}", node.admin);
    let sign_in = async |form: &'static str| {
        let request = http.post(url("/sign-in")).header("Content-Type", "application/x-www-form-urlencoded");
        request.body(form).send().await.unwrap()
    };
    for path in ["/", "/records/1", "/payments/stripe/pi_1001", "/search?q=pi_1001", "/dead-letters"] {
        assert_eq!(http.get(url(path)).bearer_auth("reader").send().await.unwrap().status(), 401);
    }
    assert_eq!(sign_in("token=reader&next=/").await.status(), 401);
    for form in
        ["token=sesame&next=//example.com", "token=sesame&next=/%5Cexample.com", "token=sesame&next=/%09/example.com"]
    {
        assert_eq!(sign_in(form).await.headers()["location"], "/");
    }
    let cookie = sign_in("token=sesame&next=/").await.headers()["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.contains("HttpOnly") && !cookie.contains("sesame"));
    let dismiss = url(&format!(
        "/dead-letters/{}/dismiss",
        system.value("select id from hookfold.dead_letters").await.as_str().unwrap()
    ));
    for (origin, status, left) in [("http://127.0.0.1:1", 403, 1), (node.admin.as_str(), 303, 0)] {
        let request = http.post(&dismiss).header("Cookie", cookie.split(';').next().unwrap()).header("Origin", origin);
        assert_eq!(request.send().await.unwrap().status(), status);
        assert_eq!(system.value("select count(*) from hookfold.dead_letters").await, left);
    }

    system.configure("");
    let open = system.spawn("engine").await;
    assert_eq!(http.get(&open.admin).header("Host", "rebound.example.com").send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn an_ended_session_and_a_wrong_address_are_explained() {
    let (system, node) = with_the_demo(TOKENS).await;
    let url = |path: &str| format!("{}{path}", node.admin);
    let cookie = |seconds_left: i64| {
        let expiry = Utc::now().timestamp() + seconds_left;
        let mac = Hmac::<Sha256>::new_from_slice(b"sesame").unwrap().chain_update(format!("hookfold_session {expiry}"));
        format!("hookfold_session={expiry}.{}", BASE64_URL_SAFE_NO_PAD.encode(mac.finalize().into_bytes()))
    };
    assert_eq!(node.http.get(url("/")).header("Cookie", cookie(60)).send().await.unwrap().status(), 200);
    let late = node.http.post(url("/dead-letters/event-1/dismiss")).header("Cookie", cookie(-1));
    let said = late.header("Referer", url("/dead-letters/event-1")).send().await.unwrap().text().await.unwrap();
    assert!(said.contains("nothing was done") && said.contains(r#"value="/dead-letters/event-1""#), "{said}");
    assert!(text(&node, "/sign-in").await.contains("Admin token"));
    for path in ["/payments/stripe", "/sign-out", "/a/b/c/d"] {
        let answer = node.http.get(url(path)).header("Accept", "text/html").send().await.unwrap();
        assert!(answer.status() == 404 && answer.text().await.unwrap().contains("no page at this address"), "{path}");
    }

    system.configure("admin.read_tokens = ['reader']");
    let said = system.spawn("engine").await.get("/").await.text().await.unwrap();
    assert!(said.contains("Only read tokens are set") && !said.contains("<form"), "{said}");
}

#[tokio::test]
#[ignore = "needs nginx; `scripts/setup --tools` fetches it"]
async fn signing_in_works_behind_the_proxy_that_ends_tls() {
    let (system, mut node) = with_the_demo(TOKENS).await;
    let site = adapted("deploy/nginx-console.conf", &[("http://127.0.0.1:8081", node.admin.clone())]);
    let _nginx = behind_nginx(&system, &site, free_port().unwrap(), &mut node).await;
    let authority = reqwest::Certificate::from_pem(&fs::read(system.folder().join("ca.pem")).unwrap()).unwrap();
    let http = http().tls_certs_only([authority]).redirect(Policy::none()).build().unwrap();
    let proxy = &node.ingest;

    let form = http.post(format!("{proxy}/sign-in")).header("Content-Type", "application/x-www-form-urlencoded");
    let answer = form.header("Origin", proxy).body("token=sesame&next=/payments").send().await.unwrap();
    let cookie = answer.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.contains("Secure") && answer.headers()["location"] == "/payments", "{cookie}");
    let list = http.get(format!("{proxy}/payments")).header("Cookie", cookie.split(';').next().unwrap());
    assert!(list.send().await.unwrap().text().await.unwrap().contains("pi_1001"));
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn it_works_by_keyboard_on_a_phone_and_in_the_dark() {
    let service = Receiver::start().await;
    service.answer(|_| Some(MARKUP.repeat(5)));
    let (system, node) = with_the_demo(&(TOKENS.to_owned() + &destination("shipping", &service.url, ""))).await;
    node.deliver("generic", &json_lines(include_str!("../../../examples/money.jsonl"))).await;
    system.settle().await;
    let browser = Browser::start(&system).await;
    browser.open(&format!("{}/dead-letters", node.admin)).await;
    browser.tab_to("[type=password]").await;
    browser.press(&format!("sesame{ENTER}")).await;
    browser.shows("Dead letters").await;
    browser.tab_to("[type=search]").await;
    browser.press(&format!("pi_1001{ENTER}")).await;
    browser.shows("49.00 EUR").await;
    browser.tab_to("[aria-label=Events] summary").await;
    browser.press(ENTER).await;
    browser.shows("payment_intent\"").await;

    let letter =
        format!("/dead-letters/{}", system.value("select id from hookfold.dead_letters").await.as_str().unwrap());
    let pages = [
        ("overview", "/"),
        ("payment", "/payments/stripe/pi_1001"),
        ("marked", "/search?q=cus_9"),
        ("subscription", "/search?q=sub_1003"),
        ("list", "/payments"),
        ("letters", "/dead-letters"),
        ("letter", &letter),
        ("checkout", "/search?q=cs_1002"),
        ("search", "/search?q=pay_dead"),
        ("money", "/money?month=2026-03"),
        ("invoice", "/invoices/generic/inv_t3"),
        ("payout", "/payouts/generic/po_1"),
        ("destinations", "/destinations"),
        ("destination", "/destinations/shipping"),
        ("missing", "/payments/stripe/none"),
    ];
    let themes = [("light", "rgb(255, 255, 255)"), ("dark", "rgb(20, 23, 29)")];
    for (screen, (scheme, background)) in [(1280, 1100), (390, 1500)].into_iter().cartesian_product(themes) {
        browser.emulate(screen, scheme).await;
        for (name, path) in pages {
            browser.open(&format!("{}{path}", node.admin)).await;
            let facts = "[getComputedStyle(document.body).backgroundColor, 
                [document.documentElement, ...document.querySelectorAll('.scroll')].every(it => it.scrollWidth <= it.clientWidth),
                document.querySelectorAll('script, img').length, performance.getEntriesByType('resource').map(it => it.name)]";
            assert_eq!(
                browser.evaluate(facts).await,
                json!([background, true, 0, [format!("{}/console.css", node.admin)]]),
                "{path}"
            );
            if let Some(folder) = env::var_os("HOOKFOLD_SCREENSHOTS") {
                browser.screenshot(&Path::new(&folder).join(format!("{name}-{}-{scheme}.png", screen.0))).await;
            }
        }
    }
    browser.open(&format!("{}{letter}", node.admin)).await;
    let buttons = ["[formaction$=retry]", "[formaction$=dismiss]", "[action$=reopen] button"];
    for (button, said) in buttons.into_iter().zip(["1 still dead.", "It is dismissed.", "Reopened"]) {
        browser.tab_to(button).await;
        browser.press(ENTER).await;
        browser.shows(said).await;
    }
    browser.open(&node.admin).await;
    browser.shows("1 live payment in doubt").await;
    browser.tab_to("[action='/sign-out'] button").await;
    browser.press(ENTER).await;
    browser.shows("Admin token").await;
}
