//! How time grows with one parameter.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::style::{GainCeiling, Share};
use crate::model::units::{decimals, significant};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fit {
    /// `1`, `log n`, `n`, `n log n`, `n^2`, `n^3`, `amdahl`, or `unknown` if none fits within 15%.
    pub model: String,
    /// The fit's typical error at a point.
    pub error_percent: Share,
    /// Models that these timings cannot rule out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_fits: Vec<String>,
    pub serial_fraction: Option<f64>,
    /// With any number of threads, capped at 1000.
    pub max_speedup: Option<GainCeiling>,
}

const WORST_FIT: f64 = 0.15;

impl Fit {
    /// With the growth that another measure of the same runs shows, as one that cannot be ruled out.
    pub fn or(mut self, other: Self) -> Self {
        let is_new = ![&self.model, "unknown", "1"].contains(&&*other.model) && !self.also_fits.contains(&other.model);
        self.also_fits.extend(is_new.then_some(other.model));
        self
    }
}

/// Fits `time = fixed + slope * shape(n)`, neither negative, by relative error. Returns those two and the error.
fn fit(points: &[(f64, f64)], shape: fn(f64) -> f64) -> (f64, f64, f64) {
    let sum =
        |term: fn(f64, f64) -> f64| points.iter().map(|&(n, time)| term(1.0 / time, shape(n) / time)).sum::<f64>();
    let (uu, uv, vv, u, v) = (sum(|u, _| u * u), sum(|u, v| u * v), sum(|_, v| v * v), sum(|u, _| u), sum(|_, v| v));
    let determinant = uu * vv - uv * uv;
    let candidates = [(u / uu, 0.0), (0.0, v / vv), ((u * vv - v * uv) / determinant, (v * uu - u * uv) / determinant)];
    let with_error = |(fixed, slope): (f64, f64)| {
        let squares: f64 = points.iter().map(|&(n, time)| ((fixed + slope * shape(n)) / time - 1.0).powi(2)).sum();
        (fixed, slope, (squares / points.len() as f64).sqrt())
    };
    let allowed = candidates.into_iter().filter(|&(fixed, slope)| fixed >= 0.0 && slope >= 0.0).map(with_error);
    allowed.filter(|fit| fit.2.is_finite()).min_by(|a, b| a.2.total_cmp(&b.2)).unwrap_or((0.0, 0.0, 1.0))
}

pub fn growth(points: &[(f64, f64)]) -> Fit {
    type Shape = fn(f64) -> f64;
    let shapes: [(&str, Shape); 6] = [
        ("1", |_| 0.0),
        ("log n", f64::ln_1p),
        ("n", |n| n),
        ("n log n", |n| n * n.ln_1p()),
        ("n^2", |n| n * n),
        ("n^3", |n| n * n * n),
    ];
    let errors = shapes.map(|(name, shape)| (name, fit(points, shape).2));
    let least = errors.iter().map(|(_, error)| *error).fold(f64::MAX, f64::min);
    // Timings are rarely better than 2%, so a smaller lead decides nothing. The simplest of the rest is named.
    let mut fitting =
        errors.into_iter().filter(|&(_, error)| error <= (1.5 * least).max(least + 0.02) && error <= WORST_FIT);
    let (model, error) = fitting.next().unwrap_or(("unknown", least));
    let also_fits = fitting.map(|(name, _)| name.into()).filter(|_| model != "1").collect();
    let error_percent = Share(decimals(100.0 * error, 1));
    Fit { model: model.into(), error_percent, also_fits, serial_fraction: None, max_speedup: None }
}

pub fn amdahl(points: &[(f64, f64)]) -> Fit {
    let (serial, parallel, error) = fit(points, f64::recip);
    let fraction = Some(serial / (serial + parallel)).filter(|_| error <= WORST_FIT);
    Fit {
        model: if fraction.is_some() { "amdahl" } else { "unknown" }.into(),
        error_percent: Share(decimals(100.0 * error, 1)),
        also_fits: Vec::new(),
        serial_fraction: fraction.map(|fraction| decimals(fraction, 3)),
        max_speedup: fraction.map(|fraction| GainCeiling(significant(1.0 / fraction.max(0.001), 3))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timed(time: fn(f64) -> f64) -> Vec<(f64, f64)> {
        [1.0, 2.0, 4.0, 8.0, 16.0, 32.0]
            .into_iter()
            .zip([1.01, 0.99].into_iter().cycle())
            .map(|(n, noise)| (n, time(n) * noise))
            .collect()
    }

    #[test]
    fn known_curves_are_recovered_and_others_are_unknown() {
        assert_eq!(growth(&timed(|_| 3.0)).model, "1");
        assert_eq!(growth(&timed(|n| 3.0 + n)).model, "n");
        assert_eq!(growth(&timed(|n| n * n.ln_1p())).model, "n log n");
        assert_eq!(growth(&timed(|n| 5.0 + n * n)).model, "n^2");
        assert_eq!(growth(&timed(f64::exp2)).model, "unknown");
        assert!((amdahl(&timed(|threads| 0.2 + 0.8 / threads)).serial_fraction.unwrap() - 0.2).abs() < 0.01);
    }
}
