//! Traces one camera path's AOVs.

use tandem_bvh::Hit;
use tandem_bvh::wide::Simd;
use tandem_kernels::frame::Frame;
use tandem_kernels::math::Rgb;
use tandem_kernels::path::{Aov, AovLobe, AovState, CatcherRay, HasRay, Path, SeeThrough};
use tandem_tiles::HostScene;

/// Passes the AOVs of a new path, whose first ray has found `primary_hit`, to `add`. Returns the number of rays traced.
#[inline(always)]
pub fn trace_aovs(
    simd: impl Simd,
    host: &HostScene,
    frame: &Frame,
    new_path: Path,
    primary_hit: Option<Hit>,
    mut add: impl FnMut(Aov, Rgb),
) -> u64 {
    let scene = host.scene();
    let bvh = host.scene_bvh(simd);
    if frame.has(Frame::TRANSPARENT) {
        let mut path = new_path;
        let mut known_hit = Some(primary_hit);
        let outcome = loop {
            let visible = path.find_visible::<true>(scene, &bvh, known_hit.take());
            match path.see_through_glass(scene, frame, visible) {
                SeeThrough::Refracted => {}
                outcome => break outcome,
            }
        };
        if let SeeThrough::Background { catcher, has_crossed_glass } = outcome {
            path.reveal_background(scene, &bvh, new_path.ray().origin.into(), catcher, has_crossed_glass, &mut add);
            if let Some(catcher) = catcher {
                for ray in [CatcherRay::ToLight, CatcherRay::ToSky] {
                    add(Aov::Shadow, path.sample_shadow_catcher(scene, &bvh, frame, &catcher, ray));
                }
            }
        }
    }

    let mut rays = 0;
    for lobe in [AovLobe::Dominant, AovLobe::Minor] {
        let mut path = new_path;
        let mut state = AovState::new(frame, &path, lobe);
        let mut known_hit = Some(primary_hit);
        while !state.is_done() {
            let mut visible = path.find_visible::<false>(scene, &bvh, known_hit.take());
            if scene.has_volumes() {
                simd.run(
                    #[inline(always)]
                    || path.add_volume_aovs(scene, &bvh, &mut state, &mut visible, &mut add),
                );
            }
            path.add_aovs(scene, frame, &mut state, visible, &mut add);
        }
        rays += u64::from(state.rays);
        if !state.needs_minor_lobe() {
            break;
        }
    }
    rays
}
