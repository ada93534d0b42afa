//! Packet traversal for coherent rays, such as camera rays. Inner nodes are tested once, against a frustum around the
//! whole packet; leaves are tested against eight rays at a time.

use super::frustum::{GROUPS, LANES, Packet, first_if_coherent, min_max, per_lane};
use super::{LEAF, SceneBvh, Simd, Triangle4, WIDTH, WideBvh};
use crate::ray::ClosestHit;
use crate::{Hit, InstanceEntry, Intersector, Ray};
use arrayvec::ArrayVec;
use std::array::from_fn;
use std::ops::Deref;

pub const PACKET_SIZE: usize = 64;
/// A packet is abandoned after this many nodes and leaves: its frustum is too wide for the geometry's detail.
const MAX_STEPS: usize = 256;

/// Iterates over the indices of the set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros() as usize % PACKET_SIZE);
        bits &= bits.wrapping_sub(1);
        bit
    })
}

impl<L> WideBvh<L> {
    /// Calls `visit` for each leaf with the mask of rays that hit its box; `visit` returns the mask of rays that found
    /// a hit. Returns `false` if the packet was abandoned, in which case its rays must be traced singly.
    #[inline(always)]
    fn traverse_packet<const ANY_HIT: bool>(
        &self,
        simd: impl Simd,
        packet: &mut Packet,
        best: &mut [ClosestHit; PACKET_SIZE],
        mut visit: impl FnMut(&L, &Packet, u64, &mut [ClosestHit; PACKET_SIZE]) -> u64,
    ) -> bool {
        // A stack entry is the frustum's entry distance, and `node * WIDTH + slot`.
        let mut stack = ArrayVec::<(f32, u32), 64>::new();
        let mut t_max = min_max(&packet.t_max)[1];
        let mut next = self.root;
        let mut bounds = self.bounds;
        for _ in 0..MAX_STEPS {
            match next {
                None => return true,
                Some(link @ LEAF..) => {
                    let rays = packet.intersect_box(simd, bounds);
                    if rays != 0
                        && let hit_mask @ 1.. = visit(&self.leaves[(link - LEAF) as usize], packet, rays, best)
                    {
                        packet.update_t_max::<ANY_HIT>(hit_mask, best);
                        t_max = min_max(&packet.t_max)[1];
                    }
                }
                Some(_) if stack.remaining_capacity() < WIDTH => return false,
                Some(link) => {
                    let distances = packet.intersect_frustum(&self.nodes[link as usize], t_max);
                    let base = stack.len();
                    for slot in set_bits(simd.le_mask(distances, [f32::MAX; WIDTH]).into()).map(|slot| slot % WIDTH) {
                        stack.push((distances[slot], link * WIDTH as u32 + slot as u32));
                        let mut index = stack.len() - 1;
                        while index > base && stack[index - 1].0 < stack[index].0 {
                            stack.swap(index - 1, index);
                            index -= 1;
                        }
                    }
                }
            }
            next = std::iter::from_fn(|| stack.pop()).find(|entry| entry.0 <= t_max).map(|(_, packed)| {
                let node = &self.nodes[packed as usize / WIDTH];
                let slot = packed as usize % WIDTH;
                bounds = node.bounds(slot);
                node.links[slot]
            });
        }
        false
    }
}

impl WideBvh<Triangle4> {
    /// Updates `best` with each ray's hit. Returns the mask of rays that still have to be traced singly.
    #[inline(always)]
    fn trace_packet<const ANY_HIT: bool>(
        &self,
        simd: impl Simd,
        (rays, active): (&[Ray; PACKET_SIZE], u64),
        instance: u32,
        intersectors: &[impl Intersector; PACKET_SIZE],
        best: &mut [ClosestHit; PACKET_SIZE],
    ) -> u64 {
        let Some(mut packet) = Packet::new(rays, active) else { return active };
        let [x, y, z] = packet.axes;
        let mut factors = [[[0.0; LANES]; 3]; GROUPS];
        for (group, factors) in factors.iter_mut().enumerate() {
            let scale = packet.inv_direction[z][group];
            let slope = |axis: usize| per_lane(|i| -packet.direction[axis][group][i] * scale[i]);
            *factors = [slope(x), slope(y), scale];
        }
        let is_done = self.traverse_packet::<ANY_HIT>(
            simd,
            &mut packet,
            best,
            #[inline(always)]
            |leaf, packet, rays, best| {
                let mut hit_mask = 0;
                for lane in 0..leaf.len() {
                    let vertex = |index: usize| {
                        [
                            leaf.coordinates[x][index][lane],
                            leaf.coordinates[y][index][lane],
                            leaf.coordinates[z][index][lane],
                        ]
                    };
                    let vertices = [vertex(0), vertex(1), vertex(2)];
                    let triangle = leaf.indices[lane];
                    let mut remaining = rays;
                    while remaining != 0 {
                        let group = remaining.trailing_zeros() as usize / LANES % GROUPS;
                        remaining &= !(0xff << (LANES * group));
                        packet.intersect_triangle(
                            simd,
                            group,
                            &factors[group],
                            &vertices,
                            #[inline(always)]
                            |lane, hit| {
                                let ray = LANES * group + lane;
                                let hit = Hit { triangle, instance, ..hit };
                                if best[ray].is_beaten_by(&hit) && intersectors[ray].accepts_hit(&hit) {
                                    best[ray].set(hit);
                                    hit_mask |= 1 << ray;
                                }
                            },
                        );
                    }
                }
                hit_mask
            },
        );
        if is_done { 0 } else { active }
    }
}

impl<M: Deref<Target: AsRef<WideBvh<Triangle4>>>, S: Simd> SceneBvh<'_, M, S> {
    /// Intersects the active rays with one instance, as a packet if they stay coherent in object space.
    #[inline(always)]
    fn enter_packet<const ANY_HIT: bool>(
        &self,
        instance: u32,
        (rays, active): (&[Ray; PACKET_SIZE], u64),
        intersectors: &[impl Intersector; PACKET_SIZE],
        best: &mut [ClosestHit; PACKET_SIZE],
    ) {
        let mut local_rays = *rays;
        let mut mesh_rays = 0;
        let mut mesh_index = 0;
        for ray in set_bits(active) {
            match intersectors[ray].enter_instance(instance, &Ray { t_max: best[ray].t_max, ..rays[ray] }) {
                InstanceEntry::Miss => {}
                InstanceEntry::Analytic(t) => best[ray].update(Hit::analytic(instance, t)),
                InstanceEntry::Procedural(local_hit) => best[ray].update(local_hit.with_instance(instance)),
                InstanceEntry::Mesh(mesh, local_ray) => {
                    local_rays[ray] = local_ray;
                    mesh_rays |= 1 << ray;
                    mesh_index = mesh;
                }
            }
        }
        if mesh_rays != 0 {
            let mesh = self.blases[mesh_index as usize].as_ref();
            for ray in set_bits(mesh.trace_packet::<ANY_HIT>(
                self.simd,
                (&local_rays, mesh_rays),
                instance,
                intersectors,
                best,
            )) {
                if !(ANY_HIT && best[ray].hit().is_some())
                    && let Some(hit) = mesh.trace::<ANY_HIT>(
                        self.simd,
                        &Ray { t_max: best[ray].t_max, ..local_rays[ray] },
                        instance,
                        &intersectors[ray],
                    )
                {
                    best[ray].update(hit);
                }
            }
        }
    }

    /// Returns the closest hit or, with `ANY_HIT`, the first one found, for each ray in the `active` mask. Each ray has
    /// its own intersector. Returns `None` if the rays turn out to be incoherent.
    #[inline(always)]
    pub fn trace_packet<const ANY_HIT: bool>(
        &self,
        rays: &[Ray; PACKET_SIZE],
        active: u64,
        intersectors: &[impl Intersector; PACKET_SIZE],
    ) -> Option<[Option<Hit>; PACKET_SIZE]> {
        first_if_coherent(rays, active)?;
        let mut best: [_; PACKET_SIZE] = from_fn(|ray| ClosestHit::new(rays[ray].t_max));
        let enter = |instance: u32, active: u64, best: &mut [ClosestHit; PACKET_SIZE]| {
            self.simd.run(
                #[inline(always)]
                || self.enter_packet::<ANY_HIT>(instance, (rays, active), intersectors, best),
            );
            active
        };
        let is_done = match self.tlas.leaves[..] {
            [instance] => {
                enter(instance, active, &mut best);
                true
            }
            _ => Packet::new(rays, active).is_some_and(
                #[inline(always)]
                |mut packet| {
                    self.tlas.traverse_packet::<ANY_HIT>(
                        self.simd,
                        &mut packet,
                        &mut best,
                        |&instance, _, active, best| enter(instance, active, best),
                    )
                },
            ),
        };
        is_done.then(|| from_fn(|ray| best[ray].hit()))
    }
}
