//! Finds what camera paths see first, on the host. Glass of any kind counts, and a volume does not.

use crate::InstructionSet;
#[cfg(target_arch = "x86_64")]
use tandem_bvh::wide::Avx2;
use tandem_bvh::wide::{PACKET_SIZE, Portable, Simd, may_be_coherent};
use tandem_bvh::{Hit, Ray};
use tandem_kernels::frame::Frame;
use tandem_kernels::material::Material;
use tandem_kernels::path::{HasRay, Path};
use tandem_kernels::query::SceneQuery;
use tandem_kernels::surface::material_at;
use tandem_tiles::HostScene;

/// The hit of each new path, of which there may be [`PACKET_SIZE`]. The rest of the result is `None`.
pub fn camera_hits(
    instructions: InstructionSet,
    host: &HostScene,
    frame: &Frame,
    paths: &[Path],
) -> [Option<Hit>; PACKET_SIZE] {
    let mut hits = [None; PACKET_SIZE];
    match instructions {
        // A third copy of the traversal, for AVX-512, would not repay its time to compile.
        #[cfg(target_arch = "x86_64")]
        InstructionSet::Avx2(_) | InstructionSet::Avx512(_) if let Some(simd) = Avx2::detect() => {
            trace(simd, host, paths, &mut hits[..paths.len()]);
        }
        _ => trace(Portable, host, paths, &mut hits[..paths.len()]),
    }

    let scene = host.scene();
    let has_flag = |hit: &Hit, flag: u32| scene.materials.get(material_at(scene, hit)).has_flag(flag);
    for (path, hit) in paths.iter().zip(&mut hits) {
        // A path's own query passes through thin glass.
        if scene.has_sheets() && may_cross_sheets(host, &path.ray().clipped_to(*hit)) {
            let nearer =
                SceneQuery::from_camera(scene).trace::<false>(&host.scene_bvh(Portable), path.ray().clipped_to(*hit));
            *hit = nearer.filter(|nearer| has_flag(nearer, Material::THIN_GLASS)).or(*hit);
        }
        hit.take_if(|hit| frame.camera.clips(path.ray().direction.into(), hit.t));
        if frame.has(Frame::TRANSPARENT) {
            hit.take_if(|hit| has_flag(hit, Material::SHADOW_CATCHER));
        }
    }
    hits
}

fn may_cross_sheets(host: &HostScene, ray: &Ray) -> bool {
    host.snapshot.sheet_bounds().is_none_or(|bounds| bounds.is_hit_by(ray))
}

/// Traces the rays as a packet if they are coherent, and else one by one.
fn trace(simd: impl Simd, host: &HostScene, paths: &[Path], hits: &mut [Option<Hit>]) {
    let (Some(first), Some(last)) = (paths.first(), paths.last()) else { return };
    let bvh = host.scene_bvh(simd);
    let ray = |index: usize| paths[index].ray();
    let query = |index: usize| paths[index].filter().query(host.scene());
    simd.run(
        #[inline(always)]
        || {
            for (index, hit) in hits.iter_mut().enumerate() {
                *hit = query(index).intersect_planes(&ray(index));
            }
            if may_be_coherent(paths.len(), &first.ray(), &last.ray()) && bvh.trace_packet::<false, _>(ray, query, hits)
            {
                return;
            }
            for (index, hit) in hits.iter_mut().enumerate() {
                *hit = query(index).trace::<false>(&bvh, ray(index));
            }
        },
    );
}
