use serde_json::json;

use crate::support::*;

#[test]
fn four_times_the_work_costs_four_times_as_much_in_each_language() {
    let project = Project::new();
    let c = "static unsigned long chain(unsigned long x, unsigned long n) { for (unsigned long k = 0; k < n; k++) x = x * x + k; return x; }";
    let rust = "fn chain(x: u64, n: u64) -> u64 { (0..n).fold(x, |x, k| x.wrapping_mul(x).wrapping_add(k)) }";
    let mut server = project.server();
    for (language, setup) in [("c", c), ("cpp", c), ("rust", rust)] {
        let arguments = json!({"language": language, "setup": setup, "code": "chain(i, 4000)", "variant": "chain(i, 1000);", "estimate": {"nanoseconds": 5000}});
        let result = server.call("microbench", arguments);
        assert_eq!(
            json!([result["gate"]["status"], result["variant_is"], result["optimized_away"]]),
            json!(["passed", "faster", false])
        );
        assert_accurate(&result["speedup"], 4.0, 1.0);
        assert_near(
            &result["speedup"],
            number(&result["nanoseconds"]) / number(&result["variant"]["nanoseconds"]),
            0.05,
        );
        assert!(number(&result["ticks"]) > 0.0);
    }
}

#[test]
fn removed_work_is_flagged_and_compiler_errors_come_back() {
    let project = Project::new();
    let mut server = project.server();
    let snippet = |language, code| json!({"language": language, "code": code, "estimate": {"nanoseconds": 1}});
    for language in ["c", "cpp"] {
        let removed = server
            .call("microbench", snippet(language, "long sum = 0; for (int k = 0; k < 1000; k++) sum += k; (void)sum"));
        assert!(warns(&removed, "optimized_away") && removed["optimized_away"] == true);
    }
    assert_mentions(&server.error("microbench", snippet("c", "no_such_name + 1")), &["code:1:", "no_such_name"]);
    assert_eq!(reasons(&server.call("microbench", snippet("c", "*(volatile int *)0"))), ["no_samples"]);
}
