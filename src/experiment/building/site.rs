//! Where our own builds go, so that the user's build cache is left alone, and what they may write.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::process::guard::settings::Guard;
use crate::process::plan::Plan;
use crate::store::{BUILDS, Store, tree};

pub struct Site {
    pub folder: PathBuf,
    /// Of the tree that is built.
    pub root: PathBuf,
    pub guard: Option<Guard>,
}

impl Site {
    /// For the project as it lies.
    pub fn in_place(store: &Store, cwd: &Path) -> Result<Self> {
        Ok(Self { folder: store.state_folder()?.join(BUILDS), root: tree::root_for(store, cwd), guard: None })
    }

    pub fn guarded(&self, plan: Plan) -> Plan {
        Plan { guard: self.guard.clone(), ..plan }
    }
}
