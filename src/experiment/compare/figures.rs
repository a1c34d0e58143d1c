//! Which figures decide a comparison, and gathering them from each pair.

use super::comparison::{Comparison, Input};
use super::outcome::Figures;
use super::reader::Reader;
use crate::error::{Error, Result};
use crate::experiment::trials::stdout_of;
use crate::formats::benchmarks::{self, Harness, OWN_FIGURE_REMEDY};
use crate::model::notice::Code;
use crate::model::units::clip;
use crate::spec::timing::Metric;
use crate::store::run::Run;

impl Comparison {
    /// Decides by the old side's `stdout` what is compared, and returns the harness that printed it.
    pub fn choose_figures(&mut self, stdout: &str) -> Result<Option<Harness>> {
        let harness = benchmarks::harness(stdout);
        match (harness, self.task.metric) {
            _ if matches!(self.reader, Some(Reader::Pattern(_))) => {}
            (Some(harness), None | Some(Metric::Reported)) if harness.is_read() => {
                (self.reader, self.outcome.harness) = (Some(Reader::Harness(harness)), Some(harness.name.into()));
                self.outcome.metric = Metric::Reported;
            }
            (_, Some(Metric::Reported)) => {
                return Err(Error::argument("pattern", r"the metric `reported` needs one, like `took ([0-9.]+)`."));
            }
            (Some(harness), metric) if metric != Some(Metric::Memory) && !harness.is_load() => {
                self.outcome.harness = metric.is_none().then(|| harness.name.into());
                let remedy =
                    if harness.is_read() { "Leave `metric` out to use its figures." } else { OWN_FIGURE_REMEDY };
                let message =
                    format!("{} runs for about a fixed time, however fast your code is. {remedy}", harness.name);
                self.warnings.retain(|it| it.code != Code::TimedHarness);
                self.warnings.push(Code::TimedHarness.says(message));
            }
            _ => {}
        }
        Ok(harness)
    }

    /// False if the harness has now been asked to print longer names.
    pub fn tell_names_apart(&mut self, stdout: &str) -> Result<bool> {
        let Some(Reader::Harness(harness)) = &self.reader else { return Ok(true) };
        let Some((name, (variable, option))) = harness.clash(stdout) else { return Ok(true) };
        let given = self.given.launch.variable(variable).unwrap_or_default();
        match self.env.insert(variable.into(), format!("{given} {option}")) {
            None => Ok(false),
            Some(_) => Err(Error::argument(
                "command",
                format!(
                    "two of its benchmarks have the same name, {:?}, so their figures cannot be told apart. Give it `{option}`, or run one at a time.",
                    clip(&name, 100)
                ),
            )),
        }
    }

    /// A benchmark that only one side has is left out.
    pub fn list_figures(&mut self, run: &Run, index: usize, input: &Input) -> Result<()> {
        let Some(reader) = &self.reader else { return Ok(()) };
        let [old, new] = [&input.old, &input.new].map(|plan| reader.read(plan));
        if old.is_empty() {
            let end = stdout_of(&input.old).trim().lines().last().map(|it| clip(it, 200));
            let problem = format!(
                "it finds no figure above 0 in the old side's output, which ends with {:?}.",
                end.unwrap_or_default()
            );
            return Err(Error::argument("pattern", problem));
        }
        let (common, lost): (Vec<_>, Vec<_>) =
            old.into_iter().map(|row| row.0).partition(|name| new.iter().any(|it| it.0 == *name));
        if common.is_empty() {
            self.outcome.difference.get_or_insert("The new side does not print the old one's figures.".into());
        } else if !lost.is_empty() {
            let names = run.secrets.mask(&clip(&lost.join(", "), 300));
            self.warnings.push(
                Code::Partial.says(format!("The new side lacks these benchmarks, so they are not compared: {names}.")),
            );
        }
        self.outcome.cases[index].figures =
            common.into_iter().map(|name| Figures { name, pairs: Vec::new() }).collect();
        Ok(())
    }

    /// Those of each side's last run. Says so if a side has left one out.
    pub fn add_figures(&mut self, index: usize, input: &Input) -> Option<String> {
        let reader = self.reader.as_ref()?;
        let [old, new] = [&input.old, &input.new].map(|plan| reader.read(plan));
        for Figures { name, pairs } in &mut self.outcome.cases[index].figures {
            let [old, new] = [&old, &new].map(|rows| rows.iter().find(|row| row.0 == *name).map(|row| row.1));
            let Some(pair) = old.zip(new) else {
                let side = if old.is_none() { "old" } else { "new" };
                let what = if name.is_empty() { "its figure" } else { name.as_str() };
                return Some(format!("A run of the {side} side did not print {what}."));
            };
            pairs.push(pair);
        }
        None
    }
}
