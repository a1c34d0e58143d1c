//! A run's profile, read back with its sources and binaries.

use std::sync::{Arc, OnceLock};

use crate::analysis::costs::Costs;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::machine_code::annotation::Annotated;
use crate::binary::elf::Elf;
use crate::error::Result;
use crate::model::profile::{FunctionId, ModuleId, Profile};
use crate::store::Store;
use crate::store::run::Released;
use crate::store::sources::Sources;

pub struct SavedProfile<'a> {
    store: &'a Store,
    pub profile: Arc<Profile>,
    pub sources: Sources,
    binaries: Vec<OnceLock<Option<Elf>>>,
}

impl<'a> SavedProfile<'a> {
    pub fn load(store: &'a Store, run: &Released) -> Result<Self> {
        Ok(Self::of(store, run, run.load_profile()?))
    }

    fn of(store: &'a Store, run: &Released, profile: Arc<Profile>) -> Self {
        let sources =
            Sources::new(store, &profile, &run.record.sources).with_packages(&profile, &run.record.package_sources);
        Self { store, binaries: profile.modules.iter().map(|_| OnceLock::new()).collect(), profile, sources }
    }

    /// As someone would see it whose own files are these.
    pub fn owning(&self, run: &Released, is_own: Vec<bool>) -> Self {
        let mut saved = Self::of(self.store, run, self.profile.clone());
        saved.sources.is_own = is_own;
        saved
    }

    pub fn name(&self, function: FunctionId) -> String {
        self.profile[function].name.clone()
    }

    pub fn own_code(&self) -> OwnCode<'_> {
        OwnCode::new(&self.profile, &self.sources.is_own)
    }

    pub fn annotate(&self, costs: &Costs<'_>, function: FunctionId) -> Option<Annotated<'_>> {
        Annotated::new(costs, function, self.binary(self.profile[function].module)?)
    }

    /// The copy that was kept, and never the file at the module's path, which may have been rebuilt.
    pub fn binary(&self, module: ModuleId) -> Option<&Elf> {
        let open = || Elf::open(&self.store.object(self.profile[module].kept.as_ref()?)).ok();
        self.binaries[module.index()].get_or_init(open).as_ref()
    }
}
