//! Conversions between types.

use crate::Unsupported;
use crate::function::Translator;
use crate::module::{Type, Value};
use rspirv::spirv::{GlslStd450Op as Glsl, Op};

impl<'a> Translator<'a> {
    /// `modifiers` are the parts of the opcode after `cvt`.
    pub fn conversion(&mut self, modifiers: &[&str], inputs: &[&'a str]) -> Result<Value, Unsupported> {
        let [source] = self.read_all(inputs, Type::parse(modifiers.last().ok_or(Unsupported)?)?)?;
        Ok(match modifiers {
            ["rmi", "f32", "f32"] => self.module.glsl(Glsl::Floor, &[source]),
            ["rn", "f32", "s32"] => self.module.op(Op::ConvertSToF, Type::F32, &[source]),
            ["rn", "f32", "u16" | "u32" | "u64"] => self.module.op(Op::ConvertUToF, Type::F32, &[source]),
            ["rzi", "s32", "f32"] => self.saturate(Op::ConvertFToS, source, i32::MIN.into(), i32::MAX.into()),
            ["rzi", "u32", "f32"] => self.saturate(Op::ConvertFToU, source, 0, u32::MAX.into()),
            ["u64", "u16" | "u32"] => self.module.op(Op::UConvert, Type::U64, &[source]),
            ["s64", "s32"] => self.module.op(Op::SConvert, Type::U64, &[source]),
            ["u32", "u64"] => self.module.op(Op::UConvert, Type::U32, &[source]),
            ["u32", "u16"] => Value { ty: Type::U32, ..source },
            ["u16", "u32"] => self.truncate_to_16_bits(source),
            ["u16", "u64"] => {
                let low = self.module.op(Op::UConvert, Type::U32, &[source]);
                self.truncate_to_16_bits(low)
            }
            _ => return Err(Unsupported),
        })
    }

    /// Converts a float to an integer as PTX does: clamped to the range, and 0 for a NaN. SPIR-V leaves both undefined.
    fn saturate(&mut self, op: Op, value: Value, min: i64, max: i64) -> Value {
        let lowest = self.module.float(min as f32);
        // `max` rounds up to a power of two, which is out of range.
        let highest = self.module.float((max as f32).next_down());
        let clamped = self.module.glsl(Glsl::NClamp, &[value, lowest, highest]);
        let converted = self.module.op(op, Type::U32, &[clamped]);
        let is_too_large = self.module.op(Op::FOrdGreaterThan, Type::Bool, &[value, highest]);
        let is_nan = self.module.op(Op::IsNan, Type::Bool, &[value]);
        let [max, zero] = [max as u32, 0].map(|value| self.module.uint(value));
        let saturated = self.module.select(is_too_large, max, converted);
        self.module.select(is_nan, zero, saturated)
    }

    pub fn truncate_to_16_bits(&mut self, value: Value) -> Value {
        Value { ty: Type::U16, ..self.module.op_with_constant(Op::BitwiseAnd, value, 0xffff) }
    }

    /// The low and the high half of a value, for a `mov` to two registers.
    pub fn unpack(&mut self, ty: Type, inputs: &[&'a str]) -> Result<[Value; 2], Unsupported> {
        let [value] = self.read_all(inputs, ty)?;
        match ty {
            Type::U64 => Ok(self.module.split(value)),
            Type::U32 => {
                let high = self.module.op_with_constant(Op::ShiftRightLogical, value, 16);
                Ok([self.truncate_to_16_bits(value), Value { ty: Type::U16, ..high }])
            }
            _ => Err(Unsupported),
        }
    }
}
