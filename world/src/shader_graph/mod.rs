//! Builds shader graphs, and compiles them to the kernels' [scalar code](tandem_kernels::shader_graph).
//!
//! Every value is a vector, and a number is one with three equal components. Vectors are split into scalar operations, of
//! which equal ones are merged. So arithmetic on numbers, or on components that nothing reads, costs nothing extra.

mod bake;
mod compile;
mod gradient;
mod nodes;

pub use bake::{bake_grid, bake_sky, with_mean_color};
pub use compile::ShaderGraph;
pub use nodes::{VoronoiFeature, VoronoiMetric, VoronoiOptions, VoronoiOutputs};
pub use tandem_kernels::shader_graph::{Transform, input};

use crate::math::Rgb;
use std::collections::HashMap;
use tandem_kernels::shader_graph::{Instruction, op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Scalar {
    /// The bits of a float, or an integer that the operation reads as it is.
    Constant(u32),
    /// The index of an input's register.
    Input(u32),
    Result {
        operation: u32,
        index: u32,
    },
}

impl Scalar {
    const ZERO: Self = Self::number(0.0);
    const ONE: Self = Self::number(1.0);

    const fn number(value: f32) -> Self {
        Self::Constant(value.to_bits())
    }

    fn as_number(self) -> Option<f32> {
        if let Self::Constant(bits) = self { Some(f32::from_bits(bits)) } else { None }
    }
}

/// A value in a graph that is being built.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value([Scalar; 3]);

impl Value {
    pub fn constant(components: [f32; 3]) -> Self {
        Self(components.map(Scalar::number))
    }

    pub fn number(value: f32) -> Self {
        Self::constant([value; 3])
    }

    /// One of the [`input`]s that is a vector.
    pub fn input(register: u32) -> Self {
        Self([0, 1, 2].map(|axis| Scalar::Input(register + axis)))
    }

    /// One of the [`input`]s that is a number.
    pub fn scalar_input(register: u32) -> Self {
        Self([Scalar::Input(register); 3])
    }

    pub fn component(self, axis: usize) -> Self {
        Self([self.0[axis]; 3])
    }

    pub fn from_components(components: [Self; 3]) -> Self {
        Self(components.map(|component| component.0[0]))
    }

    fn results(operation: u32, first: u32) -> Self {
        Self([0, 1, 2].map(|axis| Scalar::Result { operation, index: first + axis }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Operation {
    op: u32,
    option: u32,
    operands: [Scalar; Instruction::OPERANDS],
}

#[derive(Default)]
pub struct GraphBuilder {
    /// Each reads only the results of earlier ones.
    operations: Vec<Operation>,
    indices: HashMap<Operation, u32>,
    tables: Vec<Rgb>,
}

impl GraphBuilder {
    /// The number of scalar operations so far.
    pub fn operation_count(&self) -> usize {
        self.operations.len()
    }

    /// Returns the operation's index. Operands that are left out are 0.
    fn add_operation(&mut self, op: u32, option: u32, given: &[Scalar]) -> u32 {
        let mut operands = [Scalar::ZERO; Instruction::OPERANDS];
        operands[..given.len()].copy_from_slice(given);
        let operation = Operation { op, option, operands };
        *self.indices.entry(operation).or_insert_with(|| {
            self.operations.push(operation);
            self.operations.len() as u32 - 1
        })
    }

    /// The first result of an operation.
    fn scalar(&mut self, op: u32, option: u32, operands: &[Scalar]) -> Scalar {
        Scalar::Result { operation: self.add_operation(op, option, operands), index: 0 }
    }

    fn componentwise<const N: usize>(&mut self, op: u32, operands: [Value; N]) -> Value {
        Value([0, 1, 2].map(|axis| self.scalar(op, 0, &operands.map(|operand| operand.0[axis]))))
    }

    fn scalar_multiply_add(&mut self, a: Scalar, b: Scalar, c: Scalar) -> Scalar {
        match [a, b, c].map(Scalar::as_number) {
            [Some(a), Some(b), Some(c)] => Scalar::number(a * b + c),
            [Some(0.0), ..] | [_, Some(0.0), _] => c,
            [Some(1.0), _, Some(0.0)] => b,
            [_, Some(1.0), Some(0.0)] => a,
            _ => self.fused_with_product(a, b, c).unwrap_or_else(|| self.scalar(op::MULTIPLY_ADD, 0, &[a, b, c])),
        }
    }

    /// Makes one operation of `x * y + c`, if this is the sum of `c` and such a product.
    fn fused_with_product(&mut self, a: Scalar, b: Scalar, c: Scalar) -> Option<Scalar> {
        let (Scalar::Result { operation, .. }, Scalar::ONE) = (a, b) else { return None };
        let Operation { op: op::MULTIPLY_ADD, operands: [x, y, Scalar::ZERO, ..], .. } =
            self.operations[operation as usize]
        else {
            return None;
        };
        Some(self.scalar(op::MULTIPLY_ADD, 0, &[x, y, c]))
    }

    /// Whether each operation is one that these values depend on.
    fn needed_by(&self, values: &[Scalar]) -> Vec<bool> {
        let mut is_needed = vec![false; self.operations.len()];
        let mut pending = values.to_vec();
        while let Some(value) = pending.pop() {
            if let Scalar::Result { operation, .. } = value
                && !std::mem::replace(&mut is_needed[operation as usize], true)
            {
                pending.extend(self.operations[operation as usize].operands);
            }
        }
        is_needed
    }
}
