//! A sample of a seam: a point where two places in the atlases show the same surface.

use nalgebra::Vector2;

/// Where shading normals differ by more than about 4°, a discontinuity in the lighting is correct.
pub const SMOOTH_COSINE: f32 = 0.9975;
pub const SAMPLES_PER_TEXEL: f32 = 4.0;

/// One point on a seam.
pub struct SeamPoint {
    /// The atlas of each side, and its coordinates there in texels.
    pub sides: [(u32, Vector2<f32>); 2],
    /// The length of seam that it stands for, in texels.
    pub length: f32,
    /// Rays have shown that no wall stands on the seam here, so the light is continuous.
    pub is_unobstructed: bool,
}
