//! BSDFs and materials. To add a BSDF, write its file and list it in `bsdf.rs`. A new material input takes
//! `record.rs`, the file of its lobe, and `material_inputs/`.
//!
//! Directions are in the shading frame, whose +Z is the shading normal on the viewer's side, and point away from the
//! surface: `wo` towards the viewer (so `wo.z > 0`) and `wi` towards the light. In formulae, `cos_o` and `cos_i` are
//! their Z components, and `wm` is the microfacet normal.

mod albedo;
mod bsdf;
mod bxdf;
mod coat;
mod diffuse;
pub mod dispersion;
mod ggx;
mod glass;
mod layered;
mod media;
mod metal;
mod mirror;
mod phase;
mod principled;
mod record;
mod sheen;
mod thin_film;

pub use bsdf::{Bsdf, BsdfVisitor};
pub use bxdf::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, DELTA_PDF, GuidedDirection};
pub use coat::Coat;
pub use diffuse::Diffuse;
pub use ggx::Ggx;
pub use glass::{Glass, SmoothGlass};
pub use layered::{Fresnel, Layered};
pub use media::MediumStack;
pub use metal::Metal;
pub use mirror::Mirror;
pub use phase::HenyeyGreenstein;
pub use principled::{Principled, dielectric_f0};
pub use record::{Input, Material, Medium, Subsurface};
pub use sheen::Sheen;
pub use thin_film::ThinFilm;
