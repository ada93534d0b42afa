//! Animated mesh deformers. Normals are transformed by the cofactor matrix of each deformation's Jacobian, not
//! recomputed from the faces, so seams stay smooth.

use super::skin::Skin;
use super::track::Track;
use crate::geometry::pose_in_parallel;
use std::f32::consts::TAU;
use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_kernels::math::{Vec3, sin_cos_turns, vec3};
use tandem_kernels::scene::Vertex;

pub enum Deform {
    /// A travelling sine wave. `frequency` is its direction divided by its wavelength.
    Wave {
        amplitude: Vec3,
        frequency: Vec3,
        period: f64,
    },
    /// An oscillating twist about the Y axis, of up to `turns` revolutions per unit of height.
    Twist {
        turns: f32,
        period: f64,
    },
    /// Blends between whole vertex arrays. `track` gives a fractional index into `poses`.
    Morph {
        track: Track<1>,
        poses: Vec<Arc<[Vertex]>>,
    },
    Skin(Box<Skin>),
}

/// A stack of deformations, applied in order to a rest pose.
pub struct Deformer {
    /// Index of the node's private mesh, which receives the result.
    pub mesh: u32,
    pub rest: Arc<[Vertex]>,
    pub steps: Vec<Deform>,
    pub posed_at: Option<f64>,
}

impl Deformer {
    /// The time after which the mesh stops changing.
    pub fn end(&self) -> f64 {
        let end = |step: &Deform| match step {
            Deform::Morph { track, .. } => track.timing.end(),
            Deform::Skin(skin) if skin.period == 0.0 => 0.0,
            _ => f64::INFINITY,
        };
        self.steps.iter().map(end).fold(0.0, f64::max)
    }

    pub fn first_cycle_end(&self) -> f64 {
        let end = |step: &Deform| match step {
            Deform::Wave { period, .. } | Deform::Twist { period, .. } => *period,
            Deform::Morph { track, .. } => track.timing.first_cycle_end(),
            Deform::Skin(skin) => skin.period,
        };
        self.steps.iter().map(end).fold(0.0, f64::max)
    }

    pub fn pose(&self, time: f64, vertices: &mut [Vertex]) -> Aabb {
        pose_in_parallel(vertices, |first, vertices| {
            let rest = &self.rest[first..][..vertices.len()];
            vertices.copy_from_slice(rest);
            for step in &self.steps {
                step.apply(time, first, rest, vertices);
            }
            for vertex in vertices {
                let is_finite = vertex.normal.iter().all(|x| x.is_finite());
                vertex.normal =
                    if is_finite { vertex.normal.try_normalize(1e-18).unwrap_or_default() } else { Vec3::zeros() };
            }
        })
    }
}

impl Deform {
    /// Deforms the chunk of the mesh's vertices that starts at index `first`.
    fn apply(&self, time: f64, first: usize, rest: &[Vertex], vertices: &mut [Vertex]) {
        match self {
            Self::Wave { amplitude, frequency, period } => {
                let phase = (time / period).fract() as f32;
                for Vertex { position, normal, .. } in vertices {
                    let (sin, cos) = sin_cos_turns((frequency.dot(position) - phase).fract());
                    let slope = frequency * (TAU * cos);
                    *position += amplitude * sin;
                    *normal = *normal * (1.0 + slope.dot(amplitude)) - slope * amplitude.dot(normal);
                }
            }
            Self::Twist { turns, period } => {
                let turns = turns * sin_cos_turns((time / period).fract() as f32).0;
                for Vertex { position, normal, .. } in vertices {
                    let (sin, cos) = sin_cos_turns((turns * position.y).fract());
                    let rotate = |v: Vec3| vec3(cos * v.x + sin * v.z, v.y, cos * v.z - sin * v.x);
                    normal.y -= TAU * turns * (normal.x * position.z - normal.z * position.x);
                    *position = rotate(*position);
                    *normal = rotate(*normal);
                }
            }
            Self::Skin(skin) => skin.apply(first, vertices),
            Self::Morph { track, poses } => {
                let key = track.at(time).map_or(0.0, |key| key.x);
                let pose = |index: f64| &poses[(index as usize).min(poses.len() - 1)][first..];
                let pairs = pose(key).iter().zip(pose(key + 1.0));
                let t = key.fract() as f32;
                for ((vertex, rest), (from, to)) in vertices.iter_mut().zip(rest).zip(pairs) {
                    vertex.position += from.position.lerp(&to.position, t) - rest.position;
                    vertex.normal += from.normal.lerp(&to.normal, t) - rest.normal;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::smooth_normals;
    use crate::geometry::tessellate;

    #[test]
    fn normals_match_the_deformed_surface() {
        let sphere = tessellate::sphere(0);
        let wave = Deform::Wave { amplitude: vec3(0.05, 0.2, 0.0), frequency: vec3(0.5, 0.1, 0.2), period: 2.0 };
        let steps = vec![wave, Deform::Twist { turns: 0.1, period: 1.0 }];
        let mut posed = sphere.vertices.to_vec();
        Deformer { mesh: 0, rest: sphere.vertices.clone(), steps, posed_at: None }.pose(0.3, &mut posed);
        let mut measured = posed.clone();
        smooth_normals(&sphere.triangles, &mut measured);
        let max_angle_to = |normals: &[Vertex]| {
            let inner =
                measured.iter().zip(normals).filter(|(vertex, _)| vertex.uv.iter().all(|uv| (uv - 0.5).abs() < 0.45));
            inner.map(|(a, b)| a.normal.angle(&b.normal)).fold(0.0, f32::max)
        };
        assert!(max_angle_to(&posed) < 0.08 && max_angle_to(&sphere.vertices) > 0.5);
    }
}
