//! The pseudo-instructions of `tandem_intrinsics::ray_query`. A thread has one query at a time.

use crate::Unsupported;
use crate::function::Translator;
use crate::module::{Type, Value};
use rspirv::spirv::{Capability, Op, RayFlags, RayQueryIntersection, StorageClass, Word};

impl<'a> Translator<'a> {
    pub fn ray_query(&mut self, operation: &str, inputs: &[&'a str]) -> Result<Vec<Value>, Unsupported> {
        let query = self.module.once("ray query", |module| {
            module.require(Capability::RayQueryKHR);
            module.builder.extension("SPV_KHR_ray_query");
            let query_type = module.builder.type_ray_query_khr();
            module.variable(StorageClass::Function, query_type)
        });
        let mut results = Vec::new();
        match (operation, inputs) {
            ("initialize", [tlas, ray @ ..]) => self.initialize_query(query, tlas, ray)?,
            ("proceed", []) => {
                let bool_type = self.module.type_id(Type::Bool);
                let id = self.module.emit(Op::RayQueryProceedKHR, bool_type, &[query]);
                let [one, zero] = [1, 0].map(|value| self.module.uint(value));
                results.push(self.module.select(Value { id, ty: Type::Bool }, one, zero));
            }
            ("candidate", []) => {
                let fields = [
                    Op::RayQueryGetIntersectionTypeKHR,
                    Op::RayQueryGetIntersectionInstanceCustomIndexKHR,
                    Op::RayQueryGetIntersectionPrimitiveIndexKHR,
                ];
                results.extend(fields.map(|field| self.candidate_field(query, field, Type::U32)));
            }
            ("distance", []) => results.push(self.candidate_field(query, Op::RayQueryGetIntersectionTKHR, Type::F32)),
            ("confirm", []) => self.module.statement_on(Op::RayQueryConfirmIntersectionKHR, &[query]),
            ("generate", [distance]) => {
                let distance = self.read(distance, Type::F32)?;
                self.module.statement_on(Op::RayQueryGenerateIntersectionKHR, &[query, distance.id]);
            }
            _ => return Err(Unsupported),
        }
        Ok(results)
    }

    /// `ray` is the origin, the direction and `t_max`.
    fn initialize_query(&mut self, query: Word, tlas: &'a str, ray: &[&'a str]) -> Result<(), Unsupported> {
        let address = self.read(tlas, Type::U64)?;
        let tlas_type = self.module.builder.type_acceleration_structure_khr();
        let tlas = self.module.emit(Op::ConvertUToAccelerationStructureKHR, tlas_type, &[address.id]);
        let ray = self.read_all::<7>(ray, Type::F32)?;
        let origin = self.module.vector(&ray[..3]);
        let direction = self.module.vector(&ray[3..6]);
        let [flags, mask] = [RayFlags::NO_OPAQUE_KHR.bits(), 0xff].map(|value| self.module.uint(value).id);
        let t_min = self.module.float(0.0).id;
        let operands = [query, tlas, flags, mask, origin, t_min, direction, ray[6].id];
        self.module.statement_on(Op::RayQueryInitializeKHR, &operands);
        Ok(())
    }

    fn candidate_field(&mut self, query: Word, field: Op, ty: Type) -> Value {
        let candidate = self.module.uint(RayQueryIntersection::RayQueryCandidateIntersectionKHR as u32);
        let type_id = self.module.type_id(ty);
        Value { id: self.module.emit(field, type_id, &[query, candidate.id]), ty }
    }
}
