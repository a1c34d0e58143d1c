//! The times that test runners print, which are no part of an answer.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A line that only the runner prints, and its times, each after a group that stays.
const RUNNERS: [(&str, &str); 7] = [
    // pytest
    (
        r"^=* ?\d+ (passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?)\b.* in [\d.]+s",
        r"^(=* ?\d+ [a-z]+\b.*) in [\d.]+s.*$|^()[\d.]+s (?:call|setup|teardown) .*$",
    ),
    // unittest
    (r"^Ran \d+ tests? in [\d.]+s$", r"^(Ran \d+ tests?) in [\d.]+s$"),
    // Rust
    (r"^test result: .* finished in [\d.]+s$", r"^(test result: .*) finished in [\d.]+s$"),
    // Go
    (r"^\s*--- (PASS|SKIP): |^ok  \t", r"^(\s*--- [A-Z]+: .*) \([\d.]+s\)$|^(ok  \t\S+)\t[\d.]+s"),
    // Node
    (r"^[#ℹ] duration_ms [\d.]+$", r"^([#ℹ ]+duration_ms):? [\d.]+$|^(\s*[✔▶﹣] .*) \([\d.]+ms\)"),
    // Mocha and Jest, which give a test's time only if it is long
    (r"^  \d+ passing \(\d+m?s\)$|^Test Suites: ", r"^(\s*(?:[✔✓] .*|\d+ passing)) \([\d.]+ ?m?s\)$|^(Time:) .*$"),
    // Vitest
    (r"^ +Test Files  \d", r"^( +(?:Start at|Duration)) .*$|^( +✓ .*?) +\d+ms$"),
];

static COMPILED: LazyLock<Vec<(Regex, Regex)>> = LazyLock::new(|| {
    let compile = |pattern| Regex::new(&format!("(?m){pattern}")).ok();
    RUNNERS.iter().filter_map(|(sign, times)| compile(sign).zip(compile(times))).collect()
});

pub fn without_times(stdout: &str) -> Cow<'_, str> {
    let plain = if stdout.contains('\x1b') { super::benchmarks::without_colours(stdout) } else { Cow::from(stdout) };
    let mut present = COMPILED.iter().filter(|(sign, _)| sign.is_match(&plain)).peekable();
    if present.peek().is_none() {
        return stdout.into();
    }
    present.fold(plain.to_string(), |text, (_, times)| times.replace_all(&text, "${1}${2}").into()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_runners_own_times_are_hidden() {
        assert_eq!(COMPILED.len(), RUNNERS.len());
        for output in [
            "..\n2 passed, 1 warning in TIMEs\n",
            "\x1b[32m===== 2 passed in TIMEs (0:01:02) =====\x1b[0m\n",
            "Ran 3 tests in TIMEs\n\nOK\n",
            "test result: ok. 1 passed; 0 failed; finished in TIMEs\n",
            "=== RUN   TestA\n--- PASS: TestA (TIMEs)\n    --- PASS: TestA/b (TIMEs)\nPASS\nok  \texample.com/app\tTIMEs\n",
            "ok 1 - a\n  ---\n  duration_ms: TIME\n  ...\n# duration_ms TIME\n",
            "✔ adds (TIMEms)\nℹ duration_ms TIME\n",
            "    ✔ adds (TIMEms)\n\n  1 passing (TIMEms)\n",
            " ✓ a.test.ts (1 test) TIMEms\n Test Files  1 passed (1)\n   Duration  TIMEms (setup 0ms)\n",
        ] {
            let [one, other] = ["12", "345"].map(|time| output.replace("TIME", time));
            assert_eq!(without_times(&one), without_times(&other));
            let [one, other] =
                [(&one, "8999"), (&other, "899")].map(|(text, it)| format!("longest call ({it}s)\n{text}"));
            assert_ne!(without_times(&one), without_times(&other));
        }
        for text in ["longest call (8999s)\n", "job finished in 12 days\n", "5 tests in 3 groups\n"] {
            assert_eq!(without_times(text), text);
        }
    }
}
