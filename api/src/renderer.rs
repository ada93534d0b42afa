//! The interactive renderer.

use crate::options::{Notes, Options};
use crate::{Error, Frame, Output, Result, Scene, Stats};
use std::fmt;
use std::time::{Duration, Instant};
use tandem_renderer::{Committer, FrameRequest, InteractiveSession, PostSettings, kernel_frame};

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
    notes: Notes,
    /// The time that it took to copy the last frame into the caller's buffers.
    copy_time: Duration,
    frame_count: u64,
    /// The memory needed by the largest frame so far. Only a larger one has to be checked against the memory budget.
    max_frame_bytes: u64,
}

impl Renderer {
    /// Opens the devices and starts the render threads, which stop when the renderer is dropped.
    pub fn new(options: Options) -> Result<Self> {
        let notes = Notes::default();
        let notify = options.collect_notes(&notes);
        let devices = options.open_devices(&notify, &notify)?;
        let committer = devices.committer.clone();
        Ok(Self {
            session: InteractiveSession::new(devices, None).map_err(Error::device)?,
            committer,
            notes,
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
        self.notes.lock().map(|mut notes| std::mem::take(&mut *notes)).unwrap_or_default()
    }

    /// Like [`Self::render`], but returns the frame at the size that it was rendered at.
    #[cfg(feature = "formats")]
    pub(crate) fn render_image(&mut self, scene: &mut Scene, frame: Frame) -> Result<tandem_renderer::DisplayImage> {
        self.start(scene, frame)?;
        self.session.receive(Duration::MAX).expect("a frame is pending").map_err(Error::device)
    }

    fn build_request(&mut self, scene: &mut Scene, frame: &Frame) -> Result<FrameRequest> {
        let world = &mut scene.world;
        let settings = frame.layered(&world.settings)?;
        let pacing = frame.pacing(&settings)?;
        let camera = world.rebase_for_view(world.view(settings.size()));
        let kernel_frame = kernel_frame(world, &settings, camera, frame.seed);
        let post_settings = PostSettings::new(&settings);

        let started = Instant::now();
        let frame_bytes =
            kernel_frame.pixel_count() as u64 * InteractiveSession::bytes_per_pixel(&post_settings, frame.aovs);
        if frame_bytes > self.max_frame_bytes {
            InteractiveSession::check_memory(world, settings.size(), &post_settings, frame.aovs)
                .map_err(Error::invalid)?;
            self.max_frame_bytes = frame_bytes;
        }
        let snapshot = self.committer.commit(world);
        self.frame_count += 1;
        Ok(FrameRequest {
            number: self.frame_count,
            snapshot,
            commit_time: started.elapsed(),
            frame: kernel_frame,
            post_settings,
            aovs: frame.aovs,
            pacing,
            is_cut: frame.is_cut,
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
