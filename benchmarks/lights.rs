//! Light sampling with 10,000 emitters: the light tree against sampling by power, ReSTIR against the light tree, and
//! the cost of moving the emitters.
//!
//! `cargo bench -p tandem-benchmarks --bench lights`

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_kernels::distribution::CDF_TOTAL;
use tandem_kernels::frame::Frame;
use tandem_kernels::light::LightKind;
use tandem_kernels::light::tree::{LEAF_FLAG, LightBounds, LightNode, WIDTH};
use tandem_kernels::math::luminance;
use tandem_renderer::{
    AovSet, Devices, FramePacing, FrameRequest, Hardware, InstructionSet, InteractiveSession, OfflineRender,
};
use tandem_tiles::{Snapshot, StopToken};
use tandem_world::{Device, World};

const SIZE: [u32; 2] = [320, 180];
const EMITTERS: usize = 10_000;
const TIME_BUDGET: Duration = Duration::from_secs(2);

type BenchResult<T> = Result<T, Box<dyn std::error::Error>>;

/// Small emissive quads of varied power and orientation, above a floor with spheres on it.
fn scene() -> BenchResult<World> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut uniform = |low: f32, high: f32| low + (high - low) * rng.f32();
    let materials = (0..16).map(|index| format!(r#""{index}": Emissive(radiance: ({0}, {0}, {0})),"#, 5 + 5 * index));
    let mut nodes = String::from("(shape: Quad(size: (60, 60))),");
    for _ in 0..400 {
        nodes += &format!(
            "(shape: Sphere(radius: 0.4), position: ({}, 0.4, {})),",
            uniform(-20.0, 20.0),
            uniform(-20.0, 20.0)
        );
    }
    let mut lights = String::new();
    let mut moving = String::new();
    for index in 0..EMITTERS {
        let [x, y, z] = [uniform(-25.0, 25.0), uniform(1.0, 3.0), uniform(-25.0, 25.0)];
        let tilt = uniform(90.0, 270.0);
        let yaw = uniform(0.0, 360.0);
        let material = index % 16;
        *(if index % 5 == 0 { &mut moving } else { &mut lights }) += &format!(
            r#"(shape: Quad(size: (0.05, 0.05)), material: "{material}", position: ({x}, {y}, {z}), rotation: ({tilt}, {yaw}, 0)),"#
        );
    }
    let text = format!(
        r#"Scene(camera: (position: (0, 0.95, 9), look_at: (0, -1, 4), fov: 40), materials: {{{}}},
        nodes: [{nodes} (name: "lamps", children: [{lights} (name: "moving", children: [{moving}])])])"#,
        materials.collect::<String>()
    );
    Ok(tandem_formats::parse(Path::new("lights.ron"), &text, &Default::default(), &mut Vec::new())?)
}

/// Treats the local lights as distant ones, which are sampled by power and skip the light tree.
fn with_power_sampling(snapshot: Arc<Snapshot>) -> BenchResult<Arc<Snapshot>> {
    let mut snapshot = Arc::into_inner(snapshot).ok_or("the snapshot is shared")?;
    let power = |source: LightKind| {
        if let LightKind::Triangle(triangle) = source {
            f64::from(triangle.area * luminance(triangle.radiance))
        } else {
            0.0
        }
    };
    let mut sums = vec![0.0];
    for light in snapshot.lights.all.iter() {
        sums.push(sums[sums.len() - 1] + power(light.0));
    }
    let cdf = sums.iter().map(|sum| (sum / sums[sums.len() - 1] * f64::from(CDF_TOTAL)) as u32);
    snapshot.lights.cdf = cdf.chain([CDF_TOTAL]).collect();
    // For MIS, a scattered ray that hits a light asks the tree for that light's probability, so the tree must go by
    // power too.
    let table = &mut snapshot.lights;
    let mut nodes = vec![LightNode::default(); table.nodes.len()];
    let mut node_powers = vec![0.0; table.nodes.len()];
    for (slot, &link) in table.children.iter().enumerate().rev() {
        let is_used = link < LEAF_FLAG || table.tree_slots.contains(&(slot as u32));
        let slot_power = link
            .checked_sub(LEAF_FLAG)
            .map_or_else(|| node_powers[link as usize], |light| power(table.all[light as usize].0) as f32);
        let cluster =
            LightBounds { power: slot_power * f32::from(is_used), radius: 1e5, spread: 1.0, ..LightBounds::default() };
        nodes[slot / WIDTH].set(slot % WIDTH, &cluster);
        node_powers[slot / WIDTH] += cluster.power;
    }
    table.nodes = nodes.into();
    Ok(Arc::new(snapshot))
}

fn cpu() -> BenchResult<Devices> {
    let threads = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    Ok(Hardware { threads, instructions: InstructionSet::detect(), ptx: "" }.open(Device::Cpu, Arc::new(|_| {}))?)
}

/// Renders one-sample frames while the camera and a fifth of the lights oscillate. Whenever they pass their rest
/// position, the frame is compared with a reference. Returns `MSE * time`, without and with ReSTIR.
fn measure_restir(world: &mut World) -> BenchResult<[f64; 2]> {
    const HALF_PERIODS: u32 = 12;
    const HALF_PERIOD_FRAMES: u32 = 16;
    let moving = world.node_named("moving").ok_or("no lamps")?;
    let rest_frame = Frame::new(world.view(SIZE).camera(), SIZE, 2, 0);
    let mut render = OfflineRender::new(cpu()?, &world.commit(), Frame { seed: 99, ..rest_frame })?;
    render.add_samples(&world.commit(), rest_frame.camera, 1024, &StopToken::default())?;
    let reference = render.radiance();
    let mut sessions = [InteractiveSession::new(cpu()?, None)?, InteractiveSession::new(cpu()?, None)?];
    let [mut errors, mut times, mut means] = [[0.0; 2]; 3];
    for frame_index in 1..=HALF_PERIODS * HALF_PERIOD_FRAMES {
        let shift = 0.15 * (std::f64::consts::PI * f64::from(frame_index) / f64::from(HALF_PERIOD_FRAMES)).sin();
        let [mut transform, _] = world.transforms(moving)?;
        transform.position.x = 2.0 * shift;
        world.set_transform(moving, transform)?;
        for (variant, effects) in [0, Frame::RESTIR].into_iter().enumerate() {
            let mut frame = Frame { effects, seed: 1000 * frame_index, ..rest_frame };
            frame.camera.position.z += shift as f32;
            let pacing = FramePacing {
                budget: None,
                samples: None,
                max_samples: 1,
                max_time: None,
                is_guided: false,
                is_interruptible: false,
            };
            let aovs = AovSet { radiance: true, ..AovSet::default() };
            let (commit_time, post) = Default::default();
            sessions[variant].submit(FrameRequest {
                number: 0,
                snapshot: world.commit(),
                commit_time,
                frame,
                post_settings: post,
                aovs,
                pacing,
                is_cut: false,
            });
            let image = sessions[variant].receive(Duration::MAX).ok_or("no frame")??;
            times[variant] +=
                1e3 * image.times.serial_time().as_secs_f64() / f64::from(HALF_PERIODS * HALF_PERIOD_FRAMES);
            if frame_index % HALF_PERIOD_FRAMES == 0 {
                let count = f64::from(HALF_PERIODS) * rest_frame.pixel_count() as f64;
                for (pixel, reference) in image.radiance.iter().zip(&reference) {
                    errors[variant] += f64::from(pixel[0] - reference[0]).powi(2) / count;
                    means[variant] += f64::from(pixel[0]) / count;
                }
            }
        }
    }
    for (variant, name) in ["a plain frame", "a resampled frame"].into_iter().enumerate() {
        println!("{name}: {:.1} ms, mean {:.4}, squared error {:.6}", times[variant], means[variant], errors[variant]);
    }
    Ok([0, 1].map(|variant| errors[variant] * times[variant]))
}

/// Renders for a fixed time, and prints the sample count and the mean. Returns the MSE, estimated from two seeds.
fn measure(name: &str, snapshot: &Arc<Snapshot>, world: &World) -> BenchResult<f64> {
    let render_with_seed = |seed| -> BenchResult<_> {
        let frame = Frame::new(world.view(SIZE).camera(), SIZE, 2, seed);
        let mut render = OfflineRender::new(cpu()?, snapshot, frame)?;
        let started = Instant::now();
        while started.elapsed() < TIME_BUDGET {
            render.add_samples(snapshot, frame.camera, 2, &StopToken::default())?;
        }
        Ok((Vec::from_iter(render.radiance().iter().map(|pixel| f64::from(pixel[0]))), render.samples()))
    };
    let (first, samples) = render_with_seed(1)?;
    let (second, _) = render_with_seed(2)?;
    let error = first.iter().zip(&second).map(|(a, b)| 0.5 * (a - b).powi(2)).sum::<f64>() / first.len() as f64;
    let mean = first.iter().sum::<f64>() / first.len() as f64;
    println!("{name}: {samples} samples, mean {mean:.4}, squared error {error:.6}");
    Ok(error)
}

fn main() -> BenchResult<()> {
    let mut world = scene()?;
    let with_tree = measure("by the tree", &world.commit(), &world)?;
    let snapshot = scene()?.commit();
    println!("{:.1} times less error", measure("by power", &with_power_sampling(snapshot)?, &world)? / with_tree);

    let [plain, resampled] = measure_restir(&mut world)?;
    println!("{:.1} times less error at equal time", plain / resampled);

    let lights = world.node_named("lamps").ok_or("no lamps")?;
    let mut fastest = Duration::MAX;
    for _ in 0..20 {
        let [mut transform, _] = world.transforms(lights)?;
        let started = Instant::now();
        transform.position.x += 0.1;
        world.set_transform(lights, transform)?;
        world.commit();
        fastest = fastest.min(started.elapsed());
    }
    println!("a commit after all have moved: {fastest:.1?}");
    Ok(())
}
