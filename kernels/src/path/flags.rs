//! What a path remembers of its vertices. The flags share a word with its bounce count, which keeps it at 112 bytes.

use super::Path;
use crate::features::Feature;
use crate::frame::Frame;
use crate::instance::Instance;
use crate::material::{Bsdf, Bxdf, DELTA_PDF};
use crate::scene::Scene;

/// A bounce sampled with a lower pdf than this counts as diffuse.
pub(super) const DIFFUSE_PDF_THRESHOLD: f32 = 4.0;

/// It has had a vertex that is not perfectly specular, and takes panes for thin glass from there on.
pub(super) const PASSES_PANES: u32 = 1 << 31;
/// It has had a vertex that [receives caustics](crate::photon_map).
pub(super) const HAS_RECEIVER: u32 = 1 << 30;
/// Its latest vertex casts them.
pub(super) const AT_CASTER: u32 = 1 << 29;
/// It has been reflected, and so sees the sky rather than the background.
pub(super) const REFLECTED: u32 = 1 << 28;
/// Dispersion has narrowed it to one channel.
pub(super) const DISPERSED: u32 = 1 << 27;
/// Its latest vertex has no diffuse lobe, so its ray is a reflection however rough that is.
pub(super) const AT_GLOSSY: u32 = 1 << 26;
/// The path has scattered in a medium.
pub(super) const AFTER_MEDIUM: u32 = 1 << 25;
/// The path has scattered in a medium inside glass, and has not yet [left the glass](super::murky_glass).
pub(super) const AFTER_MURKY_GLASS: u32 = 1 << 24;
/// The path has had a [diffuse](DIFFUSE_PDF_THRESHOLD) bounce.
pub(super) const AFTER_DIFFUSE: u32 = 1 << 23;
const ALL_FLAGS: u32 = AFTER_DIFFUSE
    | AFTER_MURKY_GLASS
    | AFTER_MEDIUM
    | PASSES_PANES
    | HAS_RECEIVER
    | AT_CASTER
    | REFLECTED
    | DISPERSED
    | AT_GLOSSY;

/// What a bounce in a medium, or one of [`Frame::glass_bounces`], adds to [`Path::bounce`]. It exceeds any `max_bounces`.
pub(super) const FREE_BOUNCE: u32 = 1 << 12;

impl Path {
    /// The number of bounces so far, plus [`FREE_BOUNCE`] for each that was free. It differs at each vertex, and so also
    /// selects the random numbers.
    #[inline(always)]
    pub fn bounce(&self) -> u32 {
        self.bounce_and_flags & !ALL_FLAGS
    }

    #[inline(always)]
    pub(super) fn free_bounces(&self) -> u32 {
        self.bounce() / FREE_BOUNCE
    }

    /// The bounces so far that count towards [`Frame::max_bounces`].
    #[inline(always)]
    pub(super) fn counted_bounces(&self) -> u32 {
        self.bounce_and_flags % FREE_BOUNCE
    }

    #[inline(always)]
    pub(super) fn has_diffuse_bounces_left(&self, frame: &Frame) -> bool {
        self.roulette.diffuse_bounces() < frame.diffuse_bounces
    }

    #[inline(always)]
    pub(super) fn has_any(&self, flags: u32) -> bool {
        self.bounce_and_flags & flags != 0
    }

    /// The flags of a path that starts on a diffuse surface.
    #[inline(always)]
    pub(super) fn flags_after_diffuse(frame: &Frame) -> u32 {
        HAS_RECEIVER | if frame.has(Frame::TEXTBOOK) { 0 } else { PASSES_PANES }
    }

    /// Records a vertex, if anything in the job reads the flags.
    #[inline(always)]
    pub(super) fn flag_vertex(&mut self, scene: &Scene, frame: &Frame, bsdf: &Bsdf) {
        if !(scene.resources.photons.settings.is_present() || scene.has_sheets() || frame.has(Frame::BACKGROUNDS)) {
            return;
        }
        let is_smooth_glass = matches!(bsdf, Bsdf::Glass(glass) if glass.is_specular());
        let is_specular = is_smooth_glass | !bsdf.flags().is_non_specular();
        let kind = if bsdf.casts_caustics() { AT_CASTER } else { HAS_RECEIVER };
        let panes = if is_specular || frame.has(Frame::TEXTBOOK) { 0 } else { PASSES_PANES };
        let diffuse = if self.pdf < DIFFUSE_PDF_THRESHOLD { AFTER_DIFFUSE } else { 0 };
        self.bounce_and_flags = self.bounce_and_flags & !AT_CASTER | kind | panes | diffuse;
    }

    /// Whether the path has gone only through clear glass.
    #[inline(always)]
    pub(super) fn sees_background(&self) -> bool {
        !self.has_any(HAS_RECEIVER | REFLECTED)
    }

    /// Whether the path has reached a caster from a receiver, so that the photons bring it the lights that they cover.
    #[inline(always)]
    pub(super) fn is_caustic(&self, scene: &Scene) -> bool {
        scene.resources.photons.settings.is_present() && self.has_any(HAS_RECEIVER) && self.has_any(AT_CASTER)
    }

    /// The part of a ray's [kind](crate::query::RayFilter::kind) that lets it pass panes. From inside a medium they are
    /// solid, since the ray may be inside one.
    #[inline(always)]
    pub(super) fn pane_kind(&self, is_in_air: bool) -> u32 {
        if Feature::ThinGlass.is_on() && self.has_any(PASSES_PANES) & is_in_air { Instance::PANES } else { 0 }
    }

    /// The [kind](crate::query::RayFilter::kind) of the path's ray.
    #[inline(always)]
    pub(super) fn ray_kind(&self) -> u32 {
        let hidden = if !Feature::RayVisibility.is_on() {
            0
        } else if self.bounce() == 0 {
            Instance::HIDDEN_FROM_CAMERA
        } else if self.pdf == DELTA_PDF {
            Instance::HIDDEN_FROM_SPECULAR
        } else if self.pdf < DIFFUSE_PDF_THRESHOLD && !self.has_any(AT_GLOSSY) {
            Instance::HIDDEN_FROM_DIFFUSE
        } else {
            Instance::HIDDEN_FROM_GLOSSY
        };
        hidden | self.pane_kind(self.media.is_air())
    }
}
