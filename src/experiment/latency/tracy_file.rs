//! A Tracy capture, trace or export as the source.

use std::io::Read;
use std::path::PathBuf;

use super::saved::keep;
use crate::analysis::latency::zones;
use crate::error::{Error, IoContext, Result};
use crate::experiment::setup::Experiment;
use crate::formats::times;
use crate::formats::tracy::capture::{Capture, MAGIC};
use crate::formats::tracy::{self, csv};
use crate::gate::Observation;
use crate::process::control::Control;
use crate::profilers::tracy::export;
use crate::spec::latency::MedianEstimate;
use crate::store::Store;
use crate::store::run::Run;

const EXPORTED: &str = "zones.csv";

pub struct TracyFile {
    pub path: PathBuf,
    pub series: Option<String>,
    pub self_times: bool,
    pub estimate: Option<MedianEstimate>,
}

impl TracyFile {
    fn head(&self) -> Result<Vec<u8>> {
        let (path, mut head) = (&self.path, Vec::new());
        std::fs::File::open(path).and_then(|file| file.take(64).read_to_end(&mut head)).doing("read", path)?;
        Ok(head)
    }
}

impl Experiment for TracyFile {
    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let head = self.head()?;
        if self.self_times && (tracy::is_saved_trace(&head) || head.starts_with(MAGIC)) {
            return Err(Error::argument("self_times", "it describes a CSV that -e made. Leave it out."));
        }
        if tracy::is_saved_trace(&head) {
            export::run(&self.path, &run.path(EXPORTED), control)?;
            run.record.captures.push(EXPORTED.into());
        }
        Ok(())
    }

    fn observe(&mut self, _: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let (head, series) = (self.head()?, self.series.as_deref());
        let is_trace = tracy::is_saved_trace(&head);
        let path: PathBuf = if is_trace { run.path(EXPORTED) } else { self.path.clone() };
        let parsed = if head.starts_with(MAGIC) {
            zones::of_capture(&Capture::parse(&std::fs::read(&path).doing("read", &path)?), series)
        } else {
            let text = times::read_text(&path)?;
            let meaning = match () {
                _ if is_trace => Some(csv::Meaning::Inclusive),
                _ => self.self_times.then_some(csv::Meaning::SelfOnly),
            };
            let found = csv::parse(&text, meaning).map_err(|problem| Error::format(&path, problem))?;
            zones::of_export(found, series)
        };
        keep(run, parsed.map_err(|problem| Error::argument("series", problem))?, self.estimate, observation)
    }
}
