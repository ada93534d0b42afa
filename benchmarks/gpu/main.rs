//! Times traversal on a GPU: `gpu_rays SCENE FOLDER WIDTH HEIGHT [BASELINE_PTX]`. `ci/gpu-check` runs it.
//!
//! The scene's meshes are merged into one. For camera rays and four diffuse bounces, it prints a line of JSON per
//! kernel. It also writes the triangles, the rays and the CPU's hits to the folder, in the format of `trace_rays`.

#[path = "../traversals/binary.rs"]
#[expect(dead_code, reason = "only its tree is used here")]
mod binary;
mod kernels;
#[path = "../traversals/workload.rs"]
mod workload;

use kernels::{Baselines, Harness, TandemKernel};
use rayon::prelude::*;
use std::path::Path;
use tandem_bvh::wide::{Portable, SingleMesh, WideBvh};
use tandem_gpu_tracer::GpuInfo;
use tandem_tiles::GpuApi;

const DEPTHS: usize = 5;

type BenchResult<T> = Result<T, Box<dyn std::error::Error>>;

fn write(path: &Path, floats: impl Iterator<Item = f32>) -> BenchResult<()> {
    Ok(std::fs::write(path, Vec::from_iter(floats.flat_map(f32::to_le_bytes)))?)
}

fn main() -> BenchResult<()> {
    let [_, scene, folder, width, height, baseline @ ..] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: gpu_rays SCENE FOLDER WIDTH HEIGHT [BASELINE_PTX]".into());
    };
    let folder = Path::new(folder);
    let size = [width.parse()?, height.parse()?];
    let (triangles, mut rays) = workload::load(scene.as_ref(), size, 0)?;
    write(&folder.join("scene.triangles"), triangles.iter().flatten().flatten().copied())?;
    let count = triangles.len() as u32;
    let mut wide = WideBvh::default();
    let soup = |index: u32| triangles[index as usize].map(|[x, y, z]| [x, y, z, 0.0].into());
    wide.build_sbvh(count, soup);

    let harness = Harness::new(&GpuInfo::enumerate(GpuApi::Cuda)?[0], &WideBvh::build_compressed(count, soup))?;
    let tandem_kernel = TandemKernel::new(&harness, wide.bounds())?;
    let baselines = baseline.first().map(|ptx| Baselines::new(&std::fs::read_to_string(ptx)?, &wide)).transpose()?;
    for depth in 0..DEPTHS {
        let hits: Vec<_> = rays.par_iter().map(|ray| wide.trace::<false>(Portable, ray, 0, &SingleMesh)).collect();
        let reference: Vec<_> = hits.iter().map(|hit| hit.map_or(f32::INFINITY, |hit| hit.t)).collect();
        let padded = |ray: &tandem_bvh::Ray| [ray.origin, ray.direction].map(|[x, y, z]| [x, y, z, ray.t_max]);
        let records: Vec<_> = rays.iter().map(padded).collect();
        write(&folder.join(format!("{depth}.rays")), records.iter().flatten().flatten().copied())?;
        write(&folder.join(format!("{depth}.hits")), reference.iter().copied())?;

        let mut timings = vec![("tandem", tandem_kernel.time(&harness, &rays)?)];
        if let Some(baselines) = &baselines {
            timings.extend(baselines.time(&harness, &records)?);
        }
        for (name, (seconds, distances)) in timings {
            let agrees =
                |&(found, reference): &(&f32, &f32)| found == reference || (found / reference - 1.0).abs() < 1e-3;
            let rays = rays.len();
            let differing = rays - distances.iter().zip(&reference).filter(agrees).count();
            println!(
                r#"{{"name": "{name}", "depth": {depth}, "rays": {rays}, "seconds": {seconds}, "differing": {differing}}}"#
            );
        }
        rays = workload::bounce(&triangles, &rays, &hits);
    }
    Ok(())
}
