//! Gives each native sample the stack that the programmer knows.
//!
//! The native sampler decides when a thread ran, and for how long. Its runtime says where in the program it was.

use rustc_hash::FxHashMap;

use super::sightings::Sightings;
use super::signs::{self, Signs};
use super::{go, java, node};
use crate::model::builder::ProfileBuilder;
use crate::model::language::{Chore, Language, OVERHEAD};
use crate::model::profile::*;

/// A thread that runs for longer after its last sighting was killed before it could save the rest.
const LONGEST_EXIT: u64 = 100_000_000;

enum Placed {
    At(NodeId),
    /// At the stack of the sighting of this time.
    Seen(NodeId, u64),
    /// It is no work of the program's.
    Overhead,
}

pub struct Overlay<'a> {
    builder: ProfileBuilder,
    sightings: &'a Sightings,
    /// By native node.
    signs: Vec<Signs>,
    /// By process.
    languages: FxHashMap<u32, Language>,
    tidied: FxHashMap<(NodeId, Option<Chore>), NodeId>,
}

impl<'a> Overlay<'a> {
    pub fn new(builder: ProfileBuilder, sightings: &'a Sightings) -> Self {
        let profile = &builder.profile;
        let signs = signs::by_node(profile);
        let samples = profile.series.iter().flat_map(|series| &series.samples);
        let languages =
            samples.filter_map(|it| Some((profile[it.thread].pid, signs[it.node.index()].language?))).collect();
        Self { builder, sightings, signs, languages, tidied: FxHashMap::default() }
    }

    /// `leaves_out_toolchain`: Go's toolchain ran only to build the program.
    pub fn apply(mut self, leaves_out_toolchain: bool) -> Profile {
        let all = std::mem::take(&mut self.builder.profile.series);
        let samples =
            all.iter().flat_map(|series| &series.samples).filter(|it| self.signs[it.node.index()].is_toolchain);
        let building: rustc_hash::FxHashSet<u32> =
            samples.filter(|_| leaves_out_toolchain).map(|it| self.builder.profile[it.thread].pid).collect();
        for series in all {
            let mut placed = Series { samples: Vec::new(), activities: Vec::new(), ..series.clone() };
            let mut overhead = Series::sampled(Metric::new(OVERHEAD, series.metric.unit));
            let mut last_seen: FxHashMap<ThreadId, (usize, u64)> = FxHashMap::default();
            for (index, sample) in series.samples.iter().enumerate() {
                let activity = series.activities.get(index);
                let is_building = building.contains(&self.builder.profile[sample.thread].pid);
                let (node, seen_at) = match if is_building { Placed::Overhead } else { self.place(sample) } {
                    Placed::At(node) => (node, None),
                    Placed::Seen(node, time) => (node, Some(time).filter(|_| activity.is_none())),
                    Placed::Overhead => {
                        let node = self.root(Language::Go, Chore::Other);
                        overhead.samples.extend(activity.is_none().then_some(Sample { node, ..*sample }));
                        continue;
                    }
                };
                if activity.is_some_and(|&activity| self.is_idle_service(sample.thread, node, activity)) {
                    continue;
                }
                // Two samples that rest on one sighting are one piece of evidence.
                match last_seen
                    .get(&sample.thread)
                    .filter(|(at, time)| Some(*time) == seen_at && placed.samples[*at].node == node)
                {
                    Some(&(at, _)) => placed.samples[at].weight += sample.weight,
                    None => {
                        last_seen.extend(seen_at.map(|time| (sample.thread, (placed.samples.len(), time))));
                        placed.samples.push(Sample { node, ..*sample });
                        placed.activities.extend(activity);
                    }
                }
            }
            let profile = &mut self.builder.profile;
            profile.default_metric.get_or_insert_with(|| placed.metric.name.clone());
            profile.series.extend([placed].into_iter().chain(Some(overhead).filter(|it| !it.samples.is_empty())));
        }
        self.builder.profile
    }

    /// A runtime's own threads mostly wait for work, and the program never waits for them to get some.
    fn is_idle_service(&self, thread: ThreadId, node: NodeId, activity: u32) -> bool {
        let profile = &self.builder.profile;
        let services = [Chore::Other, Chore::GarbageCollection, Chore::Compilation].map(Chore::name);
        profile[thread].tid != profile[thread].pid
            && profile[node].parent.is_none()
            && services.contains(&profile[profile.function_at(node)].bare_name())
            && profile.wall.as_ref().is_some_and(|wall| wall.activities[activity as usize].wait().is_some())
    }

    fn root(&mut self, language: Language, chore: Chore) -> NodeId {
        let location = self.builder.chore(language, chore);
        self.builder.node(None, location)
    }

    fn place(&mut self, sample: &Sample) -> Placed {
        let (signs, thread) = (self.signs[sample.node.index()], &self.builder.profile[sample.thread]);
        let time = self.builder.profile.monotonic_zero.unwrap_or(0) + sample.middle();
        match signs.language.or(self.languages.get(&thread.pid).copied().filter(|_| {
            signs.has_generated_code || self.sightings.span(thread.tid).is_some() || thread.tid != thread.pid
        })) {
            _ if signs.is_agent
                || self
                    .sightings
                    .in_agent
                    .get(&thread.tid)
                    .is_some_and(|all| all.iter().any(|it| it.contains(&time)))
                || thread.name == node::SAMPLER_THREAD
                || self.sightings.helpers.contains(&thread.tid) =>
            {
                Placed::Overhead
            }
            Some(Language::Java) => {
                let (leaf, chore) = (sample.node, signs.chore.or(java::stacks::chore_of_thread(&thread.name)));
                Placed::At(
                    *self
                        .tidied
                        .entry((leaf, chore))
                        .or_insert_with(|| java::stacks::tidy(&mut self.builder, leaf, chore)),
                )
            }
            Some(Language::Go) => Placed::At(signs.chore.map_or(sample.node, |chore| {
                go::in_chore(&mut self.builder, sample.node, chore, |it| self.signs[it.index()].chore.is_some())
            })),
            None => Placed::At(sample.node),
            Some(language) => self.by_sighting(sample, time, language, signs),
        }
    }

    fn by_sighting(&mut self, sample: &Sample, time: u64, language: Language, signs: Signs) -> Placed {
        let profile = &self.builder.profile;
        let (tid, has_frames) = (
            profile[sample.thread].tid,
            profile.stack(sample.node).any(|it| profile[profile.function_at(it)].language.is_some()),
        );
        // A library's own thread in Python, or the program that the process ran before its exec.
        let may_be_other = language == Language::Python || tid == profile[sample.thread].pid;
        let is_other_code = may_be_other && signs.language.is_none() && !signs.has_generated_code;
        let span = self.sightings.span(tid);
        let nearest = |fits: &dyn Fn(bool) -> bool| self.sightings.nearest(tid, time, |it| fits(it.may_be_in_addon));
        let is_watched = span.is_some_and(|(first, last)| (first..=last).contains(&time));
        let chore = match nearest(&|may_be| may_be && signs.has_addon)
            .or_else(|| nearest(&|_| true))
            .filter(|_| is_watched)
        {
            _ if has_frames => return Placed::At(sample.node),
            Some(sighting) if sighting.is_profilers => return Placed::Overhead,
            Some(sighting) => {
                return Placed::Seen(
                    self.with_addon(Some(sighting.stack), sample.node).unwrap_or(sighting.stack),
                    sighting.time,
                );
            }
            None if signs.is_pool_work || is_other_code => return Placed::At(sample.node),
            None if span.is_some_and(|(first, _)| time < first) => Chore::StartOrExit,
            None if signs.has_addon => return Placed::At(self.with_addon(None, sample.node).unwrap_or(sample.node)),
            None if span.is_some_and(|(_, last)| time > last + LONGEST_EXIT) => Chore::Unseen,
            None if span.is_some() && !is_watched => Chore::StartOrExit,
            None => signs.chore.or(self.runs_the_program(sample.node).then_some(Chore::Unseen)).unwrap_or(Chore::Other),
        };
        Placed::At(self.root(language, chore))
    }

    fn runs_the_program(&self, leaf: NodeId) -> bool {
        let profile = &self.builder.profile;
        let evaluates = |node: NodeId| {
            ["Builtins_", "_PyEval_EvalFrame"].iter().any(|it| profile[profile.function_at(node)].name.starts_with(it))
        };
        self.signs[leaf.index()].has_generated_code || profile.stack(leaf).any(evaluates)
    }

    /// Adds the native frames from the innermost call into an addon on, but for V8's own.
    fn with_addon(&mut self, stack: Option<NodeId>, leaf: NodeId) -> Option<NodeId> {
        let profile = &self.builder.profile;
        let module = |location: &LocationId| profile.module_of(profile[*location].function);
        let native = profile.stack(leaf).map(|node| profile[node].location);
        let is_script = |it: &LocationId| {
            module(it).kind == ModuleKind::Jit || profile[profile[*it].function].name.starts_with("Builtins_")
        };
        let mut frames: Vec<LocationId> =
            native.take_while(|it| self.signs[leaf.index()].has_addon && !is_script(it)).collect();
        frames.truncate(frames.iter().rposition(|it| node::is_addon(module(it)))? + 1);
        frames.retain(|it| Language::of_interpreter(&module(it).path).is_none());
        frames.into_iter().rev().fold(stack, |parent, location| Some(self.builder.node(parent, location)))
    }
}
