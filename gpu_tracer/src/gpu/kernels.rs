//! The kernel modules: a general one with every feature, and one specialised for the scene's. Both render the same
//! image.

use super::ContextGuard;
use crate::failed;
use crate::tuning::Specialisation;
use cust::context::Context;
use cust::error::CudaResult;
use cust::module::Module;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tandem_intrinsics::ALL_FEATURES;
use tandem_tiles::TracerError;

/// Specialisation starts only after this long. The process cannot exit while the driver compiles, so short runs skip
/// it.
const SPECIALISATION_DELAY: Duration = Duration::from_millis(500);

/// The context must be current for every method, and when this is dropped.
pub struct Kernels {
    ptx: &'static str,
    specialisation: Specialisation,
    general: Module,
    /// Compiled for `features`, the union over all snapshots so far, so that toggling a feature recompiles only once.
    specialised: Option<Module>,
    features: u32,
    compiling: Option<(u32, JoinHandle<CudaResult<Module>>)>,
    first_use: Option<Instant>,
}

impl Kernels {
    pub fn load(ptx: &'static str, specialisation: Specialisation) -> Result<Self, TracerError> {
        let general = Module::from_ptx(ptx, &[]).map_err(failed("loading the kernels"))?;
        Ok(Self { ptx, specialisation, general, specialised: None, features: 0, compiling: None, first_use: None })
    }

    pub fn module(&self) -> &Module {
        self.specialised.as_ref().unwrap_or(&self.general)
    }

    /// Ensures that `module` supports these features. No kernel may be running.
    pub fn require_features(&mut self, features: u32, context: &Arc<Context>) -> Result<(), TracerError> {
        if features & !self.features != 0 {
            self.specialised = None;
            self.features |= features;
        }
        let is_blocking = self.specialisation == Specialisation::Blocking;
        let is_due = is_blocking || self.first_use.get_or_insert_with(Instant::now).elapsed() > SPECIALISATION_DELAY;
        if self.specialised.is_none()
            && self.compiling.is_none()
            && is_due
            && self.specialisation != Specialisation::Never
        {
            let ptx = self.ptx;
            let features = self.features;
            let context = context.clone();
            let compile = move || {
                let _guard = ContextGuard::make_current(&context);
                Module::from_ptx(ptx.replace(ALL_FEATURES, &format!("{features};")), &[])
            };
            // If no thread can be spawned, keep using the general kernels.
            self.compiling =
                thread::Builder::new().name("kernels".into()).spawn(compile).ok().map(|handle| (features, handle));
        }
        if let Some((features, thread)) = self.compiling.take_if(|(_, thread)| is_blocking || thread.is_finished())
            && let Ok(module) = thread.join()
        {
            let module = module.map_err(failed("loading the kernels"))?;
            // The features may have grown while it was compiling.
            self.specialised = if features == self.features { Some(module) } else { None };
        }
        Ok(())
    }
}

impl Drop for Kernels {
    /// Waits for the compiling thread: the process must not exit while the driver is working.
    fn drop(&mut self) {
        if let Some((_, thread)) = self.compiling.take() {
            let _ = thread.join();
        }
    }
}
