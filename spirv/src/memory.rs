//! Loads, stores and atomics. Every access is to whole 32-bit words.

use crate::function::Translator;
use crate::module::{Type, Value};
use crate::ptx::parse_immediate;
use crate::{PARAMETER_BYTES, Unsupported};
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, MemoryAccess, Op, Scope, StorageClass, Word};

/// Splits an address of the form `base+offset`.
fn parse_address(address: &str) -> Result<(&str, u64), Unsupported> {
    let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
    Ok((base, parse_immediate(offset)?))
}

/// The type and the number of the values that an access moves, from the end of its opcode.
fn parse_shape(modifiers: &[&str]) -> Result<(Type, usize), Unsupported> {
    let (ty, count) = match modifiers {
        [ty] => (Type::parse(ty)?, 1),
        ["v2", ty] => (Type::parse(ty)?, 2),
        ["v4", ty] => (Type::parse(ty)?, 4),
        _ => return Err(Unsupported),
    };
    if ty.bits() >= 32 && count * ty.bits() as usize <= 128 { Ok((ty, count)) } else { Err(Unsupported) }
}

/// PTX requires every access to be aligned to its size.
fn aligned_access(pointer: Word, stored: Option<Word>, words: usize) -> Vec<Operand> {
    let alignment = [Operand::MemoryAccess(MemoryAccess::ALIGNED), Operand::LiteralBit32(4 * words as u32)];
    [pointer].into_iter().chain(stored).map(Operand::IdRef).chain(alignment).collect()
}

impl<'a> Translator<'a> {
    pub fn memory_access(&mut self, opcode: &[&str], inputs: &[&'a str]) -> Result<Vec<Value>, Unsupported> {
        match (opcode, inputs) {
            (["ld", "global", "nc", shape @ ..], [address]) => self.load("read-only", shape, address),
            (["ld", space, shape @ ..], [address]) => self.load(space, shape, address),
            (["st", space, shape @ ..], [address, values @ ..]) => {
                self.store(space, shape, address, values).map(|()| vec![])
            }
            (["atom", "global", "add", "u32"], [address, amount]) => {
                let address = self.address(address, Type::U64)?;
                let amount = self.read(amount, Type::U32)?;
                Ok(vec![self.atomic_add(address, amount)])
            }
            (["red", "global", "add", "u64"], [address, amount]) => self.add_64_bits(address, amount).map(|()| vec![]),
            (["red", "global", "add", "f32"], [address, amount]) => self.add_float(address, amount).map(|()| vec![]),
            _ => Err(Unsupported),
        }
    }

    fn load(&mut self, space: &str, shape: &[&str], address: &'a str) -> Result<Vec<Value>, Unsupported> {
        let (ty, count) = parse_shape(shape)?;
        let word_count = count * ty.bits() as usize / 32;
        let words = match space {
            "global" | "read-only" => {
                let address = self.address(address, Type::U64)?;
                self.load_global(address, word_count, space == "read-only")
            }
            _ => {
                let word_type = self.module.type_id(Type::U32);
                let pointers = self.word_pointers(space, address, word_count)?;
                let load = |pointer| Value { id: self.module.emit(Op::Load, word_type, &[pointer]), ty: Type::U32 };
                pointers.into_iter().map(load).collect()
            }
        };
        Ok(if ty == Type::U64 {
            words.as_chunks().0.iter().map(|&pair| self.module.join(pair)).collect()
        } else {
            words
        })
    }

    fn store(&mut self, space: &str, shape: &[&str], address: &'a str, values: &[&'a str]) -> Result<(), Unsupported> {
        let (ty, count) = parse_shape(shape)?;
        if values.len() != count || space == "param" {
            return Err(Unsupported);
        }
        let mut words = Vec::new();
        for value in values {
            match self.read(value, ty.of_register())? {
                value if ty == Type::U64 => words.extend(self.module.split(value)),
                value => words.push(value),
            }
        }
        if space == "global" {
            let address = self.address(address, Type::U64)?;
            self.store_global(address, &words);
        } else {
            for (pointer, word) in self.word_pointers(space, address, words.len())?.into_iter().zip(words) {
                self.module.statement_on(Op::Store, &[pointer, word.id]);
            }
        }
        Ok(())
    }

    fn address(&mut self, address: &'a str, ty: Type) -> Result<Value, Unsupported> {
        let (base, offset) = parse_address(address)?;
        let base = self.read(base, ty)?;
        Ok(if offset == 0 { base } else { self.module.op_with_constant(Op::IAdd, base, offset) })
    }

    fn global_pointer(&mut self, address: Value, pointee: Word) -> Word {
        let pointer_type = self.module.pointer_type(StorageClass::PhysicalStorageBuffer, pointee);
        self.module.emit(Op::ConvertUToPtr, pointer_type, &[address.id])
    }

    /// A pointer to words that nothing writes during the launch, which lets the driver reorder and cache their loads.
    fn read_only_pointer(&mut self, address: Value, word_count: usize) -> Word {
        let vector_type = self.module.vector_type(Type::U32, word_count);
        let name = ["read-only word", "read-only pair", "read-only quad"][word_count.ilog2() as usize];
        let block_type = self.module.once(name, |module| {
            let block_type = module.block_type(vector_type);
            module.builder.member_decorate(block_type, 0, Decoration::NonWritable, []);
            block_type
        });
        let path = [self.global_pointer(address, block_type), self.module.uint(0).id];
        let pointer_type = self.module.pointer_type(StorageClass::PhysicalStorageBuffer, vector_type);
        self.module.emit(Op::AccessChain, pointer_type, &path)
    }

    fn load_global(&mut self, address: Value, word_count: usize, is_read_only: bool) -> Vec<Value> {
        let vector_type = self.module.vector_type(Type::U32, word_count);
        let pointer = match is_read_only {
            true => self.read_only_pointer(address, word_count),
            false => self.global_pointer(address, vector_type),
        };
        let vector = self.module.emit_with(Op::Load, vector_type, aligned_access(pointer, None, word_count));
        self.module.components(vector, word_count)
    }

    fn store_global(&mut self, address: Value, words: &[Value]) {
        let vector_type = self.module.vector_type(Type::U32, words.len());
        let pointer = self.global_pointer(address, vector_type);
        let vector = self.module.vector(words);
        self.module.statement(Op::Store, aligned_access(pointer, Some(vector), words.len()));
    }

    /// Pointers to consecutive words of a parameter, or of the local or the shared array.
    fn word_pointers(&mut self, space: &str, address: &'a str, count: usize) -> Result<Vec<Word>, Unsupported> {
        let (name, class, array, address_type) = match space {
            "param" => return self.parameter_pointers(address, count),
            "local" => ("local", StorageClass::Function, &self.kernel.local, Type::U64),
            "shared" => ("shared", StorageClass::Workgroup, &self.kernel.shared, Type::U32),
            _ => return Err(Unsupported),
        };
        let length = array.as_ref().ok_or(Unsupported)?.bytes.div_ceil(4);
        let word_type = self.module.type_id(Type::U32);
        let variable = self.module.once(name, |module| {
            let array_type = module.array_type(word_type, length);
            module.variable(class, array_type)
        });
        let offset = match self.address(address, address_type)? {
            offset if offset.ty == Type::U64 => self.module.op(Op::UConvert, Type::U32, &[offset]),
            offset => offset,
        };
        let first = self.module.op_with_constant(Op::ShiftRightLogical, offset, 2);
        let pointer_type = self.module.pointer_type(class, word_type);
        let pointer = |word: usize| {
            let index = self.module.op_with_constant(Op::IAdd, first, word as u64);
            self.module.emit(Op::AccessChain, pointer_type, &[variable, index.id])
        };
        Ok((0..count).map(pointer).collect())
    }

    fn parameter_pointers(&mut self, address: &str, count: usize) -> Result<Vec<Word>, Unsupported> {
        let (name, offset) = parse_address(address)?;
        let (_, bytes) = self.kernel.parameters.iter().find(|(other, _)| *other == name).ok_or(Unsupported)?;
        let offset = offset as usize;
        if !offset.is_multiple_of(4) || offset.saturating_add(4 * count) > bytes.len() {
            return Err(Unsupported);
        }
        // A uniform buffer's arrays need a stride of 16 bytes.
        let buffer = self.module.once("parameters", |module| {
            let quad_type = module.vector_type(Type::U32, 4);
            let array_type = module.array_type(quad_type, PARAMETER_BYTES / 16);
            module.builder.decorate(array_type, Decoration::ArrayStride, [Operand::LiteralBit32(16)]);
            let block_type = module.block_type(array_type);
            let buffer = module.variable(StorageClass::Uniform, block_type);
            for decoration in [Decoration::DescriptorSet, Decoration::Binding] {
                module.builder.decorate(buffer, decoration, [Operand::LiteralBit32(0)]);
            }
            buffer
        });
        let word_type = self.module.type_id(Type::U32);
        let pointer_type = self.module.pointer_type(StorageClass::Uniform, word_type);
        let pointer = |word: usize| {
            let [member, quad, component] = [0, word / 4, word % 4].map(|index| self.module.uint(index as u32).id);
            self.module.emit(Op::AccessChain, pointer_type, &[buffer, member, quad, component])
        };
        let first = (bytes.start + offset) / 4;
        Ok((first..first + count).map(pointer).collect())
    }

    /// A relaxed atomic on one word. Returns the word's previous value.
    pub fn atomic(&mut self, op: Op, scope: Scope, pointer: Word, operand: Value) -> Value {
        let [scope, relaxed] = [scope as u32, 0].map(|value| self.module.uint(value).id);
        let word_type = self.module.type_id(Type::U32);
        Value { id: self.module.emit(op, word_type, &[pointer, scope, relaxed, operand.id]), ty: Type::U32 }
    }

    fn atomic_add(&mut self, address: Value, amount: Value) -> Value {
        let word_type = self.module.type_id(Type::U32);
        let pointer = self.global_pointer(address, word_type);
        self.atomic(Op::AtomicIAdd, Scope::Device, pointer, amount)
    }

    /// 64-bit atomics are optional in Vulkan. Two adds with a carry give the same sum by the end of the launch.
    fn add_64_bits(&mut self, address: &'a str, amount: &'a str) -> Result<(), Unsupported> {
        let low_address = self.address(address, Type::U64)?;
        let high_address = self.module.op_with_constant(Op::IAdd, low_address, 4);
        let amount = self.read(amount, Type::U64)?;
        let [low, _] = self.module.split(amount);
        let previous = self.atomic_add(low_address, low);
        let previous = self.module.op(Op::UConvert, Type::U64, &[previous]);
        let sum = self.module.op(Op::IAdd, Type::U64, &[previous, amount]);
        let [_, high_with_carry] = self.module.split(sum);
        self.atomic_add(high_address, high_with_carry);
        Ok(())
    }

    /// Float atomics are optional too. The kernels use one only to avoid waiting for a load, at an address that no
    /// other thread touches.
    fn add_float(&mut self, address: &'a str, amount: &'a str) -> Result<(), Unsupported> {
        let address = self.address(address, Type::U64)?;
        let old_bits = self.load_global(address, 1, false);
        let terms = [self.module.op(Op::Bitcast, Type::F32, &old_bits), self.read(amount, Type::F32)?];
        let sum = self.module.op(Op::FAdd, Type::F32, &terms);
        let bits = self.module.op(Op::Bitcast, Type::U32, &[sum]);
        self.store_global(address, &[bits]);
        Ok(())
    }
}
