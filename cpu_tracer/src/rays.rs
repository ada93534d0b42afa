//! Traces batches of rays: coherent ones as packets, and the rest by interleaved traversal.

use crate::media::attenuate_by_volumes;
use crate::tile_radiance::{MAX_SUMS, TileRadiance};
use tandem_bvh::wide::{PACKET_SIZE, Portable, Simd, may_be_coherent};
use tandem_bvh::{Aabb, Hit, Ray};
use tandem_kernels::frame::Frame;
use tandem_kernels::path::{HasRay, Path, ShadowRay, add_radiance};
use tandem_kernels::query::RayFilter;
use tandem_kernels::scene::Scene;
use tandem_tiles::HostScene;

/// More than a wave usually has.
const MAX_BATCH: usize = 512;

/// Fills `hits` with each ray's closest hit on an infinite plane.
fn intersect_planes(scene: &Scene, items: &[impl HasRay], hits: &mut Vec<Option<Hit>>) {
    hits.clear();
    hits.resize(items.len(), None);
    if !scene.planes.is_empty() {
        for (item, hit) in items.iter().zip(hits) {
            *hit = item.filter().query(scene).intersect_planes(&item.ray());
        }
    }
}

/// Fills `hits` with each ray's closest hit or, with `ANY_HIT`, any hit.
pub fn trace_interleaved<const ANY_HIT: bool>(
    simd: impl Simd,
    host: &HostScene,
    items: &[impl HasRay],
    hits: &mut Vec<Option<Hit>>,
) {
    let scene = host.scene();
    let bvh = host.scene_bvh(simd);
    intersect_planes(scene, items, hits);
    simd.run(
        #[inline(always)]
        || {
            // A path's filter takes some work to make, and traversal needs it for each instance and each hit.
            let mut filters = [RayFilter::default(); MAX_BATCH];
            for (items, hits) in items.chunks(MAX_BATCH).zip(hits.chunks_mut(MAX_BATCH)) {
                for (filter, item) in filters.iter_mut().zip(items) {
                    *filter = item.filter();
                }
                bvh.trace_interleaved::<ANY_HIT, _>(
                    |index| items[index].ray(),
                    |index| filters[index % MAX_BATCH].query(scene),
                    hits,
                );
            }
        },
    );
}

/// As `trace_interleaved`, for the rays of one block of pixels. Returns `false` if they cannot be traced as a packet.
pub fn trace_packet<const ANY_HIT: bool>(
    simd: impl Simd,
    host: &HostScene,
    items: &[impl HasRay],
    hits: &mut Vec<Option<Hit>>,
) -> bool {
    let scene = host.scene();
    let bvh = host.scene_bvh(simd);
    let Some(last @ ..PACKET_SIZE) = items.len().checked_sub(1) else { return false };
    if !may_be_coherent(items.len(), &items[0].ray(), &items[last].ray()) {
        return false;
    }
    intersect_planes(scene, items, hits);
    simd.run(
        #[inline(always)]
        || bvh.trace_packet::<ANY_HIT, _>(|index| items[index].ray(), |index| items[index].filter().query(scene), hits),
    )
}

/// Most rays pass nowhere near the thin glass, and can skip its traversal.
#[inline(always)]
fn may_cross_sheets(sheet_bounds: &Option<Aabb>, ray: &Ray) -> bool {
    match sheet_bounds {
        Some(bounds) => bounds.is_hit_by(ray),
        None => true,
    }
}

/// Passes each path through the thin glass before its hit. If the glass reflects it, that becomes its hit instead.
pub fn cross_thin_glass(
    simd: impl Simd,
    host: &HostScene,
    frame: &Frame,
    paths: &mut [Path],
    hits: &mut [Option<Hit>],
    tile: &mut TileRadiance,
) {
    let sheet_bounds = host.snapshot.sheet_bounds();
    simd.run(
        #[inline(always)]
        || {
            for (path, hit) in paths.iter_mut().zip(hits) {
                if may_cross_sheets(&sheet_bounds, &path.ray().clipped_to(*hit)) {
                    let sum = &mut tile.sums[path.pixel as usize % MAX_SUMS];
                    *hit = path.cross_thin_glass(host.scene(), frame, &host.scene_bvh(simd), *hit, sum).or(*hit);
                }
            }
        },
    );
}

/// Replaces the hit of each path that thin glass will reflect, but leaves the paths as they are.
pub fn find_reflecting_sheets(simd: impl Simd, host: &HostScene, paths: &[Path], hits: &mut [Option<Hit>]) {
    let sheet_bounds = host.snapshot.sheet_bounds();
    simd.run(
        #[inline(always)]
        || {
            for (path, hit) in paths.iter().zip(hits) {
                if may_cross_sheets(&sheet_bounds, &path.ray().clipped_to(*hit)) {
                    *hit = path.find_reflecting_sheet(host.scene(), &host.scene_bvh(simd), *hit).or(*hit);
                }
            }
        },
    );
}

/// Attenuates each unoccluded shadow ray by the thin glass along it.
fn attenuate_by_thin_glass(
    simd: impl Simd,
    host: &HostScene,
    shadow_rays: &mut [ShadowRay],
    occluders: &[Option<Hit>],
) {
    let sheet_bounds = host.snapshot.sheet_bounds();
    simd.run(
        #[inline(always)]
        || {
            for (shadow_ray, occluder) in shadow_rays.iter_mut().zip(occluders) {
                if occluder.is_none() && may_cross_sheets(&sheet_bounds, &shadow_ray.ray) {
                    shadow_ray.cross_thin_glass(host.scene(), &host.scene_bvh(simd));
                }
            }
        },
    );
}

/// Adds the light of shadow rays that have been traced, attenuated by all that they pass through.
pub fn add_unoccluded_light(
    simd: impl Simd,
    host: &HostScene,
    frame: &Frame,
    shadow_rays: &mut [ShadowRay],
    occluders: &[Option<Hit>],
    tile: &mut TileRadiance,
) {
    if host.scene().has_sheets() {
        attenuate_by_thin_glass(simd, host, shadow_rays, occluders);
    }
    if host.scene().has_volumes() && frame.shows_media() {
        attenuate_by_volumes(simd, host, shadow_rays, occluders);
    }
    for (shadow_ray, occluder) in shadow_rays.iter().zip(occluders) {
        let contribution = shadow_ray.radiance * f32::from(occluder.is_none());
        add_radiance(&mut tile.sums[shadow_ray.pixel as usize % MAX_SUMS], contribution);
    }
}

/// Few frames need this, so it is compiled once, without SIMD.
#[inline(never)]
pub fn find_start_media(host: &HostScene, frame: &Frame, paths: &mut [Path]) {
    for path in paths {
        path.find_start_media(host.scene(), frame, &host.scene_bvh(Portable));
    }
}
