//! The kernels that a job launches for each wave. A scene pays only for those that it needs.

use crate::resident::DeviceScene;
use tandem_kernels::features::Feature;
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::launch::SheetPass;
use tandem_kernels::path::{AovLobe, AovState, CatcherRay};

/// One launch.
#[derive(Clone, Copy)]
pub enum Step {
    /// A kernel with a thread for each path, which takes the wave and the bounce's queues.
    PerPath(&'static str),
    /// The same, with persistent threads.
    Traverse(&'static str),
    Sheets(SheetPass),
    Shade {
        is_sorted: bool,
    },
    /// Empties the bounce's queue of shadow rays.
    ClearShadowRays,
    Depth,
    Transparency {
        rays_before: u32,
    },
    Background,
    ShadowCatchers(CatcherRay),
    Aovs {
        lobe: AovLobe,
        rays_before: u32,
    },
}

impl Step {
    pub fn kernel(self) -> Option<&'static str> {
        match self {
            Self::PerPath(name) | Self::Traverse(name) => Some(name),
            Self::Sheets(_) => Some("trace_thin_glass"),
            Self::Shade { .. } => Some("shade_paths"),
            Self::ClearShadowRays => None,
            Self::Depth => Some("trace_depth"),
            Self::Transparency { .. } => Some("trace_transparency"),
            Self::Background => Some("trace_background"),
            Self::ShadowCatchers(_) => Some("trace_shadow_catchers"),
            Self::Aovs { .. } => Some("trace_aovs"),
        }
    }
}

/// The steps of a wave, in the order that their kernels require.
#[derive(Default)]
pub struct WavePlan {
    /// Before the first bounce. AOVs have only these.
    pub start: Vec<Step>,
    /// The most vertices that a path can have.
    pub bounces: u32,
    trace_paths: Vec<Step>,
    trace_shadows: Vec<Step>,
    starts_at_texels: bool,
    sorts_paths: bool,
}

/// With more bounces than this, most of them are for a few paths or none.
const MAX_UNCHECKED_BOUNCES: u32 = 13;

impl WavePlan {
    pub fn new(frame: &Frame, layer: Layer, scene: &DeviceScene) -> Self {
        let has = |feature: Feature| scene.features & feature.bit() != 0;
        match layer {
            Layer::Depth => Self { start: vec![Step::Depth], ..Self::default() },
            Layer::GBuffer => Self { start: gbuffer_steps(frame, has), ..Self::default() },
            Layer::Radiance | Layer::Split | Layer::Directional => Self::for_radiance(frame, has, scene),
        }
    }

    fn for_radiance(frame: &Frame, has: impl Fn(Feature) -> bool, scene: &DeviceScene) -> Self {
        let shows_media = has(Feature::Media) && frame.shows_media();
        let sheets = |pass| has(Feature::ThinGlass).then_some(Step::Sheets(pass));
        let [traverse_paths, traverse_shadows] = if scene.has_hardware_bvh() {
            ["trace_paths_in_hardware", "trace_shadows_in_hardware"].map(Step::PerPath)
        } else if has(Feature::Procedurals) {
            ["trace_paths_procedural", "trace_shadows_procedural"].map(Step::Traverse)
        } else {
            ["trace_paths", "trace_shadows"].map(Step::Traverse)
        };

        let mut start = vec![Step::PerPath("start_paths")];
        if frame.film_cuts_media() {
            start.push(Step::PerPath("trace_start_media"));
        }

        let mut trace_shadows = Vec::new();
        if shows_media {
            trace_shadows.push(Step::PerPath("trace_volume_shadows"));
        }
        trace_shadows.push(traverse_shadows);
        trace_shadows.extend(sheets(SheetPass::ShadowRays));

        let mut trace_paths = vec![traverse_paths];
        if shows_media {
            for kernel in
                scene.has_ray_emission().then_some("trace_ray_emission").into_iter().chain(["trace_in_scattering"])
            {
                trace_paths.push(Step::PerPath(kernel));
                trace_paths.extend(&trace_shadows);
                trace_paths.push(Step::ClearShadowRays);
            }
            trace_paths.extend(sheets(SheetPass::FindReflections));
            trace_paths.push(Step::PerPath("trace_collisions"));
        }
        trace_paths.extend(sheets(SheetPass::Paths));
        if shows_media {
            trace_paths.push(Step::PerPath("shade_collisions"));
        }
        if has(Feature::Subsurface) && frame.shows_media() {
            trace_paths.push(Step::PerPath("trace_subsurface"));
        }
        // Diffuse and metal surfaces differ too little from misses to repay it.
        let sorts_paths = has(Feature::Principled) || has(Feature::Glass);
        if sorts_paths {
            trace_paths.push(Step::PerPath("sort_paths"));
        }

        let free_bounces = if has(Feature::Media) {
            Frame::MAX_MEDIUM_BOUNCES
        } else if has(Feature::Glass) {
            frame.glass_bounces
        } else {
            0
        };
        let bounces = 1 + frame.max_bounces + free_bounces;
        Self { start, bounces, trace_paths, trace_shadows, starts_at_texels: frame.has(Frame::TEXELS), sorts_paths }
    }

    pub fn bounce(&self, bounce: u32) -> impl Iterator<Item = Step> {
        let trace_paths = if bounce == 0 && self.starts_at_texels { &[][..] } else { &self.trace_paths };
        let trace_shadows = if bounce + 1 == self.bounces { &[][..] } else { &self.trace_shadows };
        let shade = Step::Shade { is_sorted: self.sorts_paths && !trace_paths.is_empty() };
        trace_paths.iter().copied().chain([shade]).chain(trace_shadows.iter().copied())
    }

    /// Whether it pays to check that a wave has paths left.
    pub fn is_long(&self) -> bool {
        self.bounces > MAX_UNCHECKED_BOUNCES
    }

    /// Every kernel that it launches.
    pub fn kernels(&self) -> Vec<&'static str> {
        let bounces = (0..self.bounces.min(2)).flat_map(|bounce| self.bounce(bounce));
        let mut names = Vec::from_iter(self.start.iter().copied().chain(bounces).filter_map(Step::kernel));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// At most how many entries of the driver's queue a bounce takes. One clears the next bounce's counters.
    pub fn launches_per_bounce(&self) -> u32 {
        (self.trace_paths.len() + 1 + self.trace_shadows.len() + 1) as u32
    }
}

fn gbuffer_steps(frame: &Frame, has: impl Fn(Feature) -> bool) -> Vec<Step> {
    let mut steps = Vec::new();
    if frame.has(Frame::TRANSPARENT) {
        let max_refractions = if has(Feature::Glass) { frame.max_bounces + frame.glass_bounces } else { 0 };
        steps.extend((0..=max_refractions).map(|rays_before| Step::Transparency { rays_before }));
        steps.push(Step::Background);
        steps.extend([CatcherRay::ToLight, CatcherRay::ToSky].map(Step::ShadowCatchers));
    }
    let lobes = if has(Feature::Glass) { &[AovLobe::Dominant, AovLobe::Minor][..] } else { &[AovLobe::Dominant] };
    let max_rays = if has(Feature::Specular) { AovState::max_rays(frame) } else { 1 };
    for &lobe in lobes {
        steps.extend((0..max_rays).map(|rays_before| Step::Aovs { lobe, rays_before }));
    }
    steps
}
