//! `.heapprofile`: a call tree with the sampled bytes that each function holds.
//!
//! ```text
//! {"head":{"callFrame":{"functionName":"(root)",…},"selfSize":0,"children":[…]}}
//! ```

use std::path::Path;

use serde::Deserialize;

use super::scripts::Scripts;
use super::tree::{self, Node, Stacker};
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
        is_ignored: impl Fn(&str) -> bool,
    ) -> Vec<(NodeId, u64)> {
        let calls = tree::flatten(vec![self.head]);
        let (mut stacker, ignored) = (Stacker::new(builder, scripts, &calls), tree::under(&calls, is_ignored));
        let holding = calls.iter().enumerate().filter(|(index, call)| call.bytes > 0 && !ignored[*index]);
        holding.map(|(index, call)| (stacker.leaf(index, None), call.bytes.min(1 << 46))).collect()
    }
}

pub fn read(path: &Path, builder: &mut ProfileBuilder) -> Result<Heap> {
    let profile: HeapProfile = json::read(path, "heap profile of V8")?;
    let snapshots = vec![HeapSnapshot::of(0, profile.holders(builder, &mut Scripts::default(), |_| false))];
    Ok(Heap { snapshots, interval: INTERVAL, ..Heap::default() })
}
