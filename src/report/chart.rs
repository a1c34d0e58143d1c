//! A stacked area chart of bytes over time, as SVG.

use quick_xml::escape::escape;

use super::table::printable;
use crate::model::units::{Unit, clip};

const COLOURS: [&str; 8] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#c9b800", "#999999"];
pub const MOST_LAYERS: usize = COLOURS.len();

const LEFT: f64 = 80.0;
const TOP: f64 = 40.0;
const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 300.0;

/// `positions` run from 0 to 1, and each layer has a value at each. The first layer is at the bottom.
pub struct Layers {
    pub axis: String,
    pub positions: Vec<f64>,
    pub layers: Vec<(String, Vec<f64>)>,
}

pub fn stacked(title: &str, Layers { axis, positions, layers }: &Layers) -> Vec<u8> {
    let label = |x: f64, y: f64, anchor: &str, text: &str| {
        format!("<text x=\"{x}\" y=\"{y}\" text-anchor=\"{anchor}\">{}</text>\n", escape(printable(&clip(text, 120))))
    };
    let highest =
        (0..positions.len()).map(|at| layers.iter().map(|(_, values)| values[at]).sum::<f64>()).fold(1.0, f64::max);
    let point = |(position, value): (&f64, &f64)| {
        format!("{:.1},{:.1} ", LEFT + position * WIDTH, TOP + HEIGHT * (1.0 - value / highest))
    };
    let (width, height) = (LEFT + WIDTH + 30.0, TOP + HEIGHT + 60.0 + 20.0 * layers.len() as f64);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    );
    svg += &label(LEFT, 22.0, "start", title);
    for quarter in (0..=4).map(|quarter| f64::from(quarter) / 4.0) {
        let y = TOP + HEIGHT * (1.0 - quarter);
        svg += &format!("<path d=\"M{LEFT} {y}h{WIDTH}\" stroke=\"#ddd\"/>\n");
        svg += &label(LEFT - 8.0, y + 4.0, "end", &Unit::Bytes.show(highest * quarter));
        svg += &label(LEFT + WIDTH * quarter, TOP + HEIGHT + 18.0, "middle", &format!("{}%", 100.0 * quarter));
    }
    svg += &label(LEFT + WIDTH / 2.0, TOP + HEIGHT + 36.0, "middle", axis);
    let mut below = vec![0.0; positions.len()];
    for (index, ((name, values), colour)) in layers.iter().zip(COLOURS).enumerate() {
        let above: Vec<f64> = below.iter().zip(values).map(|(below, value)| below + value).collect();
        let outline: String =
            positions.iter().zip(&above).chain(positions.iter().zip(&below).rev()).map(point).collect();
        let y = TOP + HEIGHT + 60.0 + 20.0 * index as f64;
        svg += &format!(
            "<polygon points=\"{outline}\" fill=\"{colour}\"/>\n<rect x=\"{LEFT}\" y=\"{}\" width=\"12\" height=\"12\" fill=\"{colour}\"/>\n",
            y - 11.0
        );
        svg += &label(LEFT + 18.0, y, "start", name);
        below = above;
    }
    (svg + "</svg>\n").into_bytes()
}
