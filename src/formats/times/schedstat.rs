//! What our scheduling-delay poller writes. After the header, each line is one of these, with times in nanoseconds:
//!
//! ```text
//! wait TID AT TIMESLICES DELAY
//! thread TID PID RUNNING NAME
//! end SPAN POLLS
//! ```

use std::collections::BTreeMap;

use super::reading::Parsed;
use crate::model::items::{Item, Items};
use crate::model::notice::Code;
use crate::model::times::{Series, Texts, Thread, Times};
use crate::model::units::Unit;

pub const HEADER: &str = "# fermiscope schedstat 1";
/// The last line, if the poller stopped at its limit.
pub const FULL: &str = "full";

pub fn parse(text: &str) -> Parsed {
    let (mut waits, mut seen, mut end, mut is_full) =
        (Items::default(), BTreeMap::<u32, (u32, f64, &str)>::new(), None, false);
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let mut fields = [""; 5];
        fields.iter_mut().zip(line.splitn(5, ' ')).for_each(|(field, word)| *field = word);
        match (fields[0], [1, 2, 3, 4].map(|index| fields[index].parse::<u64>().ok())) {
            ("wait", [Some(tid), Some(at), Some(slices @ 1..=0xffff_ffff), Some(delay @ ..0x100_0000_0000_0000)]) => {
                let (ns, at_ns) = (Some(delay as f64), Some(at as f64));
                // `row` holds the thread until that has a label.
                waits.push(Item { ns, at_ns, count: slices as u32, row: Some(tid as u32), ..Item::default() });
                seen.entry(tid as u32).or_insert((0, 0.0, "unknown"));
            }
            ("thread", [Some(tid), Some(pid), Some(running), _]) => {
                let thread = seen.entry(tid as u32).or_default();
                *thread = (pid as u32, thread.1 + running as f64, fields[4]);
            }
            ("end", [Some(span), Some(polls), ..]) => end = Some((span as f64, polls.max(1) as f64)),
            (FULL, _) => is_full = true,
            _ => {}
        }
    }
    let mut texts = Texts::default();
    let thread = |(tid, (pid, running_ns, name)): (u32, (u32, f64, &str))| {
        (tid, Thread { label: texts.id(&format!("{name} {tid}")), name: name.into(), pid, tid, running_ns })
    };
    let threads: BTreeMap<u32, Thread> = seen.into_iter().map(thread).collect();
    let label = |item: Item| Item { label: item.row.and_then(|tid| Some(threads.get(&tid)?.label)), row: None, ..item };
    let series = Series {
        name: "scheduling delay".into(),
        items: waits.iter().map(label).collect(),
        span_ns: end.map(|end| end.0),
    };
    let pace = end.map(|(span, polls)| format!(", polled every {}", Unit::Nanoseconds.show(span / polls)));
    let warning = match end {
        None => Some("The poller did not finish, so the end of the run is missing. Run it again."),
        Some(_) if is_full => {
            Some("The poller stopped at its limit of waits, so the end of the run is missing. Measure a shorter run.")
        }
        Some(_) => None,
    };
    let times = Times {
        noun: "waits for a CPU".into(),
        read_as: format!("each thread's run-queue delay in /proc{}", pace.unwrap_or_default()),
        series: vec![series],
        texts: texts.finish(),
        threads: threads.into_values().collect(),
        ..Times::default()
    };
    Parsed { times, warnings: warning.map(|message| Code::Partial.says(message)).into_iter().collect() }
}
