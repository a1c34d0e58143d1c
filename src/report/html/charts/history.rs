//! A benchmark's time from run to run.

use super::canvas::{Axis, Chart};
use crate::analysis::statistics::{median, median_interval};
use crate::model::units::Unit;
use crate::report::wording::prose::prose;

const ROW: f64 = 44.0;
/// The newest.
const MOST_ROWS: usize = 40;

/// The wall times of one version in one run.
pub struct Timed {
    pub name: String,
    /// It is the old side of a comparison.
    pub is_old: bool,
    /// It ran something else than the first.
    pub has_other_workload: bool,
    pub seconds: Vec<f64>,
}

/// `all` is oldest first.
pub fn of(all: &[Timed]) -> Option<Chart> {
    let timed = all[all.len().saturating_sub(MOST_ROWS)..].iter();
    let rows: Vec<_> = timed.filter_map(|it| Some((it, median(&it.seconds), median_interval(&it.seconds)?))).collect();
    let axis = Axis::over(Unit::Seconds, 0.0, rows.iter().map(|(.., (_, high))| *high).reduce(f64::max)?);
    let mut chart = Chart::default();
    let has_other = rows.iter().any(|(timed, ..)| timed.has_other_workload);
    chart.legend.extend(has_other.then(|| ("rest".into(), prose("* A different workload"))));
    chart.rule_across(&axis, 8.0 + ROW * rows.len() as f64);
    for (index, (timed, typical, (low, high))) in rows.into_iter().enumerate() {
        let (y, class) = (ROW * index as f64 + 34.0, if timed.is_old { "c1" } else { "c0" });
        let [from, middle, to] = [low, typical, high].map(|seconds| axis.x(seconds));
        let (class, mark) = if timed.has_other_workload { ("rest", "*") } else { (class, "") };
        chart.shape(&format!("bar {class}"), format!("M0 {}H{middle:.1}v14H0z", y - 7.0));
        chart.shape("whisker", format!("M{from:.1} {}v10m0 -5H{to:.1}m0 -5v10", y - 5.0));
        let [low, typical, high] = [low, typical, high].map(|seconds| Unit::Seconds.show(seconds));
        let caption = format!("{}{mark}: {typical} ({low} to {high})", timed.name);
        chart.description += &format!("{caption}. ");
        chart.label(0.0, y - 13.0, "start strong", caption);
    }
    Some(chart)
}
