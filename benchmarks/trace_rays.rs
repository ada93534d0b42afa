//! Benchmarks BVH traversal on one thread, using the internal crates: `trace_rays FOLDER NAME...`.
//!
//! All files hold little-endian `f32`:
//! - `FOLDER/scene.triangles`: 9 values per triangle.
//! - `FOLDER/NAME.rays`: 8 values per ray (origin, 0, direction, max distance), for a multiple of 64 rays.
//! - `FOLDER/NAME.hits` (output): each ray's hit distance, or infinity. If `NAME` starts with `shadow`, an occluded ray
//!   gives 0.
//!
//! Timings are printed as JSON, in seconds.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use tandem_bvh::Ray;
use tandem_bvh::wide::{PACKET_SIZE, Portable, SceneBvh, Simd, SingleMesh, WideBvh, may_be_coherent};
use tandem_intrinsics::prefetch;
use tandem_kernels::math::splat;
use tandem_kernels::scene::{Triangle, Vertex};
use tandem_tiles::{IndexedTriangles, MeshData};

const PASSES: usize = 4;
/// About as many rays as the renderer has in flight at once.
const BATCH: usize = 192;

type BenchResult<T> = Result<T, Box<dyn std::error::Error>>;

fn read<const N: usize>(path: &Path) -> BenchResult<Vec<[f32; N]>> {
    let bytes = std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(bytes.as_chunks().0.as_chunks().0.iter().map(|row| row.map(f32::from_le_bytes)).collect())
}

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// Traces as the renderer does: packets for camera rays and their shadow rays if they are coherent, and interleaved
/// traversal otherwise.
fn trace<const ANY: bool, S: Simd>(
    bvh: &SceneBvh<Arc<MeshData>, S>,
    rays: &[Ray],
    is_primary: bool,
    distances: &mut [f32],
) {
    let size = if is_primary { PACKET_SIZE } else { BATCH };
    let mut hits = [None; BATCH];
    for (rays, out) in rays.chunks(size).zip(distances.chunks_mut(size)) {
        let hits = &mut hits[..rays.len()];
        hits.fill(None);
        // The renderer's rays are in the cache, since it has just made them.
        for line in (0..size_of_val(rays)).step_by(64) {
            prefetch(rays.as_ptr_range().end.wrapping_byte_add(line));
        }
        let is_traced = is_primary
            && may_be_coherent(rays.len(), &rays[0], &rays[rays.len() - 1])
            && bvh.simd.run(
                #[inline(always)]
                || bvh.trace_packet::<ANY, _>(|index| rays[index], |_| SingleMesh, hits),
            );
        if !is_traced {
            bvh.simd.run(
                #[inline(always)]
                || bvh.trace_interleaved::<ANY, _>(|index| rays[index], |_| SingleMesh, hits),
            );
        }
        for (out, hit) in out.iter_mut().zip(hits) {
            *out = hit.map_or(f32::INFINITY, |hit| if ANY { 0.0 } else { hit.t });
        }
    }
}

fn time_rays(simd: impl Simd, mesh: Arc<MeshData>, folder: &Path, names: &[String]) -> BenchResult<()> {
    let bvh = SceneBvh { tlas: &WideBvh::build_tlas(&[mesh.bvh.wide().bounds()]), blases: &[mesh], simd };
    for name in names {
        let ray = |[x, y, z, _, a, b, c, t_max]: [f32; 8]| Ray { origin: [x, y, z], direction: [a, b, c], t_max };
        let rays: Vec<_> = read(&folder.join(format!("{name}.rays")))?.into_iter().map(ray).collect();
        let mut distances = vec![0.0; rays.len()];
        let trace = if name.starts_with("shadow") { trace::<true, _> } else { trace::<false, _> };
        let is_primary = matches!(name.as_str(), "camera" | "shadow");
        let best = (0..PASSES)
            .map(|_| seconds(|| trace(&bvh, &rays, is_primary, &mut distances)))
            .fold(f64::INFINITY, f64::min);
        std::fs::write(
            folder.join(format!("{name}.hits")),
            Vec::from_iter(distances.into_iter().flat_map(f32::to_le_bytes)),
        )?;
        print!(r#", "{name}": {best}"#);
    }
    println!("}}");
    Ok(())
}

fn main() -> BenchResult<()> {
    let [_, folder, names @ ..] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: trace_rays FOLDER NAME...".into());
    };
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let vertex = |position: [f32; 3]| Vertex { position: position.into(), normal: splat(0.0), uv: [0.0; 2] };
    let vertices: Vec<_> = read(&Path::new(folder).join("scene.triangles"))?.into_iter().map(vertex).collect();
    let count = vertices.len() as u32 / 3;
    let triangles: Vec<_> =
        (0..count).map(|at| Triangle { vertices: [3 * at, 3 * at + 1, 3 * at + 2], material: 0 }).collect();
    let soup = IndexedTriangles(&triangles, &vertices);
    let mut quick = WideBvh::default();
    let mut best = MeshData::default();
    let quick_build = seconds(|| _ = quick.build(count, soup));
    let build = seconds(|| _ = best.bvh.edit().build_sbvh(count, soup));
    print!(r#"{{"quick_build": {quick_build}, "build": {build}"#);

    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = tandem_bvh::wide::Avx512::detect() {
        return time_rays(simd, Arc::new(best), folder.as_ref(), names);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = tandem_bvh::wide::Avx2::detect() {
        return time_rays(simd, Arc::new(best), folder.as_ref(), names);
    }
    time_rays(Portable, Arc::new(best), folder.as_ref(), names)
}
