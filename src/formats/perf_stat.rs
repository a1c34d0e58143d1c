//! `perf stat -x';'`: value, unit, event, time running, percentage of the time running.
//!
//! ```text
//! 120.51;msec;task-clock;120510000;100.00;0.99;CPUs utilized
//! <not supported>;;cycles:u;0;100.00;;
//! ```

use std::collections::BTreeMap;

use crate::model::profile::Metric;
use crate::model::units::Unit;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    /// Scaled up to the whole run. A clock is in nanoseconds.
    pub value: f64,
    /// Under 100 when counters had to take turns.
    pub measured_percent: f64,
}

/// By event, without the ones that were not counted.
pub fn read(text: &str) -> BTreeMap<String, Count> {
    let mut seen: BTreeMap<String, Count> = BTreeMap::new();
    for line in text.lines() {
        let [value, unit, event, _, running, ..] = line.split(';').collect::<Vec<_>>()[..] else { continue };
        let (Ok(value), Ok(running)) = (value.parse::<f64>(), running.parse::<f64>()) else { continue };
        // A hybrid CPU has a line for each kind of core, each scaled as if it had run the whole program.
        let sum = seen.entry(Metric::new(event, Unit::Count).base_name().into()).or_default();
        sum.value += value * running * if unit == "msec" { 1e6 } else { 1.0 };
        sum.measured_percent += running;
    }
    seen.retain(|_, sum| sum.measured_percent > 0.0);
    for sum in seen.values_mut() {
        (sum.value, sum.measured_percent) =
            ((sum.value / sum.measured_percent).round(), sum.measured_percent.min(100.0));
    }
    seen
}

#[cfg(test)]
mod tests {
    #[test]
    fn hybrid_cores_are_merged_and_unsupported_events_are_absent() {
        insta::assert_debug_snapshot!(super::read(
            "# started on a day\n\n120.50;msec;task-clock:u;120500000;100.00;0.99;CPUs utilized\n\
             4000;;cpu_core/cycles/u;90;75.00;;\n2000;;cpu_atom/cycles/u;30;25.00;;\n\
             900;;cache-misses;60;50.00;;\n<not supported>;;branches;0;100.00;;\n<not counted>;;branch-misses;0;0.00;;\n"
        ));
    }
}
