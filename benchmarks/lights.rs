//! The light tree beside choosing lights by their power, under 10,000 emitters; resampling beside the tree; and what
//! moving them costs:
//! `cargo bench -p tandem-benchmarks --bench lights`.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_kernels::distribution::TOTAL;
use tandem_kernels::frame::Frame;
use tandem_kernels::light::Source;
use tandem_kernels::light::tree::{Cluster, LIGHT, LightNode, WIDTH};
use tandem_kernels::math::luminance;
use tandem_renderer::{Devices, Exposure, Hardware, InstructionSet, Layers, Pace, Painter, Request};
use tandem_tiles::{Snapshot, Stop};
use tandem_world::{Device, World};

const SIZE: [u32; 2] = [320, 180];
const EMITTERS: usize = 10_000;
const TIME: Duration = Duration::from_secs(2);

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Small glowing squares of many strengths, at all angles, over a floor with balls on it.
fn scene() -> Outcome<World> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut between = |low: f32, high: f32| low + (high - low) * random.f32();
    let materials = (0..16).map(|index| format!(r#""{index}": Emissive(radiance: ({0}, {0}, {0})),"#, 5 + 5 * index));
    let mut nodes = String::from("(shape: Quad(size: (60, 60))),");
    for _ in 0..400 {
        nodes += &format!(
            "(shape: Sphere(radius: 0.4), position: ({}, 0.4, {})),",
            between(-20.0, 20.0),
            between(-20.0, 20.0)
        );
    }
    let (mut lamps, mut moving) = (String::new(), String::new());
    for index in 0..EMITTERS {
        let [x, y, z] = [between(-25.0, 25.0), between(1.0, 3.0), between(-25.0, 25.0)];
        let (tilt, turn, material) = (between(90.0, 270.0), between(0.0, 360.0), index % 16);
        *(if index % 5 == 0 { &mut moving } else { &mut lamps }) += &format!(
            r#"(shape: Quad(size: (0.05, 0.05)), material: "{material}", position: ({x}, {y}, {z}), rotation: ({tilt}, {turn}, 0)),"#
        );
    }
    let text = format!(
        r#"Scene(camera: (position: (0, 0.95, 9), look_at: (0, -1, 4), fov: 40), materials: {{{}}},
        nodes: [{nodes} (name: "lamps", children: [{lamps} (name: "moving", children: [{moving}])])])"#,
        materials.collect::<String>()
    );
    Ok(World::parse(Path::new("lights.ron"), &text, &mut Vec::new())?)
}

/// Lists the near lights with the distant ones, which are chosen by their power and pay for no tree.
fn by_power(snapshot: Arc<Snapshot>) -> Outcome<Arc<Snapshot>> {
    let mut snapshot = Arc::into_inner(snapshot).ok_or("the snapshot is shared")?;
    let power = |source: Source| {
        if let Source::Triangle(it) = source { f64::from(it.area * luminance(it.radiance)) } else { 0.0 }
    };
    let mut sums = vec![0.0];
    snapshot.lights.all.iter().for_each(|light| sums.push(sums[sums.len() - 1] + power(light.0)));
    let totals = sums.iter().map(|sum| (sum / sums[sums.len() - 1] * f64::from(TOTAL)) as u32);
    snapshot.lights.totals = totals.chain([TOTAL]).collect();
    // A scattered ray that hits a light asks the tree how likely that light was, so the tree has to go by power too.
    let table = &mut snapshot.lights;
    let (mut nodes, mut totals) = (vec![LightNode::default(); table.nodes.len()], vec![0.0; table.nodes.len()]);
    for (place, &link) in table.links.iter().enumerate().rev() {
        let is_used = link < LIGHT || table.places.contains(&(place as u32));
        let own = link
            .checked_sub(LIGHT)
            .map_or_else(|| totals[link as usize], |light| power(table.all[light as usize].0) as f32);
        let cluster = Cluster { power: own * f32::from(is_used), radius: 1e5, spread: 1.0, ..Cluster::default() };
        nodes[place / WIDTH].set(place % WIDTH, &cluster);
        totals[place / WIDTH] += cluster.power;
    }
    table.nodes = nodes.into();
    Ok(Arc::new(snapshot))
}

fn cpu() -> Outcome<Devices> {
    let threads = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    Ok(Hardware { threads, instructions: InstructionSet::detect(), ptx: "" }.open(Device::Cpu, Arc::new(|_| {}))?)
}

/// Frames of one sample, while the camera and a fifth of the lamps swing to and fro. Each time that they pass the
/// middle, the frame is held against the truth. Gives the squared error times the time, for plain and resampled frames.
fn swing(world: &mut World) -> Outcome<[f64; 2]> {
    const SWINGS: u32 = 12;
    const HALF_SWING: u32 = 16;
    let (moving, home) =
        (world.node_named("moving").ok_or("no lamps")?, Frame::new(world.view(SIZE).camera(), SIZE, 2, 0));
    let mut exposure = Exposure::new(cpu()?, &world.commit(), Frame { seed: 99, ..home })?;
    exposure.add_samples(&world.commit(), home.camera, 1024, &Stop::default())?;
    let (truth, mut painters) = (exposure.radiance(), [Painter::new(cpu()?)?, Painter::new(cpu()?)?]);
    let [mut errors, mut times, mut means] = [[0.0; 2]; 3];
    for number in 1..=SWINGS * HALF_SWING {
        let shift = 0.15 * (std::f64::consts::PI * f64::from(number) / f64::from(HALF_SWING)).sin();
        let [mut placement, _] = world.placements(moving)?;
        placement.position.x = 2.0 * shift;
        world.set_placement(moving, placement)?;
        for (way, effects) in [0, Frame::RESAMPLING].into_iter().enumerate() {
            let mut frame = Frame { effects, seed: 1000 * number, ..home };
            frame.camera.position.z += shift as f32;
            let pace = Pace { budget: None, samples: None, most_samples: 1, most_time: None, is_guided: false };
            let (layers, (commit_time, treatment)) =
                (Layers { radiance: true, ..Layers::default() }, Default::default());
            painters[way].start(Request {
                number: 0,
                snapshot: world.commit(),
                commit_time,
                frame,
                treatment,
                layers,
                pace,
                is_cut: false,
            });
            let picture = painters[way].collect(Duration::MAX).ok_or("no frame")??;
            times[way] += 1e3 * picture.times.busy().as_secs_f64() / f64::from(SWINGS * HALF_SWING);
            for (seen, truth) in picture.radiance.iter().zip(&truth).filter(|_| number % HALF_SWING == 0) {
                let count = f64::from(SWINGS) * home.pixel_count() as f64;
                errors[way] += f64::from(seen[0] - truth[0]).powi(2) / count;
                means[way] += f64::from(seen[0]) / count;
            }
        }
    }
    for (way, name) in ["a plain frame", "a resampled frame"].into_iter().enumerate() {
        println!("{name}: {:.1} ms, mean {:.4}, squared error {:.6}", times[way], means[way], errors[way]);
    }
    Ok([0, 1].map(|way| errors[way] * times[way]))
}

/// Prints the samples that fit the time and the mean; gives the mean squared error, from two seeds.
fn measure(name: &str, snapshot: &Arc<Snapshot>, world: &World) -> Outcome<f64> {
    let draw = |seed| -> Outcome<_> {
        let frame = Frame::new(world.view(SIZE).camera(), SIZE, 2, seed);
        let mut exposure = Exposure::new(cpu()?, snapshot, frame)?;
        let started = Instant::now();
        while started.elapsed() < TIME {
            exposure.add_samples(snapshot, frame.camera, 2, &Stop::default())?;
        }
        Ok((Vec::from_iter(exposure.radiance().iter().map(|pixel| f64::from(pixel[0]))), exposure.samples()))
    };
    let ((first, samples), (second, _)) = (draw(1)?, draw(2)?);
    let error = first.iter().zip(&second).map(|(a, b)| 0.5 * (a - b).powi(2)).sum::<f64>() / first.len() as f64;
    let mean = first.iter().sum::<f64>() / first.len() as f64;
    println!("{name}: {samples} samples, mean {mean:.4}, squared error {error:.6}");
    Ok(error)
}

fn main() -> Outcome<()> {
    let mut world = scene()?;
    let with_tree = measure("by the tree", &world.commit(), &world)?;
    let snapshot = scene()?.commit();
    println!("{:.1} times less error", measure("by power", &by_power(snapshot)?, &world)? / with_tree);

    let [plain, resampled] = swing(&mut world)?;
    println!("{:.1} times less error at equal time", plain / resampled);

    let (lamps, mut quickest) = (world.node_named("lamps").ok_or("no lamps")?, Duration::MAX);
    for _ in 0..20 {
        let ([mut placement, _], started) = (world.placements(lamps)?, Instant::now());
        placement.position.x += 0.1;
        world.set_placement(lamps, placement)?;
        world.commit();
        quickest = quickest.min(started.elapsed());
    }
    println!("a commit after all have moved: {quickest:.1?}");
    Ok(())
}
