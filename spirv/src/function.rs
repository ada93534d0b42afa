//! Translates a kernel block by block, and keeps track of its registers. The control flow is left unstructured.

use crate::layout::Layout;
use crate::module::{Module, Type, Value};
use crate::ptx::{Block, FEATURES, Instruction, Kernel, parse_immediate};
use crate::registers::Registers;
use crate::{Error, FEATURES_CONSTANT, Shader, Unsupported, Warps};
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use std::collections::{BTreeSet, HashMap};

pub struct Translator<'a> {
    pub module: Module,
    pub kernel: &'a Kernel<'a>,
    pub layout: Layout,
    registers: Registers<'a>,
    variables: HashMap<&'a str, Word>,
    labels: HashMap<&'a str, Word>,
    /// The registers' values in the current block.
    values: HashMap<&'a str, Value>,
    /// The variables that the current block has written. They are stored at its end.
    unsaved: BTreeSet<&'a str>,
}

pub fn translate<'a>(kernel: &'a Kernel<'a>, warps: Warps) -> Result<Shader, Error> {
    let mut module = Module::new();
    let layout = Layout::new(kernel, warps, &mut module);
    let ids = Vec::from_iter(kernel.blocks.iter().map(|_| module.builder.id()));
    let mut translator = Translator {
        module,
        kernel,
        layout,
        registers: Registers::analyse(kernel),
        variables: HashMap::new(),
        labels: kernel.blocks.iter().zip(&ids).filter_map(|(block, &id)| Some((block.label?, id))).collect(),
        values: HashMap::new(),
        unsaved: BTreeSet::new(),
    };
    for (index, block) in kernel.blocks.iter().enumerate() {
        translator.module.begin_block(ids[index]);
        translator.block(block, ids.get(index + 1).copied())?;
    }
    Ok(Shader {
        words: translator.module.finish(kernel.name, layout.workgroup_size),
        parameters: kernel.parameters.iter().map(|(_, bytes)| bytes.clone()).collect(),
        workgroup_size: layout.workgroup_size,
        uses_subgroups: layout.uses_subgroups,
    })
}

impl<'a> Translator<'a> {
    /// `next` is the block that it falls through to.
    fn block(&mut self, block: &'a Block<'a>, next: Option<Word>) -> Result<(), Error> {
        self.values.clear();
        let mut exit = next.map_or((Op::Return, vec![]), |next| (Op::Branch, vec![next]));
        for instruction in &block.instructions {
            let result = match instruction.opcode[0] {
                "bra" | "ret" => self.exit(instruction, next).map(|terminator| exit = terminator),
                _ => self.instruction(instruction),
            };
            result.map_err(|error| instruction.line.refuse(error))?;
        }
        for name in std::mem::take(&mut self.unsaved) {
            let value = self.values[name];
            let value = self.reinterpret(value, value.ty.of_register());
            let variable = self.variable(name, value.ty);
            self.module.statement_on(Op::Store, &[variable, value.id]);
        }
        self.module.end_block(exit.0, &exit.1);
        Ok(())
    }

    fn exit(&mut self, instruction: &'a Instruction<'a>, next: Option<Word>) -> Result<(Op, Vec<Word>), Unsupported> {
        match (&instruction.opcode[..], instruction.inputs()) {
            (["ret"], []) => Ok((Op::Return, vec![])),
            (["bra"] | ["bra", "uni"], [label]) => {
                let target = *self.labels.get(label).ok_or(Unsupported)?;
                let Some(guard) = instruction.guard else { return Ok((Op::Branch, vec![target])) };
                let condition = self.read(guard, Type::Bool)?;
                Ok((Op::BranchConditional, vec![condition.id, target, next.ok_or(Unsupported)?]))
            }
            _ => Err(Unsupported),
        }
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result<(), Unsupported> {
        let inputs = instruction.inputs();
        let results = match instruction.opcode[..] {
            [FEATURES] => vec![self.features()],
            ["ld" | "st" | "atom" | "red", ..] => self.memory_access(&instruction.opcode, inputs)?,
            ["vote" | "shfl", ..] => vec![self.warp_operation(&instruction.opcode, inputs)?],
            ["ray_query", operation] => self.ray_query(operation, inputs)?,
            ["mov", ty] if instruction.outputs == 2 => self.unpack(Type::parse(ty)?, inputs)?.into(),
            ["cvt", ..] => vec![self.conversion(&instruction.opcode[1..], inputs)?],
            _ => vec![self.arithmetic(&instruction.opcode, inputs)?],
        };
        if results.len() != instruction.outputs {
            return Err(Unsupported);
        }
        for (&name, value) in instruction.written().iter().zip(results) {
            // One kernel may declare `tmp` with several types.
            let is_discarded = !name.starts_with('%');
            if is_discarded {
                continue;
            }
            if self.kernel.register_type(name) != Some(value.ty.of_register()) {
                return Err(Unsupported);
            }
            self.values.insert(name, value);
            if self.registers.variables.contains(name) {
                self.unsaved.insert(name);
            }
        }
        Ok(())
    }

    fn features(&mut self) -> Value {
        let id = self.module.once(FEATURES, |module| {
            let ty = module.type_id(Type::U32);
            let id = module.builder.spec_constant_bit32(ty, u32::MAX);
            module.builder.decorate(id, Decoration::SpecId, [Operand::LiteralBit32(FEATURES_CONSTANT)]);
            id
        });
        Value { id, ty: Type::U32 }
    }

    fn variable(&mut self, name: &'a str, ty: Type) -> Word {
        let ty = self.module.type_id(ty);
        *self.variables.entry(name).or_insert_with(|| self.module.variable(StorageClass::Function, ty))
    }

    /// The same bits, as a float or as an integer.
    fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if value.ty == ty { value } else { self.module.op(Op::Bitcast, ty, &[value]) }
    }

    /// The value of a register, a special register, an array's address or an immediate.
    pub fn read(&mut self, operand: &'a str, ty: Type) -> Result<Value, Unsupported> {
        let Kernel { local, shared, .. } = self.kernel;
        let value = if let Some(register_type) = self.kernel.register_type(operand) {
            self.register(operand, register_type)?
        } else if operand.starts_with('%') {
            self.special_register(operand)?
        } else if local.iter().chain(shared).any(|array| array.name == operand) {
            // Each array has an address space to itself.
            self.module.constant(ty, 0)
        } else {
            self.module.constant(ty, parse_immediate(operand)?)
        };
        if value.ty.of_register() == ty.of_register() { Ok(self.reinterpret(value, ty)) } else { Err(Unsupported) }
    }

    /// Exactly `N` operands of one type.
    pub fn read_all<const N: usize>(&mut self, operands: &[&'a str], ty: Type) -> Result<[Value; N], Unsupported> {
        let values = operands.iter().map(|operand| self.read(operand, ty)).collect::<Result<Vec<_>, _>>()?;
        values.try_into().map_err(|_| Unsupported)
    }

    fn register(&mut self, name: &'a str, ty: Type) -> Result<Value, Unsupported> {
        if let Some(&value) = self.values.get(name) {
            return Ok(value);
        }
        if let Some(definition) = self.registers.rematerialised.get(name) {
            self.instruction(definition)?;
            return Ok(self.values[name]);
        }
        if !self.registers.variables.contains(name) || !name.starts_with('%') {
            return Err(Unsupported);
        }
        let variable = self.variable(name, ty);
        let type_id = self.module.type_id(ty);
        let value = Value { id: self.module.emit(Op::Load, type_id, &[variable]), ty };
        self.values.insert(name, value);
        Ok(value)
    }
}
