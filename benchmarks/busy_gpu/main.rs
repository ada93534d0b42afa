//! How busy the host keeps a GPU during a denoised EXR sequence. The GPU is a fake, 100 times as fast as this CPU.
//!
//! `cargo bench -p tandem-benchmarks --bench busy_gpu -- SCENE [SPP [HEIGHT]]`
//!
//! The frames go through the same steps as with `tandem --frames`. The first is left out, since nothing can overlap its
//! preparation.

mod fake_gpu;

use fake_gpu::FakeGpu;
use std::io::Cursor;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};
use tandem_formats::picture::exr::{self, Channel};
use tandem_renderer::{
    AovSet, DeviceChoice, Hardware, InstructionSet, OfflineOptions, OfflineSession, Outputs, Shot, UnfinishedImage,
};
use tandem_world::settings::Settings;

const FRAMES: u32 = 9;
const FPS: f64 = 24.0;

type BenchResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Returns the time that it took.
fn encode(images: mpsc::Receiver<UnfinishedImage>, size: [u32; 2]) -> BenchResult<Duration> {
    let mut time = Duration::ZERO;
    for image in images {
        let started = Instant::now();
        let radiance = image.finish()?.radiance;
        exr::write(Channel::vec3("", exr::RGB, &radiance).into(), size, None, &mut Cursor::new(Vec::new()))?;
        time += started.elapsed();
    }
    Ok(time)
}

fn main() -> BenchResult<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let scene = arguments.first().ok_or("usage: busy_gpu SCENE [SPP [HEIGHT]]")?;
    let spp = arguments.get(1).map_or(Ok(64), |text| text.parse())?;
    let height = arguments.get(2).map_or(Ok(1080), |text| text.parse())?;
    let size = [height * 16 / 9, height];
    let mut world = tandem_formats::load(Path::new(scene), &Default::default(), &mut Vec::new())?;

    let hardware =
        Hardware { threads: thread::available_parallelism()?, instructions: InstructionSet::detect(), ptx: "" };
    let mut devices = hardware.open(DeviceChoice { kind: None, gpus: Vec::new() }, Arc::new(|_| {}))?;
    let gpu = FakeGpu::calibrated(&hardware, &mut world)?;
    let clock = gpu.clock();
    devices.add(Box::new(gpu));
    devices.committer.has_gpu = true;
    let settings = Settings {
        size: Some(size),
        spp: Some(spp),
        denoise: Some(true),
        outlier_rejection: Some(true),
        ..world.settings.clone()
    };
    let outputs = Outputs { display: false, aovs: AovSet { radiance: true, ..AovSet::default() } };
    let mut session =
        OfflineSession::new(devices, &mut world, OfflineOptions { settings, outputs, ..Default::default() })?;
    session.may_defer_post_processing = true;

    let (sender, receiver) = mpsc::sync_channel(0);
    let writer = thread::spawn(move || encode(receiver, size));
    let mut started = Instant::now();
    for number in 0..FRAMES {
        let time_of = |number: u32| f64::from(number) / FPS;
        let state =
            session.begin(&mut world, Shot { number, time: time_of(number), next_time: Some(time_of(number + 1)) })?;
        let image = session.render(&mut world, state, None, &|_| {})?.image.ok_or("it has no samples")?;
        sender.send(image).map_err(|_| "the writer has failed")?;
        if number == 0 {
            clock.reset();
            started = Instant::now();
        }
    }
    let elapsed = started.elapsed();
    drop(sender);
    let encoding = writer.join().map_err(|_| "the writer has panicked")?? / FRAMES;

    let per_frame = |time: Duration| (time / (FRAMES - 1)).as_millis();
    let busy = clock.busy_time();
    println!("the GPU is busy for {:.1}% of the time", 100.0 * busy.div_duration_f64(elapsed));
    println!("a frame takes {} ms, of which the GPU works {} ms", per_frame(elapsed), per_frame(busy));
    println!("meanwhile, finishing and encoding the one before takes {} ms", encoding.as_millis());
    Ok(())
}
