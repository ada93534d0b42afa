//! Builds the light tree (light BVH) over the local lights.

use nalgebra::Vector3;
use tandem_bvh::Aabb;
use tandem_bvh::topology::{LEAF, UNUSED_SLOT};
use tandem_bvh::wide::build_topology;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, InstanceTransform};
use tandem_kernels::light::LightKind;
use tandem_kernels::light::tree::{LEAF_FLAG, LightBounds, LightNode, WIDTH};
use tandem_kernels::math::{Vec3, splat};

/// The arrays of a `LightTree`.
#[derive(Default)]
pub struct LightTreeData {
    pub nodes: Vec<LightNode>,
    pub links: Vec<u32>,
    pub parents: Vec<u32>,
    /// For each light, the slot that holds it, as `node * WIDTH + slot`.
    pub light_slots: Vec<u32>,
}

/// Bounds the position, orientation and power of one light. `None` for a distant light.
pub fn light_bounds(source: &LightKind, instances: &[Instance], power: f32) -> Option<LightBounds> {
    // A zero axis with a spread of 1 gives the importance of an isotropic emitter.
    let isotropic =
        |centre: Vec3, radius: f32| LightBounds { centre, radius, power, axis: splat(0.0), depth: 0.0, spread: 1.0 };
    Some(match *source {
        LightKind::Triangle(triangle) => {
            let [first, second] = triangle.edges;
            let centroid = (first + second) / 3.0;
            let radius = [centroid, first - centroid, second - centroid].iter().map(Vec3::norm).fold(0.0, f32::max);
            let centre = triangle.corner + centroid;
            let depth = triangle.ray_offset;
            LightBounds { centre, radius: radius + depth, power, axis: triangle.normal, depth, spread: 0.0 }
        }
        LightKind::Sphere(sphere) => {
            let InstanceTransform { position, to_world, .. } =
                instances[sphere.instance as usize].bounding_ellipsoid().transform;
            // Bound the largest singular value: `σ² <= max absolute row sum of M Mᵀ`.
            let row_sum = |row: &Vec3| to_world.0.iter().map(|other| row.dot(other).abs()).sum();
            isotropic(position, to_world.0.iter().map(row_sum).fold(0.0, f32::max).sqrt())
        }
        LightKind::Point(point) => isotropic(point.position, point.radius),
        LightKind::Spot(spot) => LightBounds {
            axis: spot.direction,
            spread: (-spot.outer.min(std::f32::consts::PI).cos()).max(0.0) + 0.1,
            depth: spot.point.radius,
            ..isotropic(spot.point.position, spot.point.radius)
        },
        LightKind::Area(area) => {
            let [width, height] = area.half_size;
            LightBounds { axis: area.axes.0[2], spread: 0.0, ..isotropic(area.centre, width.hypot(height)) }
        }
        LightKind::Sun(_) | LightKind::Sky => return None,
    })
}

/// A conservative cluster around `parts`, with their power-weighted mean centre and axis.
fn merge(parts: &[LightBounds]) -> LightBounds {
    let power: f64 = parts.iter().map(|part| f64::from(part.power)).sum();
    let mean = |value: fn(&LightBounds) -> Vec3| {
        (parts.iter().map(|part| value(part).cast() * f64::from(part.power)).sum::<Vector3<f64>>() / power)
            .cast::<f32>()
    };
    let centre = mean(|part| part.centre);
    let axis = mean(|part| part.axis);
    let max_over = |value: &dyn Fn(&LightBounds) -> f32| parts.iter().map(value).fold(0.0, f32::max);
    LightBounds {
        centre,
        radius: max_over(&|part| (part.centre - centre).norm() + part.radius),
        power: power as f32,
        axis,
        depth: max_over(&|part| axis.dot(&(centre - part.centre)) + part.depth),
        spread: max_over(&|part| (part.axis - axis).norm() + part.spread),
    }
}

/// Leaves refer to the lights by indices that start at `first`. Every light must have positive power.
pub fn build(lights: &[LightBounds], first: u32) -> LightTreeData {
    let boxes: Vec<_> =
        lights.iter().map(|light| Aabb::from_points([light.centre.into()]).expanded(light.radius)).collect();
    let mut topology = build_topology(&boxes);
    if lights.len() == 1 {
        topology.nodes.push([UNUSED_SLOT; WIDTH]);
    }
    let count = topology.nodes.len();
    let mut data = LightTreeData {
        nodes: vec![LightNode::default(); count],
        links: vec![LEAF_FLAG | first; count * WIDTH],
        parents: vec![NONE; count],
        light_slots: vec![NONE; lights.len()],
    };
    // Children are stored after their parents, so iterating in reverse merges bottom-up.
    let mut merged = vec![LightBounds::default(); count];
    let mut parts = Vec::new();
    for (node, links) in topology.nodes.iter().enumerate().rev() {
        parts.clear();
        for (slot, &link) in links.iter().enumerate().filter(|&(slot, &link)| slot == 0 || link != UNUSED_SLOT) {
            let slot_index = node * WIDTH + slot;
            if let Some(leaf) = link.checked_sub(LEAF) {
                let [light] = topology.leaves[leaf as usize];
                data.links[slot_index] = LEAF_FLAG | (first + light);
                data.light_slots[light as usize] = slot_index as u32;
                parts.push(lights[light as usize]);
            } else {
                data.links[slot_index] = link;
                data.parents[link as usize] = slot_index as u32;
                parts.push(merged[link as usize]);
            }
            data.nodes[node].set(slot, &parts[slot]);
        }
        merged[node] = merge(&parts);
    }
    data
}

#[cfg(test)]
mod tests {
    use super::*;
    use tandem_intrinsics::Buffer;
    use tandem_kernels::light::TriangleLight;
    use tandem_kernels::light::tree::TreeSample;
    use tandem_kernels::light::tree::{BsdfProxy, LightSampleContext, LightTree};

    #[test]
    fn sampling_matches_the_pmf_and_reaches_every_contributing_light() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut point = |size: f32| Vec3::from_fn(|_, _| size * (2.0 * rng.f32() - 1.0));
        for (count, bias) in [(1, 0.0), (2, 0.0), (7, 0.0), (300, 0.0), (300, 8.0)] {
            let triangle = |_| {
                let edges = [point(0.3) + bias * 0.1 * Vec3::x(), point(0.3) + bias * 0.1 * Vec3::z()];
                let normal = edges[0].cross(&edges[1]).normalize();
                TriangleLight {
                    corner: point(4.0),
                    edges,
                    normal,
                    area: 1.0,
                    ray_offset: 0.0,
                    radiance: splat(1.0),
                    instance: 0,
                    triangle: 0,
                }
            };
            let lights: Vec<_> = (0..count).map(triangle).collect();
            let clusters: Vec<_> =
                lights.iter().filter_map(|&light| light_bounds(&LightKind::Triangle(light), &[], 0.1)).collect();
            let data = build(&clusters, 5);
            let tree = LightTree {
                nodes: Buffer::from_slice(&data.nodes),
                children: Buffer::from_slice(&data.links),
                parents: Buffer::from_slice(&data.parents),
            };
            for trial in 0..12 {
                let normal = if trial % 4 == 0 { splat(0.0) } else { point(1.0).normalize() };
                let bsdf_proxy =
                    if trial % 4 == 1 { BsdfProxy::glossy(normal, normal, 0.1) } else { BsdfProxy::diffuse(normal) };
                let context = LightSampleContext { position: point(5.0), bsdf_proxy };
                let mut chosen = vec![0.0; count];
                for step in 0..4096 {
                    if let Some(TreeSample { light, probability, .. }) =
                        tree.sample(&context, (step as f32 + 0.5) / 4096.0, step)
                    {
                        let (found, evaluated) = tree.pmf(&context, data.light_slots[light as usize - 5]);
                        assert!(found == light && (evaluated - probability).abs() < 1e-5);
                        chosen[light as usize - 5] += 1.0 / 4096.0;
                    }
                }
                for ((light, &slot_index), chosen) in lights.iter().zip(&data.light_slots).zip(chosen) {
                    let expected = tree.pmf(&context, slot_index).1;
                    let can_illuminate = [splat(0.0), light.edges[0], light.edges[1]].iter().any(|offset| {
                        let to_light = light.corner + offset - context.position;
                        to_light.dot(&normal) >= 0.0 && to_light.dot(&light.normal) < 0.0
                    });
                    assert!((chosen - expected).abs() < 1.5 / 4096.0 && (expected > 0.0 || !can_illuminate));
                    let is_behind = (light.corner - context.position).dot(&normal) < -3.0;
                    assert!(count < 3 || !is_behind || expected == 0.0);
                }
            }
        }
    }
}
