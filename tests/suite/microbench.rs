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

const PYTHON_LIBRARY: &str =
    "import functools\ndef squares(n): return sum(k * k for k in range(n))\ncached = functools.cache(squares)\n";
const NODE_LIBRARY: &str = "const squares = (n) => { let sum = 0; for (let k = 0; k < n; k++) sum = (sum + k * k) % 1000003; return sum; };\n\
    const kept = new Map();\nexports.squares = squares;\nexports.cached = (n) => kept.get(n) ?? kept.set(n, squares(n)).get(n);\n";

#[test]
fn scripts_use_the_projects_code_check_their_values_and_show_a_cache() {
    require!("python3", "node");
    let project = Project::new();
    project.write("lib.py", PYTHON_LIBRARY);
    project.write("lib.js", NODE_LIBRARY);
    let mut server = project.server();
    for (language, setup, size, missing) in [
        ("python", "from lib import squares, cached", 50_000, "NameError: name 'nothing'"),
        ("javascript", "import { squares, cached } from './lib.js'", 1_000_000, "ReferenceError: nothing"),
    ] {
        let call = |code: &str, variant: &str| json!({"language": language, "setup": setup, "code": code, "variant": variant, "estimate": {"nanoseconds": 3e6}});
        let result = server.call("microbench", call(&format!("squares({size})"), &format!("cached({size})")));
        let result = server.released(result);
        assert_eq!(
            json!([result["variant_is"], result["values_equal"], result["optimized_away"]]),
            json!(["faster", true, false])
        );
        assert!(number(&result["variant"]["first_call_ns"]) > 100.0 * number(&result["variant"]["nanoseconds"]));
        assert!(
            rows(&result["warnings"]).iter().any(|it| text(&it["message"]).starts_with("The first call of `variant`"))
        );

        // They agree only where `i` is 0.
        let result =
            server.call("microbench", call(&format!("squares({size})"), &format!("squares(9); cached({size}) + i")));
        let result = server.released(result);
        assert_eq!(
            json!([result["variant_is"], result["values_equal"], result["speedup"]]),
            json!(["output_differs", false, null])
        );
        assert_mentions(&server.error("microbench", call("nothing(i)", "i")), &["does not run", missing]);
    }
}
