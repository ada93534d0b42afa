//! Kernel features. GPU kernels are specialised for each scene: the code for features that it does not use is compiled
//! out, which also frees registers. On a CPU every feature is always on.

#[derive(Clone, Copy, Debug)]
pub enum Feature {
    /// Alpha cutouts.
    Cutouts,
    /// Colour maps and vertex colours.
    Textures,
    /// All shapes other than meshes.
    AnalyticShapes,
    Metal,
    Glass,
    /// All lights other than suns and the sky.
    LocalLights,
    EnvironmentMap,
    Principled,
    /// Mip maps, and any texture other than a UV-mapped colour or opacity image in a basic format.
    AdvancedTextures,
    /// Thin glass, and solid panes.
    ThinGlass,
    /// Glass with a medium priority.
    NestedDielectrics,
    /// Light ranges, profiles, area lights, and points, spots and suns that have a size.
    AdvancedLights,
    /// Anything in `Frame::effects`, such as caustic blur, a transparent background or baking; pixel filters; and cameras
    /// other than a plain perspective one.
    FrameOptions,
    /// The approximate integrator modes, ReSTIR, and indirect-only bakes.
    FastModes,
    /// Analytic solids and procedural shapes. They have separate traversal kernels, with more registers.
    Procedurals,
    /// Principled materials with a coat, sheen or any other input beyond metallic-roughness; and glass whose index of
    /// refraction varies.
    Layered,
    /// Glass that is rough anywhere, or that caustic blur may roughen.
    RoughGlass,
    /// Instances that some kinds of ray do not see.
    RayVisibility,
    /// A photon map.
    Caustics,
    /// Alpha cutouts on shapes other than meshes.
    AnalyticCutouts,
    /// Volumes, and glass that scatters inside.
    Media,
    Subsurface,
    /// Any surface that an AOV ray may go on from. It only decides how many kernels are launched.
    Specular,
    /// Traversal of a TLAS, which a scene of one instance does without.
    Tlas,
    /// Shader graphs, as any input but the opacity.
    Graphs,
    /// Shader graphs as opacities. They need the traversal kernels of [`Self::Procedurals`].
    OpacityGraphs,
}

impl Feature {
    #[inline(always)]
    pub const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// If false, the scene does not use the feature.
    #[inline(always)]
    pub(crate) fn is_on(self) -> bool {
        tandem_intrinsics::features() & self.bit() != 0
    }
}
