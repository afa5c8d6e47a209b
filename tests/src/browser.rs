//! Headless Chromium, driven by WebDriver. It can resolve no name, so it reaches only loopback.

use std::{path::Path, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use hookfold_servers::{Process, free_port};
use reqwest::Client;
use serde_json::{Value, json};

use crate::{System, basics::tool, eventually, http, until};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    http: Client,
    url: String,
    _processes: [Process; 2],
}

impl Browser {
    /// Each command waits for a page that is loading.
    pub async fn start(system: &System) -> Self {
        Self::with_page_load_strategy(system, "normal").await
    }

    /// No command waits for a page, so a test can click while it holds up the answer.
    pub async fn start_impatient(system: &System) -> Self {
        Self::with_page_load_strategy(system, "none").await
    }

    async fn with_page_load_strategy(system: &System, strategy: &str) -> Self {
        let (port, driver_port) = (free_port().unwrap(), free_port().unwrap());
        // Started here and not by the driver, so that it ends with the test.
        let mut chromium = Command::new(tool("chromium"));
        chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"]);
        chromium.args(["--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"]);
        chromium
            .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
            .arg(format!("--remote-debugging-port={port}"));
        chromium.arg(format!("--user-data-dir={}", system.folder().join("chromium").display()));
        // It refuses to run as root otherwise.
        chromium.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).arg("about:blank");
        let mut chromium = system.background(&mut chromium);
        chromium.wait_until("Chromium", |it| it.log().contains("DevTools listening")).unwrap();
        let driver = system.background(Command::new(tool("chromedriver")).arg(format!("--port={driver_port}")));

        let (http, url) = (http().build().unwrap(), format!("http://127.0.0.1:{driver_port}/session"));
        let wanted = json!({"capabilities": {"alwaysMatch": {
            "pageLoadStrategy": strategy,
            "goog:chromeOptions": {"debuggerAddress": format!("127.0.0.1:{port}")},
        }}});
        let answer = eventually("the driver answers", async || http.post(&url).json(&wanted).send().await.ok()).await;
        let session: Value = answer.json().await.unwrap();
        let id = session["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{session}"));
        Self { http, url: format!("{url}/{id}"), _processes: [driver, chromium] }
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let answer = self.http.post(format!("{}/{path}", self.url)).json(&body).send().await.unwrap();
        answer.json::<Value>().await.unwrap()["value"].take()
    }

    pub async fn open(&self, url: &str) {
        assert_eq!(self.post("url", json!({"url": url})).await, Value::Null);
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}))
            .await;
    }

    /// With the keyboard alone.
    pub async fn tab_to(&self, selector: &str) {
        let has_focus = format!("document.activeElement.matches({})", json!(selector));
        until(&format!("{selector} has the focus"), async || {
            let is_there = self.evaluate(&has_focus).await == true;
            if !is_there {
                self.press(TAB).await;
            }
            is_there
        })
        .await;
    }

    /// Presses Enter without a script, since Chromium runs none for the driver while the next page is on its way.
    pub async fn press_focused_button(&self) {
        for kind in ["keyDown", "keyUp"] {
            self.devtools("Input.dispatchKeyEvent", json!({"type": kind, "key": "Enter", "text": "\r"})).await;
        }
    }

    /// Waits until the page shows `text`.
    pub async fn shows(&self, text: &str) {
        let check = format!("document.readyState == 'complete' && document.body.innerText.includes({})", json!(text));
        until(&format!("the page shows {text}"), async || self.evaluate(&check).await == true).await;
    }

    pub async fn emulate(&self, (width, height): (u32, u32), scheme: &str) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        )
        .await;
    }

    pub async fn screenshot(&self, path: &Path) {
        let shot = self.devtools("Page.captureScreenshot", json!({})).await;
        std::fs::write(path, BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()).unwrap();
    }

    async fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("goog/cdp/execute", json!({"cmd": command, "params": params})).await
    }
}
