//! Which zone made a frame slow: the one whose self time in it most exceeds its self time in a typical frame.

use rustc_hash::FxHashMap;

use crate::model::zones::{Blame, Excess, Frame, Slice, Zoned};

const BLAMED_FRAMES: usize = 1000;

/// For the frames in which it is not zero, in their order.
type PerFrame = Vec<(usize, f64)>;

pub struct Ledger<'a> {
    frames: &'a [Frame],
    /// By track and zone.
    self_times: FxHashMap<(u32, u32), PerFrame>,
    /// By track, the frames in which it left or entered a zone.
    active: FxHashMap<u32, PerFrame>,
}

fn add(times: &mut PerFrame, frame: usize, ns: f64) {
    match times.last_mut() {
        Some((last, sum)) if *last == frame => *sum += ns,
        _ => times.push((frame, ns)),
    }
}

/// Of `count` values, of which those not given are 0.
fn median(given: impl Iterator<Item = f64>, count: usize) -> f64 {
    let mut given: Vec<f64> = given.collect();
    match (count.saturating_sub(1) / 2).checked_sub(count.saturating_sub(given.len())) {
        Some(rank) if rank < given.len() => *given.select_nth_unstable_by(rank, f64::total_cmp).1,
        _ => 0.0,
    }
}

impl<'a> Ledger<'a> {
    pub fn new(frames: &'a [Frame]) -> Self {
        Self { frames, self_times: FxHashMap::default(), active: FxHashMap::default() }
    }

    /// Each track's slices must come in order of time.
    pub fn charge(&mut self, slice: Slice) {
        let first = self.frames.partition_point(|frame| frame.to_ns <= slice.from_ns);
        for (index, frame) in
            self.frames.iter().enumerate().skip(first).take_while(|(_, frame)| frame.from_ns < slice.to_ns)
        {
            let ns = slice.to_ns.min(frame.to_ns) - slice.from_ns.max(frame.from_ns);
            add(self.self_times.entry((slice.track, slice.zone)).or_default(), index, ns);
            if slice.to_ns <= frame.to_ns {
                add(self.active.entry(slice.track).or_default(), index, ns);
            }
        }
    }

    /// A frame mark does not say which thread made it. The main thread is taken if it works in nearly as many frames as
    /// any other; else, of those that do, the one that a frame's end interrupts least.
    fn pacing_track(&self, found: &Zoned) -> Option<u32> {
        let most = self.active.values().map(Vec::len).max()?;
        let in_step = self.active.iter().filter(|(_, frames)| 10 * frames.len() >= 9 * most).map(|(&track, _)| track);
        let straddling = |track: u32| {
            let all = self.self_times.iter().filter(|((owner, _), _)| *owner == track).flat_map(|(_, times)| times);
            all.map(|(_, ns)| ns).sum::<f64>() - self.active[&track].iter().map(|(_, ns)| ns).sum::<f64>()
        };
        in_step.min_by_key(|&track| (!found.tracks[track as usize].is_main, straddling(track) as u64, track))
    }

    /// The slowest frame first.
    pub fn blames(&self, found: &Zoned) -> Vec<Blame> {
        let count = self.frames.len();
        let mut slowest: Vec<usize> = (0..count).collect();
        slowest.sort_by(|&a, &b| self.frames[b].ns().total_cmp(&self.frames[a].ns()));
        slowest.truncate(BLAMED_FRAMES);
        let mut blames: Vec<_> = slowest.iter().map(|&item| Blame { item, own: None, meanwhile: None }).collect();
        let Some(pacing) = self.pacing_track(found) else { return blames };
        let places: FxHashMap<usize, usize> = slowest.into_iter().zip(0..).collect();
        // Each process of a run has a main thread of its own.
        let paces = |track: u32| track == pacing || [track, pacing].iter().all(|&id| found.tracks[id as usize].is_main);

        let mut outside: PerFrame = self.frames.iter().map(Frame::ns).enumerate().collect();
        let mut pooled = FxHashMap::<_, PerFrame>::default();
        for (&(track, zone), times) in &self.self_times {
            if paces(track) {
                times.iter().for_each(|&(frame, ns)| outside[frame].1 -= ns);
            }
            pooled.entry((if paces(track) { pacing } else { track }, Some(zone))).or_default().extend(times);
        }
        pooled.insert((pacing, None), outside);
        for ((track, zone), times) in pooled {
            let typical = median(times.iter().map(|(_, ns)| *ns), count);
            for (frame, self_ns) in times {
                let Some(blame) = places.get(&frame).map(|&place| &mut blames[place]) else { continue };
                let best = if track == pacing { &mut blame.own } else { &mut blame.meanwhile };
                let excess_ns = self_ns - typical;
                if excess_ns > best.as_ref().map_or(0.0, |best| best.excess_ns) {
                    let site = zone.map(|zone| found.zones[zone as usize].0.site.clone());
                    *best =
                        Some(Excess { site, thread: found.tracks[track as usize].name.clone(), self_ns, excess_ns });
                }
            }
        }
        blames
    }
}
