//! BSDFs and materials. To add a BSDF, write its file and list it in `bsdf.rs`. A new material input takes
//! `record.rs`, the file of its BSDF, and `material_inputs.rs`.
//!
//! Directions are in the shading frame, whose +Z is the shading normal on the viewer's side, and point away from the
//! surface: `wo` towards the viewer (so `wo.z > 0`) and `wi` towards the light. In formulae, `cos_o` and `cos_i` are
//! their Z components, and `wm` is the microfacet normal.

mod bsdf;
mod bxdf;
mod diffuse;
mod ggx;
mod glass;
mod media;
mod metal;
mod mirror;
mod principled;
mod record;

pub use bsdf::{Bsdf, BsdfVisitor};
pub use bxdf::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, DELTA_PDF};
pub use diffuse::Diffuse;
pub use ggx::Ggx;
pub use glass::Glass;
pub use media::MediumStack;
pub use metal::Metal;
pub use mirror::Mirror;
pub use principled::Principled;
pub use record::{Input, Material, Medium};
