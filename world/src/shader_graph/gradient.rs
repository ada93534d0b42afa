//! The gradient of a value along the surface, for bump mapping.

use super::{GraphBuilder, Operation, Scalar, Transform, Value, input};
use std::collections::HashMap;
use tandem_kernels::shader_graph::op;

impl GraphBuilder {
    /// In world space, by forward differences along two tangents.
    pub fn gradient(&mut self, height: Value) -> Value {
        let height = height.component(0);
        let normal = self.world_normal(input::GEOMETRIC_NORMAL);
        let basis = self.add_operation(op::BASIS, 0, &normal.0);
        let step = Value::scalar_input(input::STEP);
        let mut gradient = Value::number(0.0);
        for tangent in [0, 3].map(|first| Value::results(basis, first)) {
            let world_offset = self.multiply(tangent, step);
            let offset = self.transform(Transform::TO_OBJECT, world_offset);
            let shifted = Value([self.shifted(height.0[0], offset); 3]);
            let rise = self.subtract(shifted, height);
            let slope = self.divide(rise, step);
            gradient = self.multiply_add(tangent, slope, gradient);
        }
        gradient
    }

    /// Repeats the operations that give `value`, for a point that is `offset` away in object space.
    fn shifted(&mut self, value: Scalar, offset: Value) -> Scalar {
        let is_needed = self.needed_by(&[value]);
        let point = self.add(Value::input(input::POINT), offset);
        let mut copies = HashMap::new();
        let shift = |scalar: Scalar, copies: &HashMap<u32, u32>| match scalar {
            Scalar::Input(register) if register < input::POINT + 3 => point.0[(register - input::POINT) as usize],
            Scalar::Result { operation, index } => Scalar::Result { operation: copies[&operation], index },
            _ => scalar,
        };
        for (index, _) in (0..).zip(is_needed).filter(|&(_, is_needed)| is_needed) {
            let Operation { op, option, operands } = self.operations[index as usize];
            let mut operands = operands.map(|operand| shift(operand, &copies));
            if op == op::ATTRIBUTE {
                let total_offset = self.add(offset, Value([operands[0], operands[1], operands[2]]));
                operands[..3].copy_from_slice(&total_offset.0);
            }
            copies.insert(index, self.add_operation(op, option, &operands));
        }
        shift(value, &copies)
    }
}
