//! Which programs ran under Valgrind, from its verbose logs.

use std::path::Path;

use crate::formats::valgrind_frames::{Described, Loaded};
use crate::model::ownership::{LAUNCHERS, SHELLS, is_foreign};
use crate::process::machine::start_of;

pub const XML_TOOLS: [&str; 2] = ["memcheck", "helgrind"];

pub fn loaded_in(log: &str) -> impl Iterator<Item = &str> {
    log.lines().filter_map(|line| line.split_once("-- Reading syms from ")).map(|(_, path)| path)
}

/// A process between its start or an `exec` and the next.
#[derive(Clone, Debug)]
pub struct Image {
    pub pid: u32,
    /// Counts from 1 within the process.
    pub number: u32,
    pub path: String,
    /// It is a copy of its parent, heap and all.
    pub is_fork: bool,
    /// A shell or system program that ran beside the one that the user means.
    pub is_ignored: bool,
    /// It is the user's program, or loaded a library of the user's.
    pub has_users_code: bool,
    /// Any of its code has asked the C library for memory.
    pub has_allocated: bool,
    /// Those that were unloaded too.
    pub loaded: Vec<Loaded>,
    /// Two libraries that had the same addresses in turn.
    pub overlapping: Option<[String; 2]>,
    command: String,
}

/// From `Reading syms from /p/app`, and on the next line `svma 0x0000001070, avma 0x0000109070`.
fn places_in(log: &str) -> Vec<Loaded> {
    let place = |(line, next): (&str, &str)| {
        let (path, (stated, actual)) = (loaded_in(line).next()?, next.split_once(" svma ")?.1.split_once(", avma ")?);
        let (stated, start) = (Described::address(stated)?, Described::address(actual)?);
        let is_misread = log.contains(&format!("When reading debug info from {path}:"));
        Some(Loaded { path: path.into(), start, bias: start.wrapping_sub(stated), is_misread })
    };
    log.lines().zip(log.lines().skip(1)).filter_map(place).collect()
}

/// From `Discarding syms at 0x484b060-0x484b148 in /p/plugin.so (have_dinfo 1)`.
fn overlapping_in(log: &str, loaded: &[Loaded]) -> Option<[String; 2]> {
    const PAGE: u64 = 4096;
    log.lines().find_map(|line| {
        let (range, rest) = line.split_once("ing syms at ")?.1.split_once(" in ")?;
        let ((start, end), path) = (range.split_once('-')?, rest.split(" (have_dinfo").next()?);
        let range = Described::address(start)? / PAGE * PAGE..Described::address(end)?;
        let other = loaded.iter().find(|it| it.path != path && range.contains(&it.start))?;
        Some([path.into(), other.path.clone()])
    })
}

impl Image {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// From `valgrind.1234.2.log` or `massif.1234.out`.
pub fn pid_and_number(name: &str) -> Option<(u32, Option<u32>)> {
    let mut numbers = name.split('.').skip(1).map(|part| part.parse().ok());
    Some((numbers.next()??, numbers.next().flatten()))
}

fn command_in(text: &str) -> Option<String> {
    text.lines().find_map(|line| line.split_once("Command: ")).map(|(_, command)| command.into())
}

fn parse(folder: &Path, name: &str, log: &str) -> Option<Image> {
    let (pid, number) = pid_and_number(name).and_then(|(pid, number)| Some((pid, number?)))?;
    let loaded: Vec<&str> = loaded_in(log).collect();
    let is_tool = |path: &&str| {
        ["/memcheck-", "/helgrind-", "/massif-", "/dhat-"].iter().any(|tool| path.contains(tool))
            && path.ends_with("-linux")
    };
    // When a tool writes XML, the command is there.
    let in_xml = || {
        let start = |tool: &&str| start_of(&folder.join(format!("{tool}.{pid}.{number}.xml")), 4096);
        command_in(&XML_TOOLS.iter().find_map(start)?)
    };
    let mut places = places_in(log);
    let overlapping = overlapping_in(log, &places);
    places.retain(|it| overlapping.as_ref().is_none_or(|paths| !paths.contains(&it.path)));
    let program = loaded.iter().find(|path| !is_tool(path) && !path.contains("/ld-linux"));
    Some(Image {
        loaded: places,
        overlapping,
        pid,
        number,
        path: program.copied().unwrap_or_default().into(),
        is_fork: !loaded.iter().any(is_tool) && number == 1,
        is_ignored: false,
        has_allocated: regex::regex!(r"REDIR: .*(alloc|memalign|operator new)").is_match(log),
        has_users_code: loaded.iter().any(|path| !is_foreign(path) && !is_tool(path)),
        command: command_in(log).or_else(in_xml).unwrap_or_default(),
    })
}

/// `logs` are file names with their text.
pub fn of(folder: &Path, logs: &[(&str, String)], first_pid: u32) -> Vec<Image> {
    let mut images: Vec<Image> = logs.iter().filter_map(|(name, log)| parse(folder, name, log)).collect();
    images.iter_mut().filter(|image| image.pid == first_pid).for_each(|image| image.is_fork = false);
    let started: Vec<Image> = images.iter().filter(|image| !image.is_fork).cloned().collect();
    let is_wrapper =
        |image: &Image| is_foreign(&image.path) && SHELLS.iter().chain(&LAUNCHERS).any(|name| *name == image.name());
    let has_users = started.iter().any(|image| image.has_users_code);
    let has_more_than_wrappers = started.iter().any(|image| !is_wrapper(image));
    for image in &mut images {
        if let Some(parent) = started.iter().find(|parent| image.is_fork && parent.command == image.command) {
            image.path.clone_from(&parent.path);
            image.loaded.extend(parent.loaded.iter().cloned());
            image.has_users_code |= parent.has_users_code;
            image.has_allocated |= parent.has_allocated;
        }
        let is_helper = has_users && !image.has_users_code && is_foreign(&image.path) && image.pid != first_pid;
        image.is_ignored = is_helper || (is_wrapper(image) && has_more_than_wrappers);
    }
    images
}
