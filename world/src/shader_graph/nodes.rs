//! The operations that a graph is built from. Where one expects a number, it takes a vector's first component.

use super::{GraphBuilder, Scalar, Transform, Value, input};
use crate::description::Wrap;
use crate::description::material::sampler;
use crate::math::Rgb;
use tandem_kernels::shader_graph::{Attribute, op, voronoi};

#[derive(Clone, Copy)]
pub enum VoronoiFeature {
    F1,
    F2,
    SmoothF1,
    Edge,
    Radius,
}

#[derive(Clone, Copy)]
pub enum VoronoiMetric {
    Euclidean,
    Manhattan,
    Chebyshev,
    Minkowski,
}

pub struct VoronoiOptions {
    pub dimensions: u32,
    pub feature: VoronoiFeature,
    pub metric: VoronoiMetric,
    /// Whether the points are those of Blender 4.
    pub uses_lookup3: bool,
    pub randomness: Value,
    pub smoothness: Value,
    pub exponent: Value,
}

pub struct VoronoiOutputs {
    pub distance: Value,
    pub color: Value,
    pub position: Value,
    pub w: Value,
}

/// The coordinates beyond `dimensions` are 0.
fn four_coordinates(dimensions: u32, Value([x, y, z]): Value, w: Value) -> [Scalar; 4] {
    let mut coordinates = [x, y, z, w.0[0]];
    coordinates[dimensions as usize..].fill(Scalar::ZERO);
    coordinates
}

/// Arithmetic, which works on each component.
impl GraphBuilder {
    pub fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        Value([0, 1, 2].map(|axis| self.scalar_multiply_add(a.0[axis], b.0[axis], c.0[axis])))
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.multiply_add(a, Value::number(1.0), b)
    }

    pub fn subtract(&mut self, a: Value, b: Value) -> Value {
        self.multiply_add(b, Value::number(-1.0), a)
    }

    pub fn multiply(&mut self, a: Value, b: Value) -> Value {
        self.multiply_add(a, b, Value::number(0.0))
    }

    /// 0 where `b` is.
    pub fn divide(&mut self, a: Value, b: Value) -> Value {
        self.componentwise(op::DIVIDE, [a, b])
    }

    pub fn min(&mut self, a: Value, b: Value) -> Value {
        self.componentwise(op::MIN, [a, b])
    }

    pub fn max(&mut self, a: Value, b: Value) -> Value {
        self.componentwise(op::MAX, [a, b])
    }

    pub fn floor(&mut self, a: Value) -> Value {
        self.componentwise(op::FLOOR, [a])
    }

    /// 1 where `a < b`, and else 0.
    pub fn less(&mut self, a: Value, b: Value) -> Value {
        self.componentwise(op::LESS, [a, b])
    }

    pub fn select(&mut self, test: Value, if_positive: Value, otherwise: Value) -> Value {
        self.componentwise(op::SELECT, [test, if_positive, otherwise])
    }

    pub fn mix(&mut self, from: Value, to: Value, t: Value) -> Value {
        let difference = self.subtract(to, from);
        self.multiply_add(difference, t, from)
    }

    pub fn sqrt(&mut self, a: Value) -> Value {
        self.componentwise(op::SQRT, [a])
    }

    pub fn log(&mut self, a: Value) -> Value {
        self.componentwise(op::LOG, [a])
    }

    pub fn exp(&mut self, a: Value) -> Value {
        self.componentwise(op::EXP, [a])
    }

    pub fn sin(&mut self, radians: Value) -> Value {
        self.componentwise(op::SIN_COS, [radians])
    }

    pub fn cos(&mut self, radians: Value) -> Value {
        Value(
            radians.0.map(|angle| Scalar::Result { operation: self.add_operation(op::SIN_COS, 0, &[angle]), index: 1 }),
        )
    }

    pub fn atan2(&mut self, y: Value, x: Value) -> Value {
        self.componentwise(op::ATAN2, [y, x])
    }
}

/// Vectors.
impl GraphBuilder {
    pub fn dot(&mut self, a: Value, b: Value) -> Value {
        let add_product = |sum, axis| self.multiply_add(a.component(axis), b.component(axis), sum);
        (0..3).fold(Value::number(0.0), add_product)
    }

    pub fn cross(&mut self, a: Value, b: Value) -> Value {
        let rotated = |Value([x, y, z])| Value([y, z, x]);
        let negative = self.multiply(rotated(rotated(a)), rotated(b));
        let positive = self.multiply(rotated(a), rotated(rotated(b)));
        self.subtract(positive, negative)
    }

    pub fn normalize(&mut self, a: Value) -> Value {
        Value::results(self.add_operation(op::NORMALIZE, 0, &a.0), 0)
    }

    /// `transform` is one of [`Transform`]'s constants.
    pub fn transform(&mut self, transform: u32, a: Value) -> Value {
        Value::results(self.add_operation(op::TRANSFORM, transform, &a.0), 0)
    }
}

/// What is known of the surface.
impl GraphBuilder {
    /// One of the [`input`]s that is a normal, as a unit vector in world space.
    pub fn world_normal(&mut self, register: u32) -> Value {
        let normal = self.transform(Transform::NORMAL_TO_WORLD, Value::input(register));
        self.normalize(normal)
    }

    /// The same for a tangent.
    pub fn world_tangent(&mut self, register: u32) -> Value {
        let tangent = self.transform(Transform::TO_WORLD, Value::input(register));
        self.normalize(tangent)
    }

    pub fn origin(&mut self) -> Value {
        Value::results(self.add_operation(op::INSTANCE, 0, &[]), 0)
    }

    pub fn world_position(&mut self) -> Value {
        let offset = self.transform(Transform::TO_WORLD, Value::input(input::POINT));
        let origin = self.origin();
        self.add(offset, origin)
    }

    /// One of the node's four attributes.
    pub fn node_attribute(&mut self, index: u32) -> Value {
        Value([Scalar::Result { operation: self.add_operation(op::INSTANCE, 0, &[]), index: 3 + index }; 3])
    }

    pub fn uv(&mut self, set: u32) -> Value {
        let Value([u, v, _]) = Value::results(self.add_operation(op::ATTRIBUTE, set, &[]), 0);
        Value([u, v, Scalar::ZERO])
    }

    pub fn vertex_color(&mut self) -> Value {
        Value::results(self.add_operation(op::ATTRIBUTE, Attribute::VERTEX_COLOR, &[]), 0)
    }

    pub fn vertex_alpha(&mut self) -> Value {
        Value::results(self.add_operation(op::ATTRIBUTE, Attribute::VERTEX_COLOR, &[]), 1).component(2)
    }
}

/// Textures.
impl GraphBuilder {
    /// Looks up `at`, from 0 to 1, among evenly spaced values. There must be at least one.
    pub fn table(&mut self, at: Value, values: &[Rgb], is_interpolated: bool) -> Value {
        let [first_word, count] = [3 * self.tables.len(), values.len()].map(|number| Scalar::Constant(number as u32));
        self.tables.extend(values);
        Value::results(self.add_operation(op::TABLE, is_interpolated.into(), &[at.0[0], first_word, count]), 0)
    }

    pub fn image(&mut self, texture: u32, Value([u, v, _]): Value, wrap: [Wrap; 2], is_nearest: bool) -> Value {
        let operands = [u, v, Scalar::ONE, Scalar::ONE, Scalar::Constant(texture)];
        Value::results(self.add_operation(op::IMAGE, sampler(wrap, is_nearest).into(), &operands), 0)
    }

    /// Perlin noise of the first `dimensions` among `at` and `w`, from about -1 to 1.
    pub fn noise(&mut self, dimensions: u32, at: Value, w: Value) -> Value {
        Value([self.scalar(op::PERLIN, dimensions, &four_coordinates(dimensions, at, w)); 3])
    }

    /// White noise of the same, from 0 to 1.
    pub fn hash(&mut self, dimensions: u32, at: Value, w: Value) -> Value {
        Value([self.scalar(op::HASH, dimensions, &four_coordinates(dimensions, at, w)); 3])
    }

    /// A number from 0 to 1 for each pair of whole numbers.
    pub fn brick_hash(&mut self, column: Value, row: Value) -> Value {
        Value([self.scalar(op::BRICK_HASH, 0, &[column.0[0], row.0[0]]); 3])
    }

    pub fn voronoi(&mut self, at: Value, w: Value, options: &VoronoiOptions) -> VoronoiOutputs {
        let feature = match options.feature {
            VoronoiFeature::F1 => voronoi::F1,
            VoronoiFeature::F2 => voronoi::F2,
            VoronoiFeature::SmoothF1 => voronoi::SMOOTH_F1,
            VoronoiFeature::Edge => voronoi::EDGE,
            VoronoiFeature::Radius => voronoi::RADIUS,
        };
        let metric = match options.metric {
            _ if matches!(options.feature, VoronoiFeature::Edge | VoronoiFeature::Radius) => voronoi::EUCLIDEAN,
            VoronoiMetric::Euclidean => voronoi::EUCLIDEAN,
            VoronoiMetric::Manhattan => voronoi::MANHATTAN,
            VoronoiMetric::Chebyshev => voronoi::CHEBYSHEV,
            VoronoiMetric::Minkowski => voronoi::MINKOWSKI,
        };
        let uses_lookup3 = options.dimensions == 1 || options.uses_lookup3;
        let option = options.dimensions | feature | metric | if uses_lookup3 { voronoi::LOOKUP3 } else { 0 };
        let [x, y, z, w] = four_coordinates(options.dimensions, at, w);
        let operands = [x, y, z, w, options.randomness.0[0], options.smoothness.0[0], options.exponent.0[0]];
        let operation = self.add_operation(op::VORONOI, option, &operands);
        VoronoiOutputs {
            distance: Value::results(operation, 0).component(0),
            color: Value::results(operation, 1),
            position: Value::results(operation, 4),
            w: Value::results(operation, 5).component(2),
        }
    }
}
