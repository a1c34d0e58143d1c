//! Standard input, as rmcp should see it.
//!
//! rmcp ignores a line that is not JSON, which leaves its sender waiting, and tells its handlers of a closed input only
//! five seconds later.

use std::io::{self, BufRead, Read, Write};

use serde_json::json;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::runtime::Handle;

/// rmcp's own limit. It answers for a longer line itself.
const LONGEST_LINE: u64 = 16 << 20;
const PARSE_ERROR: i32 = -32700;

pub fn checked(runtime: Handle) -> DuplexStream {
    let (mut sender, receiver) = tokio::io::duplex(64 << 10);
    std::thread::spawn(move || {
        let (mut line, mut is_line_start) = (Vec::new(), true);
        while io::stdin().lock().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            let is_whole = std::mem::replace(&mut is_line_start, line.ends_with(b"\n")) && is_line_start;
            match problem_with(&line).filter(|_| is_whole) {
                Some(problem) => {
                    let error = json!({"code": PARSE_ERROR, "message": format!("Parse error: {problem}")});
                    let reply = format!("{}\n", json!({"jsonrpc": "2.0", "error": error}));
                    let _ = io::stdout().write_all(reply.as_bytes());
                }
                None if runtime.block_on(sender.write_all(&line)).is_err() => break,
                None => {}
            }
            line.clear();
        }
        crate::process::control::shut_down();
    });
    receiver
}

fn problem_with(line: &[u8]) -> Option<String> {
    match std::str::from_utf8(line).map(|text| text.trim_start_matches('\u{feff}').trim()) {
        Ok("") => None,
        Ok(text) => serde_json::from_str::<serde_json::Value>(text).err().map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    }
}
