//! Traversal by ray queries, on a Vulkan device that has them.
//!
//! The hardware only finds candidates. Each is then tested as in software traversal, so distances, ties and the ray
//! offsets that avoid self-intersection are the same on every device.

use crate::scene::Scene;
use tandem_bvh::{ClosestHit, Hit, InstanceEntry, Intersector, Ray, Shear, Traversal};
use tandem_intrinsics::min;
use tandem_intrinsics::ray_query::{Candidate, RayQuery};

/// The hardware searches this much further than a hit can be, since its distances are rounded differently.
const DISTANCE_MARGIN: f32 = 1.0 + 1e-4;

pub struct HardwareBvh<'a> {
    scene: &'a Scene<'a>,
    tlas: u64,
}

impl<'a> HardwareBvh<'a> {
    /// # Safety
    /// `tlas` must be the address of the scene's acceleration structure, with each instance's index as its custom
    /// index.
    pub unsafe fn new(scene: &'a Scene<'a>, tlas: u64) -> Self {
        Self { scene, tlas }
    }

    #[inline(always)]
    fn intersect(&self, candidate: &Candidate, ray: &Ray, intersector: &impl Intersector) -> Option<Hit> {
        let &Candidate { instance, primitive: triangle, .. } = candidate;
        match intersector.enter_instance(instance, ray) {
            InstanceEntry::Miss => None,
            InstanceEntry::Analytic(t) => Some(Hit::analytic(instance, t)),
            InstanceEntry::Procedural(local_hit) => Some(local_hit.with_instance(instance)),
            InstanceEntry::Mesh(mesh, local_ray) => {
                let mesh = self.scene.meshes.get(mesh);
                let position = |index| mesh.vertices.get(index).position.into();
                let [a, b, c] = mesh.triangles.get(triangle).vertices;
                let hit = Shear::new(&local_ray).refine([position(a), position(b), position(c)], ray.t_max)?;
                Some(Hit { triangle, instance, ..hit })
            }
        }
    }
}

impl Traversal for HardwareBvh<'_> {
    #[inline(always)]
    fn trace<const ANY_HIT: bool>(&self, ray: &Ray, intersector: &impl Intersector) -> Option<Hit> {
        let &Ray { origin: [x, y, z], direction: [u, v, w], t_max } = ray;
        if !((x + y + z + u + v + w).is_finite() && t_max > 0.0) {
            return None;
        }
        let mut closest = ClosestHit::new(t_max);
        let mut query_end = min(t_max * DISTANCE_MARGIN, f32::MAX);
        // SAFETY: `new` requires a valid TLAS, and the ray was checked above.
        let mut query = unsafe { RayQuery::new(self.tlas, ray.origin, ray.direction, query_end) };
        while let Some(candidate) = query.next_candidate() {
            // Ending the ray at the closest hit itself would hide a coincident face, which may win the tie. So it ends
            // at the first triangle that is clearly further.
            // SAFETY: the kind of candidate is checked first.
            unsafe {
                if candidate.is_triangle && query.triangle_distance() > closest.t_max * DISTANCE_MARGIN {
                    query_end = query.triangle_distance();
                    query.end_at_triangle();
                    continue;
                }
            }
            if let Some(hit) = self.intersect(&candidate, &Ray { t_max: closest.t_max, ..*ray }, intersector)
                && closest.is_beaten_by(&hit)
                && (!candidate.is_triangle || intersector.accepts_hit(&hit))
            {
                closest.set(hit);
                if ANY_HIT {
                    break;
                }
            }
            if !candidate.is_triangle && closest.t_max * DISTANCE_MARGIN < query_end {
                query_end = closest.t_max * DISTANCE_MARGIN;
                // SAFETY: the candidate is a box, and the ray gets shorter.
                unsafe { query.end_at(query_end) };
            }
        }
        closest.hit()
    }
}
