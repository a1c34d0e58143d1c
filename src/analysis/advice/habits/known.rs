//! The functions of pandas and of standard libraries that give a habit away.

use crate::analysis::advice::rule::Evidence;
use crate::analysis::costs::under;
use crate::analysis::time::own_tree::parts::Charge;
use crate::model::profile::FunctionId;

/// Functions, by how the path of their file ends, and by their own names or that of their class.
pub struct Known(&'static str, &'static str);

pub const ITERROWS: Known = Known("pandas/core/frame.py", "DataFrame.iterrows");
pub const APPLY: Known = Known("pandas/core/frame.py", "DataFrame.apply");
/// Only `axis=1` goes through this.
pub const ROWS_TO_APPLY_TO: Known = Known("pandas/core/apply.py", "FrameColumnApply.series_generator");
pub const CELL_BY_KEY: Known = Known("pandas/core/series.py", "Series.__getitem__");
pub const CELL_BY_ATTRIBUTE: Known = Known("pandas/core/generic.py", "NDFrame.__getattr__");
pub const CONCAT: Known = Known("pandas/core/reshape/concat.py", "concat");

/// Where `multiprocessing` turns what it sends into bytes, and back.
pub const PICKLING: [Known; 3] = [
    Known("multiprocessing/reduction.py", "ForkingPickler.dumps"),
    Known("multiprocessing/queues.py", "SimpleQueue.get Queue.get"),
    Known("multiprocessing/connection.py", "_ConnectionBase.recv"),
];

/// What `+` on strings compiles to since Java 9, and before.
pub const STRING_PLUS: Known = Known("", "java.lang.StringConcatHelper java.lang.String.concat");
pub const STRING_BUILDER: Known = Known("", "java.lang.StringBuilder");
pub const BOXING: Known = Known(
    "",
    "java.lang.Integer.valueOf java.lang.Long.valueOf java.lang.Double.valueOf java.lang.Float.valueOf \
     java.lang.Short.valueOf java.lang.Character.valueOf java.lang.Integer.intValue java.lang.Long.longValue \
     java.lang.Double.doubleValue java.lang.Float.floatValue",
);
/// Under `valueOf`, these show that it was given a text.
pub const NUMBER_PARSING: Known = Known(
    "",
    "java.lang.Integer.parseInt java.lang.Long.parseLong java.lang.Double.parseDouble java.lang.Float.parseFloat",
);
pub const COLLECTIONS: Known = Known(
    "",
    "java.util.HashMap java.util.LinkedHashMap java.util.TreeMap java.util.HashSet java.util.ArrayList \
     java.util.ArrayDeque java.util.concurrent.ConcurrentHashMap",
);

impl Known {
    fn holds(&self, evidence: &Evidence<'_>, function: FunctionId) -> bool {
        let profile = evidence.costs.profile;
        let is_named = |name: &str| {
            let rest = evidence.tree.names[function.index()].path.strip_prefix(name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        profile[function].language.is_some()
            && profile.module_of(function).path.ends_with(self.0)
            && self.1.split_ascii_whitespace().any(is_named)
    }

    /// By node. `None` if the profile has none of them.
    pub fn stacks(&self, evidence: &Evidence<'_>) -> Option<Vec<bool>> {
        let profile = evidence.costs.profile;
        let marked: Vec<bool> = profile.function_ids().map(|function| self.holds(evidence, function)).collect();
        marked.contains(&true).then(|| under(profile, &marked))
    }

    /// By the user's own line, and not by a library that they cannot change.
    pub fn is_called(&self, evidence: &Evidence<'_>, charge: &Charge) -> bool {
        charge.via.is_some_and(|via| self.holds(evidence, via))
    }
}
