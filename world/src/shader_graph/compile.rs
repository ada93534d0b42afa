//! Drops a graph's unused operations, allocates its registers, and encodes it as a texture.

use super::{GraphBuilder, Operation, Scalar, Value, input};
use crate::math::Rgb;
use std::collections::HashMap;
use tandem_kernels::shader_graph::{Instruction, REGISTER_TAG, REGISTERS, header, op};
use tandem_kernels::texture::Format;
use tandem_tiles::TextureData;

#[derive(Clone, Debug)]
pub struct ShaderGraph {
    instructions: Vec<Instruction>,
    tables: Vec<Rgb>,
    /// Three operands.
    result: [u32; 3],
}

/// A mask of the registers that are free.
struct FreeRegisters(u128);

impl FreeRegisters {
    /// Takes the first run of `count`.
    fn take(&mut self, count: u32) -> Option<u32> {
        let run = (1 << count) - 1;
        let first = (0..=REGISTERS - count).find(|first| self.0 >> first & run == run)?;
        self.0 &= !(run << first);
        Some(first)
    }

    fn release(&mut self, register: u32) {
        self.0 |= 1 << register;
    }
}

impl GraphBuilder {
    /// The operations stay in the order in which they were added, which keeps few values alive.
    pub fn compile(self, result: Value) -> Result<ShaderGraph, String> {
        let is_needed = self.needed_by(&result.0);
        let needed = || (0..).zip(&self.operations).filter(|&(index, _)| is_needed[index as usize]);
        let mut last_uses = HashMap::new();
        for (index, operation) in needed() {
            last_uses.extend(operation.operands.map(|operand| (operand, index)));
        }
        last_uses.extend(result.0.map(|component| (component, u32::MAX)));

        let mut free = FreeRegisters(u128::MAX << input::COUNT);
        let mut destinations = vec![0; self.operations.len()];
        let encode = |scalar: Scalar, destinations: &[u32]| match scalar {
            Scalar::Constant(bits) => bits,
            Scalar::Input(register) => REGISTER_TAG + register,
            Scalar::Result { operation, index } => REGISTER_TAG + destinations[operation as usize] + index,
        };
        let mut instructions = Vec::new();
        for (index, &Operation { op, option, operands }) in needed() {
            // An instruction reads all its operands before it writes, so it can reuse their registers.
            for operand in operands {
                if matches!(operand, Scalar::Result { .. }) && last_uses[&operand] == index {
                    free.release(encode(operand, &destinations) - REGISTER_TAG);
                }
            }
            let available = REGISTERS - input::COUNT;
            let too_many = || format!("the graph holds more than {available} numbers at once");
            let destination = free.take(op::result_count(op)).ok_or_else(too_many)?;
            destinations[index as usize] = destination;
            for result in 0..op::result_count(op) {
                if !last_uses.contains_key(&Scalar::Result { operation: index, index: result }) {
                    free.release(destination + result);
                }
            }
            let operands = operands.map(|operand| encode(operand, &destinations));
            instructions.push(Instruction { op, destination, option, operands });
        }
        let result = result.0.map(|component| encode(component, &destinations));
        Ok(ShaderGraph { instructions, tables: self.tables, result })
    }
}

impl ShaderGraph {
    pub fn reads_tangents(&self) -> bool {
        let tangents = REGISTER_TAG + input::TANGENT..REGISTER_TAG + input::BITANGENT + 3;
        let operands = self.instructions.iter().flat_map(|instruction| &instruction.operands);
        operands.chain(&self.result).any(|operand| tangents.contains(operand))
    }

    /// The indices of the textures that it reads.
    pub fn images(&self) -> impl Iterator<Item = u32> {
        let lookups = self.instructions.iter().filter(|instruction| instruction.op == op::IMAGE);
        lookups.map(|lookup| lookup.operands[Instruction::TEXTURE_OPERAND])
    }

    /// `textures` are all of the scene's, in order of index.
    pub fn texture(&self, textures: &[TextureData]) -> TextureData {
        let mut words = vec![0; header::WORDS as usize];
        for mut instruction in self.instructions.iter().copied() {
            if instruction.op == op::IMAGE {
                let udim_tiles = textures[instruction.operands[Instruction::TEXTURE_OPERAND] as usize].tiles;
                instruction.operands[2..4].copy_from_slice(&udim_tiles.map(|count| f32::from(count).recip().to_bits()));
            }
            words.extend(instruction.encode());
        }
        words[header::END as usize] = words.len() as u32;
        words[header::RESULT as usize..][..3].copy_from_slice(&self.result);
        words.extend(self.tables.iter().flatten().map(|value| value.to_bits()));
        TextureData { words: words.into(), width: 1, height: 1, format: Format::Graph, levels: 1, tiles: [1; 2] }
    }
}
