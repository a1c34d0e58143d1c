//! perf.data, read natively and in bounded memory.
//!
//! perf writes each CPU's records in turn, so a sample may come before the mapping that it needs. Sorting would
//! hold the stack copies in memory. Instead one pass skips the samples and learns who had what mapped when, and a
//! second resolves each sample as it streams by.

mod bytes;
mod data_source;
mod event;
mod header;
mod records;
mod survey;
pub mod thinning;
mod window;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::{jit, packed};
use crate::binary::address_space::History;
use crate::binary::catalog::{Origin, Search};
use crate::binary::collector::{Collector, LOST_CALLERS};
use crate::binary::external_symbols::KernelSymbols;
use crate::binary::symbolize::Symbolized;
use crate::error::{Error, IoContext, Result};
use crate::model::accesses::{Accesses, Level};
use crate::model::code::Arch;
use crate::model::notice::Code;
use crate::model::profile::*;
use crate::process::hold;
use event::{Event, FIRST_CONTEXT_MARK, RawSample, USER_CONTEXT};
use header::Header;
use records::Record;
use survey::{Survey, is_kernel_mode};

const USER_CONTEXTS: [u64; 3] = [USER_CONTEXT, DEFERRED_CONTEXT, -2560i64 as u64];
/// A cookie follows it, and ends the chain.
const DEFERRED_CONTEXT: u64 = -640i64 as u64;

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"PERFILE2") || head.starts_with(b"2ELIFREP")
}

pub fn read(path: &Path, search: &Search) -> Result<Symbolized> {
    let file = packed::unpacked_file(path)?;
    let mut header = Header::read(&file).ok_or_else(|| {
        Error::format(
            path,
            "its perf.data header is truncated or damaged, so nothing can be read. Record or copy it again.",
        )
    })?;
    let parts = if header.is_directory_index { thread_files(path)? } else { Vec::new() };
    let (data, big_endian) = (header.data.clone(), header.big_endian);
    let each_record = |with_samples: bool, visit: &mut dyn FnMut(Record<'_>)| {
        let mut is_whole = records::for_each(&file, data.clone(), big_endian, with_samples, &mut *visit)?;
        for part in &parts {
            is_whole &= records::for_each(part, 0..part.metadata()?.len(), big_endian, with_samples, &mut *visit)?;
        }
        std::io::Result::Ok(is_whole)
    };
    let mut survey = Survey::default();
    let mut kernel_symbols = None;
    let mut look_over = |record: Record<'_>| {
        if record.kind == records::SAMPLE && is_kernel_mode(record.misc) && !search.names_only {
            kernel_symbols.get_or_insert_with(KernelSymbols::start_loading);
        }
        survey.add(&mut header, &record);
    };
    let is_whole = each_record(false, &mut look_over).doing("read", path)?;
    let lacks_parts = (header.is_directory_index && parts.is_empty())
        .then_some("only the index of a `perf record --threads` folder. Pass the whole folder.");
    if let Some(what) = survey.unsupported.or(lacks_parts).filter(|_| survey.samples_seen == 0) {
        return Err(Error::format(path, format!("it holds {what}")));
    }

    for image in survey.images.iter_mut().filter(|image| image.build_id.is_none()) {
        image.build_id = header.build_ids.get(&image.path).cloned();
    }
    let mut origin = origin(path, &header, &survey)?;
    // Without a clock on every record, the order in the file is all there is.
    let has_clock = header.events.iter().all(Event::has_clock_for_all_records);
    let changes = survey
        .changes
        .drain(..)
        .map(|(time, place, change)| (if has_clock { time.unwrap_or(0) } else { place }, change));
    let mut changes = changes.collect();
    let shares_clock = has_clock && header.events.iter().all(|event| event.is_on_monotonic_clock);
    origin.monotonic_zero = shares_clock.then_some(0);
    jit::add_code(&mut changes, &mut survey.images, &origin);
    let history = History::new(changes);
    let mut collector = Collector::new(&history, std::mem::take(&mut survey.images), search, origin);
    collector.kernel_symbols = kernel_symbols;
    let mut reader = SampleReader::new(&header, &history, collector, has_clock);
    reader.deferred_chains = std::mem::take(&mut survey.deferred_chains);
    if let [only] = &mut reader.series[..] {
        only.samples.reserve_exact(survey.samples_seen);
    }
    each_record(true, &mut |record| reader.add(&record)).doing("read", path)?;

    let unreadable = reader.unreadable;
    let mut symbolized = reader.finish();
    let (zero, name_at) =
        (symbolized.profile.monotonic_zero.unwrap_or(0), |pid, time| history.thread_name(pid, time).into());
    let life = |(pid, began, ended): (u32, u64, u64)| Life {
        thread: Thread { pid, tid: pid, name: name_at(pid, ended) },
        ended: ended.saturating_sub(zero),
        length: ended.saturating_sub(began),
    };
    symbolized.profile.lives = survey.lives().map(life).collect();
    symbolized.profile.lost_samples = survey.lost_samples();
    symbolized.profile.partial = header.is_cut_short || !is_whole || unreadable > 0;
    let skipped =
        survey.unsupported.map(|what| Code::BlindSpot.says(format!("Beside its samples, the capture holds {what}")));
    symbolized.profile.caveats.extend(skipped);
    Ok(symbolized)
}

/// `perf record --threads` writes a folder: `data` with the header, and bare records in `data.0`, `data.1` and so on.
fn thread_files(index: &Path) -> Result<Vec<File>> {
    let paths = (0..).map(|number| index.with_file_name(format!("data.{number}"))).take_while(|path| path.is_file());
    paths.map(|path| File::open(&path).doing("open", &path)).collect()
}

fn origin(path: &Path, header: &Header, survey: &Survey) -> Result<Origin> {
    let metadata = path.metadata().doing("read", path)?;
    let system = rustix::system::uname();
    let kernel = survey.images.iter().find(|image| image.path == super::printed_frames::KERNEL);
    Ok(Origin {
        is_this_machine: [(system.nodename(), &header.hostname), (system.release(), &header.os_release)]
            .iter()
            .all(|(here, there)| here.to_bytes() == there.as_bytes()),
        recorded_at: (metadata.mtime(), metadata.mtime_nsec()),
        folder: path.parent().unwrap_or(path).into(),
        kernel_build_id: kernel.and_then(|image| image.build_id.clone()),
        kernel_anchor: survey.kernel_anchor.clone(),
        monotonic_zero: None,
    })
}

/// The second pass.
struct SampleReader<'a> {
    events: &'a [Event],
    event_by_id: FxHashMap<u64, usize>,
    arch: Option<Arch>,
    history: &'a History,
    collector: Collector<'a>,
    has_clock: bool,
    records_seen: u64,
    unreadable: u64,
    series: Vec<Series>,
    threads: FxHashMap<(u32, u32, &'a str), ThreadId>,
    counter_totals: FxHashMap<u64, u64>,
    deferred_chains: FxHashMap<u64, Vec<u64>>,
    accesses: std::collections::BTreeMap<(NodeId, Level), Accesses>,
}

impl<'a> SampleReader<'a> {
    fn new(header: &'a Header, history: &'a History, collector: Collector<'a>, has_clock: bool) -> Self {
        let ids =
            header.events.iter().enumerate().flat_map(|(index, event)| event.ids.iter().map(move |&id| (id, index)));
        let series = |event: &Event| Series { sampled: true, skids: event.skids(), ..Series::exact(event.metric()) };
        Self {
            events: &header.events,
            event_by_id: ids.collect(),
            // A file cut short has lost the name of its architecture.
            arch: Arch::from_name(if header.arch.is_empty() { std::env::consts::ARCH } else { &header.arch }),
            history,
            collector,
            has_clock,
            records_seen: 0,
            unreadable: 0,
            series: header.events.iter().map(series).collect(),
            threads: FxHashMap::default(),
            counter_totals: FxHashMap::default(),
            deferred_chains: FxHashMap::default(),
            accesses: Default::default(),
        }
    }

    fn add(&mut self, record: &Record<'_>) {
        self.records_seen += 1;
        if record.kind == records::SAMPLE && self.add_sample(record).is_none() {
            self.unreadable += 1;
        }
    }

    fn add_sample(&mut self, record: &Record<'_>) -> Option<()> {
        let index = match self.events {
            [_] => 0,
            events => *self.event_by_id.get(&events.first()?.id_of_sample(record.body)?)?,
        };
        let raw = self.events[index].parse_sample(record.body, self.arch)?;
        let moment = raw.time.filter(|_| self.has_clock).unwrap_or(self.records_seen);
        let name = self.history.thread_name(raw.tid, moment);
        if name == hold::THREAD_NAME {
            return Some(());
        }
        let builder = &mut self.collector.builder;
        let new_thread = || builder.thread(Thread { pid: raw.pid, tid: raw.tid, name: name.into() });
        let thread = *self.threads.entry((raw.pid, raw.tid, name)).or_insert_with(new_thread);
        let node = self.stack(&raw, is_kernel_mode(record.misc), moment);
        let sample = Sample { node, thread, time: raw.time.unwrap_or(0), weight: raw.period as f64 };
        if let Some((level, cycles)) = raw.access {
            let sum = self.accesses.entry((node, level)).or_insert(Accesses { node, level, samples: 0, cycles: 0 });
            (sum.samples, sum.cycles) = (sum.samples + 1, sum.cycles.saturating_add(cycles));
        }
        if raw.counters.is_empty() {
            self.series[index].samples.push(sample);
        }
        for (id, total) in raw.counters {
            let gain = total.saturating_sub(self.counter_totals.insert(id, total).unwrap_or(0));
            if let Some(&member) = self.event_by_id.get(&id).filter(|_| gain > 0) {
                self.series[member].samples.push(Sample { weight: gain as f64, ..sample });
            }
        }
        Some(())
    }

    fn stack(&mut self, raw: &RawSample<'_>, began_in_kernel: bool, moment: u64) -> NodeId {
        let space = self.history.space(raw.pid, moment);
        let collector = &mut self.collector;
        let words = || raw.call_chain.into_iter().flat_map(|chain| chain.all_words());
        // A sample that was unwound as it was recorded may still have its registers.
        let copy = raw.user.as_ref().filter(|it| !it.stack.is_empty() || words().all(|it| it != USER_CONTEXT));
        // The sample's own address is the leaf. A precise event's differs from the first one in its chain.
        if began_in_kernel {
            collector.push_kernel(raw.ip);
        } else if copy.is_none() {
            collector.push_user(space, raw.ip);
        }
        let (mut in_kernel, mut is_first_of_context, mut is_leaf) = (began_in_kernel, true, true);
        let cookie =
            (!self.deferred_chains.is_empty()).then(|| words().skip_while(|&it| it != DEFERRED_CONTEXT).nth(1));
        let deferred = cookie.flatten().and_then(|cookie| self.deferred_chains.get(&cookie));
        let rest = deferred.into_iter().flat_map(|chain| [DEFERRED_CONTEXT].into_iter().chain(chain.iter().copied()));
        for address in words().take_while(|&it| it != DEFERRED_CONTEXT).chain(rest) {
            if address >= FIRST_CONTEXT_MARK {
                (in_kernel, is_first_of_context) = (!USER_CONTEXTS.contains(&address), true);
                continue;
            }
            let within_call = address.wrapping_sub(u64::from(!std::mem::take(&mut is_first_of_context)));
            let repeats_leaf = std::mem::take(&mut is_leaf) && in_kernel == began_in_kernel;
            match in_kernel {
                _ if repeats_leaf || address == 0 => is_leaf = false,
                false if address == LOST_CALLERS => collector.push_lost_callers(),
                true if began_in_kernel => collector.push_kernel(within_call),
                // A precise event in user code, whose interrupt came after it had entered the kernel.
                true => is_leaf = true,
                false if copy.is_none() => collector.push_user(space, within_call),
                false => {}
            }
        }
        if let Some(snapshot) = copy {
            collector.push_unwound(space, snapshot, Some(raw.ip).filter(|_| !began_in_kernel), raw.tid);
        } else if let Some(user) = raw.user.as_ref().filter(|it| it.registers.pc == raw.ip) {
            collector.note_registers(&user.registers, raw.tid);
        }
        collector.finish_stack()
    }

    fn finish(mut self) -> Symbolized {
        let events = self.events.iter().zip(self.series);
        let mut series: Vec<Series> = events.filter(|(event, _)| !event.is_dummy()).map(|(_, series)| series).collect();
        let start = series.iter().flat_map(|series| &series.samples).map(|sample| sample.time).min().unwrap_or(0);
        series.iter_mut().flat_map(|series| &mut series.samples).for_each(|sample| sample.time -= start);
        let profile = &mut self.collector.builder.profile;
        profile.series = series;
        profile.monotonic_zero = self.events.iter().all(|event| event.is_on_monotonic_clock).then_some(start);
        profile.accesses = self.accesses.into_values().collect();
        profile.calls = if self.events.iter().any(Event::copies_stacks) && self.arch.is_some() {
            Calls::UnwoundStacks
        } else if self.events.iter().any(Event::has_call_chains) {
            Calls::Stacks
        } else {
            Calls::Flat
        };
        self.collector.finish()
    }
}
