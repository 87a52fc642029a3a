//! Headless Chromium, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::Background;

pub struct Browser {
    process: Background,
    messages: BufReader<ChildStdout>,
    session: Option<Value>,
    /// The URL of everything that a page has asked for.
    pub requests: Vec<String>,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        // Chromium reads descriptor 3 and writes descriptor 4.
        command.args([
            "-c",
            r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#,
            "sh",
            "--remote-debugging-pipe",
        ]);
        command.args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--no-proxy-server",
        ]);
        command.args([
            "--disable-background-networking",
            "--disable-component-update",
            "--hide-scrollbars",
        ]);
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut process = Background::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let messages = BufReader::new(process.0.stdout.take().unwrap());
        let mut browser =
            Self { process, messages, session: None, requests: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        );
        browser.session = Some(attached["sessionId"].clone());
        browser.call("Page.enable", json!({}));
        browser.call("Network.enable", json!({}));
        browser
    }

    fn send(&mut self, method: &str, params: Value) {
        let mut message = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.process.0.stdin.as_mut().unwrap(), "{message}\0").unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.messages.read_until(0, &mut bytes).unwrap();
        let message: Value =
            serde_json::from_slice(bytes.strip_suffix(&[0]).expect("chromium runs")).unwrap();
        assert_eq!(message["error"], Value::Null);
        if message["method"] == "Network.requestWillBeSent" {
            self.requests.push(message["params"]["request"]["url"].as_str().unwrap().to_owned());
        }
        message
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let mut result =
            self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true}));
        assert_eq!(result["exceptionDetails"], Value::Null, "{script}");
        result["result"]["value"].take()
    }

    /// Runs a script that leads to another page, and gives that page's text.
    pub fn navigate(&mut self, script: &str) -> String {
        // Put off, so that the answer to the call comes before the page does.
        self.evaluate(&format!("{{ const go = {script}; setTimeout(go) }}"));
        while self.receive()["method"] != "Page.loadEventFired" {}
        self.text()
    }

    pub fn open(&mut self, url: &str) -> String {
        self.navigate(&format!("() => location.assign({url:?})"))
    }

    pub fn click(&mut self, text: &str) -> String {
        let target = format!(
            "[...document.querySelectorAll('a, button')].find(element => element.innerText === {text:?})"
        );
        self.navigate(&format!("(element => element.click.bind(element))({target})"))
    }

    pub fn text(&mut self) -> String {
        self.evaluate("document.body.innerText").as_str().unwrap().to_owned()
    }

    pub fn emulate(&mut self, width: u32, height: u32, color_scheme: &str) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
        );
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": color_scheme}]}),
        );
    }

    /// Saves a picture under `target/tmp`, for a person to look at.
    pub fn screenshot(&mut self, name: &str) {
        let png = BASE64_STANDARD
            .decode(self.call("Page.captureScreenshot", json!({}))["data"].as_str().unwrap());
        std::fs::write(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")), png.unwrap())
            .unwrap();
    }
}

impl Drop for Browser {
    /// A closed pipe ends Chromium together with its helpers, which a kill would leave behind.
    fn drop(&mut self) {
        let _ = self.process.0.wait();
    }
}
