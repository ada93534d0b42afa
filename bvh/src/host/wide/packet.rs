//! Rays that run close together, such as a camera's. Inner nodes are tested once, against a beam around all of the
//! rays; leaves are tested against eight rays at a time.

use super::beam::{GROUPS, LANES, Packet, first_if_together, lanes, range};
use super::{Forest, LEAF, Simd, Triangles, WIDTH, WideBvh};
use crate::ray::Nearest;
use crate::{Entry, Hit, Leaves, Ray};
use arrayvec::ArrayVec;
use std::array::from_fn;
use std::ops::Deref;

pub const PACKET: usize = 64;
/// A beam that meets more nodes and leaves than this is too wide for the detail that it has run into.
const MOST_STEPS: usize = 256;

/// The numbers of the bits that are set.
#[inline(always)]
pub fn each_bit(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros() as usize % PACKET);
        bits &= bits.wrapping_sub(1);
        bit
    })
}

impl<L> WideBvh<L> {
    /// Has `visit` try each leaf with the rays that meet its box, and say which found something. Gives whether it got
    /// to the end; if not, the rays have to be traced singly.
    #[inline(always)]
    fn walk_packet<const ANY: bool>(
        &self,
        simd: impl Simd,
        packet: &mut Packet,
        best: &mut [Nearest; PACKET],
        mut visit: impl FnMut(&L, &Packet, u64, &mut [Nearest; PACKET]) -> u64,
    ) -> bool {
        // Where the beam enters a slot, and the slot's node times the width plus its own number.
        let (mut stack, mut far, mut next) = (ArrayVec::<(f32, u32), 64>::new(), range(&packet.far)[1], self.root);
        let mut bounds = self.bounds;
        for _ in 0..MOST_STEPS {
            match next {
                None => return true,
                Some(link @ LEAF..) => {
                    let rays = packet.meet_rays(simd, bounds);
                    if rays != 0
                        && let found @ 1.. = visit(&self.leaves[(link - LEAF) as usize], packet, rays, best)
                    {
                        packet.shorten::<ANY>(found, best);
                        far = range(&packet.far)[1];
                    }
                }
                Some(_) if stack.remaining_capacity() < WIDTH => return false,
                Some(link) => {
                    let (distances, floor) = (packet.meet_beam(&self.nodes[link as usize], far), stack.len());
                    for slot in each_bit(simd.at_most(distances, [f32::MAX; WIDTH]).into()).map(|slot| slot % WIDTH) {
                        stack.push((distances[slot], link * WIDTH as u32 + slot as u32));
                        let mut at = stack.len() - 1;
                        while at > floor && stack[at - 1].0 < stack[at].0 {
                            stack.swap(at - 1, at);
                            at -= 1;
                        }
                    }
                }
            }
            next = std::iter::from_fn(|| stack.pop()).find(|entry| entry.0 <= far).map(|(_, place)| {
                let (node, slot) = (&self.nodes[place as usize / WIDTH], place as usize % WIDTH);
                bounds = node.bounds(slot);
                node.links[slot]
            });
        }
        false
    }
}

impl WideBvh<Triangles> {
    /// Offers each ray's hit to `best`, and gives the rays that are left to be traced singly.
    #[inline(always)]
    fn trace_packet<const ANY: bool>(
        &self,
        simd: impl Simd,
        (rays, active): (&[Ray; PACKET], u64),
        instance: u32,
        leaves: &[impl Leaves; PACKET],
        best: &mut [Nearest; PACKET],
    ) -> u64 {
        let Some(mut packet) = Packet::new(rays, active) else { return active };
        let ([x, y, z], mut factors) = (packet.axes, [[[0.0; LANES]; 3]; GROUPS]);
        for (group, factors) in factors.iter_mut().enumerate() {
            let scale = packet.inverse[z][group];
            let slope = |axis: usize| lanes(|i| -packet.direction[axis][group][i] * scale[i]);
            *factors = [slope(x), slope(y), scale];
        }
        let is_done = self.walk_packet::<ANY>(
            simd,
            &mut packet,
            best,
            #[inline(always)]
            |leaf, packet, rays, best| {
                let mut found = 0;
                for lane in 0..leaf.len() {
                    let corner = |at: usize| {
                        [leaf.coordinates[x][at][lane], leaf.coordinates[y][at][lane], leaf.coordinates[z][at][lane]]
                    };
                    let (corners, triangle, mut left) = ([corner(0), corner(1), corner(2)], leaf.indices[lane], rays);
                    while left != 0 {
                        let group = left.trailing_zeros() as usize / LANES % GROUPS;
                        left &= !(0xff << (LANES * group));
                        packet.meet_triangle(
                            simd,
                            group,
                            &factors[group],
                            &corners,
                            #[inline(always)]
                            |lane, hit| {
                                let (ray, hit) = (LANES * group + lane, Hit { triangle, instance, ..hit });
                                if best[ray].is_beaten_by(&hit) && leaves[ray].is_solid(&hit) {
                                    best[ray].keep(hit);
                                    found |= 1 << ray;
                                }
                            },
                        );
                    }
                }
                found
            },
        );
        if is_done { 0 } else { active }
    }
}

impl<M: Deref<Target: AsRef<WideBvh<Triangles>>>, S: Simd> Forest<'_, M, S> {
    #[inline(always)]
    fn enter_together<const ANY: bool>(
        &self,
        instance: u32,
        (rays, active): (&[Ray; PACKET], u64),
        leaves: &[impl Leaves; PACKET],
        best: &mut [Nearest; PACKET],
    ) {
        let (mut local, mut inside, mut entered) = (*rays, 0, 0);
        for ray in each_bit(active) {
            match leaves[ray].enter(instance, &Ray { far: best[ray].far, ..rays[ray] }) {
                Entry::Miss => {}
                Entry::Surface(t) => best[ray].offer(Hit::on_surface(instance, t)),
                Entry::Figure(spot) => best[ray].offer(spot.on(instance)),
                Entry::Mesh(mesh, in_mesh) => (local[ray], inside, entered) = (in_mesh, inside | 1 << ray, mesh),
            }
        }
        if inside != 0 {
            let mesh = self.meshes[entered as usize].as_ref();
            for ray in each_bit(mesh.trace_packet::<ANY>(self.simd, (&local, inside), instance, leaves, best)) {
                if !(ANY && best[ray].hit().is_some())
                    && let Some(hit) =
                        mesh.trace::<ANY>(self.simd, &Ray { far: best[ray].far, ..local[ray] }, instance, &leaves[ray])
                {
                    best[ray].offer(hit);
                }
            }
        }
    }

    /// The nearest hit or, with `ANY`, the first one found, of each ray whose bit is set in `active`, with the leaves
    /// of the same index. `None` if the rays turn out not to run together.
    #[inline(always)]
    pub fn trace_packet<const ANY: bool>(
        &self,
        rays: &[Ray; PACKET],
        active: u64,
        leaves: &[impl Leaves; PACKET],
    ) -> Option<[Option<Hit>; PACKET]> {
        first_if_together(rays, active)?;
        let mut best: [_; PACKET] = from_fn(|ray| Nearest::within(rays[ray].far));
        let enter = |instance: u32, active: u64, best: &mut [Nearest; PACKET]| {
            self.simd.run(
                #[inline(always)]
                || self.enter_together::<ANY>(instance, (rays, active), leaves, best),
            );
            active
        };
        let is_done = match self.top.leaves[..] {
            [only] => {
                enter(only, active, &mut best);
                true
            }
            _ => Packet::new(rays, active).is_some_and(
                #[inline(always)]
                |mut packet| {
                    self.top.walk_packet::<ANY>(self.simd, &mut packet, &mut best, |&instance, _, active, best| {
                        enter(instance, active, best)
                    })
                },
            ),
        };
        is_done.then(|| from_fn(|ray| best[ray].hit()))
    }
}
