//! A run, a benchmark or the index of all runs, each as one HTML file that needs no other.
//!
//! Users' text reaches a page only through the templates, which escape it, and the script sets only `textContent`.

pub mod anchors;
mod blocks;
pub mod charts;
mod flame;
mod frame;
mod listing;
mod run_page;
pub mod site;

pub use blocks::{Block, Command, Side};
pub use flame::Flame;
pub use listing::{CodeLine, Listing, Mark};
pub use run_page::RunPage;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::style::{Bytes, Cost, FileName, LineNumber, Milliseconds, Seconds, Share};
    use crate::model::units::{Amount, Unit};
    use crate::report::document::{Document, Omitted};
    use crate::report::fields::Group;
    use crate::report::wording::cells::Wording;
    use crate::report::wording::lead::{Check, Lead};

    #[test]
    fn fields_of_any_shape_show_with_their_units() {
        let wording = Wording { unit: Unit::Nanoseconds, ..Wording::default() };
        let check =
            |name, estimated, actual, factor| Check::new(wording, name, Amount(estimated), Amount(actual), factor);
        let checks = vec![check("seconds", 1.0, 0.25, 4.0), check("p50_ms", 0.1, 0.15, 1.5)];
        let mut lead = Lead::example("Later tool", "`parse<T>` has 60%.", checks);
        (lead.tool, lead.smoke) = ("later_tool".into(), "An earlier smoke test still holds.");
        let new = Group::default;
        let outer =
            new().with("inner", new().with("p99_ms", Milliseconds(1500))).with("rows", json!([{"count": 1200}]));
        let causes = [new().with("zone", "draw").with("extra_ms", Milliseconds(4.5))];
        let frame = new().with("file", FileName("a.c")).with("line", LineNumber(1200)).with("causes", causes);
        let fields = Group::of(json!({"metric": "cpu-clock"}))
            .with("total", Cost::of(2e9))
            .with("peak_bytes", Bytes(3 << 20))
            .with("wall_s", Seconds(new().with("median", Seconds(0.25))))
            .with("outer", outer)
            .with("frames", [frame, new().with("share_percent", Share(5))]);
        let (links, omitted) = (site::Links::default(), vec![Omitted::new("frames", 7)]);
        let mut page = RunPage::new(lead, &links, wording, Document { fields, omitted, ..Document::default() });
        page.figures();
        let page = page.finish(Vec::new(), &new()).unwrap();
        let main = &page[page.find("<main").unwrap()..page.find("</main>").unwrap()];
        let lines: Vec<&str> = main.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        insta::assert_snapshot!(lines.join("\n"));
    }
}
