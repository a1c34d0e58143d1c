//! A latency result's own `histogram`, with the percentiles under their ranges.

use super::canvas::{Chart, HEIGHT, TOP, WIDTH, tick_time};
use crate::model::style::Milliseconds;
use crate::model::units::Unit;
use crate::report::wording::prose::prose;

/// Each bucket is its start, its end (in milliseconds) and its count.
pub fn of(
    buckets: &[(f64, f64, f64)],
    percentiles: &[(&str, Option<Milliseconds>)],
    budget_ms: Option<Milliseconds>,
) -> Option<Chart> {
    let tallest = buckets.iter().map(|bucket| bucket.2).reduce(f64::max)?.max(1.0);
    let (width, bottom) = (WIDTH / buckets.len() as f64, TOP + HEIGHT);
    let mut chart = Chart { height: bottom + 46.0, ..Chart::default() };
    chart.shape("grid", format!("M0 {bottom}H{WIDTH}"));
    // A narrow screen has room for about four times.
    let stride = buckets.len().div_ceil(4);
    let class = |edge: usize| if edge.is_multiple_of(stride) { "" } else { "minor" };
    for (index, &(from, to, count)) in buckets.iter().enumerate() {
        let left = width * index as f64;
        let [start, end] = [from, to].map(|ms| tick_time(ms / 1e3));
        chart.description += &format!("{start} to {end}: {count}. ");
        chart.label(left, bottom + 20.0, class(index), start);
        if index + 1 == buckets.len() {
            chart.label(left + width, bottom + 20.0, class(index + 1), end);
        }
        if count > 0.0 {
            // The tail matters most, so even one item shows.
            let height = (HEIGHT * count / tallest).max(2.0);
            let is_over = budget_ms.is_some_and(|budget| from > *budget);
            let outline = format!("M{:.1} {bottom}v-{height:.1}h{:.1}V{bottom}z", left + 2.0, width - 4.0);
            chart.shape(if is_over { "c1" } else { "c0" }, outline);
            let class = if count < 100.0 || count == tallest { "strong" } else { "strong minor" };
            chart.label(left + width / 2.0, bottom - height - 7.0, class, Unit::Count.show(count));
            if is_over && chart.legend.is_empty() {
                chart.legend.push(("c1".into(), prose("wholly over the budget")));
            }
        }
        let here = percentiles.iter().filter(|(_, ms)| ms.is_some_and(|ms| (from..to).contains(&*ms)));
        let marks: Vec<&str> = here.map(|(name, _)| *name).collect();
        if !marks.is_empty() {
            chart.label(left + width / 2.0, bottom + 40.0, "strong", marks.join(" "));
        }
    }
    Some(chart)
}
