//! Checks that both sides give the same answer.

use super::comparison::{Comparison, Sides};
use crate::error::Result;
use crate::experiment::workload::went_well;
use crate::gate::workload_checks::shell_hint;
use crate::model::execution::{Ending, Execution};
use crate::model::units::clip;
use crate::process::control::Control;

impl Comparison {
    /// Notes a difference in the new side's answer. False if the comparison cannot go on.
    pub fn accept(&mut self, sides: &mut Sides, new: &Execution, control: &Control) -> Result<bool> {
        if new.answering().ending == Ending::TimedOut {
            return Ok(false);
        }
        if !went_well(new, &self.new.workload) {
            let how = if new.answering().stdout.has_expected {
                new.describe_exit()
            } else {
                "did not print `expect_output`".into()
            };
            let hint = shell_hint(&sides.new.launch.argv).map(|hint| hint + " ").unwrap_or_default();
            self.outcome.difference = Some(format!(
                "The new build {how}. {hint}{}",
                clip(&new.complaint().split_whitespace().collect::<Vec<_>>().join(" "), 400)
            ));
        } else if let Some(expected) =
            sides.expected.as_ref().filter(|it| !it.is_like(&new.answering().stdout, &sides.new))
        {
            // Output that holds a rounded time may have been the same twice by chance.
            let mut old = Execution::default();
            for _ in 0..4 {
                old = self.run_old(sides, control)?;
                if !expected.is_like(&old.answering().stdout, &sides.old) {
                    sides.expected = None;
                    return Ok(true);
                }
            }
            let [old, new] = [&old, new]
                .map(|side| clip(side.answering().stdout.tail.trim().lines().last().unwrap_or_default(), 150));
            self.outcome.difference =
                Some(format!("stdout differs. The old ends with {old:?}, and the new with {new:?}."));
        }
        Ok(self.outcome.difference.is_none())
    }
}
