//! Thread indices, and votes and shuffles among the 32 lanes of a warp.

use crate::function::Translator;
use crate::layout::WARP_SIZE;
use crate::module::{Type, Value};
use crate::{Unsupported, WORKGROUPS_PER_ROW};
use rspirv::spirv::{BuiltIn, MemorySemantics, Op, Scope, StorageClass, Word};

impl<'a> Translator<'a> {
    pub fn special_register(&mut self, name: &str) -> Result<Value, Unsupported> {
        Ok(match name {
            "%tid.x" => self.index_in_workgroup(),
            "%ntid.x" => self.module.uint(self.layout.workgroup_size),
            "%ctaid.x" => {
                let workgroup = self.module.built_in("workgroup", BuiltIn::WorkgroupId, 3);
                let row_start = self.module.op_with_constant(Op::IMul, workgroup[1], WORKGROUPS_PER_ROW.into());
                self.module.op(Op::IAdd, Type::U32, &[row_start, workgroup[0]])
            }
            "%lanemask_lt" => {
                let lane_bit = self.lane_bit();
                self.module.op_with_constant(Op::ISub, lane_bit, 1)
            }
            _ => return Err(Unsupported),
        })
    }

    fn index_in_workgroup(&mut self) -> Value {
        if !self.layout.uses_subgroups {
            return self.module.built_in("invocation", BuiltIn::LocalInvocationIndex, 1)[0];
        }
        // Vulkan does not promise that a subgroup's invocations have consecutive local indices.
        let warp = self.module.built_in("subgroup", BuiltIn::SubgroupId, 1)[0];
        let first = self.module.op_with_constant(Op::IMul, warp, WARP_SIZE.into());
        let lane = self.lane();
        self.module.op(Op::IAdd, Type::U32, &[first, lane])
    }

    fn lane(&mut self) -> Value {
        if self.layout.uses_subgroups {
            return self.module.built_in("lane", BuiltIn::SubgroupLocalInvocationId, 1)[0];
        }
        let index = self.index_in_workgroup();
        self.module.op_with_constant(Op::UMod, index, WARP_SIZE.into())
    }

    fn lane_bit(&mut self) -> Value {
        let operands = [self.module.uint(1), self.lane()];
        self.module.op(Op::ShiftLeftLogical, Type::U32, &operands)
    }

    /// All lanes must take part, and a shuffle must broadcast the first lane's value.
    pub fn warp_operation(&mut self, opcode: &[&str], inputs: &[&'a str]) -> Result<Value, Unsupported> {
        match (opcode, inputs) {
            (["vote", "sync", "ballot", "b32"], [predicate, "-1"]) => {
                let predicate = self.read(predicate, Type::Bool)?;
                Ok(self.ballot(predicate))
            }
            (["shfl", "sync", "idx", "b32"], [value, "0", "31", "-1"]) => {
                let value = self.read(value, Type::U32)?;
                Ok(self.broadcast_first(value))
            }
            _ => Err(Unsupported),
        }
    }

    fn ballot(&mut self, predicate: Value) -> Value {
        if self.layout.uses_subgroups {
            let scope = self.module.uint(Scope::Subgroup as u32);
            let mask_type = self.module.vector_type(Type::U32, 4);
            let mask = self.module.emit(Op::GroupNonUniformBallot, mask_type, &[scope.id, predicate.id]);
            return self.module.components(mask, 4)[0];
        }
        // Each lane clears and sets its own bit, so the word needs no initial value.
        let zero = self.module.uint(0);
        let mask = self.exchange_word(zero);
        let lane_bit = self.lane_bit();
        let other_bits = self.module.op(Op::Not, Type::U32, &[lane_bit]);
        let vote = self.module.select(predicate, lane_bit, zero);
        self.atomic(Op::AtomicAnd, Scope::Workgroup, mask, other_bits);
        self.atomic(Op::AtomicOr, Scope::Workgroup, mask, vote);
        self.load_between_barriers(mask)
    }

    fn broadcast_first(&mut self, value: Value) -> Value {
        if self.layout.uses_subgroups {
            let scope = self.module.uint(Scope::Subgroup as u32);
            return self.module.op(Op::GroupNonUniformBroadcastFirst, Type::U32, &[scope, value]);
        }
        let [first, own] = [self.module.uint(0), self.lane()].map(|lane| self.exchange_word(lane));
        self.module.statement_on(Op::Store, &[own, value.id]);
        self.load_between_barriers(first)
    }

    /// A pointer to a lane's word in the warp's shared array.
    fn exchange_word(&mut self, lane: Value) -> Word {
        let word_type = self.module.type_id(Type::U32);
        let array = self.module.once("exchange", |module| {
            let array_type = module.array_type(word_type, WARP_SIZE as usize);
            module.variable(StorageClass::Workgroup, array_type)
        });
        let pointer_type = self.module.pointer_type(StorageClass::Workgroup, word_type);
        self.module.emit(Op::AccessChain, pointer_type, &[array, lane.id])
    }

    /// Loads a shared word once every lane has written, and before any lane writes again.
    fn load_between_barriers(&mut self, pointer: Word) -> Value {
        let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let barrier = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()];
        let barrier = barrier.map(|value| self.module.uint(value).id);
        let word_type = self.module.type_id(Type::U32);
        self.module.statement_on(Op::ControlBarrier, &barrier);
        let id = self.module.emit(Op::Load, word_type, &[pointer]);
        self.module.statement_on(Op::ControlBarrier, &barrier);
        Value { id, ty: Type::U32 }
    }
}
