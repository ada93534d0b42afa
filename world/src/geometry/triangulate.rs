//! Polygon triangulation.

use crate::math::area_vector;
use earcut::Earcut;
use nalgebra::Vector3;

/// Splits a polygon into at most `corners.len() - 2` non-degenerate triangles with the same winding.
pub fn triangulate(corners: &[Vector3<f64>], triangles: &mut Vec<[usize; 3]>) {
    let area = |triangle: &[usize; 3]| area_vector(triangle.map(|corner| corners[corner]));
    triangles.clear();
    triangles.extend((2..corners.len()).map(|last| [0, last - 1, last]));
    let normal: Vector3<f64> = triangles.iter().map(area).sum();
    // Keep the fan unless one of its triangles is flipped. Ear clipping needs a plane, so it also needs a non-zero
    // normal.
    if corners.len() > 3
        && normal != Vector3::zeros()
        && !triangles.iter().all(|triangle| area(triangle).dot(&normal) > 0.0)
    {
        let axis = normal.iamax();
        let mut indices: Vec<u32> = Vec::new();
        Earcut::new().earcut(
            corners.iter().map(|corner| [corner[(axis + 1) % 3], corner[(axis + 2) % 3]]),
            &[],
            &mut indices,
        );
        let fix_winding = |indices: &[u32; 3]| {
            let triangle @ [a, b, c] = indices.map(|index| index as usize);
            if area(&triangle)[axis] * normal[axis] < 0.0 { [a, c, b] } else { triangle }
        };
        *triangles = indices.as_chunks().0.iter().map(fix_winding).take(corners.len() - 2).collect();
    }
    triangles.retain(|triangle| area(triangle) != Vector3::zeros());
}
