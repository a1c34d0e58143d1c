use super::heap;
use crate::formats::tests::outline_of;

#[test]
fn samples_get_their_lines_and_idle_time_is_kept_apart() {
    insta::assert_snapshot!(outline_of("cpuprofile", include_str!("../../../fuzz/inputs/cpuprofile/seed")));
}

#[test]
fn a_tree_as_deep_as_v8_writes_is_read_and_a_deeper_one_is_refused() {
    let read = |depth: usize| {
        let node = r#"{"callFrame":{"functionName":"f","url":"a.js","lineNumber":1,"columnNumber":1},"selfSize":8,"children":["#;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!(r#"{{"head":{}{}}}"#, node.repeat(depth), "]}".repeat(depth))).unwrap();
        heap::read(file.path(), &mut Default::default()).map(|heap| heap.snapshots[0].heap)
    };
    assert_eq!(read(290).unwrap(), 8 * 290);
    assert!(read(100_000).unwrap_err().to_string().contains("nested more than 600 deep"));
}

#[test]
fn a_traces_pieces_are_joined_for_each_thread() {
    let seed = include_str!("../../../fuzz/inputs/chrome-trace/seed");
    let texts = [seed, r#"[{"cat":"devtools.timeline","ph":"X","name":"RunTask"}]"#, &seed[..400]];
    insta::assert_snapshot!(texts.map(|text| outline_of("Chrome trace", text)).join("\n\n"));
}
