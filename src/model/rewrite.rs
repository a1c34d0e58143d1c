//! Changes to a profile's tables as a whole: adding another's, dropping what no sample uses, and renaming waits.

use rustc_hash::FxHashMap;

use super::profile::*;
use super::waiting::{Activity, Reason, Wait};

/// The ids that one table's entries have in another, which gains those that it lacks.
fn intern<T, K: std::hash::Hash + Eq>(
    table: &mut Vec<T>,
    entries: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<usize> {
    let mut known: FxHashMap<K, usize> = table.iter().enumerate().map(|(index, it)| (key(it), index)).collect();
    let index_of = |entry: T| {
        *known.entry(key(&entry)).or_insert_with(|| {
            table.push(entry);
            table.len() - 1
        })
    };
    entries.into_iter().map(index_of).collect()
}

/// Where the entries of an appended profile went.
pub struct Appended {
    modules: Vec<usize>,
    first_node: usize,
}

impl Appended {
    pub fn module(&self, id: ModuleId) -> ModuleId {
        ModuleId::at(self.modules[id.index()])
    }

    pub fn node(&self, id: NodeId) -> NodeId {
        NodeId::at(self.first_node + id.index())
    }
}

/// Adds the stacks of `other`, without its samples.
pub fn append(profile: &mut Profile, other: &Profile) -> Appended {
    let modules = intern(&mut profile.modules, other.modules.clone(), |it| (it.path.clone(), it.build_id.clone()));
    let added = Appended { modules, first_node: profile.nodes.len() };
    let files = intern(&mut profile.files, other.files.clone(), String::clone);
    let moved = other.functions.iter().map(|it| Function { module: added.module(it.module), ..it.clone() });
    // A name is made unique within its own profile, so where there is code, that tells.
    let identity = |it: &Function| {
        let name = if it.language.is_some() { it.bare_name() } else { &it.name };
        (it.module, it.range.clone().ok_or_else(|| (name.to_owned(), it.full_name.clone(), it.first_line)))
    };
    let functions = intern(&mut profile.functions, moved, identity);
    let first_location = profile.locations.len();
    let location = |id: LocationId| LocationId::at(first_location + id.index());
    profile.locations.extend(other.locations.iter().map(|it| renumbered(it, &functions, &files, location)));
    let node = |it: &Node| Node { parent: it.parent.map(|it| added.node(it)), location: location(it.location) };
    profile.nodes.extend(other.nodes.iter().map(node));
    added
}

/// Adds the default series of `other` to `profile`, under a name that tells its size, and returns that name.
pub fn absorb(profile: &mut Profile, other: &Profile, value: u64) -> Option<String> {
    let (main, series) = (profile.default_series()?.metric.name.clone(), other.default_series()?);
    profile.default_metric = Some(main);
    let added = append(profile, other);
    let sample = |it: &Sample| Sample { node: added.node(it.node), thread: ThreadId::at(0), ..*it };
    let metric = Metric::new(format!("{} at {value}", series.metric.base_name()), series.metric.unit);
    let (name, samples) = (metric.name.clone(), series.samples.iter().map(sample).collect());
    if profile.threads.is_empty() {
        profile.threads.push(Thread::default());
    }
    profile.series.push(Series { metric, samples, edges: Vec::new(), ..series.clone() });
    Some(name)
}

fn renumbered(
    it: &Location,
    functions: &[usize],
    files: &[usize],
    moved: impl Fn(LocationId) -> LocationId,
) -> Location {
    let frame = |function: FunctionId, source: Option<SourceLine>| InlinedFrame {
        function: FunctionId::at(functions[function.index()]),
        source: source.map(|it| SourceLine { file: FileId::at(files[it.file.index()]), ..it }),
    };
    let InlinedFrame { function, source } = frame(it.function, it.source);
    let inlined = it.inlined.iter().map(|it| frame(it.function, it.source)).collect();
    Location { function, address: it.address, source, inlined, previous: it.previous.map(moved) }
}

/// Drops the entries that are not used, and returns the index that each of the others has then.
fn retain<T>(table: &mut Vec<T>, is_used: &[bool]) -> Vec<usize> {
    let mut flags = is_used.iter();
    table.retain(|_| flags.next() == Some(&true));
    is_used.iter().scan(0, |next, &is_used| Some(std::mem::replace(next, *next + usize::from(is_used)))).collect()
}

/// Keeps only what the samples' stacks lead to, in a profile without edges. Returns each module's new id.
pub fn prune(profile: &mut Profile) -> Vec<Option<ModuleId>> {
    let [mut nodes, mut locations, mut functions, mut files, mut modules] = [
        profile.nodes.len(),
        profile.locations.len(),
        profile.functions.len(),
        profile.files.len(),
        profile.modules.len(),
    ]
    .map(|count| vec![false; count]);
    profile.series.iter().flat_map(|series| &series.samples).for_each(|sample| nodes[sample.node.index()] = true);
    for id in profile.node_ids().rev() {
        let Node { parent, location } = profile[id];
        if !nodes[id.index()] {
            continue;
        }
        parent.into_iter().for_each(|parent| nodes[parent.index()] = true);
        for used in std::iter::successors(Some(location), |&it| profile[it].previous) {
            locations[used.index()] = true;
            for (function, source) in profile[used].frames() {
                (functions[function.index()], modules[profile[function].module.index()]) = (true, true);
                source.into_iter().for_each(|source| files[source.file.index()] = true);
            }
        }
    }
    profile.registers.retain(|evidence| locations[evidence.location.index()]);
    profile.accesses.retain(|accesses| nodes[accesses.node.index()]);
    let (new_modules, files) = (retain(&mut profile.modules, &modules), retain(&mut profile.files, &files));
    let (functions, locations) =
        (retain(&mut profile.functions, &functions), retain(&mut profile.locations, &locations));
    let nodes = retain(&mut profile.nodes, &nodes);
    let (location, node) =
        (|id: LocationId| LocationId::at(locations[id.index()]), |id: NodeId| NodeId::at(nodes[id.index()]));
    profile.functions.iter_mut().for_each(|it| it.module = ModuleId::at(new_modules[it.module.index()]));
    profile.locations.iter_mut().for_each(|it| *it = renumbered(it, &functions, &files, location));
    profile.nodes.iter_mut().for_each(|it| *it = Node { parent: it.parent.map(node), location: location(it.location) });
    profile.registers.iter_mut().for_each(|it| it.location = location(it.location));
    profile.accesses.iter_mut().for_each(|it| it.node = node(it.node));
    profile.series.iter_mut().flat_map(|series| &mut series.samples).for_each(|it| it.node = node(it.node));
    new_modules.into_iter().zip(modules).map(|(index, is_used)| is_used.then(|| ModuleId::at(index))).collect()
}

/// Where a runtime's frames say better than the kernel what a wait on a futex is for.
pub fn rename_waits(profile: &mut Profile, reason_at: impl Fn(&Profile, NodeId) -> Option<Reason>) {
    let Some(mut wall) = profile.wall.take() else { return };
    let mut series = std::mem::take(&mut profile.series);
    let mut renamed: FxHashMap<(u32, NodeId), u32> = FxHashMap::default();
    for (sample, activity) in series.iter_mut().flat_map(|series| series.samples.iter().zip(&mut series.activities)) {
        let mut rename = || {
            let wait = wall.activities[*activity as usize]
                .wait()
                .filter(|it| matches!(it.reason, Reason::Lock | Reason::Condition))?;
            let better = Activity::Blocked(Wait { reason: reason_at(profile, sample.node)?, ..wait.clone() });
            let index = wall.activities.iter().position(|it| *it == better).unwrap_or(wall.activities.len());
            wall.activities.extend((index == wall.activities.len()).then_some(better));
            Some(index as u32)
        };
        *activity = *renamed.entry((*activity, sample.node)).or_insert_with(|| rename().unwrap_or(*activity));
    }
    (profile.wall, profile.series) = (Some(wall), series);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::{outline, profile_of};

    #[test]
    fn pruning_keeps_the_stacks_and_drops_the_rest() {
        let mut profile = profile_of(&["start;gone@gone.c:1`lib.so 1", "start;main@a.c:2;kept@b.c:3`other.so 1"]);
        profile.series[0].samples.remove(0);
        let before = outline(&profile);
        assert_eq!(prune(&mut profile), [Some(ModuleId::at(0)), None, Some(ModuleId::at(1))]);
        assert!(profile.is_consistent());
        assert_eq!((outline(&profile), profile.functions.len()), (before, 3));
        assert_eq!(profile.files, ["a.c", "b.c"]);
    }
}
