//! The choice of devices and threads, and opening them.

use crate::check;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use tandem_renderer::{DeviceChoice, Devices, Hardware, InstructionSet, Notify};
use tandem_tiles::{GpuApi, GpuId};
use tandem_world::limits;
use tandem_world::settings::Device as Kind;

/// Non-fatal problems that the devices have reported.
pub(crate) type Notes = Arc<Mutex<Vec<String>>>;

/// The devices to render with. See [`Options::device`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The CPU and every usable GPU, if there are any.
    #[default]
    Auto,
    /// Only the CPU. No GPU driver is loaded.
    Cpu,
    /// Every usable NVIDIA GPU, through CUDA, without the CPU. At least one is required.
    Cuda,
    /// Only the GPU with this CUDA device number.
    CudaCard(u32),
    /// Every usable GPU, through Vulkan, without the CPU. At least one is required.
    Vulkan,
    /// Only the GPU with this Vulkan device number.
    VulkanCard(u32),
    /// The CPU and every usable GPU. At least one GPU is required.
    Hybrid,
    /// None of this machine's devices. At least one remote server is required.
    RemoteOnly,
}

/// The devices and threads that a [`Renderer`](crate::Renderer), a [`Still`](crate::Still) or a bake uses.
///
/// ```
/// # use tandem::*;
/// let beside_a_game = Renderer::new(Options::new().spare_cores(2))?;
/// let on_one_core = Renderer::new(Options::new().device(Device::Cpu).threads(1))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    device: Device,
    cards: Vec<u32>,
    /// Replaces the two above, for the lists of `--device`.
    choice: Option<DeviceChoice>,
    threads: Option<u32>,
    spare_cores: u32,
    is_portable: bool,
    pub(crate) monitor: Monitor,
    #[cfg(feature = "network")]
    pub(crate) remotes: Vec<crate::Remote>,
}

impl Options {
    /// Creates the default options: every usable device, with one CPU core left free.
    pub fn new() -> Self {
        Self {
            device: Device::Auto,
            cards: Vec::new(),
            choice: None,
            threads: None,
            spare_cores: 1,
            is_portable: false,
            monitor: Monitor::new(),
            #[cfg(feature = "network")]
            remotes: Vec::new(),
        }
    }

    /// Selects the devices. GPUs require the Cargo feature `cuda` or `vulkan`.
    pub fn device(self, device: Device) -> Self {
        Self { device, choice: None, ..self }
    }

    /// Restricts a [`device`](Self::device) choice of every GPU to the GPUs with these CUDA device numbers. For
    /// [`Device::Vulkan`], they are Vulkan's.
    pub fn cards(self, numbers: &[u32]) -> Self {
        Self { cards: numbers.into(), ..self }
    }

    /// Leaves this many CPU cores to the game. The renderer always uses at least one. This replaces any
    /// [`threads`](Self::threads) setting.
    pub fn spare_cores(self, spare_cores: u32) -> Self {
        Self { spare_cores, threads: None, ..self }
    }

    /// Uses exactly this many CPU threads, from 1 to 4,096. This replaces any [`spare_cores`](Self::spare_cores)
    /// setting.
    pub fn threads(self, threads: u32) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Adds a remote server as an extra device. See [`Remote`](crate::Remote).
    #[cfg(feature = "network")]
    pub fn remote(mut self, remote: crate::Remote) -> Self {
        self.remotes.push(remote);
        self
    }

    /// Sets whether the CPU uses the code that runs on any processor, even where it could use AVX. Images then agree
    /// only up to rounding with those of the faster code.
    pub fn portable(self, is_portable: bool) -> Self {
        Self { is_portable, ..self }
    }

    /// Reports progress and messages to this monitor, which can also cancel a [`Still`](crate::Still) or a bake. A
    /// [`Renderer`](crate::Renderer) sends it only notes.
    pub fn monitor(self, monitor: &Monitor) -> Self {
        Self { monitor: monitor.clone(), ..self }
    }

    #[cfg(feature = "formats")]
    pub(crate) fn with_choice(self, choice: DeviceChoice) -> Self {
        Self { choice: Some(choice), ..self }
    }

    fn device_choice(&self) -> DeviceChoice {
        let kind = match self.device {
            Device::Auto => Some(Kind::Auto),
            Device::Cpu => Some(Kind::Cpu),
            Device::Cuda | Device::CudaCard(_) => Some(Kind::Cuda),
            Device::Vulkan | Device::VulkanCard(_) => Some(Kind::Vulkan),
            Device::Hybrid => Some(Kind::Hybrid),
            Device::RemoteOnly => None,
        };
        let api = if kind == Some(Kind::Vulkan) { GpuApi::Vulkan } else { GpuApi::Cuda };
        let cards = match &self.device {
            Device::CudaCard(number) | Device::VulkanCard(number) => std::slice::from_ref(number),
            _ => &self.cards,
        };
        DeviceChoice { kind, gpus: cards.iter().map(|&ordinal| GpuId { api, ordinal }.into()).collect() }
    }

    /// A callback that passes the devices' messages to the monitor.
    pub(crate) fn monitor_notes(&self) -> Notify {
        let monitor = self.monitor.clone();
        Arc::new(move |message| monitor.note(message))
    }

    /// Like [`Self::monitor_notes`], but also collects the messages.
    pub(crate) fn collect_notes(&self, notes: &Notes) -> Notify {
        let monitor = self.monitor.clone();
        let notes = notes.clone();
        Arc::new(move |message| {
            monitor.note(message);
            if let Ok(mut notes) = notes.lock() {
                notes.push(message.into());
            }
        })
    }

    pub(crate) fn open_local_devices(&self, notify: &Notify) -> Result<Devices> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = match self.threads {
            Some(threads) => check::count("the number of threads", threads, 1..=limits::THREADS)? as usize,
            None => cores.saturating_sub(self.spare_cores as usize),
        };
        let hardware = Hardware {
            threads: NonZeroUsize::new(threads).unwrap_or(NonZeroUsize::MIN),
            instructions: if self.is_portable { InstructionSet::Portable } else { InstructionSet::detect() },
            ptx: crate::PTX,
        };
        let mut choice = self.choice.clone().unwrap_or_else(|| self.device_choice());
        if choice.kind == Some(Kind::Auto) && !cfg!(any(feature = "cuda", feature = "vulkan")) {
            choice = Kind::Cpu.into();
        }
        hardware.open(choice, notify.clone()).map_err(Error::device)
    }

    #[cfg_attr(not(feature = "network"), expect(unused))]
    pub(crate) fn open_devices(&self, notify: &Notify, notify_of_servers: &Notify) -> Result<Devices> {
        let mut devices = self.open_local_devices(notify)?;
        #[cfg(feature = "network")]
        crate::remote::connect(&self.remotes, &mut devices, notify_of_servers)?;
        if devices.names().is_empty() {
            return Err(Error::invalid("`Device::RemoteOnly` needs a remote to render with"));
        }
        Ok(devices)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
