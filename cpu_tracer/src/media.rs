//! Takes a wave's paths through participating media, one path at a time.

use tandem_bvh::Hit;
use tandem_bvh::wide::Simd;
use tandem_kernels::frame::Frame;
use tandem_kernels::path::{Collision, GuidingRecord, Path, ShadowRay};
use tandem_tiles::HostScene;

/// Appends the shadow rays for the light that is emitted along each path's ray.
pub fn sample_ray_emission(
    simd: impl Simd,
    host: &HostScene,
    frame: &Frame,
    paths: &[Path],
    hits: &[Option<Hit>],
    shadow_rays: &mut Vec<ShadowRay>,
) {
    let scene = host.scene();
    if !scene.has_ray_emission() {
        return;
    }
    simd.run(
        #[inline(always)]
        || {
            for (path, &hit) in paths.iter().zip(hits) {
                shadow_rays.extend(path.sample_ray_emission(scene, frame, &host.scene_bvh(simd), hit));
            }
        },
    );
}

/// Appends the shadow rays for the direct light that is scattered into each path's ray.
pub fn sample_in_scattering(
    simd: impl Simd,
    host: &HostScene,
    frame: &Frame,
    paths: &[Path],
    hits: &[Option<Hit>],
    shadow_rays: &mut Vec<ShadowRay>,
) {
    let scene = host.scene();
    simd.run(
        #[inline(always)]
        || {
            let bvh = host.scene_bvh(simd);
            for (path, &hit) in paths.iter().zip(hits) {
                if let Some((to_light, t)) = path.sample_in_scattering(scene, frame, &bvh, hit) {
                    let radiance = path.attenuate_up_to(scene, &bvh, t, to_light.radiance);
                    shadow_rays.extend(Some(ShadowRay { radiance, ..to_light }).filter(ShadowRay::has_contribution));
                }
            }
        },
    );
}

/// Replaces the hit of each path that collides before it.
pub fn track_media(simd: impl Simd, host: &HostScene, paths: &mut [Path], hits: &mut [Option<Hit>]) {
    simd.run(
        #[inline(always)]
        || {
            for (path, hit) in paths.iter_mut().zip(hits) {
                *hit = path.track_media(host.scene(), &host.scene_bvh(simd), *hit);
            }
        },
    );
}

/// Scatters the paths that have collided, and moves those that live on from `paths` to `next_paths`.
pub fn scatter_collisions(
    simd: impl Simd,
    host: &HostScene,
    frame: &Frame,
    (paths, hits): (&mut Vec<Path>, &mut Vec<Option<Hit>>),
    next_paths: &mut Vec<Path>,
    mut on_vertex: impl FnMut(ShadowRay, GuidingRecord),
) {
    let mut kept = 0;
    simd.run(
        #[inline(always)]
        || {
            for index in 0..paths.len() {
                let mut path = paths[index];
                if let Some(collision) = hits[index].as_ref().and_then(Collision::of) {
                    if let Some((shadow_ray, record)) = path.scatter_in_medium(host.scene(), frame, collision) {
                        on_vertex(shadow_ray, record);
                    }
                    next_paths.extend(Some(path).filter(Path::is_alive));
                } else {
                    paths[kept] = path;
                    hits[kept] = hits[index];
                    kept += 1;
                }
            }
        },
    );
    paths.truncate(kept);
    hits.truncate(kept);
}

/// Attenuates each unoccluded shadow ray by the volumes along it.
pub fn attenuate_by_volumes(
    simd: impl Simd,
    host: &HostScene,
    shadow_rays: &mut [ShadowRay],
    occluders: &[Option<Hit>],
) {
    simd.run(
        #[inline(always)]
        || {
            for (shadow_ray, occluder) in shadow_rays.iter_mut().zip(occluders) {
                if occluder.is_none() {
                    shadow_ray.cross_volumes(host.scene(), &host.scene_bvh(simd));
                }
            }
        },
    );
}
