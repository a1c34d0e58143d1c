use prost::Message;

use super::wire::*;
use crate::formats::tests::outline_of;

fn example() -> Profile {
    let strings =
        "|samples|count|cpu|milliseconds|space|kilobytes|/gone/app|main|_Z4scanPi|main.c|main.(*T).run|main.add|t.go";
    let function = |id, name, filename| Function { id, name, filename, ..Function::default() };
    let location = |id, lines: &[(u64, i64)]| Location {
        id,
        mapping_id: 4,
        address: 0x1010,
        line: lines.iter().map(|&(function_id, line)| Line { function_id, line, column: 0 }).collect(),
        is_folded: false,
    };
    let sample =
        |stack: &[u64], value: [i64; 3]| Sample { location_id: stack.into(), value: value.into(), label: vec![] };
    Profile {
        sample_type: [(1, 2), (3, 4), (5, 6)].map(|(r#type, unit)| ValueType { r#type, unit }).into(),
        sample: vec![sample(&[70, 90], [3, 30, 2]), sample(&[80], [1, 10, -1]), sample(&[60, 90], [2, 20, 0])],
        mapping: vec![Mapping { id: 4, memory_start: 0x1000, memory_limit: 0x2000, filename: 7, ..Mapping::default() }],
        location: vec![
            location(90, &[(9, 3)]),
            location(70, &[(7, 12), (9, 5)]),
            location(80, &[(2, 8), (3, 20)]),
            location(60, &[]),
        ],
        function: vec![function(9, 8, 10), function(7, 9, 10), function(3, 11, 13), function(2, 12, 13)],
        string_table: strings.split('|').map(Vec::from).collect(),
        default_sample_type: 3,
        ..Profile::default()
    }
}

#[test]
fn units_are_converted_and_negative_values_go_apart() {
    insta::assert_snapshot!(outline_of("pprof", example().encode_to_vec()));
}

#[test]
fn a_cut_profile_is_partial_or_refused() {
    let bytes = example().encode_to_vec();
    assert!(outline_of("pprof", &bytes[..bytes.len() - 10]).starts_with("ReportedStacks, partial"));
    assert!(outline_of("pprof", &bytes[..40]).contains("nothing can be read"));
}
