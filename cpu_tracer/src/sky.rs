//! The vectorised part of looking up the sky.

use crate::soa::{LANES, for_each_lane, soa};
use bytemuck::Zeroable;
use tandem_bvh::wide::Simd;
use tandem_kernels::light::{Sky, SkyLocation};
use tandem_kernels::path::{HasRay, Path};

/// Fills `locations` with where each path's ray points in the sky's image. Doing that for all of them, in vectors, costs less
/// than doing it one by one for those that miss.
pub fn locate_rays(simd: impl Simd, sky: &Sky, paths: &[Path], locations: &mut Vec<SkyLocation>) {
    locations.resize(paths.len(), SkyLocation::zeroed());
    if !sky.has_image() {
        return;
    }
    let sky = *sky;
    simd.run(
        #[inline(always)]
        move || {
            let mut directions: soa!([f32; 3]) = Zeroable::zeroed();
            let mut located: soa!(SkyLocation) = Zeroable::zeroed();
            for (paths, locations) in paths.chunks(LANES).zip(locations.chunks_mut(LANES)) {
                for (lane, path) in paths.iter().enumerate() {
                    directions.set(lane, path.ray().direction);
                }
                for_each_lane(
                    simd,
                    paths.len(),
                    #[inline(always)]
                    |lane| located.set(lane, sky.locate(directions.get(lane).into())),
                );
                for (lane, location) in locations.iter_mut().enumerate() {
                    *location = located.get(lane);
                }
            }
        },
    );
}
