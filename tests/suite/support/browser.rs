//! Headless Chromium on a project's own files, driven through the DevTools protocol with real input events.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{is_root, text};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-extensions \
    --disable-features=BackForwardCache,WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess --window-size=1280,900 --remote-debugging-pipe";

pub fn program() -> &'static str {
    if which::which("google-chrome").is_ok() { "google-chrome" } else { "chromium" }
}

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    last_id: u64,
    events: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        // It reads commands from descriptor 3 and answers on 4. `timeout` turns a hang into a failure.
        let mut child = Command::new("sh")
            .args(["-c", "exec timeout 120 \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1", "sh", program()])
            .args(FLAGS.split_whitespace())
            .args(is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("about:blank")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, replies, session: None, last_id: 0, events: Vec::new(), _profile: profile };
        let target = browser.send("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let attach = json!({"targetId": target, "flatten": true});
        browser.session = Some(browser.send("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.send(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "the browser ended");
        serde_json::from_slice(&message).unwrap()
    }

    pub fn send(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": params});
        self.session.iter().for_each(|session| command["sessionId"] = session.clone());
        write!(self.child.stdin.as_ref().unwrap(), "{command}\0").unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message.get("error").is_none(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn loading(&mut self, action: impl FnOnce(&mut Self)) {
        self.assert_quiet();
        self.events.clear();
        action(self);
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
    }

    pub fn open(&mut self, file: &Path) {
        let url = format!("file://{}", file.display());
        self.loading(|browser| drop(browser.send("Page.navigate", json!({"url": url}))));
    }

    /// Clicks a link, and returns the file that it opened.
    pub fn follow(&mut self, selector: &str) -> PathBuf {
        self.loading(|browser| browser.click(selector));
        text(&self.eval("location.pathname")).into()
    }

    pub fn back(&mut self) {
        let history = self.send("Page.getNavigationHistory", json!({}));
        let earlier = &history["entries"][super::number(&history["currentIndex"]) as usize - 1];
        self.loading(|browser| drop(browser.send("Page.navigateToHistoryEntry", json!({"entryId": earlier["id"]}))));
        self.settle();
    }

    /// Lets what the page has put off happen.
    pub fn settle(&mut self) {
        let script = "new Promise(done => setTimeout(() => requestAnimationFrame(done)))";
        self.send("Runtime.evaluate", json!({"expression": script, "awaitPromise": true}));
    }

    pub fn set_screen(&mut self, width: u32, scheme: &str) {
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.send("Emulation.setDeviceMetricsOverride", size);
        self.send(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        self.settle();
    }

    /// Whether a person could see its middle now, without scrolling.
    pub fn sees(&mut self, selector: &str) -> bool {
        self.settle();
        self.eval(&format!(
            "(e => (box => e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)))\
             (e.getBoundingClientRect()))(document.querySelector({}))",
            json!(selector)
        )) == true
    }

    /// The page has thrown nothing, broken no policy, and asked for nothing but itself.
    #[track_caller]
    pub fn assert_quiet(&self) {
        for event in &self.events {
            let is_trouble = match text(&event["method"]) {
                "Runtime.exceptionThrown" | "Log.entryAdded" => true,
                "Network.requestWillBeSent" => event["params"]["type"] != "Document",
                _ => false,
            };
            assert!(!is_trouble, "{event}");
        }
    }

    #[track_caller]
    pub fn eval(&mut self, script: &str) -> Value {
        let mut reply = self.send("Runtime.evaluate", json!({"expression": script, "returnByValue": true}));
        assert!(reply.get("exceptionDetails").is_none(), "{script}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of each element that matches and is shown.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.eval(&format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent)")))
            .unwrap()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join("|")
    }

    /// Scrolls to the element, and gives its `x`, `y`, `width` and `height`.
    #[track_caller]
    pub fn bounds(&mut self, selector: &str) -> Value {
        let element = format!("document.querySelector({})", json!(selector));
        self.eval(&format!("{element}.scrollIntoView({{block: 'center'}}); {element}.getClientRects()[0].toJSON()"))
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let bounds = self.bounds(selector);
        let [x, y] = ["x", "y"].map(|axis| super::number(&bounds[axis]) + 5.0);
        for kind in ["mousePressed", "mouseReleased"] {
            self.send(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    pub fn fill(&mut self, selector: &str, words: &str) {
        self.click(selector);
        self.eval("document.activeElement.select()");
        self.send("Input.insertText", json!({"text": words}));
    }

    pub fn press(&mut self, key: &str) {
        let (typed, code) = match key {
            "Enter" => ("\r", 13),
            "Tab" => ("", 9),
            _ => ("", 0),
        };
        self.send(
            "Input.dispatchKeyEvent",
            json!({"type": "keyDown", "key": key, "text": typed, "windowsVirtualKeyCode": code}),
        );
        self.send("Input.dispatchKeyEvent", json!({"type": "keyUp", "key": key}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It leaves when its pipe closes, and waiting closes that.
        let _ = self.child.wait();
        if !std::thread::panicking() {
            self.assert_quiet();
        }
    }
}
