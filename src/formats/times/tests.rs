use proptest::prelude::*;

use super::*;

fn parse(text: impl AsRef<[u8]>, hints: &Hints) -> Reading<Parsed> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(file.path(), hints).map_err(|error| error.to_string())
}

fn milliseconds(text: &str, hints: &Hints) -> Reading<Vec<f64>> {
    let times = parse(text, hints)?.times;
    Ok(times.series[0].items.iter().filter_map(|item| item.ns).map(|ns| ns.round() / 1e6).collect())
}

#[test]
fn every_spelling_gives_the_same_times() {
    for text in [
        "latency_ms\n12.5\n1250\n3\n",
        "latency_ms\r12,5\r1250\r3",
        "<testResults>\n<sample t='12.5' lt='1' ts='1700000001000' s='true' lb='a' rc='200'/>\n\
         <httpSample t='1250' lt='9' ts='1700000002000' s='true' lb='a' rc='200'><httpSample t='600'/></httpSample>\n\
         <sample t='3' lt='1' ts='1700000003000' s='true' lb='a' rc='200'/>\n</testResults>",
        "Latency, ms\n12,5\n1250,0\n3,0\n",
        "Load test, staging\n\nid;Duration (µs);status\n;;\n1;12 500;200\n2;1.250.000,0;200\n\n3;3000;200\nTotal;1265500;\n",
        "Users,50\nid,latency\n,ms\n1,12.5\n2,\"1,250.00\"\nid,latency\n3,3\n",
        "sep=;\npath;took\n/a;12,5 ms\n/b;1,25 s\n/c;3000us\n",
        "time_s\tframe_ms\n1\t12.5\n2\t1250\n3\t3\n",
        "GET /a 12.5 ms\nGET /b 0m1.25s\nGET /c 3ms\n",
        "| op | responseTimeMs | db_ms |\n|---|---|---|\n| a | 12.5 | 1 |\n| b | 1250 | 1 |\n| c | 3 | 1 |\n",
        "# warm cache\n12.5ms\n00:00:01.250\n3e-3 s\n",
        "value,unit\n12.5,ms\n1.25,s\n3000,us\n",
        "starting\n{\"r\":{\"duration_s\":0.0125}}\n{\"r\":{\"duration_s\":1.25}}\n\n{\"r\":{\"duration_s\":\"3ms\"}}\n{\"r\":",
        "{\"host\": \"a\", \"times_ms\": [12.5, 1250, 3]}",
        "#Fields: cs-uri time-taken(ms) sc-bytes\n/a 12.5 7\n/b 1250 9\n/c 3 7\n",
        "msg=\"up in 2 s\"\nat=info took=12.5ms a=1\nat=info,took=1.25s\nat=info msg=\"a \\\" b\" took=3 ms\n",
        "Latency Distribution\nLatencies [ms]\n12.5\n1250\n3\n",
        "frame,frame_ms,count\n1,12.5,40\n2,1250,90\n3,3,7\n",
        "a [b] \"GET / HTTP/1.1\" 200 12.5 ms\na [b] \"GET / HTTP/1.1\" 200 1250 ms\na [b] \"GET / HTTP/1.1\" 200 3 ms\n",
        "took=12.5ms msg=\"moved a/b 1/2/3 40 times\"\ntook=1250ms\ntook=3ms\n",
        "latency_s\n.0125\n1.25\n.003\n",
        "[{\"ms\": 12.5}, {\"ms\": 1250}, {\"ms\": 3}]",
    ] {
        assert_eq!(milliseconds(text, &Hints::default()), Ok(vec![12.5, 1250.0, 3.0]), "{text}");
    }
}

#[test]
fn what_is_ambiguous_names_the_argument_that_settles_it() {
    let (column, unit) = (|name: &str| Some(name.to_owned()), Some(TimeUnit::Ms));
    let (point, comma, none) = (Some(Decimal::Point), Some(Decimal::Comma), Hints::default);
    for (text, argument, hints, first) in [
        ("12\n13\n", "`unit`", Hints { unit, ..none() }, 12.0),
        ("latency\n12\n13 ms\n", "`unit`", Hints { unit, ..none() }, 12.0),
        ("latency (10 ms)\n12\n", "`unit`", Hints { unit, ..none() }, 12.0),
        ("latency_ms\n\"1,234\"\n850\n", "`decimal`", Hints { decimal: point, ..none() }, 1234.0),
        ("latency_ms\n1.234\n850\n", "`decimal`", Hints { decimal: comma, ..none() }, 1234.0),
        ("12,5\n13,5\n", "`decimal`", Hints { decimal: comma, unit, ..none() }, 12.5),
        ("12,5\n13,5\n", "`column`", Hints { column: column("2"), unit, ..none() }, 5.0),
        ("read_ms,write_ms\n1,2\n", "`column`", Hints { column: column("Write MS"), ..none() }, 2.0),
        ("time_ms,value\n1,7\n2,3\n3,7\n4,3\n5,7\n", "a clock", Hints { column: column("value"), unit, ..none() }, 7.0),
        ("total,wait_ms\n9,1\n", "a part", Hints { column: column("total"), unit, ..none() }, 9.0),
        ("name,avg_ms,max_ms\na,1,2\n", "summaries", Hints { column: column("max_ms"), ..none() }, 2.0),
    ] {
        assert!(milliseconds(text, &none()).is_err_and(|problem| problem.contains(argument)), "{text}");
        assert_eq!(milliseconds(text, &hints).map(|times| times[0]), Ok(first), "{text}");
    }
}

#[test]
fn a_bad_cell_names_its_line() {
    for text in [
        "a,ms\r\n\r\nx,1\r\ny,-2\r\n",
        "a,ms\nx,1\ny,2\nz,2,5\n",
        "ms\n1.5\n2\n2,5\n",
        "ms\n1\n2\n3 kg\n4\n",
        "ms,a\n1,x\n2,y\n3,\"z\n4,x\n5,y\n",
    ] {
        assert!(milliseconds(text, &Hints::default()).is_err_and(|problem| problem.contains("line 4")), "{text}");
    }
}

#[test]
fn text_that_is_not_utf8_gives_the_right_unit_or_says_how_to_save_it() {
    let first_ns =
        |bytes: &[u8]| parse(bytes, &Hints::default()).map(|it| it.times.series[0].items.iter().next().unwrap().ns);
    assert_eq!(first_ns(b"took\n1\xa0250 \xb5s\n"), Ok(Some(1_250_000.0)));
    let unmarked_utf16 = Vec::from_iter("latency_ms\n12\n".encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [&b"took\n12\xb5s\n"[..], b"id;took\n1;12\xa0s\n2;9\xa0s\n", &unmarked_utf16] {
        assert!(first_ns(bytes).is_err_and(|problem| problem.contains("UTF-8")), "{bytes:?}");
    }
}

#[test]
fn a_span_comes_only_from_timestamps_that_truly_give_it() {
    let span_s = |name: &str, stamp: fn(u32) -> String| {
        let rows: String = (0..20).map(|index| format!("{},5\n", stamp(index))).collect();
        parse(format!("{name},ms\n{rows}"), &Hints::default()).unwrap().times.series[0]
            .span_ns
            .map(|ns| (ns / 1e9).round())
    };
    assert_eq!(span_s("time", |index| format!("2026-03-04 10:00:{:02}", index / 2)), Some(10.0));
    assert_eq!(span_s("time", |index| format!("03/04/2026 10:00:{index:02}")), Some(20.0));
    assert_eq!(span_s("time_s", |index| format!("{index}.5")), Some(20.0));
    assert_eq!(span_s("date", |index| format!("0{}/04/2026 10:00:00", 1 + index / 2 % 9 + index / 19)), None);
    assert_eq!(span_s("ts", |index| format!("170000000{}", index / 10)), None);
    assert_eq!(span_s("ts", |index| index.to_string()), None);
}

#[test]
fn known_writers_need_no_hints() {
    let described = [
        "timeStamp,elapsed,label,responseCode,success,Latency\n1700000000000,400,home,200,true,9\n1700000000500,1500,cart,200,false,9\n",
        "response-time,DNS+dialup,DNS,status-code,offset\n0.0200,0.001,0.0,200,0.0100\n0.5000,0.001,0.0,503,0.5100\n",
        "metric_name,timestamp,metric_value,error,name,status,extra_tags\nhttp_reqs,1700000000,1.0,,/a,200,\nhttp_req_duration,1700000000,21.5,,/a,200,\nhttp_req_duration,1700000001,0.0,refused,/a,0,\n",
        "{\"type\":\"Metric\",\"data\":{\"name\":\"http_req_duration\"},\"metric\":\"http_req_duration\"}\n{\"type\":\"Point\",\"metric\":\"http_req_duration\",\"data\":{\"time\":\"2026-01-01T10:00:00.5+02:00\",\"value\":7.25,\"tags\":{\"status\":\"404\",\"url\":\"/x\"}}}\n",
        "Application,SwapChainAddress,TimeInSeconds,msInPresentAPI,msBetweenPresents\ngame,0x1,0.1,0.2,16.6\ndwm,0x2,0.1,0.2,50\ngame,0x1,0.2,0.2,17\n",
        "{\"results\":[{\"command\":\"a\",\"mean\":1,\"times\":[0.5,1.5],\"exit_codes\":[0,null]},{\"command\":\"b\",\"mean\":2,\"times\":[2],\"exit_codes\":[3]}]}",
        "starttime\tseconds\tctime\tdtime\tttime\twait\nTue Mar 03 10:00:00 2026\t1772532000\t1\t9\t10\t8\n",
        "1700000000000,400,home,200,OK,group 1-1,text,true,,9\n1700000000500,1500,cart,500,Error,group 1-2,text,false,,9\n",
        "1700000000000000000,200,4000000,0,2,,b2s=,,0,GET,/a,\n1700000001000000000,0,9000000,0,0,refused,,,1,GET,/a,\n",
        "Mar  3 10:00:00 host haproxy[7]: 10.0.0.1:609 [03/Mar/2026:10:00:00.184] web web/s1 0/0/-1/-1/+16 503 133 - - SC-- 4/4/3/3/0 0/0 \"GET /c?id=1 HTTP/1.1\"\n",
        "[2026-03-03T10:00:00.310Z] \"POST /a HTTP/2\" 0 DC 154 0 226 - \"10.0.0.1\" \"curl\" \"id\" \"host\" \"-\"\n",
        "# fermiscope schedstat 1\nwait 7 1000 1 500\nwait 7 2000 3 900\nthread 7 7 4000 my app\nend 2000000 2\n",
    ]
    .map(|text| {
        assert!(recognises(text), "{text}");
        let times = parse(text, &Hints::default()).unwrap().times;
        let mut out = format!("{}: {}\n", times.noun, times.read_as);
        for series in &times.series {
            out += &format!("  {} over {:?}\n", series.name, series.span_ns);
            for item in series.items.iter() {
                let [label, failure] = [item.label, item.failure].map(|id| id.map(|id| times.text(id)));
                out += &format!("    row {:?}: {} in {:?} ns, {label:?}, failure {failure:?}\n", item.row, item.count, item.ns);
            }
        }
        out
    });
    insta::assert_snapshot!(described.concat());
}

#[test]
fn jmeters_rows_are_known_after_a_spreadsheet_has_rewritten_their_timestamps() {
    for stamp in ["1.7E+12", "1 700 000 000 000", "2026/03/04 10:00:00"] {
        let text = format!("{stamp};400;home;200;OK;group 1-1;text;TRUE;;9\n");
        assert_eq!(milliseconds(&text.repeat(2), &Hints::default()), Ok(vec![400.0; 2]), "{text}");
    }
}

#[test]
fn what_first_shows_far_down_a_file_is_still_read() {
    let late_comma = format!("id;latency_ms\n{}2;1,5\n{}", "1;7\n".repeat(2000), "3;7\n".repeat(9));
    assert_eq!(milliseconds(&late_comma, &Hints::default()).unwrap()[2000], 1.5);
    let plain = "{\"ms\":1}\n".repeat(2000);
    let times = parse(format!("{plain}{{\"ms\":2,\"error\":\"reset\"}}\n{plain}"), &Hints::default()).unwrap().times;
    let failed = times.series[0].items.iter().filter(|item| item.failure.is_some());
    assert_eq!(failed.map(|item| item.row).collect::<Vec<_>>(), [Some(2001)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1500) })]
    #[test]
    fn no_text_panics(text in r#"(latency_ms|ts|status|µs|timeout|count|rt=|"GET / HTTP/1"|p99|[0-9]{1,4}|1e308|[,;\t\n\n\r".:\[\]{} é#=/%|-]){0,40}"#) {
        recognises(&text);
        let _ = parse(&text, &Hints::default());
        let _ = parse(&text, &Hints { column: Some("2".into()), unit: Some(TimeUnit::S), decimal: None });
    }
}
