//! Packet traversal for coherent rays, such as camera rays. A frustum around the whole packet culls and orders a node's
//! children, and each child that is left is tested against the rays themselves. From a pinhole camera
//! the frustum is tight, so only leaves are tested against the rays.

use super::ray_packet::{PACKET_SIZE, RayPacket};
use super::simd::{Key, key_of};
use super::{LEAF, Node, SceneBvh, Simd, Triangle4, WIDTH, WideBvh};
use crate::ray::ClosestHit;
use crate::{Hit, InstanceEntry, Intersector, MAX_DEPTH, Ray};
use arrayvec::ArrayVec;
use std::ops::Deref;

/// A packet is abandoned after this many nodes and leaves: its frustum is too wide for the geometry's detail.
const MAX_STEPS: usize = 640;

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
    /// Calls `visit` for each leaf with the mask of the rays that hit its box. Returns `false` if the packet was abandoned.
    #[inline(always)]
    fn traverse_packet(
        &self,
        simd: impl Simd,
        packet: &mut RayPacket,
        mut visit: impl FnMut(&L, &mut RayPacket, u64),
    ) -> bool {
        let Some(mut link) = self.root else { return true };
        // Each entry is a node, and the frustum's distance to those of its children that are yet to be visited.
        let mut stack = ArrayVec::<([Key; WIDTH], &Node), MAX_DEPTH>::new();
        let mut bounds = self.bounds;
        let mut reach = packet.reach(simd);
        for _ in 0..MAX_STEPS {
            let trusts_frustum = link < LEAF && packet.has_one_origin;
            let rays = if trusts_frustum { u64::MAX } else { packet.intersect_box(simd, bounds) };
            if rays != 0 && link >= LEAF {
                visit(&self.leaves[(link - LEAF) as usize], packet, rays);
                reach = packet.reach(simd);
                if reach < 0.0 {
                    return true;
                }
            } else if rays != 0 {
                let node = &self.nodes[link as usize];
                let (t_enter, t_exit) = packet.frustum.intersect(simd, node, reach);
                stack.push((simd.keys(t_enter, t_exit), node));
            }
            loop {
                let Some((keys, node)) = stack.last_mut() else { return true };
                let (key, slot, _) = simd.pop_min(keys);
                if key <= key_of(reach) {
                    bounds = node.bounds(slot % WIDTH);
                    link = node.links[slot % WIDTH];
                    break;
                }
                stack.pop();
            }
        }
        false
    }
}

impl WideBvh<Triangle4> {
    /// Traces the `active` rays. Returns the mask of those that have a hit in `packet`, or `None` if they must be traced singly.
    #[inline(always)]
    fn trace_packet<const ANY_HIT: bool>(
        &self,
        simd: impl Simd,
        packet: &mut RayPacket,
        active: u64,
        filter: Option<impl Fn(usize, Hit) -> bool + Copy>,
    ) -> Option<u64> {
        if !packet.prepare(simd, active) {
            return None;
        }
        let mut found = 0;
        let is_done = self.traverse_packet(
            simd,
            packet,
            #[inline(always)]
            |leaf, packet, rays| found |= packet.intersect_leaf::<ANY_HIT, _>(simd, leaf, rays, filter),
        );
        is_done.then_some(found)
    }
}

/// The caller's rays, and what they have found so far.
struct PacketQuery<'a, R, I> {
    rays: R,
    intersectors: I,
    hits: &'a mut [Option<Hit>],
    /// The rays whose hit this traversal has found. The others may have one from before, which loses every tie.
    found: u64,
}

impl<R: Fn(usize) -> Ray, L: Intersector, I: Fn(usize) -> L> PacketQuery<'_, R, I> {
    /// The ray, up to its closest hit so far.
    #[inline(always)]
    fn ray(&self, index: usize) -> Ray {
        let ray = (self.rays)(index);
        Ray { t_max: self.hits[index].map_or(ray.t_max, |hit| hit.clip_t_max(ray.t_max)), ..ray }
    }

    #[inline(always)]
    fn enter_instance(&self, index: usize, instance: u32) -> InstanceEntry {
        (self.intersectors)(index).enter_instance(instance, &self.ray(index))
    }

    #[inline(always)]
    fn update(&mut self, index: usize, hit: Hit) {
        let mut best = ClosestHit::new(f32::INFINITY);
        if let Some(earlier) = self.hits[index].filter(|_| self.found >> index & 1 == 1) {
            best.set(earlier);
        }
        if best.is_beaten_by(&hit) {
            self.hits[index] = Some(hit);
            self.found |= 1 << index;
        }
    }

    /// Intersects the `active` rays with an instance's own shape, or else puts them into `packet` in the space of its mesh.
    /// Returns the mesh's index, and the mask of the rays that enter it.
    #[inline(always)]
    fn enter_all(&mut self, instance: u32, active: u64, packet: &mut RayPacket) -> (u32, u64) {
        let mut mesh_index = 0;
        let mut entering = 0;
        for index in set_bits(active) {
            match self.enter_instance(index, instance) {
                InstanceEntry::Miss => {}
                InstanceEntry::Analytic(t) => self.update(index, Hit::analytic(instance, t)),
                InstanceEntry::Procedural(local_hit) => self.update(index, local_hit.with_instance(instance)),
                InstanceEntry::Mesh(mesh, local_ray) => {
                    packet.set_ray(index, &local_ray);
                    entering |= 1 << index;
                    mesh_index = mesh;
                }
            }
        }
        (mesh_index, entering)
    }
}

impl<M: Deref<Target: AsRef<WideBvh<Triangle4>>>, S: Simd> SceneBvh<'_, M, S> {
    /// Intersects the `active` rays with one instance, as a packet if they stay coherent in object space.
    ///
    /// Intersectors seldom reject a hit. So the packet first goes without them, and only the rays whose closest hit they then
    /// reject are traced again.
    #[inline(always)]
    fn trace_packet_in<const ANY_HIT: bool, L: Intersector>(
        &self,
        instance: u32,
        active: u64,
        query: &mut PacketQuery<impl Fn(usize) -> Ray, impl Fn(usize) -> L>,
        packet: &mut RayPacket,
    ) {
        let (mesh, mut remaining) = query.enter_all(instance, active, packet);
        if remaining == 0 {
            return;
        }
        let mesh = self.blases[mesh as usize].as_ref();
        if let Some(found) = mesh.trace_packet::<ANY_HIT>(self.simd, packet, remaining, None::<fn(usize, Hit) -> bool>)
        {
            remaining = 0;
            for index in set_bits(found) {
                let hit = packet.hit(index, instance);
                if (query.intersectors)(index).accepts_hit(&hit) {
                    query.update(index, hit);
                } else {
                    remaining |= 1 << index;
                    packet.set_t_max(index, query.ray(index).t_max);
                }
            }
            let intersectors = &query.intersectors;
            let accepts = |index: usize, hit: Hit| intersectors(index).accepts_hit(&Hit { instance, ..hit });
            if remaining != 0
                && let Some(found) = self.simd.run(
                    #[inline(always)]
                    || mesh.trace_packet::<ANY_HIT>(self.simd, packet, remaining, Some(accepts)),
                )
            {
                remaining = 0;
                for index in set_bits(found) {
                    query.update(index, packet.hit(index, instance));
                }
            }
        }
        for index in set_bits(remaining) {
            if let InstanceEntry::Mesh(_, local_ray) = query.enter_instance(index, instance)
                && let Some(hit) = mesh.trace::<ANY_HIT>(self.simd, &local_ray, instance, &(query.intersectors)(index))
            {
                query.update(index, hit);
            }
        }
    }

    /// Like [`Self::trace_interleaved`], for at most [`PACKET_SIZE`] rays that [may be coherent](super::may_be_coherent).
    /// Returns `false` if they turn out not to be. `hits` may then have changed, but is not final.
    #[inline(always)]
    pub fn trace_packet<const ANY_HIT: bool, L: Intersector>(
        &self,
        rays: impl Fn(usize) -> Ray,
        intersectors: impl Fn(usize) -> L,
        hits: &mut [Option<Hit>],
    ) -> bool {
        let all = u64::MAX.unbounded_shr((PACKET_SIZE - hits.len()) as u32);
        let mut query = PacketQuery { rays, intersectors, hits, found: 0 };
        let mut local_packet = RayPacket::new();
        let mut trace_in = |instance: u32, active: u64, query: &mut PacketQuery<_, _>| {
            self.simd.run(
                #[inline(always)]
                || self.trace_packet_in::<ANY_HIT, L>(instance, active, query, &mut local_packet),
            );
        };
        if let [instance] = self.tlas.leaves[..] {
            trace_in(instance, all, &mut query);
            return true;
        }
        let mut packet = RayPacket::new();
        for index in set_bits(all) {
            packet.set_ray(index, &query.ray(index));
        }
        packet.prepare(self.simd, all)
            && self.tlas.traverse_packet(
                self.simd,
                &mut packet,
                #[inline(always)]
                |&instance, packet, active| {
                    trace_in(instance, active, &mut query);
                    for index in set_bits(active & query.found) {
                        packet.set_t_max(index, if ANY_HIT { -1.0 } else { query.ray(index).t_max });
                    }
                },
            )
    }
}
