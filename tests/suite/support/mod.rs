pub mod browser;
mod project;
mod recording;
mod server;
pub mod versions;

use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

pub use project::Project;
use serde_json::Value;
pub use server::{Server, merged};

/// The one way to skip a test. In CI it fails.
#[track_caller]
pub fn skip(why: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
    eprintln!("skipped: {why}");
}

/// Skips the test if a program is missing.
macro_rules! require {
    ($($program:expr),+) => {$(
        if which::which($program).is_err() {
            return skip(&format!("{} is not installed", $program));
        }
    )+};
}
pub(crate) use require;

/// Whether the test has the machine to itself, and so may check what other work would move.
pub fn checks_accuracy() -> bool {
    recording::mode() != recording::Mode::Quick
}

/// Tight bounds need a longer run than the rest of a test does.
pub fn quick_or_accurate<T>(quick: T, accurate: T) -> T {
    if checks_accuracy() { accurate } else { quick }
}

/// For a time or a share of time that was measured just now. `scripts/bench shares` checks its bounds.
#[track_caller]
pub fn assert_accurate(value: &Value, expected: f64, tolerance: f64) {
    assert!(number(value) > 0.0);
    if checks_accuracy() {
        assert_near(value, expected, tolerance);
    }
}

/// For a share that was measured just now, and that on an idle machine is at least `accurate_percent`.
#[track_caller]
pub fn assert_most(percent: &Value, accurate_percent: f64) {
    assert!(number(percent) > quick_or_accurate(50.0, accurate_percent), "{percent}% is too little");
}

/// A program that `scripts/test` has installed under `.cache`.
pub fn cached(path: &str) -> String {
    format!("{}/.cache/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Below those that the kernel gives to clients, so that nothing takes it meanwhile.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let next = || 20000 + (std::process::id() % 100) as u16 * 100 + NEXT.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(next).find(|&port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn rows(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// One field of each row.
pub fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    rows(list).iter().map(|row| text(&row[field])).collect()
}

pub fn reasons(result: &Value) -> Vec<&str> {
    column(&result["gate"]["reasons"], "code")
}

pub fn kinds(result: &Value) -> Vec<&str> {
    column(&result["recommendations"], "kind")
}

pub fn warns(result: &Value, code: &str) -> bool {
    column(&result["warnings"], "code").contains(&code)
}

#[track_caller]
pub fn warning<'a>(result: &'a Value, code: &str) -> &'a str {
    text(&row(&result["warnings"], "code", code)["message"])
}

#[track_caller]
pub fn row<'a>(list: &'a Value, field: &str, value: &str) -> &'a Value {
    let found = rows(list).iter().find(|row| row[field] == value);
    found.unwrap_or_else(|| panic!("no row has {field} {value}: {list:#}"))
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((number(value) - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(message.contains(part), "{part:?} is not in: {message}"));
}

#[track_caller]
pub fn wait_until(limit_s: u64, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(limit_s);
    while !holds() {
        assert!(Instant::now() < deadline, "not within {limit_s} s: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
