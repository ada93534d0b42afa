//! Light probes, for what a lightmap cannot light: reflections, and things that move.

mod irradiance;
mod panorama;
mod reflection;

pub use irradiance::{IrradianceGrid, IrradianceProbe};
pub use panorama::Panorama;
pub use reflection::ReflectionSites;

use crate::rays::RayCaster;
use crate::{Error, Level, Settings};
use tandem_kernels::frame::Frame;
use tandem_renderer::{BakeSession, Oidn};
use tandem_tiles::StopToken;

/// Where a level's probes are.
pub struct ProbeLayout {
    pub grid: IrradianceGrid,
    pub reflections: ReflectionSites,
}

/// A level's baked probes.
pub struct Probes {
    pub(crate) layout: ProbeLayout,
    /// X varies fastest, then Y, then Z.
    pub(crate) irradiance: Vec<IrradianceProbe>,
    pub(crate) reflections: Vec<Panorama>,
}

/// What probes are traced with.
pub struct ProbeTracer<'a> {
    pub level: &'a Level,
    pub session: &'a mut BakeSession,
    pub settings: &'a Settings,
    /// The frame of the lightmaps.
    pub frame: Frame,
    /// The samples that each texel has had. The probes get samples in proportion.
    pub samples: u32,
    pub oidn: Option<&'a Oidn>,
    pub stop: &'a StopToken,
}

impl ProbeLayout {
    pub fn new(rays: &RayCaster, settings: &Settings) -> Result<Self, Error> {
        let grid = IrradianceGrid::new(rays, settings)?;
        Ok(Self { reflections: ReflectionSites::new(rays, &grid, settings.reflection_probes), grid })
    }
}

impl ProbeTracer<'_> {
    /// `None` if it is stopped.
    pub fn trace(mut self, layout: ProbeLayout) -> Result<Option<Probes>, Error> {
        // A caustic's firefly would tint everything that one probe lights.
        self.frame.effects |= Frame::CAUSTIC_BLUR | Frame::NO_PHOTONS;
        let Some(irradiance) = self.trace_irradiance(&layout.grid)? else { return Ok(None) };
        let mut reflections = Vec::new();
        for site in &layout.reflections.sites {
            let Some(panorama) = self.trace_panorama(site)? else { return Ok(None) };
            reflections.push(panorama);
        }
        Ok(Some(Probes { layout, irradiance, reflections }))
    }
}
