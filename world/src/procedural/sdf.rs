//! Blends: smooth combinations of signed distance fields.

use super::{Analytic, ProceduralShape, past_limit};
use crate::affine::to_mat3;
use crate::description::{ParamSet, ShapeDesc, shape};
use crate::{Affine, limits};
use nalgebra::Vector3;
use serde::Deserialize;
use tandem_bvh::Aabb;
use tandem_kernels::procedural::{Bounds, ProceduralKind, Sdf, SdfPrimitive, SolidKind};
use tandem_tiles::ProceduralData;

/// How a part combines with the parts before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum Combination {
    #[default]
    Add,
    Cut,
    Intersect,
}

pub struct SdfPart {
    pub shape: ShapeDesc,
    /// A rotation and a translation.
    pub transform: Affine,
    /// The radius that its edges are rounded with.
    pub rounding: f64,
    /// By default the blend's.
    pub smoothness: Option<f64>,
    pub combination: Combination,
}

/// `params` are those of a `Blend`. An error comes with the index of the part that it is about, if it is about one.
pub fn build(params: &ParamSet, parts: &[SdfPart]) -> Result<ProceduralShape, (Option<usize>, String)> {
    if parts.is_empty() {
        return Err((None, "the blend has no parts".into()));
    }
    if parts.len() > limits::SDF_PRIMITIVES {
        return Err((None, past_limit("parts", limits::SDF_PRIMITIVES)));
    }
    let mut primitives = Vec::new();
    let mut bounds = Aabb::EMPTY;
    let mut max_bulge = 0f32;
    for (index, part) in parts.iter().enumerate() {
        let (primitive, part_bounds) =
            primitive_of(part, params.scalar(&shape::SMOOTHNESS)).map_err(|why| (Some(index), why))?;
        if part.combination == Combination::Add {
            // A smooth union bulges where parts meet, but by less than the max smoothness, however many parts meet.
            bounds = bounds.union(part_bounds);
            max_bulge = max_bulge.max(primitive.smoothness);
        } else if index == 0 {
            return Err((Some(index), "the first part of a blend must be one that is added".into()));
        }
        primitives.push(primitive);
    }
    let bounds = bounds.expanded(max_bulge + 1e-3 * Vector3::from(bounds.extent()).max());
    let bounds = Bounds { min: bounds.min.into(), max: bounds.max.into() };
    let data = ProceduralData::new(ProceduralKind::Sdf(Sdf::new(&primitives)), bounds);
    Ok(ProceduralShape::new(ProceduralData { sdf_primitives: primitives.into(), ..data }, 1.0))
}

/// Converts one part to an SDF primitive and its bounding box.
fn primitive_of(part: &SdfPart, smoothness: f64) -> Result<(SdfPrimitive, Aabb), String> {
    use SolidKind::{Box, Cylinder, Sphere, Torus};
    let Some(Analytic { kind: kind @ (Sphere | Box | Cylinder | Torus(_)), size }) = Analytic::of(&part.shape)? else {
        return Err("a part of a blend is a `Sphere`, a `Box`, a `Cylinder` or a `Torus`".into());
    };
    let (ring_radius, half_extent) = match kind {
        Cylinder => (0.0, size),
        Torus(tube) => (size.x * f64::from(1.0 - tube), size * f64::from(tube)),
        _ => (-1.0, size),
    };
    let rounding = if matches!(kind, Sphere | Torus(_)) { half_extent.x } else { part.rounding.min(half_extent.min()) };
    let transform = part.transform;
    let primitive = SdfPrimitive {
        to_local: to_mat3(transform.linear.transpose()),
        position: transform.position.cast(),
        half_extents: half_extent.add_scalar(-rounding).cast(),
        rounding: rounding as f32,
        revolve_radius: ring_radius as f32,
        smoothness: part.smoothness.unwrap_or(smoothness).max(1e-6 * size.max()) as f32,
        signs: match part.combination {
            Combination::Add => [1.0, 1.0],
            Combination::Cut => [-1.0, 1.0],
            Combination::Intersect => [-1.0, -1.0],
        },
    };
    let half_bounds = Vector3::new(size.x, half_extent.y, size.z).cast::<f32>();
    Ok((primitive, transform.transform_bounds(Aabb { min: (-half_bounds).into(), max: half_bounds.into() })))
}
