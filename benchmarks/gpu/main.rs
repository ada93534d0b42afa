//! Times traversal on a GPU: `gpu_rays SCENE FOLDER WIDTH HEIGHT [BASELINE_PTX]`. `ci/gpu-check` runs it.
//!
//! The scene's meshes are made one. For the camera's rays and four diffuse bounces it prints a line of JSON for each way
//! to trace them, and it leaves the triangles, the rays and the CPU's hits in the folder, as `trace_rays` has them.

#[path = "../traversals/binary.rs"]
#[expect(dead_code, reason = "only its tree is used here")]
mod binary;
mod kernels;
#[path = "../traversals/workload.rs"]
mod workload;

use kernels::{Baselines, Bench, Ours};
use rayon::prelude::*;
use std::path::Path;
use tandem_bvh::wide::{Alone, Portable, WideBvh};
use tandem_gpu_tracer::Card;

const DEPTHS: usize = 5;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

fn write(path: &Path, floats: impl Iterator<Item = f32>) -> Outcome<()> {
    Ok(std::fs::write(path, Vec::from_iter(floats.flat_map(f32::to_le_bytes)))?)
}

fn main() -> Outcome<()> {
    let [_, scene, folder, width, height, baseline @ ..] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: gpu_rays SCENE FOLDER WIDTH HEIGHT [BASELINE_PTX]".into());
    };
    let (folder, size) = (Path::new(folder), [width.parse()?, height.parse()?]);
    let (triangles, mut rays) = workload::load(scene.as_ref(), size, 0)?;
    write(&folder.join("scene.triangles"), triangles.iter().flatten().flatten().copied())?;
    let (count, mut wide) = (triangles.len() as u32, WideBvh::default());
    let soup = |index: u32| triangles[index as usize].map(|[x, y, z]| [x, y, z, 0.0].into());
    wide.build_best(count, soup);

    let bench = Bench::new(&Card::all()?[0], &WideBvh::build_compressed(count, soup))?;
    let ours = Ours::new(&bench, wide.bounds())?;
    let baselines = baseline.first().map(|ptx| Baselines::new(&std::fs::read_to_string(ptx)?, &wide)).transpose()?;
    for depth in 0..DEPTHS {
        let hits: Vec<_> = rays.par_iter().map(|ray| wide.trace::<false>(Portable, ray, 0, &Alone)).collect();
        let truth: Vec<_> = hits.iter().map(|hit| hit.map_or(f32::INFINITY, |hit| hit.t)).collect();
        let padded = |ray: &tandem_bvh::Ray| [ray.origin, ray.direction].map(|[x, y, z]| [x, y, z, ray.far]);
        let records: Vec<_> = rays.iter().map(padded).collect();
        write(&folder.join(format!("{depth}.rays")), records.iter().flatten().flatten().copied())?;
        write(&folder.join(format!("{depth}.hits")), truth.iter().copied())?;

        let mut timed = vec![("tandem", ours.time(&bench, &rays)?)];
        if let Some(baselines) = &baselines {
            timed.extend(baselines.time(&bench, &records)?);
        }
        for (name, (seconds, distances)) in timed {
            let agrees = |&(found, truth): &(&f32, &f32)| found == truth || (found / truth - 1.0).abs() < 1e-3;
            let (rays, differing) = (rays.len(), rays.len() - distances.iter().zip(&truth).filter(agrees).count());
            println!(
                r#"{{"name": "{name}", "depth": {depth}, "rays": {rays}, "seconds": {seconds}, "differing": {differing}}}"#
            );
        }
        rays = workload::bounce(&triangles, &rays, &hits);
    }
    Ok(())
}
