use super::check;
use crate::{Error, Frame, Output, Result, Scene, Stats};
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tandem_renderer::{
    Committer, DeviceChoice, Devices, FrameRequest, Hardware, InstructionSet, InteractiveSession, Notify,
};
use tandem_world::{Device as Kind, limits};

/// What has gone wrong, but has not stopped the work.
pub(crate) type Warnings = Arc<Mutex<Vec<String>>>;

/// What to draw with. See [`Options`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The CPU, and every GPU that is usable.
    #[default]
    Auto,
    /// The CPU alone. The CUDA driver is not loaded.
    Cpu,
    /// Every usable GPU, of which there must be one, and not the CPU.
    Cuda,
    /// The GPU with this number alone.
    CudaCard(u32),
    /// The CPU and every usable GPU, of which there must be one.
    Hybrid,
}

/// How a [`Renderer`] uses the machine.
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
    /// Every usable device, with one core left over.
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

    /// GPUs need the Cargo feature `cuda`.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Where the [`device`](Self::device) says every GPU, takes only those with these numbers.
    pub fn cards(self, numbers: &[u32]) -> Self {
        Self { cards: numbers.into(), ..self }
    }

    /// Leaves this many cores to the game, but takes at least one.
    pub fn spare_cores(self, spare_cores: u32) -> Self {
        Self { spare_cores, threads: None, ..self }
    }

    /// Traces on exactly this many threads, up to 4,096.
    pub fn threads(self, threads: u32) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Draws with that server too. See [`Remote`](crate::Remote).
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
            ptx: include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx")),
        };
        let (kind, gpus) = match self.device {
            Device::Auto if cfg!(feature = "cuda") => (Kind::Auto, self.cards),
            Device::Auto | Device::Cpu => (Kind::Cpu, Vec::new()),
            Device::Cuda => (Kind::Cuda, self.cards),
            Device::CudaCard(number) => (Kind::Cuda, vec![number]),
            Device::Hybrid => (Kind::Hybrid, self.cards),
        };
        let shared_warnings = warnings.clone();
        let notify: Notify =
            Arc::new(move |message| _ = shared_warnings.lock().map(|mut warnings| warnings.push(message.into())));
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

/// The devices, and the picture so far. [`render`](Self::render) waits for its frame. [`start`](Self::start) does
/// not, so that the next frame's game logic and trees are worked on while this one is traced:
///
/// ```
/// # use tandem::*;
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
    /// How long the last frame took to copy out.
    copy_time: Duration,
    frame_count: u64,
    /// Only a larger frame needs to be checked against the memory budget.
    max_frame_bytes: u64,
}

impl Renderer {
    /// Opens the devices and starts the threads, which end when it is dropped.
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

    /// Draws a frame and waits for it. Frames that are still pending are dropped.
    pub fn render(&mut self, scene: &mut Scene, mut frame: Frame, output: Output<'_>) -> Result<Stats> {
        let required = output.validate()?;
        frame.aovs.depth |= required.depth;
        frame.aovs.gbuffer |= required.gbuffer;
        frame.aovs.radiance |= required.radiance;
        let mut request = self.build_request(scene, &frame)?;
        // Nothing overlaps here, so the budget has to cover it all.
        let overhead = request.commit_time + self.copy_time;
        request.pacing.budget = request.pacing.budget.map(|budget| budget.saturating_sub(overhead).max(budget / 4));
        while self.session.receive(Duration::MAX).is_some() {}
        self.session.submit(request);
        self.finish(output)
    }

    /// Brings the scene's trees up to date, and has a frame drawn in the background. One frame may wait while another
    /// is drawn; a third takes the place of the one that waits, so it is safe to call this faster than frames are
    /// drawn. Gives the number that [`Stats::frame`] has if this frame is drawn.
    pub fn start(&mut self, scene: &mut Scene, frame: Frame) -> Result<u64> {
        let request = self.build_request(scene, &frame)?;
        self.session.submit(request);
        Ok(self.frame_count)
    }

    /// Waits for the oldest pending frame; it is an error if there is none. Of frames that are done but not collected,
    /// the last two are kept.
    pub fn finish(&mut self, output: Output<'_>) -> Result<Stats> {
        self.collect(output, Duration::MAX)?.ok_or_else(|| Error::invalid("no frame is pending: call `start` first"))
    }

    /// As [`finish`](Self::finish), but never waits: if no frame is done, it gives `None` and leaves the buffers alone.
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

    /// The frames that have been started, and are yet to be collected.
    pub fn pending(&self) -> usize {
        self.session.pending()
    }

    /// What went wrong since this was last called, but did not stop the rendering: why there is no GPU, or that one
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
        let ((frame, post_settings, pacing), started) = (settings.resolve(&mut scene.world)?, Instant::now());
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
