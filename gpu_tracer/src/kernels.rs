//! The kernels with every feature, and those compiled for the scene's alone. Both draw the same picture.

use crate::failed;
use crate::gpu::ContextGuard;
use cust::context::Context;
use cust::error::CudaResult;
use cust::module::Module;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tandem_intrinsics::{ALL_FEATURES, ORDINARY_FEATURES};
use tandem_kernels::features::ORDINARY;
use tandem_tiles::TracerError;

/// The program cannot end while the driver compiles, so work that is over as soon as this never asks it to.
const SPECIALISATION_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Specialisation {
    /// The driver takes seconds over kernels that are not in its cache, and no frame waits for that.
    #[default]
    InBackground,
    Blocking,
    Never,
}

/// All its methods, and dropping it, need the context to be current.
pub struct Kernels {
    ptx: &'static str,
    specialisation: Specialisation,
    general: Module,
    /// For these features: all that any snapshot has used, so that one which comes and goes is compiled for once.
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

    /// After this, `module` has those features. No kernel may be running.
    pub fn require_features(&mut self, features: u32, context: &Arc<Context>) -> Result<(), TracerError> {
        if features & !self.features != 0 {
            (self.specialised, self.features) = (None, self.features | features);
        }
        let is_blocking = self.specialisation == Specialisation::Blocking;
        let is_due = is_blocking || self.first_use.get_or_insert_with(Instant::now).elapsed() > SPECIALISATION_DELAY;
        if self.specialised.is_none()
            && self.compiling.is_none()
            && is_due
            && self.specialisation != Specialisation::Never
        {
            let (ptx, features, context) = (self.ptx, self.features, context.clone());
            let compile = move || {
                let _guard = ContextGuard::make_current(&context);
                let ptx = ptx.replace(ALL_FEATURES, &format!("{features};"));
                Module::from_ptx(ptx.replace(ORDINARY_FEATURES, &format!("{};", features & ORDINARY)), &[])
            };
            // Without a thread, the general kernels will do.
            self.compiling =
                thread::Builder::new().name("kernels".into()).spawn(compile).ok().map(|handle| (features, handle));
        }
        if let Some((features, thread)) = self.compiling.take_if(|(_, thread)| is_blocking || thread.is_finished())
            && let Ok(module) = thread.join()
        {
            self.specialised =
                Some(module.map_err(failed("loading the kernels"))?).filter(|_| features == self.features);
        }
        Ok(())
    }
}

impl Drop for Kernels {
    /// The program must not end while the driver is at work.
    fn drop(&mut self) {
        self.compiling.take().map(|(_, thread)| thread.join());
    }
}
