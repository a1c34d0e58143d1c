//! A call tree, pruned to what a screen can show, as data for `flame.js`.

use rustc_hash::FxHashMap;
use serde_json::json;

use super::anchors::Anchors;
use crate::analysis::changes::stacks::MovedStacks;
use crate::analysis::costs::Costs;
use crate::analysis::costs::flame_graph::{self, DEEPEST, MOST_FRAMES, NARROWEST_SHARE};
use crate::model::profile::{Calls, ModuleKind, SourceLine};
use crate::model::units::{Unit, clip, significant};

struct Frame {
    depth: usize,
    name: String,
    /// Its colour.
    class: &'static str,
    share: f64,
    caption: String,
    /// The costliest line of the user's own in it, or the one that it is called from.
    place: Option<(String, u32)>,
}

pub struct Flame {
    /// Each before its callees.
    frames: Vec<Frame>,
    is_pruned: bool,
    /// A class, and what it stands for.
    pub(super) legend: [(&'static str, &'static str); 3],
    /// What was left out.
    pub(super) note: String,
}

fn percent(share: f64) -> String {
    format!("{:.*}%", if share < 0.001 { 2 } else { 1 }, 100.0 * share)
}

impl Flame {
    /// `is_own` is by file. `None` without stacks or calls, or without any cost.
    pub fn of(costs: &Costs<'_>, is_own: &[bool], place: impl Fn(SourceLine) -> (String, u32)) -> Option<Self> {
        let profile = costs.profile;
        let tree = flame_graph::with_lines(costs, is_own).filter(|_| costs.total > 0.0)?;
        let mut shown = tree.walk(costs.total * NARROWEST_SHARE);
        let is_too_deep = shown.iter().any(|(depth, _)| *depth >= DEEPEST);
        shown.retain(|(depth, _)| *depth < DEEPEST);
        let mut narrowest = NARROWEST_SHARE;
        while shown.len() > MOST_FRAMES {
            narrowest *= 1.5;
            shown.retain(|(_, branch)| branch.total >= costs.total * narrowest);
        }
        let is_pruned = shown.len() < tree.branches.iter().filter(|branch| branch.total != 0.0).count();

        let is_users = flame_graph::users_functions(profile, is_own);
        let frame = |depth, name: &str, class, cost: f64, line: Option<SourceLine>| {
            let (share, unit) = (costs.share(cost), costs.series.metric.unit);
            let caption = format!("{}, {} of all", unit.show(cost.round()), percent(share));
            Frame { depth, name: clip(name, 200), class, share, caption, place: line.map(&place) }
        };
        let mut frames = vec![frame(0, "all", "root", costs.total, None)];
        for (depth, branch) in shown {
            let class = match profile.module_of(branch.function).kind {
                ModuleKind::Kernel => "kernel",
                _ if is_users[branch.function.index()] => "own",
                _ => "other",
            };
            frames.push(frame(depth + 1, &profile[branch.function].name, class, branch.total, branch.line));
        }
        let thin = significant(100.0 * narrowest, 2);
        let note = match (is_too_deep, is_pruned) {
            _ if profile.calls == Calls::Edges => flame_graph::APPORTIONED.into(),
            (true, _) => format!("Calls under {thin}%, or over {DEEPEST} deep, are drawn as part of their caller."),
            (_, true) => format!("Calls under {thin}% are drawn as part of their caller."),
            _ => String::new(),
        };
        let legend = [("own", "your source"), ("other", "other code"), ("kernel", "kernel")];
        Some(Self { frames, is_pruned, legend, note })
    }

    pub fn of_change(moved: &MovedStacks) -> Option<Self> {
        let whole = moved.frames.first().filter(|root| root.width_s > 0.0)?.width_s;
        let frames = moved.frames.iter().map(|it| {
            let [old, new] =
                [it.old_s, it.new_s].map(|s| if s > 0.0 { Unit::Seconds.show(s) } else { "nothing".into() });
            let (class, doubt) = match it.is_clear {
                true => (if it.new_s < it.old_s { "less" } else { "more" }, ""),
                false => ("other", ", which is within the noise"),
            };
            let (share, caption) = (it.width_s / whole, format!("from {old} to {new}{doubt}"));
            Frame { depth: it.depth, name: it.name.clone(), class, share, caption, place: it.place.clone() }
        });
        let legend = [("less", "less time"), ("more", "more time"), ("other", "no clear change")];
        Some(Self { frames: frames.collect(), is_pruned: true, legend, note: String::new() })
    }

    /// Those of the widest frames first.
    pub fn places(&self) -> Vec<(String, u32)> {
        let mut frames: Vec<&Frame> = self.frames.iter().collect();
        frames.sort_by(|a, b| b.share.total_cmp(&a.share));
        frames.into_iter().filter_map(|frame| frame.place.clone()).collect()
    }

    /// JSON. A frame is `[depth, name, class, share, caption, id of its line]`, and the texts are indexes into `texts`.
    pub(super) fn data(&self, anchors: &Anchors) -> String {
        let (mut texts, mut known) = (Vec::new(), FxHashMap::default());
        let mut index = |text: &str| {
            *known.entry(text.to_owned()).or_insert_with(|| {
                texts.push(text.to_owned());
                texts.len() - 1
            })
        };
        let row = |it: &Frame| {
            let id = it.place.as_ref().and_then(|(file, line)| anchors.id(file, Some(*line))).unwrap_or_default();
            json!([
                it.depth,
                index(&it.name),
                index(it.class),
                significant(it.share, 6),
                index(&it.caption),
                index(&id)
            ])
        };
        let frames: Vec<_> = self.frames.iter().map(row).collect();
        json!({"texts": texts, "frames": frames, "pruned": self.is_pruned}).to_string()
    }
}
