//! Each side's instructions, as a second view of a comparison.

use super::comparison::{Comparison, Input};
use super::side::Side;
use crate::error::{Error, Result};
use crate::experiment::smoke;
use crate::experiment::workload::went_well;
use crate::process::plan::Plan;
use crate::profilers::valgrind::counting::Counter;

impl Comparison {
    pub fn count_instructions(&mut self, counter: Option<&Counter>, input: &Input) -> Result<Option<(f64, f64)>> {
        let Some(counter) = counter.filter(|_| self.outcome.difference.is_none()) else {
            return Ok(None);
        };
        if smoke::test(&self.store, counter, &self.control, true)?.failure.is_some() {
            return Ok(None);
        }
        let count = |side: &mut Side, plan: &Plan| {
            let folder = side.folder("counts")?;
            let counted =
                side.run(&counter.plan(Plan { output_folder: None, ..plan.clone() }, &folder), &self.control)?;
            let profile = Counter::read(&folder, &counter.captures(&folder, counted.pid))?.profile;
            let total = profile.default_series().map(|series| series.total());
            Ok::<_, Error>(total.filter(|_| went_well(&counted, &side.workload)))
        };
        Ok(count(&mut self.old, &input.old)?.zip(count(&mut self.new, &input.new)?))
    }
}
