//! Per-frame statistics.

use std::time::Duration;
use tandem_renderer::{DeviceStats, DisplayImage, device_stats};

/// Statistics for one frame: what was rendered, and how long each stage took.
///
/// ```
/// # use tandem::*;
/// let mut renderer = Renderer::new(Options::new().device(Device::Cpu))?;
/// let stats = renderer.render(&mut Scene::new(), Frame::new([32, 16]).samples(2), Output::new([32, 16]))?;
/// assert_eq!((stats.samples, stats.rays), (2, 2 * 32 * 16));
/// assert_eq!((stats.devices[0].name.as_str(), stats.devices[0].tiles), ("cpu", 2));
/// println!("{:.1} Mrays/s", stats.rays as f64 / stats.trace_time.as_secs_f64() / 1e6);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// The frame's number, as returned by [`Renderer::start`](crate::Renderer::start). Every frame that is requested
    /// gets the next number, from 1.
    pub frame: u64,
    /// The width and height at which the frame was traced. With a target frame rate, it may be less than requested.
    pub size: [u32; 2],
    /// Samples per pixel accumulated so far, at that size. It is 0 during the first full-size pass over a still view.
    pub samples: u32,
    /// Whether the image has reached [`Frame::max_samples`](crate::Frame::max_samples).
    pub is_finished: bool,
    /// Rays traced for this frame, including shadow rays.
    pub rays: u64,
    /// Time spent updating the BVHs and lights. This blocks the calling thread.
    pub commit_time: Duration,
    /// Time spent uploading the scene's changes to the devices.
    pub upload_time: Duration,
    /// Time spent tracing paths.
    pub trace_time: Duration,
    /// Time spent on post-processing: denoising, with its G-buffer pass, and tone mapping.
    pub develop_time: Duration,
    /// The work done by each device that was opened, GPUs first.
    pub devices: Vec<DeviceStats>,
}

impl Stats {
    pub(crate) fn from_image(image: DisplayImage) -> Self {
        Self {
            frame: image.number,
            size: image.size,
            samples: image.samples,
            is_finished: image.is_finished,
            rays: device_stats::total_rays(&image.device_stats),
            commit_time: image.times.commit,
            upload_time: image.times.upload,
            trace_time: image.times.trace,
            develop_time: image.times.gbuffer + image.times.post,
            devices: image.device_stats,
        }
    }
}
