use super::line::Header;
use crate::formats::tests::outline_of;

const SEED: &str = include_str!("../../../fuzz/inputs/perf-script/seed");

#[test]
fn events_inlined_frames_and_source_lines_are_read() {
    insta::assert_snapshot!(outline_of("perf script", SEED));
}

#[test]
fn a_cut_line_is_partial_and_names_nothing() {
    for cut_before in ["ocate+0x10", "1.000900:"] {
        let outline = outline_of("perf script", &SEED[..SEED.find(cut_before).unwrap()]);
        assert!(outline.starts_with("Stacks, partial") && !outline.contains(";all;"), "{outline}");
    }
}

#[test]
fn numbers_are_told_apart_whichever_fields_there_are() {
    for (line, command, tid, period, event) in [
        ("pool 2 21545 [001]  9.000100:     250000 cpu-clock:u: ", "pool 2", Some(21545), Some(250_000), "cpu-clock:u"),
        ("pool 2     250000 cycles: ", "pool 2", None, Some(250_000), "cycles"),
        ("pool 123 21545 cycles: ", "pool 123", Some(21545), None, "cycles"),
        ("tmux: server   7/9     U              3 ", "tmux: server", Some(9), Some(3), ""),
        ("tmux: server    12 sched:sched_switch: a: 1", "tmux: server", Some(12), None, "sched:sched_switch"),
        (":-1    -1 [000] 5.000000001: cpu/event=0x3c/: ", ":-1", Some(0), None, "cpu/event=0x3c/"),
        ("              dd    41           401100 add", "dd", Some(41), None, ""),
    ] {
        let header = Header::parse(line);
        assert_eq!(
            (header.command, header.ids.map(|ids| ids.1), header.period, header.event),
            (command, tid, period, event)
        );
    }
}
