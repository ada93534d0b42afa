//! What a scene may do without. A GPU's kernels are compiled again for each scene, with the branches for what it
//! lacks left out, which also frees their registers. On a CPU every feature is always there.

#[derive(Clone, Copy, Debug)]
pub enum Feature {
    Cutouts,
    /// Colour maps and vertex colours.
    Textures,
    /// All shapes but meshes.
    AnalyticShapes,
    Metal,
    Glass,
    /// All but the sun and the sky.
    LocalLights,
    EnvironmentMap,
    // The rest are left out of the megakernel, which has no registers to spare.
    Principled,
    /// All textures but plain images that give a colour or an opacity by UVs; and mip maps.
    AdvancedTextures,
    /// Thin glass.
    ThinGlass,
    /// Glass with a priority.
    NestedDielectrics,
    /// Ranges, profiles and the sun's size.
    AdvancedLights,
    /// What a frame may ask for: a pixel filter, caustic blur, a transparent background, or texels.
    FrameOptions,
    /// The fast modes, and resampling.
    FastModes,
    /// Solids and figures. They get traversal kernels of their own, which have the registers for them.
    Procedurals,
}

/// The bits of the features that the megakernel has.
pub const ORDINARY: u32 = Feature::Principled.bit() - 1;

impl Feature {
    #[inline(always)]
    pub const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// If not, the scene has none of it.
    #[inline(always)]
    pub(crate) fn is_on(self) -> bool {
        tandem_intrinsics::features() & self.bit() != 0
    }
}
