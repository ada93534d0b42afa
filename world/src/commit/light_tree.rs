//! Builds the tree over the near lights.

use nalgebra::Vector3;
use tandem_bvh::Aabb;
use tandem_bvh::topology::{LEAF, UNUSED_SLOT};
use tandem_bvh::wide::cluster;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Pose};
use tandem_kernels::light::Source;
use tandem_kernels::light::tree::{Cluster, LIGHT, LightNode, WIDTH};
use tandem_kernels::math::{Vec3, splat};

/// As a `LightTree` has them, and the place of each light.
#[derive(Default)]
pub struct Built {
    pub nodes: Vec<LightNode>,
    pub links: Vec<u32>,
    pub parents: Vec<u32>,
    pub places: Vec<u32>,
}

/// `None` for a distant light.
pub fn cluster_of(source: &Source, instances: &[Instance], power: f32) -> Option<Cluster> {
    // With no axis and this spread, the estimate is that of a light that shines every way.
    let round =
        |centre: Vec3, radius: f32| Cluster { centre, radius, power, axis: splat(0.0), depth: 0.0, spread: 1.0 };
    Some(match *source {
        Source::Triangle(triangle) => {
            let [first, second] = triangle.edges;
            let middle = (first + second) / 3.0;
            let radius = [middle, first - middle, second - middle].iter().map(Vec3::norm).fold(0.0, f32::max);
            let (centre, depth) = (triangle.corner + middle, triangle.margin);
            Cluster { centre, radius: radius + depth, power, axis: triangle.normal, depth, spread: 0.0 }
        }
        Source::Sphere(sphere) => {
            let Pose { position, to_world, .. } = instances[sphere.instance as usize].hull().pose;
            // No stretch is greater than the root of the largest row sum of the matrix times its transpose.
            let row_sum = |row: &Vec3| to_world.0.iter().map(|other| row.dot(other).abs()).sum();
            round(position, to_world.0.iter().map(row_sum).fold(0.0, f32::max).sqrt())
        }
        Source::Point(point) => round(point.position, 0.0),
        Source::Spot(spot) => Cluster {
            axis: spot.direction,
            spread: (-spot.outer.cos()).max(0.0) + 0.1,
            ..round(spot.point.position, 0.0)
        },
        Source::Sun(_) | Source::Sky => return None,
    })
}

fn merge(parts: &[Cluster]) -> Cluster {
    let power: f64 = parts.iter().map(|part| f64::from(part.power)).sum();
    let mean = |value: fn(&Cluster) -> Vec3| {
        (parts.iter().map(|part| value(part).cast() * f64::from(part.power)).sum::<Vector3<f64>>() / power)
            .cast::<f32>()
    };
    let (centre, axis) = (mean(|part| part.centre), mean(|part| part.axis));
    let most = |value: &dyn Fn(&Cluster) -> f32| parts.iter().map(value).fold(0.0, f32::max);
    Cluster {
        centre,
        radius: most(&|part| (part.centre - centre).norm() + part.radius),
        power: power as f32,
        axis,
        depth: most(&|part| axis.dot(&(centre - part.centre)) + part.depth),
        spread: most(&|part| (part.axis - axis).norm() + part.spread),
    }
}

/// The lights are numbered from `first` on. Each must have some power.
pub fn build(lights: &[Cluster], first: u32) -> Built {
    let boxes: Vec<_> = lights.iter().map(|light| Aabb::around([light.centre.into()]).grown(light.radius)).collect();
    let mut topology = cluster(&boxes);
    if lights.len() == 1 {
        topology.nodes.push([UNUSED_SLOT; WIDTH]);
    }
    let count = topology.nodes.len();
    let mut built = Built {
        nodes: vec![LightNode::default(); count],
        links: vec![LIGHT | first; count * WIDTH],
        parents: vec![NONE; count],
        places: vec![NONE; lights.len()],
    };
    // Children come after their parents.
    let (mut merged, mut parts) = (vec![Cluster::default(); count], Vec::new());
    for (node, links) in topology.nodes.iter().enumerate().rev() {
        parts.clear();
        for (slot, &link) in links.iter().enumerate().filter(|&(slot, &link)| slot == 0 || link != UNUSED_SLOT) {
            let place = node * WIDTH + slot;
            if let Some(leaf) = link.checked_sub(LEAF) {
                let [light] = topology.leaves[leaf as usize];
                (built.links[place], built.places[light as usize]) = (LIGHT | (first + light), place as u32);
                parts.push(lights[light as usize]);
            } else {
                (built.links[place], built.parents[link as usize]) = (link, place as u32);
                parts.push(merged[link as usize]);
            }
            built.nodes[node].set(slot, &parts[slot]);
        }
        merged[node] = merge(&parts);
    }
    built
}

#[cfg(test)]
mod tests {
    use super::*;
    use tandem_intrinsics::Buffer;
    use tandem_kernels::light::TriangleLight;
    use tandem_kernels::light::tree::{Facing, LightTree, Receiver};

    fn buffer<T: Copy>(values: &[T]) -> Buffer<T> {
        // SAFETY: the test keeps the values until it ends.
        unsafe { Buffer::new(values.as_ptr(), values.len() as u32) }
    }

    #[test]
    fn every_light_that_can_shine_on_a_point_is_chosen_as_often_as_its_chance_says() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut point = |size: f32| Vec3::from_fn(|_, _| size * (2.0 * random.f32() - 1.0));
        for (count, lean) in [(1, 0.0), (2, 0.0), (7, 0.0), (300, 0.0), (300, 8.0)] {
            let triangle = |_| {
                let edges = [point(0.3) + lean * 0.1 * Vec3::x(), point(0.3) + lean * 0.1 * Vec3::z()];
                let normal = edges[0].cross(&edges[1]).normalize();
                TriangleLight {
                    corner: point(4.0),
                    edges,
                    normal,
                    area: 1.0,
                    margin: 0.0,
                    radiance: splat(1.0),
                    instance: 0,
                    triangle: 0,
                }
            };
            let lights: Vec<_> = (0..count).map(triangle).collect();
            let clusters: Vec<_> =
                lights.iter().filter_map(|&light| cluster_of(&Source::Triangle(light), &[], 0.1)).collect();
            let built = build(&clusters, 5);
            let tree =
                LightTree { nodes: buffer(&built.nodes), links: buffer(&built.links), parents: buffer(&built.parents) };
            for trial in 0..12 {
                let normal = if trial % 4 == 0 { splat(0.0) } else { point(1.0).normalize() };
                let facing = if trial % 4 == 1 { Facing::glossy(normal, normal, 0.1) } else { Facing::matte(normal) };
                let (receiver, mut chosen) = (Receiver { position: point(5.0), facing }, vec![0.0; count]);
                for step in 0..4096 {
                    if let Some((light, probability, _)) = tree.choose(&receiver, (step as f32 + 0.5) / 4096.0, step) {
                        let (found, chance) = tree.chance(&receiver, built.places[light as usize - 5]);
                        assert!(found == light && (chance - probability).abs() < 1e-5);
                        chosen[light as usize - 5] += 1.0 / 4096.0;
                    }
                }
                for ((light, &place), chosen) in lights.iter().zip(&built.places).zip(chosen) {
                    let chance = tree.chance(&receiver, place).1;
                    let shines = [splat(0.0), light.edges[0], light.edges[1]].iter().any(|offset| {
                        let towards = light.corner + offset - receiver.position;
                        towards.dot(&normal) >= 0.0 && towards.dot(&light.normal) < 0.0
                    });
                    assert!((chosen - chance).abs() < 1.5 / 4096.0 && (chance > 0.0 || !shines));
                    let is_behind = (light.corner - receiver.position).dot(&normal) < -3.0;
                    assert!(count < 3 || !is_behind || chance == 0.0);
                }
            }
        }
    }
}
