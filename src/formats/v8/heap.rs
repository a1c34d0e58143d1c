//! `.heapprofile`: a call tree with the sampled bytes that each function holds.
//!
//! ```text
//! {"head":{"callFrame":{"functionName":"(root)",…},"selfSize":0,"children":[…]}}
//! ```

use std::path::Path;

use serde::Deserialize;

use super::scripts::Scripts;
use super::tree::{self, Node, SettledSites, Stacker};
use crate::error::Result;
use crate::formats::json;
use crate::model::builder::ProfileBuilder;
use crate::model::memory::{Heap, HeapSnapshot};
use crate::model::profile::NodeId;

/// The file does not say, so this is V8's default.
const INTERVAL: u64 = 512 << 10;

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with('{') && ["\"head\"", "\"selfSize\""].iter().all(|key| head.contains(key))
}

#[derive(Deserialize)]
pub struct HeapProfile {
    head: Node,
}

impl HeapProfile {
    /// Leaves out what is held under the scripts that pass the test.
    pub fn holders(
        self,
        builder: &mut ProfileBuilder,
        scripts: &mut Scripts,
        settled: &mut SettledSites,
        is_ignored: impl Fn(&str) -> bool,
    ) -> Vec<(NodeId, u64)> {
        let calls = tree::flatten(vec![self.head]);
        let (mut stacker, ignored) =
            (Stacker::new(builder, scripts, &calls, Some(settled)), tree::under(&calls, is_ignored));
        let holding = calls.iter().enumerate().filter(|(index, call)| call.bytes > 0 && !ignored[*index]);
        holding.map(|(index, call)| (stacker.leaf(index, None), call.bytes.min(1 << 46))).collect()
    }
}

pub fn read(path: &Path, builder: &mut ProfileBuilder) -> Result<Heap> {
    let profile: HeapProfile = json::read(path, "heap profile of V8")?;
    let holders = profile.holders(builder, &mut Scripts::default(), &mut SettledSites::default(), |_| false);
    Ok(Heap { snapshots: vec![HeapSnapshot::of(0, holders)], interval: INTERVAL, ..Heap::default() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_keeps_its_line_whatever_else_a_snapshot_holds() {
        let (mut builder, mut scripts, mut settled) = Default::default();
        let Scripts { compiled, .. } = &mut scripts;
        compiled.insert("file:///app.js".into(), "close();\nopen();\n".into());
        let mut stack_of_first = |callees: &[&str]| {
            let leaf = |name| json!({"callFrame": {"functionName": name, "url": "file:///library.js"}, "selfSize": 1});
            let top =
                json!({"callFrame": {"url": "file:///app.js"}, "children": Vec::from_iter(callees.iter().map(leaf))});
            let profile = HeapProfile::deserialize(json!({"head": {"children": [top]}})).unwrap();
            profile.holders(&mut builder, &mut scripts, &mut settled, |_| false)[0].0
        };
        assert_eq!(stack_of_first(&["renamed"]), stack_of_first(&["renamed", "close"]));
    }
}
