//! Has the driver compile the kernels that a job needs, for only the features that it uses, on background threads.

use crate::driver::{Driver, Kernel, Result};
use crate::tuning::Specialisation;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

/// The mask of every feature.
pub const GENERAL: u32 = u32::MAX;
/// Drivers' compilers recurse over a kernel's control flow, on the thread that calls them.
const STACK_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct LoadedKernel {
    pub kernel: Arc<dyn Kernel>,
    /// The features that it has code for.
    features: u32,
}

pub type Kernels = HashMap<&'static str, LoadedKernel>;

static RUNNING_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Whether the driver is still compiling for any tracer, even one that has been dropped. Its exit handlers would then
/// wait for that, or free what it uses.
pub fn is_compiling() -> bool {
    RUNNING_THREADS.load(Ordering::SeqCst) > 0
}

/// Counts a thread in [`RUNNING_THREADS`] until it is dropped.
struct Running;

impl Running {
    fn new() -> Self {
        RUNNING_THREADS.fetch_add(1, Ordering::SeqCst);
        Self
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING_THREADS.fetch_sub(1, Ordering::SeqCst);
    }
}

struct Task {
    features: u32,
    thread: JoinHandle<Result<LoadedKernel>>,
}

/// Dropping it leaves its threads to finish on their own.
pub struct Compiler {
    ptx: &'static str,
    specialisation: Specialisation,
    driver: Arc<dyn Driver>,
    tasks: HashMap<&'static str, Task>,
    post_kernels: Vec<&'static str>,
}

fn covers(available: u32, needed: u32) -> bool {
    needed & !available == 0
}

/// Specialisation is only for speed, so a kernel that fails with it is tried without.
fn compile(driver: &dyn Driver, ptx: &str, name: &str, features: u32) -> Result<LoadedKernel> {
    match driver.compile(ptx, name, features) {
        Err(_) if features != GENERAL => compile(driver, ptx, name, GENERAL),
        result => result.map(|kernel| LoadedKernel { kernel: kernel.into(), features }),
    }
}

impl Compiler {
    pub fn new(ptx: &'static str, specialisation: Specialisation, driver: &Arc<dyn Driver>) -> Self {
        let names = ptx.split(".entry ").skip(1).filter_map(|text| Some(text.split_once('(')?.0));
        let post_kernels = names.filter(|name| name.starts_with("pass_")).collect();
        Self { ptx, specialisation, driver: driver.clone(), tasks: HashMap::new(), post_kernels }
    }

    /// The names of the post-processing passes' kernels.
    pub fn post_kernels(&self) -> &[&'static str] {
        &self.post_kernels
    }

    /// The features to compile the kernel for, unless the loaded one will do. It keeps those that it had, so toggling a
    /// feature compiles it only once more.
    fn features_to_compile(&self, loaded: &Kernels, name: &str, features: u32) -> Option<u32> {
        match loaded.get(name) {
            Some(kernel) if covers(kernel.features, features) => None,
            _ if self.specialisation == Specialisation::Never => Some(GENERAL),
            kernel => Some(features | kernel.map_or(0, |kernel| kernel.features)),
        }
    }

    /// Starts compiling whichever of the kernels are not loaded. Returns whether it is time to [`Self::load`] them.
    pub fn request(&mut self, loaded: &Kernels, names: &[&'static str], features: u32) -> bool {
        if self.specialisation != Specialisation::InBackground {
            return true;
        }
        let mut is_ready = true;
        for &name in names {
            let Some(features) = self.features_to_compile(loaded, name, features) else { continue };
            let pending = self.tasks.get(name).map(|task| task.features);
            if pending.is_none_or(|pending| !covers(pending, features)) {
                self.spawn(name, features | pending.unwrap_or(0));
            }
            is_ready &= self.tasks.get(name).is_none_or(|task| task.thread.is_finished());
        }
        is_ready
    }

    /// If no thread can be started, [`Self::load`] compiles the kernel itself.
    fn spawn(&mut self, name: &'static str, features: u32) {
        let ptx = self.ptx;
        let driver = self.driver.clone();
        let running = Running::new();
        let work = move || {
            let _running = running;
            compile(&*driver, ptx, name, features)
        };
        self.tasks.remove(name);
        if let Ok(thread) = thread::Builder::new().name("kernel compiler".into()).stack_size(STACK_BYTES).spawn(work) {
            self.tasks.insert(name, Task { features, thread });
        }
    }

    /// Adds the kernels to `loaded`, and waits for the driver if need be. None that it replaces may be running.
    pub fn load(&mut self, loaded: &mut Kernels, names: &[&'static str], features: u32) -> Result<()> {
        for &name in names {
            let Some(features) = self.features_to_compile(loaded, name, features) else { continue };
            let task = self.tasks.remove(name).filter(|task| covers(task.features, features));
            let compiled = task.and_then(|task| task.thread.join().ok());
            let kernel = compiled.unwrap_or_else(|| compile(&*self.driver, self.ptx, name, features))?;
            loaded.insert(name, kernel);
        }
        Ok(())
    }
}
