//! Samples a light for each path of a batch.

use super::{Batch, sign_mask};
use crate::soa::{LANES, for_each_lane};
use crate::tile_radiance::TileRadiance;
use tandem_bvh::wide::{Simd, set_bits};
use tandem_kernels::frame::{Frame, TILE_PIXELS};
use tandem_kernels::instance::Instance;
use tandem_kernels::light::{Light, LightKind, LightSample, TriangleLight};
use tandem_kernels::material::Bsdf;
use tandem_tiles::HostScene;

impl Batch {
    #[inline(always)]
    pub(super) fn favour_distant_lights(
        &mut self,
        simd: impl Simd,
        host: &HostScene,
        bsdf: impl Fn(&Self, usize) -> Bsdf,
    ) {
        let clusters = host.scene().lights.distant_clusters;
        for_each_lane(
            simd,
            self.len,
            #[inline(always)]
            |lane| {
                let vertex = self.vertex(lane, bsdf(self, lane));
                self.samples.set(lane, self.paths.get(lane).favour_distant_lights(&clusters, &vertex));
            },
        );
    }

    #[inline(always)]
    pub(super) fn sample_lights_by_mode(&mut self, host: &HostScene, frame: &Frame, tile: &mut TileRadiance) {
        for lane in 0..self.len.min(LANES) {
            let scene = host.scene();
            let path = self.paths.get(lane);
            let mut vertex = self.vertex(lane, self.bsdfs.get(lane));
            let slot = tile.number * TILE_PIXELS as u32 + path.pixel;
            let sum = &mut tile.sums[path.pixel as usize % TILE_PIXELS];
            self.light_samples.set(lane, path.sample_direct_light(scene, frame, &mut vertex, slot, sum));
            self.samples.set(lane, vertex.samples);
        }
    }

    /// Picks and samples a light for each lane. The common case, a plain emissive triangle seen from afar, is
    /// vectorised.
    #[inline(always)]
    pub(super) fn sample_lights(&mut self, simd: impl Simd, host: &HostScene) {
        let scene = host.scene();
        let placeholder = TriangleLight::default();
        let mut picked = 0u64;
        let mut vectorised = 0u64;
        let mut on_sky = 0u64;
        let mut triangles = [&placeholder; LANES];
        for (lane, lane_triangle) in triangles.iter_mut().enumerate().take(self.len) {
            let path = self.paths.get(lane);
            let bsdf = self.bsdfs.get(lane);
            let Some(pick) = path.pick_light(scene, &self.vertex(lane, bsdf)) else { continue };
            self.light_picks.set(lane, pick);
            picked |= 1 << lane;
            let Light(light) = &host.snapshot.lights.all[pick.light as usize];
            on_sky |= u64::from(matches!(light, LightKind::Sky)) << lane;
            if let LightKind::Triangle(triangle) = light {
                let is_opaque =
                    !scene.instances.get(triangle.instance).has(Instance::CUTOUTS | Instance::EMISSION_MAPS);
                *lane_triangle = triangle;
                vectorised |= u64::from(is_opaque & !path.may_attenuate_light(scene, &bsdf)) << lane;
            }
        }
        if vectorised != 0 {
            let mut is_near = [0u32; LANES];
            self.triangles.load(self.len, |lane| triangles[lane % LANES]);
            for_each_lane(
                simd,
                self.len,
                #[inline(always)]
                |lane| {
                    let triangle = self.triangles.get(lane);
                    let from = self.surfaces.get(lane).position;
                    self.light_samples.set(lane, self.light_picks.get(lane).sample_by_area(&triangle, from));
                    is_near[lane] = u32::from(triangle.is_near(from)) << 31;
                },
            );
            vectorised &= !sign_mask(&is_near);
        }
        if on_sky != 0 {
            self.sample_sky(host, on_sky);
        }
        for lane in set_bits(picked & !vectorised & !on_sky) {
            let vertex = self.vertex(lane, self.bsdfs.get(lane));
            self.light_samples
                .set(lane, self.paths.get(lane).sample_light(scene, &vertex, &self.light_picks.get(lane)));
        }
        for lane in set_bits(self.active_mask() & !picked) {
            self.light_samples.set(lane, LightSample::NONE);
        }
    }

    /// Samples the sky in the given lanes.
    #[inline(always)]
    fn sample_sky(&mut self, host: &HostScene, lanes: u64) {
        let scene = host.scene();
        let mut randoms = [[0; LANES]; 2];
        for (index, lane) in set_bits(lanes).enumerate() {
            [randoms[0][index], randoms[1][index]] = self.light_picks.get(lane).sky_randoms();
        }
        let points = scene.lights.sky.sample_points(&scene.textures, &randoms, lanes.count_ones() as usize);
        for (lane, point) in set_bits(lanes).zip(&points) {
            let pick = self.light_picks.get(lane);
            let light = pick.sample_sky_at(&scene.lights.sky, &scene.textures, *point);
            let vertex = self.vertex(lane, self.bsdfs.get(lane));
            self.light_samples.set(lane, self.paths.get(lane).attenuate_light(scene, &vertex, &pick, light));
        }
    }
}
