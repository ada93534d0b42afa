//! Validates the code of shader graphs.

use super::materials::find_texture;
use super::{Checked, Invalid, ensure};
use crate::Snapshot;
use tandem_kernels::shader_graph::{Instruction, REGISTER_TAG, REGISTERS, header, input, op, voronoi};

/// It bounds the time of one evaluation.
const MAX_INSTRUCTIONS: usize = 1 << 16;

pub fn graph(words: &[u32], snapshot: &Snapshot) -> Checked {
    let malformed = Invalid("a shader graph is malformed");
    let end = *words.get(header::END as usize).ok_or(malformed)? as usize;
    let code = words.get(header::WORDS as usize..end).ok_or(malformed)?;
    let (instructions, []) = code.as_chunks() else { return Err(malformed) };
    ensure(instructions.len() <= MAX_INSTRUCTIONS, "a shader graph is too long")?;

    let mut written = (1u128 << input::COUNT) - 1;
    let are_written = |operands: &[u32], written: u128| {
        let is_written = |&operand: &u32| operand < REGISTER_TAG || written >> (operand % REGISTERS) & 1 == 1;
        ensure(operands.iter().all(is_written), "a shader graph reads a register before it is written")
    };
    for &instruction in instructions {
        let Instruction { op, destination, option, operands } = Instruction::decode(instruction);
        are_written(&operands, written)?;
        let is_valid = match op {
            op::TABLE => {
                operands[2] > 0
                    && end as u64 + u64::from(operands[1]) + 3 * u64::from(operands[2]) <= words.len() as u64
            }
            op::IMAGE => find_texture(snapshot, operands[Instruction::TEXTURE_OPERAND])
                .is_some_and(|texture| texture.format.is_image()),
            op::PERLIN | op::HASH => (1..=4).contains(&option),
            op::VORONOI => (1..=4).contains(&(option & voronoi::DIMENSIONS)),
            _ => op < op::COUNT,
        };
        if !is_valid || destination + op::result_count(op) > REGISTERS {
            return Err(malformed);
        }
        written |= ((1 << op::result_count(op)) - 1) << destination;
    }
    are_written(&words[header::RESULT as usize..][..3], written)
}
