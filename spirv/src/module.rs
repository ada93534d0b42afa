//! Builds a SPIR-V module, with typed values, and with each type and constant declared once.

use crate::Unsupported;
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, GlslStd450Op,
    MemoryModel, Op, StorageClass, Word,
};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    /// Held in a 32-bit integer whose upper half is zero, since 16-bit arithmetic is optional in Vulkan.
    U16,
    U32,
    U64,
    F32,
}

impl Type {
    /// Signed types are unsigned here: in SPIR-V, the operation decides.
    pub fn parse(name: &str) -> Result<Self, Unsupported> {
        Ok(match name {
            "pred" => Self::Bool,
            "b16" | "u16" | "s16" => Self::U16,
            "b32" | "u32" | "s32" => Self::U32,
            "b64" | "u64" | "s64" => Self::U64,
            "f32" => Self::F32,
            _ => return Err(Unsupported),
        })
    }

    /// A 32-bit register holds both floats and integers.
    pub fn of_register(self) -> Self {
        if self == Self::F32 { Self::U32 } else { self }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::U16 => 16,
            Self::U32 | Self::F32 => 32,
            Self::U64 => 64,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Value {
    pub id: Word,
    pub ty: Type,
}

/// A module with one function.
pub struct Module {
    pub builder: Builder,
    function: Word,
    glsl: Word,
    types: HashMap<Type, Word>,
    pointer_types: HashMap<(StorageClass, Word), Word>,
    constants: HashMap<(Type, u64), Word>,
    globals: HashMap<&'static str, Word>,
    /// The function's variables, which must start its first block.
    variables: Vec<Instruction>,
    capabilities: Vec<Capability>,
}

fn id_operands(ids: &[Word]) -> Vec<Operand> {
    ids.iter().copied().map(Operand::IdRef).collect()
}

impl Module {
    pub fn new() -> Self {
        let mut builder = Builder::new();
        builder.set_version(1, 5);
        builder.memory_model(AddressingModel::PhysicalStorageBuffer64, MemoryModel::GLSL450);
        let glsl = builder.ext_inst_import("GLSL.std.450");
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let function = builder.begin_function(void, None, FunctionControl::NONE, signature).expect("none is open");
        Self {
            builder,
            function,
            glsl,
            types: HashMap::new(),
            pointer_types: HashMap::new(),
            constants: HashMap::new(),
            globals: HashMap::new(),
            variables: Vec::new(),
            capabilities: vec![
                Capability::Shader,
                Capability::Int64,
                Capability::PhysicalStorageBufferAddresses,
                Capability::SignedZeroInfNanPreserve,
            ],
        }
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    pub fn execution_mode(&mut self, mode: ExecutionMode, parameters: &[u32]) {
        self.builder.execution_mode(self.function, mode, parameters);
    }

    pub fn type_id(&mut self, ty: Type) -> Word {
        *self.types.entry(ty).or_insert_with(|| match ty {
            Type::Bool => self.builder.type_bool(),
            Type::U16 | Type::U32 => self.builder.type_int(32, 0),
            Type::U64 => self.builder.type_int(64, 0),
            Type::F32 => self.builder.type_float(32, None),
        })
    }

    /// A vector of one component is a scalar.
    pub fn vector_type(&mut self, component: Type, count: usize) -> Word {
        let component = self.type_id(component);
        if count == 1 { component } else { self.builder.type_vector(component, count as u32) }
    }

    pub fn array_type(&mut self, element: Word, count: usize) -> Word {
        let length = self.uint(count as u32).id;
        self.builder.type_array(element, length)
    }

    /// A new structure with one member, as buffers need around their contents.
    pub fn block_type(&mut self, member: Word) -> Word {
        let id = self.builder.id();
        self.builder.type_struct_id(Some(id), [member]);
        self.builder.decorate(id, Decoration::Block, []);
        self.builder.member_decorate(id, 0, Decoration::Offset, [Operand::LiteralBit32(0)]);
        id
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Word) -> Word {
        *self.pointer_types.entry((class, pointee)).or_insert_with(|| self.builder.type_pointer(None, class, pointee))
    }

    /// The constant with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & (u64::MAX >> (64 - ty.bits()));
        let type_id = self.type_id(ty);
        let id = *self.constants.entry((ty, bits)).or_insert_with(|| match ty {
            Type::Bool if bits == 0 => self.builder.constant_false(type_id),
            Type::Bool => self.builder.constant_true(type_id),
            Type::U64 => self.builder.constant_bit64(type_id, bits),
            _ => self.builder.constant_bit32(type_id, bits as u32),
        });
        Value { id, ty }
    }

    pub fn uint(&mut self, value: u32) -> Value {
        self.constant(Type::U32, value.into())
    }

    pub fn float(&mut self, value: f32) -> Value {
        self.constant(Type::F32, value.to_bits().into())
    }

    /// The declaration with this name, which `declare` makes on first use.
    pub fn once(&mut self, name: &'static str, declare: impl FnOnce(&mut Self) -> Word) -> Word {
        if let Some(&id) = self.globals.get(name) {
            return id;
        }
        let id = declare(self);
        self.globals.insert(name, id);
        id
    }

    pub fn variable(&mut self, class: StorageClass, pointee: Word) -> Word {
        let pointer = self.pointer_type(class, pointee);
        let id = self.builder.id();
        let variable = Instruction::new(Op::Variable, Some(pointer), Some(id), vec![Operand::StorageClass(class)]);
        match class {
            StorageClass::Function => self.variables.push(variable),
            _ => self.builder.insert_types_global_values(InsertPoint::End, variable),
        }
        id
    }

    /// A built-in input's integer components.
    pub fn built_in(&mut self, name: &'static str, built_in: BuiltIn, components: usize) -> Vec<Value> {
        let ty = self.vector_type(Type::U32, components);
        let variable = self.once(name, |module| {
            let variable = module.variable(StorageClass::Input, ty);
            module.builder.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(built_in)]);
            variable
        });
        let vector = self.emit(Op::Load, ty, &[variable]);
        self.components(vector, components)
    }

    pub fn begin_block(&mut self, label: Word) {
        self.builder.begin_block(Some(label)).expect("the block before it has ended");
    }

    /// Appends an instruction that has no result.
    pub fn statement(&mut self, op: Op, operands: Vec<Operand>) {
        self.append(Instruction::new(op, None, None, operands));
    }

    pub fn statement_on(&mut self, op: Op, ids: &[Word]) {
        self.statement(op, id_operands(ids));
    }

    pub fn end_block(&mut self, op: Op, ids: &[Word]) {
        self.statement_on(op, ids);
        self.builder.select_block(None).expect("no block is always valid");
    }

    fn append(&mut self, instruction: Instruction) {
        self.builder.insert_into_block(InsertPoint::End, instruction).expect("a block is open");
    }

    /// Appends an instruction, and returns its result.
    pub fn emit_with(&mut self, op: Op, result_type: Word, operands: Vec<Operand>) -> Word {
        let id = self.builder.id();
        self.append(Instruction::new(op, Some(result_type), Some(id), operands));
        id
    }

    pub fn emit(&mut self, op: Op, result_type: Word, ids: &[Word]) -> Word {
        self.emit_with(op, result_type, id_operands(ids))
    }

    /// An instruction on scalars.
    pub fn op(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let result_type = self.type_id(ty);
        let id = self.emit_with(op, result_type, operands.iter().map(|value| Operand::IdRef(value.id)).collect());
        Value { id, ty }
    }

    /// An instruction whose result has the type of `value`, and whose second operand is a constant of that type.
    pub fn op_with_constant(&mut self, op: Op, value: Value, constant: u64) -> Value {
        let constant = self.constant(value.ty, constant);
        self.op(op, value.ty, &[value, constant])
    }

    /// A function of GLSL's library, whose result has the type of its first operand.
    pub fn glsl(&mut self, function: GlslStd450Op, operands: &[Value]) -> Value {
        let ty = operands[0].ty;
        let result_type = self.type_id(ty);
        let head = [Operand::IdRef(self.glsl), Operand::LiteralExtInstInteger(function as u32)];
        let operands = head.into_iter().chain(operands.iter().map(|value| Operand::IdRef(value.id)));
        Value { id: self.emit_with(Op::ExtInst, result_type, operands.collect()), ty }
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Op::Select, if_true.ty, &[condition, if_true, if_false])
    }

    /// The components of a vector of 32-bit integers.
    pub fn components(&mut self, vector: Word, count: usize) -> Vec<Value> {
        let ty = self.type_id(Type::U32);
        let mut extract = |index: usize| {
            let operands = vec![Operand::IdRef(vector), Operand::LiteralBit32(index as u32)];
            if count == 1 { vector } else { self.emit_with(Op::CompositeExtract, ty, operands) }
        };
        (0..count).map(|index| Value { id: extract(index), ty: Type::U32 }).collect()
    }

    pub fn vector(&mut self, components: &[Value]) -> Word {
        let ty = self.vector_type(components[0].ty, components.len());
        match components {
            [scalar] => scalar.id,
            _ => self.emit(Op::CompositeConstruct, ty, &Vec::from_iter(components.iter().map(|value| value.id))),
        }
    }

    /// The low and the high word of a 64-bit integer.
    pub fn split(&mut self, value: Value) -> [Value; 2] {
        let pair_type = self.vector_type(Type::U32, 2);
        let pair = self.emit(Op::Bitcast, pair_type, &[value.id]);
        let words = self.components(pair, 2);
        [words[0], words[1]]
    }

    pub fn join(&mut self, words: [Value; 2]) -> Value {
        let pair = self.vector(&words);
        let ty = self.type_id(Type::U64);
        Value { id: self.emit(Op::Bitcast, ty, &[pair]), ty: Type::U64 }
    }

    pub fn finish(mut self, name: &str, workgroup_size: u32) -> Vec<u32> {
        self.builder.end_function().expect("the function is open");
        self.execution_mode(ExecutionMode::LocalSize, &[workgroup_size, 1, 1]);
        // The kernels rely on infinities and NaNs, as in a slab test.
        self.execution_mode(ExecutionMode::SignedZeroInfNanPreserve, &[32]);
        for capability in self.capabilities {
            self.builder.capability(capability);
        }
        let globals = self.builder.module_ref().types_global_values.iter();
        let variables = globals.filter(|global| global.class.opcode == Op::Variable);
        let interface = Vec::from_iter(variables.filter_map(|variable| variable.result_id));
        self.builder.entry_point(ExecutionModel::GLCompute, self.function, name, interface);
        let mut module = self.builder.module();
        module.functions[0].blocks[0].instructions.splice(..0, self.variables);
        module.assemble()
    }
}
