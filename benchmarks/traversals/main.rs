//! Compares traversal algorithms on one thread, with the same rays: `cargo bench -p tandem-benchmarks --bench
//! traversals -- SCENE [N]`.
//!
//! The scene's meshes are merged into one, and each triangle is subdivided into four, N times. A relative path is taken
//! from the project's root.

mod binary;
mod octree;
mod streams;
mod workload;

use binary::BinaryTree;
use octree::Octree;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use streams::Streams;
use tandem_bvh::wide::{PACKET_SIZE, Portable, SceneBvh, Simd, SingleMesh, Triangle4, WideBvh, may_be_coherent};
use tandem_bvh::{Hit, Ray, Traversal, TriangleVertices};
use tandem_tiles::MeshData;

const DEPTHS: usize = 5;
const PASSES: usize = 3;
/// About as many rays as the renderer traces in one batch.
const BATCH_SIZE: usize = 192;

type Method<'a> = (&'static str, &'a dyn Fn(&[Ray], &mut [Option<Hit>]));

fn build(triangles: &[TriangleVertices]) -> WideBvh<Triangle4> {
    let mut bvh = WideBvh::default();
    bvh.build_sbvh(triangles.len() as u32, |index: u32| {
        triangles[index as usize].map(|[x, y, z]| [x, y, z, 0.0].into())
    });
    bvh
}

/// Calls `trace` on `size` rays at a time, compiled for the instruction set.
#[inline(always)]
fn in_chunks(
    simd: impl Simd,
    size: usize,
    mut trace: impl FnMut(&[Ray], &mut [Option<Hit>]),
    rays: &[Ray],
    hits: &mut [Option<Hit>],
) {
    for (rays, hits) in rays.chunks(size).zip(hits.chunks_mut(size)) {
        simd.run(
            #[inline(always)]
            || trace(rays, hits),
        );
    }
}

fn compare(simd: impl Simd, triangles: &[TriangleVertices], mut rays: Vec<Ray>) {
    let mut mesh = MeshData::default();
    *mesh.bvh.edit() = build(triangles);
    let meshes = [Arc::new(mesh)];
    let bvh = meshes[0].bvh.wide();
    let scene_bvh = SceneBvh { tlas: &WideBvh::build_tlas(&[bvh.bounds()]), blases: &meshes, simd };
    let binary = BinaryTree::new(bvh);
    let octree = Octree::new(triangles, bvh.bounds());
    let (_, nodes, leaves) = bvh.parts();
    println!("{} triangles, in a tree of {} MB", triangles.len(), (size_of_val(nodes) + size_of_val(leaves)) >> 20);

    let single = |rays: &[Ray], hits: &mut [Option<Hit>]| {
        simd.run(
            #[inline(always)]
            || {
                for (ray, hit) in rays.iter().zip(hits) {
                    *hit = scene_bvh.trace::<false>(ray, &SingleMesh)
                }
            },
        )
    };
    let streams = |size, rays: &[Ray], hits: &mut [Option<Hit>]| {
        let mut streams = Streams::default();
        in_chunks(
            simd,
            size,
            #[inline(always)]
            |rays, hits| streams.trace(simd, bvh, rays, hits),
            rays,
            hits,
        );
    };
    let packets = |rays: &[Ray], hits: &mut [Option<Hit>]| {
        for (rays, hits) in rays.chunks(PACKET_SIZE).zip(hits.chunks_mut(PACKET_SIZE)) {
            hits.fill(None);
            let is_traced = may_be_coherent(rays.len(), &rays[0], &rays[rays.len() - 1])
                && simd.run(
                    #[inline(always)]
                    || scene_bvh.trace_packet::<false, _>(|index| rays[index], |_| SingleMesh, hits),
                );
            if !is_traced {
                single(rays, hits);
            }
        }
    };
    let methods: [Method; _] = [
        ("Binary, single rays", &|rays, hits| {
            in_chunks(
                simd,
                BATCH_SIZE,
                #[inline(always)]
                |rays, hits| binary.trace(simd, rays, hits),
                rays,
                hits,
            )
        }),
        ("Packets of 64, else single rays", &packets),
        ("8 wide, single rays", &single),
        ("Streams of 1,024", &|rays, hits| streams(1 << 10, rays, hits)),
        ("Streams of 65,536", &|rays, hits| streams(1 << 16, rays, hits)),
        ("Octree of streams, all rays at once", &|rays, hits| {
            simd.run(
                #[inline(always)]
                || octree.trace(simd, rays, hits),
            )
        }),
        ("Interleaved", &|rays, hits| {
            in_chunks(
                simd,
                BATCH_SIZE,
                #[inline(always)]
                |rays, hits| scene_bvh.trace_interleaved::<false, _>(|index| rays[index], |_| SingleMesh, hits),
                rays,
                hits,
            )
        }),
    ];

    let mut by_depth = [methods.map(|_| 0.0f64); DEPTHS];
    for rates in &mut by_depth {
        let mut reference = vec![None; rays.len()];
        single(&rays, &mut reference);
        for (row, (name, trace)) in (0..PASSES).flat_map(|_| methods.iter().enumerate()) {
            let mut hits = vec![None; rays.len()];
            let started = Instant::now();
            trace(&rays, &mut hits);
            rates[row] = rates[row].max(1e-6 * rays.len() as f64 / started.elapsed().as_secs_f64());
            let distance = |hit: &Option<Hit>| hit.map_or(0.0, |hit| hit.t);
            let differ =
                |&(a, b): &(&Option<Hit>, &Option<Hit>)| (distance(a) - distance(b)).abs() > 1e-4 * distance(b);
            assert!(
                hits.iter().zip(&reference).filter(differ).count() <= rays.len() / 10_000,
                "{name} finds other hits"
            );
        }
        rays = workload::bounce(triangles, &rays, &reference);
    }
    println!("| Millions of rays a second, at depth | 0 | 1 | 2 | 3 | 4 |\n|---|--:|--:|--:|--:|--:|");
    for (row, (name, _)) in methods.iter().enumerate() {
        println!("| {name} | {} |", by_depth.map(|rates| format!("{:.2}", rates[row])).join(" | "));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let scene = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(arguments.next().ok_or("name a scene")?);
    let (triangles, rays) =
        workload::load(&scene, [1024, 576], arguments.next().map_or(Ok(0), |subdivisions| subdivisions.parse())?)?;
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = tandem_bvh::wide::Avx2::detect() {
        compare(simd, &triangles, rays);
        return Ok(());
    }
    compare(Portable, &triangles, rays);
    Ok(())
}
