use serde_json::{Value, json};

use crate::support::browser::{self, Browser};
use crate::support::*;

const MARKUP: &str = "</script><img src=x onerror=document.title=1>\"'&lt";

fn show(browser: &mut Browser, project: &Project, server: &mut Server, run: &Value) {
    let exported = server.call("export", json!({"run": run["run"], "format": "html"}));
    browser.open(&project.path(text(&exported["path"])));
    let first_sentence = text(&run["summary"]).split(". ").next().unwrap().replace('`', "");
    assert!(browser.text("#answer").starts_with(&first_sentence));
    assert_fits_and_stays_text(browser);
}

#[track_caller]
fn assert_fits_and_stays_text(browser: &mut Browser) {
    assert_eq!(browser.eval("[document.images.length, document.scripts.length]"), json!([0, 1]));
    for (width, scheme) in [(390, "dark"), (1280, "light")] {
        browser.set_screen(width, scheme);
        assert_eq!(browser.eval(include_str!("../clients/unreadable.js")), json!([]), "at {width} px, {scheme}");
    }
}

fn frame(name: &str) -> String {
    format!("#frames [title^='{name}:']")
}

#[test]
fn zoom_search_and_sort_work_by_mouse_and_by_keyboard() {
    require!(browser::program());
    let project = Project::new();
    let stacks = format!(
        "main;parse;lex 500\nmain;parse;lex;lex 100\nmain;parse 90\nmain;draw;{MARKUP} 230\nmain;draw 20\nmain 60\n"
    );
    project.write("stacks.folded", stacks);
    let (mut server, mut browser) = (project.unprivileged_server(), Browser::start());
    let run = server.call("perf_analyzer", json!({"file": "stacks.folded", "top": 2}));
    show(&mut browser, &project, &mut server, &run);
    let share = |browser: &mut Browser, name: &str| {
        (100.0 * number(&browser.bounds(&frame(name))["width"]) / number(&browser.bounds(&frame("all"))["width"]))
            .round()
    };
    assert_eq!((share(&mut browser, "parse"), share(&mut browser, "draw")), (69.0, 25.0));
    browser.click(&frame("draw"));
    assert_eq!(browser.texts("#frames button"), ["all", "main", "draw", MARKUP]);
    assert_eq!(share(&mut browser, "draw"), 100.0);
    browser.click("#reset");
    assert_eq!(share(&mut browser, "draw"), 25.0);

    ["ArrowDown", "ArrowDown", "ArrowRight", "ArrowLeft", "Enter"].iter().for_each(|key| browser.press(key));
    assert_eq!(browser.texts("#frames button"), ["all", "main", "parse", "lex", "lex"]);
    assert_eq!(browser.text("#frame"), "parse: 690, 69.0% of all");
    browser.press("Escape");
    assert_eq!(share(&mut browser, "parse"), 69.0);

    browser.fill("#search", "LEX");
    assert_eq!(browser.text("#matched, #frames .match"), "Matches hold 60.0%. Enter steps through all 2|lex|lex");
    browser.fill("#search", "<img");
    assert_eq!(browser.texts("#matched, #frames .match"), ["Matches hold 23.0%", MARKUP]);
    assert_fits_and_stays_text(&mut browser);

    let order = |browser: &mut Browser| browser.texts("#hotspots td:first-child");
    assert_eq!(order(&mut browser), ["lex", MARKUP, "parse", "main", "draw"]);
    browser.click("#hotspots th:nth-child(4) button");
    assert_eq!(order(&mut browser), ["main", "parse", "lex", "draw", MARKUP]);
    browser.press("Enter");
    assert_eq!(order(&mut browser), [MARKUP, "draw", "lex", "parse", "main"]);

    let backgrounds = ["light", "dark"].map(|scheme| {
        browser.set_screen(1280, scheme);
        browser.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
}

#[test]
fn a_stop_is_all_that_shows_until_it_is_explained_and_markup_stays_text() {
    require!(browser::program());
    let project = Project::new();
    let (file, line) =
        ("<img src=x>.c", format!("for (volatile long i = 0; clock() < 500000;) while (++i % 1000000); // {MARKUP}"));
    let source = format!(
        "#include <stdio.h>\n#include <time.h>\nint main(int n, char **words) {{\n{line}\nputs(words[1]);\n}}\n"
    );
    project.write(file, source);
    project.shell(&format!("cc -O2 -g '{file}' -o app"));
    let (mut server, mut browser) = (project.server(), Browser::start());
    let labels = json!({"command": ["./app", MARKUP], "profiler": "pause", "question": MARKUP, "name": MARKUP});
    let stopped = server.sample_with("./app", 5000.0, labels);
    let held = server.call("export", json!({"run": stopped["run"], "format": "html"}));
    assert!(held["gate"]["status"] == "stopped" && held.get("path").is_none());

    assert!(project.cli("report").status.success());
    browser.open(&project.path("tool-outputs/index.html"));
    assert_eq!(browser.texts("#runs td:is(:nth-child(2), :nth-child(4))"), [MARKUP, "Stopped by the gate"]);
    assert_fits_and_stays_text(&mut browser);
    browser.follow("#runs a");
    assert_eq!(browser.text("h1"), MARKUP);
    assert_fits_and_stays_text(&mut browser);
    browser.follow("#story a");
    let pasted = browser.text("#measurement .command");
    assert_eq!(project.shell(pasted.split('|').next().unwrap()).trim_end(), MARKUP);
    assert_eq!(browser.text("nav a"), "Figures|stdout tail|Next steps|Measurement");
    assert_eq!(browser.text("#result-stdout_tail pre"), MARKUP);
    assert_mentions(&browser.text("#gate td, #gate .notice"), &["Estimate missed", "time|5000 s|", "× lower"]);
    assert_fits_and_stays_text(&mut browser);

    let run = server.call("resolve_gate", json!({"run": stopped["run"], "explanation": MARKUP}));
    show(&mut browser, &project, &mut server, &run);
    assert_eq!(browser.texts("h1, #gate .status"), [MARKUP, "explained"]);
    assert_eq!(browser.text("#gate .notice.plain"), format!("Explanation {MARKUP}"));
    assert_eq!(browser.text("#source summary code"), file);
    assert!(browser.texts("#source tr[style] td").contains(&line));
    assert_mentions(&browser.text("#assembly tr[style]"), &["%0x", &format!("{file}:4")]);
    assert_eq!(browser.text("#frames .own"), "main");
}

#[test]
fn timings_and_latencies_are_drawn() {
    require!(browser::program());
    let project = Project::recorded("timings");
    let times: String = (0..200).map(|at| if at < 197 { "1.5\n" } else { "70\n" }).collect();
    project.write("times.csv", format!("time_ms\n{times}"));
    let mut server = project.server();
    let latency = server.call("latency", json!({"file": "times.csv"}));
    let baseline =
        server.call("baseline", json!({"command": ["sleep", "0.1"], "runs": 5, "estimate": {"seconds": 0.1}}));
    let arguments = json!({"baseline": baseline["run"], "command": ["sleep", "0.03"], "estimate": {"speedup": 3}});
    let compared = server.call("compare", arguments);

    let mut browser = Browser::start();
    show(&mut browser, &project, &mut server, &latency);
    assert_eq!(browser.texts("#histogram .strong"), ["197", "p50 p90", "3", "p99"]);
    assert_mentions(&browser.text("#figures dt, #figures dd"), &["p50|1.5 ms", "max|70 ms"]);
    show(&mut browser, &project, &mut server, &baseline);
    assert_mentions(&browser.text("#timings li"), &["ms of 5 runs"]);
    show(&mut browser, &project, &mut server, &compared);
    assert_mentions(&browser.text("#timings li"), &["old: typical", "new:", &format!("of {} runs", compared["pairs"])]);
    for legend in browser.texts("#timings li") {
        let figure = legend.split("typical ").nth(1).unwrap().split(" of ").next().unwrap();
        assert_mentions(&browser.text("section:not(#timings)"), &[figure]);
    }
    let top = |side| format!("document.querySelector('#timings .median.{side}').getBoundingClientRect().y");
    let [before, after] = ["c1", "c0"].map(|side| number(&browser.eval(&top(side))));
    assert!(after > before, "{before} {after}");
    let refusal = server.error("export", json!({"run": baseline["run"], "format": "html", "metric": "cycles"}));
    assert_mentions(&refusal, &["has no metrics"]);
}

#[test]
fn the_index_links_to_every_run_saved_in_format_1_despite_damage() {
    require!(browser::program());
    let project = Project::new();
    assert_mentions(&String::from_utf8_lossy(&project.cli("report").stderr), &["no runs"]);
    project.shell(concat!("cp -rT '", env!("CARGO_MANIFEST_DIR"), "/tests/saved-v1' tool-outputs"));
    project.write("tool-outputs/runs/0-damaged/run.json", "{");
    let (mut server, mut browser) = (project.server(), Browser::start());
    for name in ["checked", "heap"] {
        server.call("resolve_gate", json!({"run": name, "explanation": "Saved while stopped."}));
    }
    assert_mentions(&String::from_utf8_lossy(&project.cli("report").stdout), &["32 run(s)", "0-damaged"]);
    let index = project.path("tool-outputs/index.html");
    for (name, wanted, withheld) in [
        ("released", &["hotspots", "flame", "source"][..], "heap"),
        ("checked", &["result-leak_sites", "source"], "hotspots"),
        ("heap", &["heap", "result-sites", "flame"], "hotspots"),
        ("sampled", &["gate"], "flame"),
    ] {
        browser.open(&index);
        assert_eq!(browser.texts("#runs tbody tr").len(), 32);
        let id = server.call("runs", json!({"run": name}))["run"].take();
        assert!(browser.follow(&format!("#runs a[href*='{}']", text(&id))).is_file());
        assert_eq!(browser.text("h1"), name);
        let sections = browser.eval("[...document.querySelectorAll('section')].map(section => section.id)");
        let has = |id: &str| rows(&sections).contains(&id.into());
        assert!(wanted.iter().all(|id| has(id)) && !has(withheld), "{name}: {sections}");
        assert_fits_and_stays_text(&mut browser);
    }
    browser.open(&index);
    browser.fill("#filter", "massif explained");
    assert_eq!(browser.texts("#runs td:nth-child(2)"), ["heap"]);

    let run = server.call("runs", json!({"run": "released"}));
    project.write(&format!("tool-outputs/runs/{}/profile.bin", text(&run["run"])), "damaged");
    show(&mut browser, &project, &mut server, &run);
    assert_mentions(&browser.text("header .bad, #result-hotspots"), &["profile.bin", "sum_columns"]);
}

#[test]
fn a_deep_and_wide_profile_makes_a_small_page() {
    require!(browser::program());
    let project = Project::new();
    let wide =
        |at: usize| format!("main;{} 1\n", (0..12).map(|depth| format!("f{at}_{depth}")).collect::<Vec<_>>().join(";"));
    let deep = format!("main;{}leaf 2000\n", "ping;pong;".repeat(50_000));
    project.write("stacks.folded", deep + &(0..2000).map(wide).collect::<String>());
    let (mut server, mut browser) = (project.server(), Browser::start());
    let run = server.call("perf_analyzer", json!({"file": "stacks.folded"}));
    show(&mut browser, &project, &mut server, &run);
    assert!(project.read(&format!("tool-outputs/runs/{}/report.html", text(&run["run"]))).len() < 100_000);
    assert_eq!(browser.texts("#frames button").len(), 201);
    assert_mentions(&browser.text("#flame > .note"), &["over 200 deep"]);
    assert_eq!(browser.texts("#hotspots td")[0], "leaf");
}

#[test]
fn memory_errors_and_another_metric_show() {
    require!(browser::program(), "valgrind");
    let project = Project::new();
    project.build("faults.c", "-O0 -g");
    let mut server = project.server();
    let checked = server
        .call("memcheck", json!({"command": ["./faults", "errors"], "estimate": {"errors": 1, "leaked_bytes": 0}}));
    let heap = server.call("massif", json!({"command": ["./faults", "leak"], "estimate": {"peak_bytes": 7000}}));
    let mut browser = Browser::start();
    show(&mut browser, &project, &mut server, &checked);
    let error = &checked["errors"][0];
    let place = format!("faults.c:{}", error["line"]);
    assert_mentions(&browser.text("#result-errors"), &["invalid write", text(&error["what"]), &place]);
    assert_mentions(&browser.text("#verdict.bad"), &["Found: ", "invalid write"]);
    assert!(browser.texts(".good").is_empty());
    browser.click("#result-errors .place");
    assert!(browser.sees(".fault:target"));
    assert_mentions(&browser.text(".fault:target"), &[text(&error["text"]), "invalid write"]);

    let at_end = server.call("export", json!({"run": heap["run"], "format": "html", "metric": "end_bytes"}));
    browser.open(&project.path(text(&at_end["path"])));
    assert_mentions(&browser.text("#flame > .note"), &["share of end_bytes"]);
    let refusal = server.error("export", json!({"run": heap["run"], "format": "html", "metric": "cycles"}));
    assert_mentions(&refusal, &["It has: peak_bytes"]);
}

fn line_shown(browser: &mut Browser, row: &str) -> String {
    assert!(browser.sees(row), "{row} is out of view");
    browser.text(&format!("{row} td:nth-child(3)")).trim().into()
}

#[test]
fn a_regression_is_told_from_the_index_down_to_its_edit() {
    require!(browser::program(), "perf", "git");
    let project = Project::new();
    let source = |rounds: u32| {
        format!(
            "#include <time.h>\n#define WORK __attribute__((noipa)) void\n\
             WORK spin(long ms) {{ for (long end = clock() + 1000 * ms; clock() < end;) for (volatile int i = 0; i < 9999; i++); }}\n\
             WORK parse(void) {{ spin({rounds}); }} // {MARKUP}\nWORK print(void) {{ spin(10); }}\n\
             int main(void) {{ parse(); print(); }}\n"
        )
    };
    project.write("app.c", source(10));
    project.write(".env", "TOKEN=before-1234");
    project.build("app.c", "-O1 -g");
    project
        .shell("git init -q && git add app.c && git -c user.name=t -c user.email=t@example.invalid commit -qm first");
    let mut server = project.server();
    let call = json!({"command": ["./app", "a  b"], "name": "story", "runs": 5, "estimate": {"seconds": 0.03}});
    let baseline = server.call("baseline", call);
    project.write("app.c", source(80));
    project.write(".env", "TOKEN=after-1234");
    project.build("app.c", "-O1 -g");
    server.sample_with("./app", 900.0, json!({"name": "story"}));
    let compared = server.call(
        "compare",
        json!({"baseline": "story", "estimate": {"speedup": 0.2}, "metric": "cpu", "runs": 8, "wait_s": 300}),
    );
    server.call("baseline", json!({"command": ["true"], "name": "other", "runs": 1, "estimate": {"seconds": 0.01}}));
    assert!(project.cli("report").status.success());

    let mut browser = Browser::start();
    browser.open(&project.path("tool-outputs/index.html"));
    assert_fits_and_stays_text(&mut browser);
    let kinds = |browser: &mut Browser| browser.text("#runs td:nth-child(3) a");
    assert_eq!(kinds(&mut browser), "Baseline|Comparison|Profile|Baseline");
    browser.click("#runs th:nth-child(7) button");
    assert!(kinds(&mut browser).starts_with("Profile"));
    browser.click("#runs th:nth-child(3) button");
    assert_eq!(kinds(&mut browser), "Baseline|Baseline|Comparison|Profile");
    browser.fill("#runs th:nth-child(2) input", "story");
    browser.fill("#runs th:nth-child(6) input", "passed");
    assert_eq!(kinds(&mut browser), "Baseline|Comparison");
    browser.follow("#benchmarks li:nth-child(2) a");
    assert_eq!(browser.texts("#story .row > b"), ["1. Baseline", "2. Profile", "3. Comparison"]);
    let times = browser.texts("#history .start");
    assert_eq!(
        Vec::from_iter(times.iter().map(|it| it.split(':').next().unwrap())),
        ["1. Baseline", "3. Old", "3. New"]
    );
    assert_fits_and_stays_text(&mut browser);
    browser.back();
    assert_eq!(browser.eval("document.querySelector('#runs th:nth-child(2) input').value"), "story");
    assert_eq!(kinds(&mut browser), "Baseline|Comparison");

    browser.follow(&format!("#runs a[href*='{}']", text(&baseline["run"])));
    browser.follow("#used-by a");
    assert!(browser.sees("#verdict.bad") && browser.texts(".good").is_empty());
    let verdict = browser.text("#verdict");
    assert!(verdict.ends_with("× slower in CPU time") && text(&compared["summary"]).starts_with(&verdict), "{verdict}");
    let commit = project.shell("git rev-parse --short=12 HEAD");
    assert_mentions(
        &browser.text("#sides article:first-child"),
        &[text(&baseline["run"]), commit.trim(), "./app 'a  b'"],
    );
    assert_mentions(&browser.text("#sides article:last-child"), &["with uncommitted edits"]);
    let edited = browser.texts("#edits :is(.removed, .added) td:nth-child(3)");
    assert_eq!(edited, [10, 80].map(|rounds| source(rounds).lines().nth(3).unwrap().to_owned()));
    assert_eq!(project.shell("grep -rl -e before-1234 -e after-1234 tool-outputs || true"), "");
    assert!(
        browser.texts("#frames .more").contains(&"parse".into())
            && !browser.texts("#frames .less").contains(&"parse".into())
    );
    browser.click(&frame("parse"));
    assert_eq!(line_shown(&mut browser, "#peek .chosen"), edited[1]);
    assert_fits_and_stays_text(&mut browser);
    assert!(browser.follow("#uses a").to_string_lossy().contains(text(&baseline["run"])));
    browser.follow("#benchmark");
    assert!(browser.follow("#index").ends_with("tool-outputs/index.html"));

    let summary = server.call("export", json!({"run": compared["run"], "format": "markdown"}));
    assert_eq!(project.read(text(&summary["path"])), text(&summary["text"]));
    let heading = format!("### Comparison of `story`: {verdict}");
    assert_mentions(text(&summary["text"]), &[&heading, "| `spin` | `app.c:3` |", "- Command: `./app 'a  b'`"]);
}

#[test]
fn targets_frames_and_lines_open_the_source_and_commands_can_be_pasted() {
    require!(browser::program(), "perf", "valgrind");
    let project = Project::new();
    project
        .write("my lib.c", "void fill(volatile long *cell) {\n  for (long i = 0; i < 3000000; i++) *cell += i;\n}\n");
    let main = "#include <stdlib.h>\nvoid fill(volatile long *);\nint main(int n, char **words) {\n  long cell = 0;\n\
        for (int i = atoi(words[1]); i; i--) fill(&cell);\n}\n";
    project.write("main.c", main);
    project.shell("cc -O1 -g main.c 'my lib.c' -o app");
    let (mut server, mut browser) = (project.server(), Browser::start());
    let sampled = server.sample("./app 200", 0.5, &[]);
    let sampled = server.released(sampled);
    show(&mut browser, &project, &mut server, &sampled);
    assert_eq!(browser.texts("nav a")[..2], ["Where to change it", "Hot path"]);
    let [hot, call] =
        ["for (long i = 0; i < 3000000; i++) *cell += i;", "for (int i = atoi(words[1]); i; i--) fill(&cell);"];
    // The second file's listing is closed at first.
    for (link, line) in [("#answer", hot), ("#result-targets", hot), ("#result-hot_path", call), ("#result-lines", hot)]
    {
        browser.click(&format!("{link} .place"));
        assert_eq!(line_shown(&mut browser, "tr:target"), line);
    }
    browser.click(&frame("main"));
    assert_eq!(line_shown(&mut browser, "#peek .chosen"), call);
    ["ArrowDown", "Enter", "Tab", "Enter"].iter().for_each(|key| browser.press(key));
    assert_eq!(line_shown(&mut browser, "tr:target"), hot);

    let pasted = browser.texts("#next .command").into_iter().find(|line| line.contains("inspect")).unwrap();
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_fermiscope")).parent().unwrap().display();
    assert_mentions(&project.shell(&format!("PATH='{folder}':$PATH; {pasted}")), &["fill"]);

    let counted =
        server.call("execution_counts", json!({"command": ["./app", "1"], "estimate": {"instructions": 2e7}}));
    assert_mentions(&project.read(text(&counted["saved"]["flamegraph"])), &["fill (", "an estimate"]);
    show(&mut browser, &project, &mut server, &counted);
    let [outer, inner] = ["main", "fill"].map(|name| browser.bounds(&frame(name)));
    assert!(number(&inner["width"]) > 0.95 * number(&outer["width"]) && number(&outer["width"]) > 900.0);
    browser.click(&frame("fill"));
    assert_eq!(line_shown(&mut browser, "#peek .chosen"), hot);
}

#[test]
fn a_long_path_fits_and_a_comparison_opens_only_the_lines_that_it_means() {
    require!(browser::program(), "perf");
    let (project, file) = (Project::new(), format!("{}.c", "x".repeat(78)));
    let write = |work: &str| {
        let head = "#include <time.h>\nstatic inline __attribute__((always_inline)) void spin(long ms) {\n  \
            for (long end = clock() + 1000 * ms; clock() < end;) for (volatile int i = 0; i < 99999; i++);\n}\n";
        let rest = "__attribute__((noipa)) void steady(void) { spin(60); }\nint main(void) { work(); steady(); }\n";
        project.write(&file, format!("{head}{}{work}\n{}{rest}", "\n".repeat(20), "\n".repeat(20)));
        project.shell(&format!("cc -O1 -g {file} -o app"));
    };
    write(
        "void work(void) { for (long end = clock() + 200000; clock() < end;) for (volatile int i = 0; i < 99999; i++); }",
    );
    let (mut server, mut browser) = (project.server(), Browser::start());
    let first =
        server.call("baseline", json!({"command": ["./app"], "name": "long", "runs": 3, "estimate": {"seconds": 0.3}}));
    let sampled = server.sample("./app", 0.3, &[]);
    show(&mut browser, &project, &mut server, &sampled);
    browser.fill("#search", "spin");
    assert_eq!(browser.texts("#frames .match"), ["spin"]);

    write("void work(void) {}");
    let call = json!({"baseline": first["run"], "estimate": {"speedup": 4}, "metric": "cpu", "runs": 6, "wait_s": 300});
    let compared = server.call("compare", call);
    show(&mut browser, &project, &mut server, &compared);
    assert_mentions(&browser.text("#result-changed"), &[&format!("{file} (old):25"), "scaled"]);
    assert!(!browser.texts("#result-changed .place").contains(&format!("{file}:25")));
    browser.click(&frame("steady"));
    assert_mentions(&line_shown(&mut browser, "#peek .chosen"), &["void steady(void)"]);
    assert_fits_and_stays_text(&mut browser);

    let call = json!({"command": ["./app", "two"], "name": "long", "runs": 3, "estimate": {"seconds": 0.06}});
    server.call("baseline", call);
    assert!(project.cli("report").status.success());
    browser.open(&project.path("tool-outputs/index.html"));
    assert_fits_and_stays_text(&mut browser);
    assert_eq!(browser.eval("getComputedStyle(document.querySelector('#benchmarks')).maxHeight"), "none");
    browser.follow("#benchmarks a[href*='long']");
    let names = browser.texts("#history .start").into_iter().map(|it| it.split(':').next().unwrap().to_owned());
    assert_eq!(Vec::from_iter(names), ["1. Baseline", "2. Old", "2. New", "3. Baseline*"]);
    assert_mentions(&browser.text("#history .legend"), &["* A different workload"]);
    assert_fits_and_stays_text(&mut browser);
}

#[test]
fn a_search_brings_a_narrow_and_deep_match_into_view() {
    require!(browser::program());
    let project = Project::new();
    let deep: String = (0..80).map(|depth| format!("level{depth};")).collect();
    project.write("stacks.folded", format!("main;wide 3000\nmain;{deep}needle 2\nmain;wide;needle_too 1\n"));
    let (mut server, mut browser) = (project.server(), Browser::start());
    let run = server.call("perf_analyzer", json!({"file": "stacks.folded"}));
    show(&mut browser, &project, &mut server, &run);
    browser.click(&frame("wide"));
    browser.fill("#search", "needle");
    assert!(browser.sees(&format!("{}:not(.thin)", frame("needle"))));
    browser.press("Enter");
    assert!(browser.sees(&format!("{}:not(.thin)", frame("needle_too"))));
}

#[test]
fn a_run_of_every_tool_has_a_short_summary_in_markdown() {
    let project = Project::new();
    project.shell(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/tests/saved-v1' tool-outputs"));
    let (mut server, mut summaries) = (project.server(), String::new());
    for id in project.shell("ls tool-outputs/runs").lines() {
        let run = server.call("runs", json!({"run": id}));
        if run["gate"]["status"] == "stopped" {
            server.call("resolve_gate", json!({"run": id, "explanation": "Saved while stopped, to be opened later."}));
        }
        let exported = server.call("export", json!({"run": id, "format": "markdown"}));
        summaries += &format!("{}\n", text(&exported["text"]));
    }
    insta::assert_snapshot!(summaries);
}
