//! Arithmetic, logic and comparisons.

use crate::Unsupported;
use crate::function::Translator;
use crate::module::{Type, Value};
use crate::ptx::parse_immediate;
use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, Op};

const SIGN_BIT: u64 = 1 << 31;

impl<'a> Translator<'a> {
    pub fn arithmetic(&mut self, opcode: &[&str], inputs: &[&'a str]) -> Result<Value, Unsupported> {
        let [operation @ .., type_name] = opcode else { return Err(Unsupported) };
        let ty = Type::parse(type_name)?;
        let is_signed = type_name.starts_with('s');
        match (operation, inputs, ty) {
            (["mov"] | ["cvta", "to", "global"], [source], _) => self.read(source, ty),
            (["selp"], [choices @ .., condition], _) => {
                let [if_true, if_false] = self.read_all(choices, ty)?;
                let condition = self.read(condition, Type::Bool)?;
                Ok(self.module.select(condition, if_true, if_false))
            }
            (_, _, Type::Bool) => self.logic(operation, inputs),
            (_, _, Type::F32) => self.float_arithmetic(operation, inputs),
            // Only these give the same bits whether or not the operands are sign-extended.
            (["add" | "sub" | "neg"] | ["mul" | "mad", "lo"] | ["setp", "eq" | "ne"], _, Type::U16) => {
                self.integer_arithmetic(operation, inputs, ty, false)
            }
            (["setp", comparison], _, Type::U16) if is_signed => {
                // In the upper half of a word, the signs are where a 32-bit comparison looks for them.
                let operands = self.read_all::<2>(inputs, ty)?;
                let raised = operands.map(|x| self.module.op_with_constant(Op::ShiftLeftLogical, x, 16));
                Ok(self.module.op(integer_comparison(comparison, true)?, Type::Bool, &raised))
            }
            (_, _, Type::U16) if is_signed => Err(Unsupported),
            _ => self.integer_arithmetic(operation, inputs, ty, is_signed),
        }
    }

    fn unary(&mut self, op: Op, inputs: &[&'a str], ty: Type) -> Result<Value, Unsupported> {
        self.read_all::<1>(inputs, ty).map(|operands| self.module.op(op, ty, &operands))
    }

    fn binary(&mut self, op: Op, inputs: &[&'a str], ty: Type) -> Result<Value, Unsupported> {
        self.read_all::<2>(inputs, ty).map(|operands| self.module.op(op, ty, &operands))
    }

    fn call<const N: usize>(&mut self, function: Glsl, inputs: &[&'a str], ty: Type) -> Result<Value, Unsupported> {
        self.read_all::<N>(inputs, ty).map(|operands| self.module.glsl(function, &operands))
    }

    fn compare(&mut self, op: Op, inputs: &[&'a str], ty: Type) -> Result<Value, Unsupported> {
        self.read_all::<2>(inputs, ty).map(|operands| self.module.op(op, Type::Bool, &operands))
    }

    fn logic(&mut self, operation: &[&str], inputs: &[&'a str]) -> Result<Value, Unsupported> {
        match operation {
            ["and"] => self.binary(Op::LogicalAnd, inputs, Type::Bool),
            ["or"] => self.binary(Op::LogicalOr, inputs, Type::Bool),
            ["xor"] => self.binary(Op::LogicalNotEqual, inputs, Type::Bool),
            ["not"] => self.unary(Op::LogicalNot, inputs, Type::Bool),
            _ => Err(Unsupported),
        }
    }

    fn float_arithmetic(&mut self, operation: &[&str], inputs: &[&'a str]) -> Result<Value, Unsupported> {
        const F32: Type = Type::F32;
        let result = match operation {
            ["add", "rn"] => self.binary(Op::FAdd, inputs, F32)?,
            ["sub", "rn"] => self.binary(Op::FSub, inputs, F32)?,
            ["mul", "rn"] => self.binary(Op::FMul, inputs, F32)?,
            ["fma", "rn"] => self.call::<3>(Glsl::Fma, inputs, F32)?,
            ["neg"] => self.unary(Op::FNegate, inputs, F32)?,
            ["abs"] => self.call::<1>(Glsl::FAbs, inputs, F32)?,
            ["min"] => self.call::<2>(Glsl::NMin, inputs, F32)?,
            ["max"] => self.call::<2>(Glsl::NMax, inputs, F32)?,
            ["div", "approx", "ftz"] => self.binary(Op::FDiv, inputs, F32)?,
            ["rcp", "approx", "ftz"] => self.binary(Op::FDiv, &[&["0f3F800000"], inputs].concat(), F32)?,
            ["sqrt", "approx", "ftz"] => self.call::<1>(Glsl::Sqrt, inputs, F32)?,
            ["rsqrt", "approx", "ftz"] => self.call::<1>(Glsl::InverseSqrt, inputs, F32)?,
            ["ex2", "approx", "ftz"] => self.call::<1>(Glsl::Exp2, inputs, F32)?,
            ["copysign"] => {
                let [sign, magnitude] = self.read_all(inputs, Type::U32)?;
                let sign = self.module.op_with_constant(Op::BitwiseAnd, sign, SIGN_BIT);
                let magnitude = self.module.op_with_constant(Op::BitwiseAnd, magnitude, !SIGN_BIT);
                self.module.op(Op::BitwiseOr, Type::U32, &[sign, magnitude])
            }
            ["setp", test @ ("nan" | "num")] => {
                let is_nan = self.read_all::<2>(inputs, F32)?.map(|x| self.module.op(Op::IsNan, Type::Bool, &[x]));
                let is_either = self.module.op(Op::LogicalOr, Type::Bool, &is_nan);
                if *test == "nan" { is_either } else { self.module.op(Op::LogicalNot, Type::Bool, &[is_either]) }
            }
            ["setp", comparison] => self.compare(float_comparison(comparison)?, inputs, F32)?,
            _ => return Err(Unsupported),
        };
        // An explicit rounding forbids fusing and reordering, which the watertight triangle test relies on.
        if matches!(operation, [_, "rn"]) {
            self.module.builder.decorate(result.id, Decoration::NoContraction, []);
        }
        Ok(result)
    }

    fn integer_arithmetic(
        &mut self,
        operation: &[&str],
        inputs: &[&'a str],
        ty: Type,
        is_signed: bool,
    ) -> Result<Value, Unsupported> {
        let result = match (operation, is_signed) {
            (["add"], _) => self.binary(Op::IAdd, inputs, ty)?,
            (["sub"], _) => self.binary(Op::ISub, inputs, ty)?,
            (["neg"], _) => self.unary(Op::SNegate, inputs, ty)?,
            (["mul", "lo"], _) => self.binary(Op::IMul, inputs, ty)?,
            (["mad", "lo"], _) => {
                let [a, b, c] = self.read_all(inputs, ty)?;
                let product = self.module.op(Op::IMul, ty, &[a, b]);
                self.module.op(Op::IAdd, ty, &[product, c])
            }
            (["mul", part @ ("wide" | "hi")], _) if ty == Type::U32 => {
                let extend = if is_signed { Op::SConvert } else { Op::UConvert };
                let factors = self.read_all::<2>(inputs, ty)?.map(|x| self.module.op(extend, Type::U64, &[x]));
                let product = self.module.op(Op::IMul, Type::U64, &factors);
                if *part == "wide" { product } else { self.module.split(product)[1] }
            }
            (["div"], false) => self.binary(Op::UDiv, inputs, ty)?,
            (["rem"], false) => self.binary(Op::UMod, inputs, ty)?,
            (["min"], _) => self.call::<2>(if is_signed { Glsl::SMin } else { Glsl::UMin }, inputs, ty)?,
            (["max"], _) => self.call::<2>(if is_signed { Glsl::SMax } else { Glsl::UMax }, inputs, ty)?,
            (["and"], _) => self.binary(Op::BitwiseAnd, inputs, ty)?,
            (["or"], _) => self.binary(Op::BitwiseOr, inputs, ty)?,
            (["xor"], _) => self.binary(Op::BitwiseXor, inputs, ty)?,
            (["not"], _) => self.unary(Op::Not, inputs, ty)?,
            (["shl"], _) => self.shift(Op::ShiftLeftLogical, inputs, ty)?,
            (["shr"], false) => self.shift(Op::ShiftRightLogical, inputs, ty)?,
            (["shr"], true) => self.shift(Op::ShiftRightArithmetic, inputs, ty)?,
            (["setp", comparison], _) => self.compare(integer_comparison(comparison, is_signed)?, inputs, ty)?,
            _ => self.bit_manipulation(operation, inputs, ty, is_signed)?,
        };
        Ok(if result.ty == Type::U16 { self.truncate_to_16_bits(result) } else { result })
    }

    /// PTX clamps the amount to the type's width. SPIR-V leaves such a shift undefined.
    fn shift(&mut self, op: Op, inputs: &[&'a str], ty: Type) -> Result<Value, Unsupported> {
        let &[value, amount_operand] = inputs else { return Err(Unsupported) };
        let value = self.read(value, ty)?;
        let amount = self.read(amount_operand, Type::U32)?;
        if parse_immediate(amount_operand).is_ok_and(|amount| amount < ty.bits().into()) {
            return Ok(self.module.op(op, ty, &[value, amount]));
        }
        let highest = self.module.uint(ty.bits() - 1);
        let clamped = self.module.glsl(Glsl::UMin, &[amount, highest]);
        let shifted = self.module.op(op, ty, &[value, clamped]);
        if op == Op::ShiftRightArithmetic {
            return Ok(shifted);
        }
        let is_in_range = self.module.op(Op::ULessThanEqual, Type::Bool, &[amount, highest]);
        let zero = self.module.constant(ty, 0);
        Ok(self.module.select(is_in_range, shifted, zero))
    }

    /// Vulkan has these for 32 bits only.
    fn bit_manipulation(
        &mut self,
        operation: &[&str],
        inputs: &[&'a str],
        ty: Type,
        is_signed: bool,
    ) -> Result<Value, Unsupported> {
        const U32: Type = Type::U32;
        Ok(match (operation, ty) {
            (["popc"], U32) => self.unary(Op::BitCount, inputs, ty)?,
            (["brev"], U32) => self.unary(Op::BitReverse, inputs, ty)?,
            (["popc"], Type::U64) => {
                let [value] = self.read_all(inputs, ty)?;
                let counts = self.module.split(value).map(|word| self.module.op(Op::BitCount, U32, &[word]));
                self.module.op(Op::IAdd, U32, &counts)
            }
            (["brev"], Type::U64) => {
                let [value] = self.read_all(inputs, ty)?;
                let [low, high] = self.module.split(value).map(|word| self.module.op(Op::BitReverse, U32, &[word]));
                self.module.join([high, low])
            }
            (["bfind"], U32) if !is_signed => self.call::<1>(Glsl::FindUMsb, inputs, ty)?,
            (["clz"], U32) => {
                // For 0, the highest bit is -1.
                let operands = [self.module.uint(31), self.call::<1>(Glsl::FindUMsb, inputs, ty)?];
                self.module.op(Op::ISub, U32, &operands)
            }
            (["bfe"], U32) => {
                let [value, start, length] = self.read_all(inputs, ty)?;
                let bits_left = 32u64.checked_sub(parse_immediate(inputs[1])?).ok_or(Unsupported)?;
                let bits_left = self.module.constant(U32, bits_left);
                let length = self.module.glsl(Glsl::UMin, &[length, bits_left]);
                let op = if is_signed { Op::BitFieldSExtract } else { Op::BitFieldUExtract };
                self.module.op(op, U32, &[value, start, length])
            }
            (["shf", "l", "wrap"], U32) => {
                let [low, high, amount] = self.read_all(inputs, ty)?;
                let amount = self.module.op_with_constant(Op::BitwiseAnd, amount, 31);
                let high = self.module.op(Op::ShiftLeftLogical, U32, &[high, amount]);
                // Shifting by `32 - amount` takes two steps, since `amount` may be 0.
                let rest = self.module.op_with_constant(Op::BitwiseXor, amount, 31);
                let low = self.module.op_with_constant(Op::ShiftRightLogical, low, 1);
                let low = self.module.op(Op::ShiftRightLogical, U32, &[low, rest]);
                self.module.op(Op::BitwiseOr, U32, &[low, high])
            }
            (["prmt"], U32) => {
                let [low, high, _] = self.read_all(inputs, ty)?;
                self.permute_bytes([low, high], parse_immediate(inputs[2])?)?
            }
            _ => return Err(Unsupported),
        })
    }

    /// Each nibble of `selector` picks one byte of the result from the eight of `words`.
    fn permute_bytes(&mut self, words: [Value; 2], selector: u64) -> Result<Value, Unsupported> {
        let mut result = self.module.uint(0);
        for position in 0..4 {
            let source = (selector >> (4 * position)) & 15;
            let word = *words.get(source as usize / 4).ok_or(Unsupported)?;
            let byte = self.module.op_with_constant(Op::ShiftRightLogical, word, source % 4 * 8);
            let byte = self.module.op_with_constant(Op::BitwiseAnd, byte, 0xff);
            let byte = self.module.op_with_constant(Op::ShiftLeftLogical, byte, 8 * position);
            result = self.module.op(Op::BitwiseOr, Type::U32, &[result, byte]);
        }
        Ok(result)
    }
}

fn float_comparison(name: &str) -> Result<Op, Unsupported> {
    Ok(match name {
        "eq" => Op::FOrdEqual,
        "ne" => Op::FOrdNotEqual,
        "lt" => Op::FOrdLessThan,
        "le" => Op::FOrdLessThanEqual,
        "gt" => Op::FOrdGreaterThan,
        "ge" => Op::FOrdGreaterThanEqual,
        "equ" => Op::FUnordEqual,
        "neu" => Op::FUnordNotEqual,
        "ltu" => Op::FUnordLessThan,
        "leu" => Op::FUnordLessThanEqual,
        "gtu" => Op::FUnordGreaterThan,
        "geu" => Op::FUnordGreaterThanEqual,
        _ => return Err(Unsupported),
    })
}

fn integer_comparison(name: &str, is_signed: bool) -> Result<Op, Unsupported> {
    Ok(match (name, is_signed) {
        ("eq", _) => Op::IEqual,
        ("ne", _) => Op::INotEqual,
        ("lt", false) => Op::ULessThan,
        ("le", false) => Op::ULessThanEqual,
        ("gt", false) => Op::UGreaterThan,
        ("ge", false) => Op::UGreaterThanEqual,
        ("lt", true) => Op::SLessThan,
        ("le", true) => Op::SLessThanEqual,
        ("gt", true) => Op::SGreaterThan,
        ("ge", true) => Op::SGreaterThanEqual,
        _ => return Err(Unsupported),
    })
}
