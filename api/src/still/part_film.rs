//! The post-processing settings that are stored in a part.

use super::Layer;
use super::part::PartSpec;
use super::passes::PassNames;
use serde::{Deserialize, Serialize};
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::Frame;
use tandem_kernels::math::Mat3;
use tandem_renderer::PartResult;
use tandem_world::settings::{Choice, Lut, Settings, Tone};

/// The largest LUT that a `.cube` file may hold, along each axis.
const MAX_LUT_SIDE: usize = 256;

/// Everything needed to post-process an image without its scene. The fields' names are stored, and must not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartFilm {
    pub size: [u32; 2],
    layers: Vec<String>,
    #[serde(default)]
    pub names: PassNames,
    /// The bits per channel of the finished picture, if it is not to have its format's default.
    pub bits: Option<u32>,
    pub may_use_oidn: bool,
    /// Whether the direct light is free of noise, so that the denoiser leaves it alone.
    #[serde(rename = "is_direct_exact")]
    pub is_direct_noise_free: bool,
    denoise: bool,
    outlier_rejection: bool,
    discs: bool,
    transparent: bool,
    #[serde(default)]
    shadow_strength: Option<f32>,
    #[serde(default)]
    shadow_fade: Option<f32>,
    glow: f32,
    auto_exposure: bool,
    exposure: f32,
    tone: String,
    dither: bool,
    /// The colours of a 3D LUT, or empty if there is none.
    lut: Vec<[f32; 3]>,
    /// The camera's position, and its right, up and forward axes.
    camera: [[f32; 3]; 4],
    /// `tan(fov / 2)`, the aperture and the focus distance. Only depth of field needs them, so the projection is left out.
    lens: [f32; 3],
}

impl PartFilm {
    pub fn new(settings: &Settings, spec: &PartSpec, result: &PartResult) -> Self {
        let camera = result.frame.camera;
        let [right, up, forward] = camera.axes.0;
        Self {
            size: settings.size(),
            layers: spec.layers.iter().map(|layer| layer.name().into()).collect(),
            names: PassNames::clone(&spec.names),
            bits: spec.bits,
            may_use_oidn: spec.may_use_oidn,
            is_direct_noise_free: result.is_direct_noise_free,
            denoise: settings.denoise(),
            outlier_rejection: settings.outlier_rejection(),
            discs: settings.splatting(),
            transparent: settings.transparent(),
            shadow_strength: settings.shadow_strength,
            shadow_fade: settings.shadow_fade,
            glow: settings.bloom(),
            auto_exposure: settings.auto_exposure(),
            exposure: settings.exposure(),
            tone: settings.tone().name().into(),
            dither: settings.dither(),
            lut: settings.lut.iter().flat_map(|lut| lut.colors.iter().map(|&color| color.into())).collect(),
            camera: [camera.position, right, up, forward].map(Into::into),
            lens: [camera.film_scale, camera.lens_radius, camera.focus_distance],
        }
    }

    /// Returns the name of a field that differs, if any. The camera and `is_direct_noise_free` are ignored: another
    /// machine may round the camera differently, and with motion blur a part may end on a snapshot with other lights.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        let comparable = Self {
            camera: self.camera,
            lens: self.lens,
            is_direct_noise_free: self.is_direct_noise_free,
            ..other.clone()
        };
        let [own_json, other_json] = [self, &comparable].map(|film| serde_json::to_value(film).unwrap_or_default());
        own_json.as_object()?.iter().find(|(name, value)| other_json[name] != **value).map(|(name, _)| name.clone())
    }

    pub fn frame(&self) -> Frame {
        let [position, axes @ ..] = self.camera.map(Into::into);
        let [film_scale, lens_radius, focus_distance] = self.lens;
        Frame::new(
            Camera { position, axes: Mat3(axes), film_scale, lens_radius, focus_distance, ..Camera::NONE },
            self.size,
            0,
            0,
        )
    }

    /// Returns `None` if a name is unknown.
    pub fn layers(&self) -> Option<Vec<Layer>> {
        self.layers.iter().map(|name| Layer::from_name(name)).collect()
    }

    /// Returns `None` if the LUT's size or the tone curve's name is invalid.
    pub fn settings(&self) -> Option<Settings> {
        let mut lut = None;
        if !self.lut.is_empty() {
            let side = (2..=MAX_LUT_SIDE).find(|side| side.pow(3) == self.lut.len())? as u32;
            lut = Some(Lut { side, colors: self.lut.iter().map(|&color| color.into()).collect() });
        }
        Some(Settings {
            denoise: Some(self.denoise),
            outlier_rejection: Some(self.outlier_rejection),
            splatting: Some(self.discs),
            transparent: Some(self.transparent),
            shadow_strength: self.shadow_strength,
            shadow_fade: self.shadow_fade,
            bloom: Some(self.glow),
            auto_exposure: Some(self.auto_exposure),
            exposure: Some(self.exposure),
            tone: Some(Tone::from_name(&self.tone)?),
            dither: Some(self.dither),
            lut,
            ..Settings::default()
        })
    }
}
