//! Times scene updates: tandem's side of `benchmarks/updates`, which defines the protocol.

use std::path::Path;
use std::time::Instant;
use tandem::{Mesh, Node, Scene, Transform};

const POSES: usize = 8;
const FRAMES: usize = 64;

type BenchResult<T> = Result<T, Box<dyn std::error::Error>>;

fn read<T, const N: usize>(folder: &Path, name: &str, decode: fn([u8; 4]) -> T) -> BenchResult<Vec<[T; N]>> {
    let bytes = std::fs::read(folder.join(name))?;
    Ok(bytes.as_chunks().0.as_chunks().0.iter().map(|row| row.map(decode)).collect())
}

/// With `--overlap`, each frame's scene is held until the next is ready, as it would be by a renderer that is tracing
/// it. Embree has no such mode.
fn median_frame_time(
    scene: &mut Scene,
    mut edit: impl FnMut(&mut Scene, usize) -> tandem::Result<()>,
) -> BenchResult<f64> {
    let mut times = Vec::new();
    let mut _in_flight = None;
    let overlaps = std::env::args().any(|argument| argument == "--overlap");
    for frame in 0..FRAMES {
        let started = Instant::now();
        edit(scene, frame % POSES)?;
        let caster = scene.ray_caster();
        _in_flight = overlaps.then_some(caster);
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[FRAMES / 2].as_secs_f64())
}

fn time_instances(folder: &Path) -> BenchResult<f64> {
    let positions = read(folder, "instances.positions", f32::from_le_bytes)?;
    let triangles = read(folder, "instances.triangles", u32::from_le_bytes)?;
    let columns = read(folder, "instances.transforms", f32::from_le_bytes)?;
    let poses: Vec<_> = columns.as_chunks().0.chunks(columns.len() / 4 / POSES).collect();
    let mut scene = Scene::new();
    let mesh = scene.add_mesh(Mesh::new(&positions, &triangles))?;
    let nodes = poses[0].iter().map(|_| scene.add_node(Node::mesh(mesh))).collect::<Result<Vec<_>, _>>()?;
    median_frame_time(&mut scene, |scene, pose| {
        for (&node, &matrix) in nodes.iter().zip(poses[pose]) {
            scene.set_transform(node, Transform::from_matrix(matrix))?;
        }
        Ok(())
    })
}

fn time_mesh(folder: &Path, name: &str) -> BenchResult<f64> {
    let positions = read(folder, &format!("{name}.positions"), f32::from_le_bytes)?;
    let triangles = read(folder, &format!("{name}.triangles"), u32::from_le_bytes)?;
    let poses: Vec<_> = positions.chunks(positions.len() / POSES).collect();
    let mut scene = Scene::new();
    let mesh = scene.add_mesh(Mesh::new(poses[0], &triangles))?;
    scene.add_node(Node::mesh(mesh))?;
    median_frame_time(&mut scene, |scene, pose| match name {
        "refit" => scene.set_vertices(mesh, poses[pose], None),
        _ => scene.set_mesh(mesh, Mesh::new(poses[pose], &triangles)),
    })
}

fn main() -> BenchResult<()> {
    let [_, folder, threads, ..] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: updates FOLDER THREADS [--overlap]".into());
    };
    rayon::ThreadPoolBuilder::new().num_threads(threads.parse()?).build_global()?;
    let folder = Path::new(folder);
    let [instances, refit, rebuild] =
        [time_instances(folder)?, time_mesh(folder, "refit")?, time_mesh(folder, "rebuild")?];
    println!(r#"{{"instances": {instances}, "refit": {refit}, "rebuild": {rebuild}}}"#);
    Ok(())
}
