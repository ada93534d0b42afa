//! From the scene graph to a [`Snapshot`].

mod lights;
mod sky;

use crate::mesh::Mesh;
use crate::{Body, World};
use nalgebra::{Affine3, Matrix3};
use rayon::prelude::*;
use std::sync::Arc;
use tandem_bvh::Bvh;
use tandem_kernels::distribution::TOTAL;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::material::Material;
use tandem_kernels::math::Rows;
use tandem_tiles::{MeshData, Snapshot};

impl World {
    /// Builds the trees and the light tables.
    pub fn commit(&self) -> Snapshot {
        let build =
            |mesh: &Mesh| Arc::new(MeshData::new(mesh.triangles.clone(), mesh.vertices.clone(), mesh.colors.clone()));
        let meshes: Vec<_> = self.meshes.par_iter().map(build).collect();
        let bodies = self.bodies();
        let mut instances: Vec<_> = bodies.par_iter().map(|(_, body, map)| self.instance(body, map)).collect();

        let bounded =
            bodies.par_iter().zip(&instances).enumerate().filter_map(|(index, ((_, body, map), instance))| {
                let bounds = self.rough_bounds(body.shape, map);
                if bounds.is_empty() {
                    return None;
                }
                // A ray that is taken into the shape's space rounds at that space's scale, which may be the larger.
                let size = if let Shape::Mesh(mesh) = body.shape {
                    self.meshes[mesh as usize].bounds.magnitude()
                } else {
                    1.0
                };
                let stretch = instance.to_world.0.iter().map(|row| row.abs().sum()).fold(0.0, f32::max);
                Some((index as u32, bounds.grown(4.0 * f32::EPSILON * size * stretch)))
            });
        let top = Bvh::build(bounded);

        let sky = sky::Importance::of(&self.sky, &self.textures);
        let lights = self.gather_lights(bodies.iter().map(|(_, body, _)| body), &mut instances, sky.fluence);
        Snapshot {
            planes: (0..)
                .zip(&instances)
                .filter(|(_, instance)| instance.shape == Shape::Plane)
                .map(|(index, _)| index)
                .collect(),
            instances: instances.into(),
            top,
            meshes,
            materials: self.materials[..].into(),
            textures: self.textures.clone(),
            lights: lights.all,
            light_totals: lights.totals.into(),
            area_density: lights.area_density,
            sky: self.sky,
            sky_totals: sky.totals.into(),
            sky_probability: lights.sky_probability,
        }
    }

    fn instance(&self, body: &Body, map: &Affine3<f64>) -> Instance {
        let linear = map.matrix().fixed_view::<3, 3>(0, 0).into_owned();
        let rows = |matrix: Matrix3<f64>| Rows([0, 1, 2].map(|row| matrix.row(row).transpose().cast()));
        Instance {
            to_local: rows(linear.try_inverse().expect("`check_placement` has passed")),
            to_world: rows(linear),
            position: map.matrix().fixed_view::<3, 1>(0, 3).into_owned().cast(),
            determinant: linear.determinant().abs() as f32,
            shape: body.shape,
            material: body.material,
            has_cutouts: self.materials_of(body).any(Material::is_cutout).into(),
            light_probability: 0.0,
        }
    }
}

/// The running totals of a `Distribution` in proportion to the weights. Any weight above zero gets a share, however
/// small; if there is none, all get the same.
fn running_totals(weights: &[f64]) -> Vec<u32> {
    let (sum, positive) =
        weights.iter().fold((0.0, 0), |(sum, count), &weight| (sum + weight, count + u32::from(weight > 0.0)));
    if positive == 0 {
        return (0..=weights.len() as u64)
            .map(|index| (index * u64::from(TOTAL) / weights.len().max(1) as u64) as u32)
            .collect();
    }
    let (mut totals, mut running, mut reserved) = (vec![0], 0.0, 0);
    for &weight in weights {
        (running, reserved) = (running + weight, reserved + u32::from(weight > 0.0));
        totals.push((running / sum * f64::from(TOTAL - positive)) as u32 + reserved);
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_are_exact_and_leave_no_light_out() {
        assert_eq!(running_totals(&[1.0, 0.0, 1e-30, 1.0]), [0, TOTAL / 2 - 1, TOTAL / 2 - 1, TOTAL / 2, TOTAL]);
        assert_eq!(running_totals(&[0.0, 0.0]), [0, TOTAL / 2, TOTAL]);
    }
}
