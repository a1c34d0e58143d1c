//! Captures that other tools wrote.

use std::io::Write;
use std::path::Path;

use prost::encoding::{bytes, uint64};
use serde_json::{Value, json};

use crate::support::*;

fn seed(parser: &str) -> String {
    let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs");
    std::fs::read_to_string(inputs.join(parser).join("seed")).unwrap()
}

fn own_cost(result: &Value, function: &str) -> Value {
    row(&result["hotspots"], "function", function)["self"].clone()
}

#[test]
fn perf_script_agrees_with_its_perf_data_whichever_fields_it_prints() {
    require!("perf");
    let project = Project::new();
    project.build("split.c", "-O2 -g -fno-omit-frame-pointer");
    project.shell("mv split 'my app 2'");
    let mut server = project.server();
    let fields = [
        "",
        "--header --show-task-events --show-mmap-events --ns",
        "-F +srcline --full-source-path",
        "-F +pid,+misc",
        "-G",
        "-F comm,period,event,ip,sym",
        "-F tid,period,event,ip,sym,dso",
        "-F comm,pid,tid,time,period,event,ip,sym,symoff",
    ];
    for recording in ["-e cpu-clock", "-e cpu-clock,page-faults --sample-cpu -g", "-e cpu-clock --call-graph dwarf"] {
        project.shell(&format!(
            "perf record -q --no-bpf-event -N --all-user -F 999 {recording} -o perf.data './my app 2' 100"
        ));
        let mut read = |file: &str| server.call("perf_analyzer", json!({"file": file, "metric": "cpu-clock"}));
        let native = read("perf.data");
        for fields in fields {
            project.shell(&format!("perf script {fields} >script.txt"));
            let answer = |it: &Value| {
                json!([it["metric"], it["total"], it["samples"], own_cost(it, "sixty"), warns(it, "partial")])
            };
            assert_eq!(answer(&read("script.txt")), answer(&native), "{recording}, {fields}");
        }
        project.shell("perf script -F ip,sym >script.txt");
        let bare = server.call("perf_analyzer", json!({"file": "script.txt"}));
        assert_eq!(bare["metric"], json!({"name": "samples", "unit": "count"}));
        assert_eq!(number(&own_cost(&bare, "sixty")), (number(&own_cost(&native, "sixty")) / 1_001_001.0).round());
    }
}

/// The same capture, as editors, shells and other systems leave it.
fn guises(clean: &str) -> Vec<(&'static str, Vec<u8>)> {
    let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(clean.as_bytes()).unwrap();
    let above = "Loading <größe> & more; please wait\nrows: 12\n  step 1 of 2\n".repeat(40);
    let below = "done; bye\nResult: 42\n  checksum 7\n3 errors\nelapsed 1.5 s\n";
    vec![
        ("CRLF and a mark", windows.clone().into()),
        ("UTF-16LE", wide(&windows, u16::to_le_bytes)),
        ("UTF-16BE", wide(&format!("\u{feff}{clean}"), u16::to_be_bytes)),
        ("gzip", packer.finish().unwrap()),
        ("no final newline", clean.trim_end().into()),
        ("output around it", [b"caf\xe9\n", above.as_bytes(), clean.as_bytes(), below.as_bytes()].concat()),
    ]
}

fn assert_same_in_every_guise(project: &Project, captures: &[(&str, String)]) {
    let (mut server, mut faults) = (project.server(), Vec::new());
    for (tool, clean) in captures {
        let mut read = |bytes: &[u8]| {
            project.write("capture", bytes);
            let reply = server.request("tools/call", json!({"name": tool, "arguments": {"file": "capture"}}));
            let result = &reply["result"]["structuredContent"];
            result.to_string().replace(result["run"].as_str().unwrap_or("RUN"), "RUN")
        };
        let expected = read(clean.as_bytes());
        assert_mentions(&expected, &["größe"]);
        for (guise, bytes) in guises(clean) {
            let found = read(&bytes);
            faults.extend((found != expected).then(|| format!("{guise}: {found:.600} from {clean:.60}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_text_capture_reads_the_same_however_it_was_saved() {
    let xctrace = r#"<?xml version="1.0"?>
<trace-query-result><node><schema name="time-profile"/>
<row><weight id="1">1000000</weight><backtrace id="2"><frame id="3" name="größe" addr="0x1"/></backtrace></row>
</node></trace-query-result>
"#;
    let seeds = ["perf-script", "folded-stacks", "dtrace", "vtune", "macos-sample", "opreport"].map(seed);
    let captures: Vec<_> = seeds.into_iter().chain([xctrace.into()]).map(|text| ("perf_analyzer", text)).collect();
    assert_same_in_every_guise(&Project::new(), &captures);
}

#[test]
fn so_does_the_output_of_valgrind_and_gprof() {
    require!("valgrind", "gprof");
    let project = Project::new();
    project.write(
        "leak.c",
        "#include <stdlib.h>
         #include <time.h>
         void *volatile kept;
         void groesse(long us) {
             do for (volatile int i = 0; i < 100000; i++); while (clock() < us);
             kept = malloc(5000); kept = 0;
         }
         int main(int count, char **words) { groesse(atol(words[1])); free(malloc(1)); }\n",
    );
    project.build("leak.c", "-g -pg");
    project.shell("./leak 200000 && gprof leak >gprof.txt");
    project.build("leak.c", "-g");
    project.shell(
        "for tool in callgrind cachegrind massif; do valgrind -q --tool=$tool --$tool-out-file=$tool.txt ./leak 1; done
         valgrind --leak-check=full --xml=yes --xml-file=memcheck.txt ./leak 1",
    );
    let captures = ["gprof", "callgrind", "cachegrind", "massif", "memcheck"].map(|name| {
        let tool = if name.starts_with('m') { name } else { "perf_analyzer" };
        (tool, project.read(&format!("{name}.txt")).replace("groesse", "größe"))
    });
    assert_same_in_every_guise(&project, &captures);
}

#[test]
fn a_stack_may_be_100_000_frames_deep() {
    let project = Project::new();
    let mut server = project.server();
    for capture in [
        format!("{}leaf 1\n", "down;".repeat(100_000)),
        format!("app 1 1.0: 1 cycles:\n\t10 leaf (/app)\n{}", "\t20 down (/app)\n".repeat(100_000)),
        format!("      app`leaf\n{}        1\n", "      app`down+0x1\n".repeat(100_000)),
    ] {
        project.write("deep", capture);
        assert_eq!(own_cost(&server.call("perf_analyzer", json!({"file": "deep"})), "leaf"), 1);
    }
}

#[test]
fn an_empty_capture_is_invalid_and_one_without_main_is_not_incomplete() {
    let project = Project::new();
    let mut server = project.server();
    let mut read = |capture: &str| {
        project.write("capture", capture);
        server.call("perf_analyzer", json!({"file": "capture"}))
    };
    for empty in [
        "# ========\n# captured on : today\n# ========\n#\n",
        "main;parse 0\n",
        "CPU     ID    FUNCTION:NAME\n  0  1    :tick-1s\n",
        "Function Stack,CPU Time:Self\nTotal,0.0\n",
        "Analysis of sampling app (pid 7) every 1 millisecond\nCall graph:\n\nBinary Images:\n",
        "samples  %  symbol name\n",
    ] {
        assert_eq!(read(empty)["gate"]["status"], "invalid", "{empty}");
    }
    let java = read("java/lang/Thread.run;app/Parser.parse 900\n");
    assert_eq!(json!([java["warnings"], java["samples"], java["stacks_complete_percent"]]), json!([[], null, null]));
}

#[test]
fn bare_addresses_in_pprof_are_named_only_by_the_build_that_ran() {
    let project = Project::new();
    project.build("split.c", "-O2 -g -Wl,--build-id=0x00112233445566778899aabbccddeeff00112233");
    let offset = project.shell("objdump -dF split | sed -n 's/.*<sixty> (File Offset: 0x\\(.*\\)):$/\\1/p'");
    let mut server = project.server();
    let mut hottest = |build_id: &str, binaries: &[&str]| {
        let address = 0x7000_0000 + u64::from_str_radix(offset.trim(), 16).unwrap();
        let mut profile = Vec::new();
        // A sample type, a sample, a mapping and a location, with their fields in the order of their numbers.
        let messages: [&[u64]; 4] = [&[1, 2], &[1, 5], &[1, 0x7000_0000, 0x7100_0000, 0, 3, 4], &[1, 1, address]];
        for (tag, fields) in (1..).zip(messages) {
            let mut message = Vec::new();
            (1..).zip(fields).for_each(|(tag, value)| uint64::encode(tag, value, &mut message));
            bytes::encode(tag, &message, &mut profile);
        }
        for string in ["", "cpu", "seconds", project.path("split").to_str().unwrap(), build_id] {
            bytes::encode(6, &Vec::from(string), &mut profile);
        }
        project.write("cpu.pb", profile);
        server.call("perf_analyzer", json!({"file": "cpu.pb", "binaries": binaries}))["hotspots"][0]["function"].clone()
    };
    assert_eq!(hottest("00112233445566778899aabbccddeeff00112233", &[]), "sixty");
    assert_eq!(hottest("ff112233445566778899aabbccddeeff00112233", &["split"]), "[split]");
    assert_eq!(hottest("", &[]), "[split]");
    assert_eq!(hottest("", &["split"]), "sixty");
}
