//! Traces the rays of many paths at once, in the way that suits them.

use std::array::from_fn;
use tandem_bvh::Hit;
use tandem_bvh::wide::{PACKET, Simd, may_run_together};
use tandem_kernels::path::{Connection, HasRay, Path};
use tandem_kernels::scene::Scene;
use tandem_tiles::HostScene;

/// Leaves in `hits` the nearest plane that each one meets.
fn meet_planes(scene: &Scene, all: &[impl HasRay], hits: &mut Vec<Option<Hit>>) {
    hits.clear();
    hits.resize(all.len(), None);
    if !scene.planes.is_empty() {
        all.iter().zip(hits).for_each(|(it, hit)| *hit = it.sieve().over(scene).meet_planes(&it.ray()));
    }
}

/// Leaves each one's nearest hit in `hits` or, with `ANY`, any.
pub fn trace_relay<const ANY: bool>(
    simd: impl Simd,
    resident: &HostScene,
    all: &[impl HasRay],
    hits: &mut Vec<Option<Hit>>,
) {
    let (scene, trees) = (&resident.scene, resident.trees(simd));
    meet_planes(scene, all, hits);
    simd.run(
        #[inline(always)]
        || trees.trace_relay::<ANY, _>(|index| all[index].ray(), |index| all[index].sieve().over(scene), hits),
    );
}

/// The same for the rays of one block of pixels, if they run together, which it says.
pub fn trace_packet<const ANY: bool>(
    simd: impl Simd,
    resident: &HostScene,
    all: &[impl HasRay],
    hits: &mut Vec<Option<Hit>>,
) -> bool {
    let (scene, trees) = (&resident.scene, resident.trees(simd));
    let Some(last @ ..PACKET) = all.len().checked_sub(1) else { return false };
    if !may_run_together(all.len(), &all[0].ray(), &all[last].ray()) {
        return false;
    }
    meet_planes(scene, all, hits);
    simd.run(
        #[inline(always)]
        || {
            let rays = from_fn(|lane| all[lane.min(last)].ray().up_to(hits[lane.min(last)]));
            let queries = from_fn(|lane| all[lane.min(last)].sieve().over(scene));
            let found = trees.trace_packet::<ANY>(&rays, u64::MAX >> (PACKET - 1 - last), &queries);
            found
                .as_ref()
                .map(|found| hits.iter_mut().zip(found).for_each(|(hit, found)| *hit = found.or(*hit)))
                .is_some()
        },
    )
}

/// A pane that reflects a path takes the place of its hit.
pub fn cross_panes(simd: impl Simd, resident: &HostScene, paths: &mut [Path], hits: &mut [Option<Hit>]) {
    simd.run(
        #[inline(always)]
        || {
            for (path, hit) in paths.iter_mut().zip(hits) {
                *hit = path.cross_panes(&resident.scene, &resident.trees(simd), *hit).or(*hit);
            }
        },
    );
}

pub fn dim_by_panes(simd: impl Simd, resident: &HostScene, connections: &mut [Connection], blockers: &[Option<Hit>]) {
    simd.run(
        #[inline(always)]
        || {
            for (connection, _) in connections.iter_mut().zip(blockers).filter(|(_, blocker)| blocker.is_none()) {
                connection.cross_panes(&resident.scene, &resident.trees(simd));
            }
        },
    );
}
