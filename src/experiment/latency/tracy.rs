//! A program's own Tracy client as the source.

use std::time::Duration;

use super::saved::keep;
use crate::analysis::latency::zones;
use crate::error::{Error, IoContext, Result};
use crate::experiment::recording;
use crate::experiment::setup::Experiment;
use crate::experiment::workload::Workload;
use crate::formats::tracy::capture::Capture;
use crate::gate::Observation;
use crate::model::execution::Ending;
use crate::model::notice::Code;
use crate::process::control::Control;
use crate::profilers::profiler::Profiler;
use crate::profilers::tracy::Tracy;
use crate::profilers::tracy::client::{self, BUILD_FLAGS, Client};
use crate::profilers::tracy::receiver::{self, Received};
use crate::spec::latency::MedianEstimate;
use crate::store::Store;
use crate::store::run::Run;

const CAPTURE: &str = "tracy.bin";

pub struct Instrumented {
    workload: Workload,
    client: Option<Client>,
    series: Option<String>,
    estimate: Option<MedianEstimate>,
    received: Received,
}

impl Instrumented {
    pub fn new(
        workload: Workload,
        client: Option<Client>,
        series: Option<String>,
        estimate: Option<MedianEstimate>,
    ) -> Result<Self> {
        if workload.pid.is_some() {
            return Err(Error::argument(
                "pid",
                "Tracy is received only from a program that fermiscope starts. Give `command`.",
            ));
        }
        if client.is_none() && !client::may_start_one(&workload.launch.program) {
            return Err(Error::unavailable("Neither the program nor its libraries hold a Tracy client.", BUILD_FLAGS));
        }
        Ok(Self { workload, client, series, estimate, received: Received::default() })
    }
}

impl Experiment for Instrumented {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&Tracy)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let (_, port) = receiver::listen()?;
        let (mut plan, path) = (self.workload.plan(&run.folder), run.path(CAPTURE));
        plan.launch.env.extend(client::environment(port));
        let settings = client::environment(port).map(|(name, value)| format!("{name}={value}"));
        run.record.profiler.get_or_insert_default().argv =
            ["env".into()].into_iter().chain(settings).chain(plan.launch.argv.clone()).collect();
        run.record.captures.push(CAPTURE.into());
        // Whichever side ends first ends the other: a client that nobody drains would wait for ever.
        let over = Control::default();
        let (received, executed) = std::thread::scope(|scope| {
            let receiving = scope.spawn(|| receiver::receive(port, &path, &over));
            let running = scope.spawn(|| recording::execute(run, &plan, &over));
            while !receiving.is_finished() && !running.is_finished() && !control.is_cancelled() {
                std::thread::sleep(Duration::from_millis(20));
            }
            over.cancel();
            (receiving.join(), running.join())
        });
        let panicked = |_| Error::internal("a thread of the Tracy run panicked");
        self.received = received.map_err(panicked)??;
        executed.map_err(panicked)?.map(drop)
    }

    fn observe(&mut self, _: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let execution = run.record.execution.clone().unwrap_or_default();
        observation.warnings.extend(self.client.as_ref().and_then(Client::warning));
        if self.received.clients == 0 {
            let ending =
                if execution.ending == Ending::Exited { execution.describe_exit() } else { "was ended".into() };
            let advice = match self.client {
                Some(_) => {
                    "It holds one, so start that (with a manual lifetime: tracy::StartupProfiler or Client::start), \
                            and let it live for half a second. For waits for a CPU, give `source`: \"scheduling\"."
                }
                None => BUILD_FLAGS,
            };
            observation.faults.push(
                Code::NothingIntercepted
                    .says(format!("The program {ending}, and no Tracy client had answered. {advice}")),
            );
            return Ok(());
        }
        if self.received.is_full {
            observation.warnings.push(Code::Partial.says(
                "The capture reached 256 MiB, and later frames and zones were dropped. Shorten the run, or take the zones \
                 out of the innermost loops.",
            ));
        }
        let path = run.path(CAPTURE);
        let bytes = std::fs::read(&path).doing("read", &path)?;
        let parsed = zones::of_capture(&Capture::parse(&bytes), self.series.as_deref())
            .map_err(|problem| Error::argument("series", problem))?;
        recording::check_noise(observation, &execution);
        keep(run, parsed, self.estimate, observation)
    }
}
