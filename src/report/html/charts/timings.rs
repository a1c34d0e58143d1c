//! The timed runs of a baseline, and the pairs of a comparison, in the order in which they ran.

use super::canvas::{Axis, Chart, HEIGHT, TOP, WIDTH};
use crate::analysis::statistics::median;
use crate::model::units::{Unit, clip};
use crate::report::wording::prose::prose;

struct Series<'a> {
    name: &'a str,
    class: &'a str,
    values: &'a [f64],
    /// Where its line is, and what that is called.
    level: (f64, &'a str),
}

/// Wall times in seconds.
pub fn runs(title: &str, values: &[f64]) -> Option<Chart> {
    draw(
        title,
        Unit::Seconds,
        "run",
        &[Series { name: "wall time", class: "c0", values, level: (median(values), "median") }],
    )
}

/// `typical` has the result's own figures, so that the page gives no others.
pub fn pairs(title: &str, unit: Unit, pairs: &[(f64, f64)], typical: Option<[f64; 2]>) -> Option<Chart> {
    let (old, new): (Vec<f64>, Vec<f64>) = pairs.iter().copied().unzip();
    let levels =
        typical.map_or_else(|| [&old, &new].map(|it| (median(it), "median")), |both| both.map(|it| (it, "typical")));
    let sides = [
        Series { name: "old", class: "c1", values: &old, level: levels[0] },
        Series { name: "new", class: "c0", values: &new, level: levels[1] },
    ];
    draw(title, unit, "pair", &sides)
}

/// Every series has as many values. Those of one turn are joined.
fn draw(title: &str, unit: Unit, turn: &str, all: &[Series<'_>]) -> Option<Chart> {
    let values = || all.iter().flat_map(|series| series.values).copied();
    let (least, most, count) = (values().reduce(f64::min)?, values().reduce(f64::max)?, all[0].values.len());
    let axis = Axis::over(unit, if least < most / 2.0 { least.min(0.0) } else { least }, most);
    let mut chart = Chart { title: clip(title, 200), height: TOP + HEIGHT + 28.0, ..Chart::default() };
    chart.rule_upwards(&axis);
    let x = |index: usize| WIDTH * (index as f64 + 0.5) / count as f64;
    let point = |series: &Series<'_>, index: usize| format!("{:.1} {:.1}", x(index), axis.y(series.values[index]));
    if let [old, new] = all {
        chart.shape("tie", (0..count).map(|index| format!("M{}L{}", point(old, index), point(new, index))).collect());
    }
    for series in all {
        let (class, (typical, called)) = (series.class, series.level);
        chart.shape(&format!("median {class}"), format!("M0 {:.1}h{WIDTH}", axis.y(typical)));
        chart.shape(&format!("dots {class}"), (0..count).map(|index| format!("M{}h0", point(series, index))).collect());
        let caption = format!("{}: {called} {} of {count} runs", series.name, unit.show(typical));
        chart.description += &format!("{caption}. ");
        chart.legend.push((class.into(), prose(&caption)));
    }
    chart.label(x(0), TOP + HEIGHT + 20.0, "", format!("{turn} 1"));
    if count > 1 {
        chart.label(x(count - 1), TOP + HEIGHT + 20.0, "", count.to_string());
    }
    Some(chart)
}
