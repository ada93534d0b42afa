//! The renderer and its choice of devices.

use crate::check;
use crate::{Error, Frame, Output, Result, Scene, Stats};
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tandem_renderer::{
    Committer, DeviceChoice, Devices, FrameRequest, Hardware, InstructionSet, InteractiveSession, Notify,
};
use tandem_world::{Device as Kind, limits};

/// Non-fatal problems that the devices have reported.
pub(crate) type Warnings = Arc<Mutex<Vec<String>>>;

/// The devices to render with. See [`Options::device`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The CPU and every usable GPU, if there are any.
    #[default]
    Auto,
    /// Only the CPU. The CUDA driver is not loaded.
    Cpu,
    /// Every usable GPU, without the CPU. At least one GPU is required.
    Cuda,
    /// Only the GPU with this CUDA device number.
    CudaCard(u32),
    /// The CPU and every usable GPU. At least one GPU is required.
    Hybrid,
}

/// The devices and threads that a [`Renderer`] uses.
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
    threads: Option<u32>,
    spare_cores: u32,
    #[cfg(feature = "network")]
    remotes: Vec<crate::Remote>,
}

impl Options {
    /// Creates the default options: every usable device, with one CPU core left free.
    pub fn new() -> Self {
        Self {
            device: Device::Auto,
            cards: Vec::new(),
            threads: None,
            spare_cores: 1,
            #[cfg(feature = "network")]
            remotes: Vec::new(),
        }
    }

    /// Selects the devices. GPUs require the Cargo feature `cuda`.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Restricts a [`device`](Self::device) choice of every GPU to the GPUs with these CUDA device numbers.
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

    pub(crate) fn open_devices(self, warnings: &Warnings) -> Result<Devices> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = match self.threads {
            Some(threads) => check::count("the number of threads", threads, 1..=limits::THREADS)? as usize,
            None => cores.saturating_sub(self.spare_cores as usize),
        };
        let hardware = Hardware {
            threads: NonZeroUsize::new(threads).unwrap_or(NonZeroUsize::MIN),
            instructions: InstructionSet::detect(),
            ptx: crate::PTX,
        };
        let (kind, gpus) = match self.device {
            Device::Auto if cfg!(feature = "cuda") => (Kind::Auto, self.cards),
            Device::Auto | Device::Cpu => (Kind::Cpu, Vec::new()),
            Device::Cuda => (Kind::Cuda, self.cards),
            Device::CudaCard(number) => (Kind::Cuda, vec![number]),
            Device::Hybrid => (Kind::Hybrid, self.cards),
        };
        let shared_warnings = warnings.clone();
        let notify: Notify = Arc::new(move |message| {
            if let Ok(mut warnings) = shared_warnings.lock() {
                warnings.push(message.into());
            }
        });
        let devices = hardware.open(DeviceChoice { kind: Some(kind), gpus }, notify.clone()).map_err(Error::device)?;
        #[cfg(feature = "network")]
        let devices = self.remotes.into_iter().try_fold(devices, |devices, remote| remote.connect(devices, &notify))?;
        Ok(devices)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

/// Renders frames. It owns the devices and the image accumulated so far.
///
/// [`render`](Self::render) blocks until its frame is done. [`start`](Self::start) does not, so the game logic and BVH
/// updates for the next frame can overlap the tracing of this one:
///
/// ```
/// # use tandem::*;
/// # std::env::set_current_dir("..").unwrap();
/// let mut scene = Scene::load("scenes/carnival.ron")?;
/// let mut renderer = Renderer::new(Options::new())?;
/// let (size, mut pixels) = ([64, 36], vec![0; 64 * 36]);
/// let frame = Frame::new(size).target_fps(60.0);
/// renderer.start(&mut scene, frame.clone())?;
/// for tick in 1..10 {
///     scene.set_time(f64::from(tick) / 60.0)?;
///     renderer.start(&mut scene, frame.clone())?;
///     renderer.finish(Output::new(size).packed(&mut pixels))?; // the frame before
/// }
/// assert_eq!(renderer.pending(), 1);
/// # Ok::<(), Error>(())
/// ```
pub struct Renderer {
    session: InteractiveSession,
    committer: Committer,
    warnings: Warnings,
    /// The time that it took to copy the last frame into the caller's buffers.
    copy_time: Duration,
    frame_count: u64,
    /// The memory needed by the largest frame so far. Only a larger one has to be checked against the memory budget.
    max_frame_bytes: u64,
}

impl Renderer {
    /// Opens the devices and starts the render threads, which stop when the renderer is dropped.
    pub fn new(options: Options) -> Result<Self> {
        let warnings = Warnings::default();
        let devices = options.open_devices(&warnings)?;
        let committer = devices.committer.clone();
        Ok(Self {
            session: InteractiveSession::new(devices).map_err(Error::device)?,
            committer,
            warnings,
            copy_time: Duration::ZERO,
            frame_count: 0,
            max_frame_bytes: 0,
        })
    }

    /// Renders a frame into `output`, and blocks until it is done. Any frames that are still pending are discarded.
    pub fn render(&mut self, scene: &mut Scene, mut frame: Frame, output: Output<'_>) -> Result<Stats> {
        let required = output.validate()?;
        frame.aovs.depth |= required.depth;
        frame.aovs.gbuffer |= required.gbuffer;
        frame.aovs.radiance |= required.radiance;
        let mut request = self.build_request(scene, &frame)?;
        // Nothing overlaps the tracing here, so the commit and the copy come out of the frame budget.
        let overhead = request.commit_time + self.copy_time;
        request.pacing.budget = request.pacing.budget.map(|budget| budget.saturating_sub(overhead).max(budget / 4));
        while self.session.receive(Duration::MAX).is_some() {}
        self.session.submit(request);
        self.finish(output)
    }

    /// Updates the scene's BVHs, and starts rendering a frame in the background. Returns the frame's number, which
    /// [`Stats::frame`] reports if the frame is rendered.
    ///
    /// One frame can be queued while another is being rendered. A third replaces the queued one, so it is safe to call
    /// this faster than frames complete.
    pub fn start(&mut self, scene: &mut Scene, frame: Frame) -> Result<u64> {
        let request = self.build_request(scene, &frame)?;
        self.session.submit(request);
        Ok(self.frame_count)
    }

    /// Waits for the oldest pending frame, and writes it to `output`. Fails if no frame is pending. Only the last two
    /// frames that are complete but not yet collected are kept.
    pub fn finish(&mut self, output: Output<'_>) -> Result<Stats> {
        self.collect(output, Duration::MAX)?.ok_or_else(|| Error::invalid("no frame is pending: call `start` first"))
    }

    /// Like [`finish`](Self::finish), but never blocks. If no frame is ready, it returns `None` and leaves the buffers
    /// untouched.
    ///
    /// ```
    /// # use tandem::*;
    /// # let (mut scene, mut renderer) = (Scene::new(), Renderer::new(Options::new())?);
    /// let (size, mut pixels) = ([64, 36], vec![0; 64 * 36]);
    /// renderer.start(&mut scene, Frame::new(size))?;
    /// while renderer.try_finish(Output::new(size).packed(&mut pixels))?.is_none() {
    ///     std::thread::yield_now(); // or run a tick of the game
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub fn try_finish(&mut self, output: Output<'_>) -> Result<Option<Stats>> {
        self.collect(output, Duration::ZERO)
    }

    /// Returns the number of frames that have been started but not yet collected.
    pub fn pending(&self) -> usize {
        self.session.pending()
    }

    /// Returns and clears the non-fatal problems since the last call: for example, why no GPU is available, or that one
    /// has failed and the other devices have taken over.
    ///
    /// ```
    /// # use tandem::*;
    /// for note in Renderer::new(Options::new())?.take_notes() {
    ///     eprintln!("{note}");
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub fn take_notes(&mut self) -> Vec<String> {
        self.warnings.lock().map(|mut warnings| std::mem::take(&mut *warnings)).unwrap_or_default()
    }

    fn build_request(&mut self, scene: &mut Scene, settings: &Frame) -> Result<FrameRequest> {
        let (frame, post_settings, pacing) = settings.resolve(&mut scene.world)?;
        let started = Instant::now();
        let frame_bytes =
            frame.pixel_count() as u64 * InteractiveSession::bytes_per_pixel(&post_settings, settings.aovs);
        if frame_bytes > self.max_frame_bytes {
            InteractiveSession::check_memory(&scene.world, frame.size(), &post_settings, settings.aovs)
                .map_err(Error::invalid)?;
            self.max_frame_bytes = frame_bytes;
        }
        let snapshot = self.committer.commit(&mut scene.world);
        self.frame_count += 1;
        Ok(FrameRequest {
            number: self.frame_count,
            snapshot,
            commit_time: started.elapsed(),
            frame,
            post_settings,
            aovs: settings.aovs,
            pacing,
            is_cut: settings.is_cut,
        })
    }

    fn collect(&mut self, output: Output<'_>, timeout: Duration) -> Result<Option<Stats>> {
        output.validate()?;
        let Some(image) = self.session.receive(timeout).transpose().map_err(Error::device)? else { return Ok(None) };
        let started = Instant::now();
        if let Err(error) = output.copy_from(&image) {
            self.session.put_back(image);
            return Err(error);
        }
        self.copy_time = started.elapsed();
        Ok(Some(Stats::from_image(image)))
    }
}

impl fmt::Debug for Renderer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Renderer").field("pending", &self.pending()).finish_non_exhaustive()
    }
}
