use std::time::Duration;
use tandem_renderer::DisplayImage;

/// What one frame drew, and how long its stages took.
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
    /// Counts the frames that the renderer was asked for, from 1, so it tells which one this is.
    pub frame: u64,
    /// The width and height at which it was drawn.
    pub size: [u32; 2],
    /// The samples that every pixel has by now, at that size: 0 while a still view is first redrawn at full size.
    pub samples: u32,
    /// Whether the picture has reached [`Frame::max_samples`](crate::Frame::max_samples).
    pub is_finished: bool,
    /// Traced for this frame, shadow rays included.
    pub rays: u64,
    /// Bringing the trees and lights up to date, on the caller's time.
    pub commit_time: Duration,
    /// Handing the changes to the devices.
    pub upload_time: Duration,
    /// Tracing.
    pub trace_time: Duration,
    /// Denoising, with the rays that guide it, and tone mapping.
    pub develop_time: Duration,
    /// Every device that was opened, GPUs first.
    pub devices: Vec<DeviceStats>,
}

/// One device's share of a frame. See [`Stats`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceStats {
    /// `cpu`, or `cuda:N`.
    pub name: String,
    /// Of 16 by 16 pixels.
    pub tiles: u64,
    /// Shadow rays included.
    pub rays: u64,
}

impl Stats {
    pub(crate) fn from_image(image: DisplayImage) -> Self {
        Self {
            frame: image.number,
            size: image.size,
            samples: image.samples,
            is_finished: image.is_finished,
            rays: image.device_stats.iter().map(|device| device.rays).sum(),
            commit_time: image.times.commit,
            upload_time: image.times.upload,
            trace_time: image.times.trace,
            develop_time: image.times.gbuffer + image.times.post,
            devices: image
                .device_stats
                .into_iter()
                .map(|tandem_renderer::DeviceStats { name, tiles, rays }| DeviceStats { name, tiles, rays })
                .collect(),
        }
    }
}
