//! Which processes are being watched, and what code each has mapped.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::binary::catalog::VDSO;
use crate::binary::elf::Elf;
use crate::binary::maps::{self, MapsLine};
use crate::formats::pause::{Record, Region};
use crate::process::threads::numbered_entries;
use crate::process::{machine, tree};

/// Nanoseconds after which a process's mappings are read again if it has run, or longer if reading them is slow.
const MAPS_LIFETIME: u64 = 50_000_000;

#[derive(Default)]
struct Process {
    /// The program and where its stack began: they change with an exec.
    identity: Option<(std::path::PathBuf, u64)>,
    code: FxHashSet<Region>,
    read_at: u64,
    stale_at: u64,
    /// A look was recorded since the mappings were read.
    is_behind: bool,
}

pub struct Family {
    /// The descendants of this process are watched.
    ancestor: u32,
    members: FxHashMap<u32, Process>,
    strangers: FxHashSet<u32>,
    build_ids: FxHashMap<(String, u64), Option<Vec<u8>>>,
}

impl Family {
    pub fn under(ancestor: u32, includes_ancestor: bool) -> Self {
        let own = [std::process::id(), std::os::unix::process::parent_id()];
        Self {
            ancestor,
            members: includes_ancestor.then(|| (ancestor, Process::default())).into_iter().collect(),
            strangers: own.into_iter().collect(),
            build_ids: FxHashMap::default(),
        }
    }

    /// Finds new members, and forgets those that are gone. Only ids that it has not seen before cost a read.
    pub fn refresh(&mut self) -> Vec<u32> {
        let present: FxHashSet<u32> = numbered_entries("/proc").into_iter().collect();
        self.members.retain(|pid, _| present.contains(pid));
        self.strangers.retain(|pid| present.contains(pid));
        let is_new = |pid: &u32| !self.members.contains_key(pid) && !self.strangers.contains(pid);
        let mut unplaced: Vec<tree::Member> = present.into_iter().filter(is_new).filter_map(tree::member).collect();
        if self.members.is_empty() {
            // Until its exec, the workload is a copy of the supervisor.
            unplaced.retain(|member| member.parent != self.ancestor || !member.is_fork);
        }
        while let Some(index) =
            unplaced.iter().position(|it| it.parent == self.ancestor || self.members.contains_key(&it.parent))
        {
            self.members.insert(unplaced.swap_remove(index).pid, Process::default());
        }
        self.strangers.extend(unplaced.iter().map(|member| member.pid));
        self.pids()
    }

    pub fn has(&self, pid: u32) -> bool {
        self.members.contains_key(&pid)
    }

    pub fn has_several(&self) -> bool {
        self.members.len() > 1
    }

    pub fn pids(&self) -> Vec<u32> {
        self.members.keys().copied().collect()
    }

    /// The records that a reader needs before it can place a look at `pc`.
    pub fn describe(&mut self, pid: u32, tid: u32, pc: u64, time: u64) -> Vec<Record> {
        let Some(process) = self.members.get_mut(&pid) else { return Vec::new() };
        let is_known = pc == 0 || process.code.iter().any(|region| (region.start..region.end).contains(&pc));
        process.is_behind = true;
        if is_known && time < process.stale_at { Vec::new() } else { self.read_mappings(pid, tid, time) }
    }

    /// The records that looks since the last reading may have needed.
    pub fn catch_up(&mut self, pid: u32, tid: u32, time: u64) -> Vec<Record> {
        let is_due = self.members.get(&pid).is_some_and(|process| process.is_behind && time >= process.stale_at);
        if is_due { self.read_mappings(pid, tid, time) } else { Vec::new() }
    }

    fn read_mappings(&mut self, pid: u32, tid: u32, time: u64) -> Vec<Record> {
        let Some(process) = self.members.get_mut(&pid) else { return Vec::new() };
        let began = std::time::Instant::now();
        let maps = machine::text(format!("/proc/{tid}/maps"));
        let maps: Vec<MapsLine> = maps.lines().filter_map(maps::parse).collect();
        let Some(stack) = maps.iter().rfind(|line| line.path == "[stack]").or(maps.first()) else { return Vec::new() };
        // A thread that has ended meanwhile has left us only some of the mappings.
        let Some(program) = tree::program(tid) else { return Vec::new() };
        let identity = Some((program, stack.end));
        let mut records = Vec::new();
        // A library may have been loaded at any time since the last reading.
        let mut since = process.read_at + 1;
        if process.identity != identity {
            *process = Process { identity, ..Process::default() };
            since = time;
            records.push(Record::Program { time, pid });
        }
        let mut code = FxHashSet::default();
        for mut region in maps.iter().filter(|line| line.is_code).map(region) {
            let key = (region.path.clone(), region.inode);
            region.build_id = self.build_ids.entry(key).or_insert_with(|| build_id(tid, &region.path)).clone();
            if !process.code.contains(&region) {
                records.push(Record::Map { time: since, pid, region: region.clone() });
            }
            code.insert(region);
        }
        let stale_at = time + MAPS_LIFETIME.max(100 * began.elapsed().as_nanos() as u64);
        (process.code, process.read_at, process.stale_at, process.is_behind) = (code, time, stale_at, false);
        records
    }
}

fn region(&MapsLine { start, end, file_offset, inode, path, .. }: &MapsLine) -> Region {
    let is_file =
        path == VDSO || (path.starts_with('/') && !path.starts_with("/memfd:") && !path.starts_with("/dev/zero"));
    let path = if is_file { path.into() } else { String::new() };
    Region { start, end, file_offset, path, inode, build_id: None }
}

/// Of the file that the process has, even if that is in another mount namespace or was deleted.
fn build_id(tid: u32, path: &str) -> Option<Vec<u8>> {
    let is_program = tree::program(tid).is_some_and(|program| program == Path::new(path));
    let file = if is_program { "exe".into() } else { format!("root/{}", path.strip_prefix('/')?) };
    Elf::build_id_of(Path::new(&format!("/proc/{tid}/{file}")))
}
