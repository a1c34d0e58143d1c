//! Loads the files in `agent` into every Python of a run.

use crate::error::Result;
use crate::process::plan::Launch;
use crate::runtimes::hooks::Hooks;

const FOR_OPERATIONS: [(&str, &[u8]); 3] = [
    ("sitecustomize.py", include_bytes!("agent/sitecustomize.py")),
    ("fermiscope_journal.py", include_bytes!("agent/fermiscope_journal.py")),
    ("fermiscope_operations.py", include_bytes!("agent/fermiscope_operations.py")),
];
pub const FOR_AWAITS: [(&str, &[u8]); 1] = [("fermiscope_awaits.py", include_bytes!("agent/fermiscope_awaits.py"))];

/// The agent always records operations, and starts each of the `others` that it finds.
pub fn add_agent(launch: &mut Launch, hooks: &Hooks, others: &[(&str, &[u8])]) -> Result<()> {
    FOR_OPERATIONS.iter().chain(others).try_for_each(|(name, bytes)| hooks.install(name, bytes).map(drop))?;
    launch.search_first("PYTHONPATH", std::slice::from_ref(&hooks.folder));
    Ok(())
}
