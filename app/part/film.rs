//! The post-processing settings that are stored in a part.

use crate::encode::ExtraLayer;
use crate::headless::OfflineOptions;
use serde::{Deserialize, Serialize};
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::Frame;
use tandem_kernels::math::Mat3;
use tandem_kernels::tonemap::ToneCurve;
use tandem_tiles::{Lut, ToneData};
use tandem_world::settings::PostSettings;

const CURVES: [(&str, ToneCurve); 4] =
    [("neutral", ToneCurve::Neutral), ("agx", ToneCurve::Agx), ("aces", ToneCurve::Aces), ("srgb", ToneCurve::Srgb)];

/// Everything needed to post-process an image without its scene.
#[derive(Clone, Serialize, Deserialize)]
pub struct FilmSettings {
    pub size: [u32; 2],
    pub layers: Vec<ExtraLayer>,
    pub may_use_oidn: bool,
    /// Whether the direct light is free of noise, so that the denoiser leaves it alone.
    pub is_direct_exact: bool,
    denoise: bool,
    outlier_rejection: bool,
    discs: bool,
    transparent: bool,
    glow: f32,
    auto_exposure: bool,
    exposure: f32,
    tone: String,
    dither: bool,
    /// The colours of a 3D LUT, or empty if there is none.
    lut: Vec<[f32; 3]>,
    /// The camera's position, and its right, up and forward axes.
    camera: [[f32; 3]; 4],
    /// `tan(fov / 2)`, the aperture and the focus distance.
    lens: [f32; 3],
}

impl FilmSettings {
    pub fn new(
        post_settings: &PostSettings,
        options: &OfflineOptions,
        frame @ Frame { camera, .. }: Frame,
        is_direct_exact: bool,
    ) -> Self {
        let tone = &post_settings.tone;
        let [right, up, forward] = camera.axes.0;
        Self {
            size: frame.size(),
            layers: options.extra_layers.clone(),
            may_use_oidn: options.may_use_oidn,
            is_direct_exact,
            denoise: post_settings.denoise,
            outlier_rejection: post_settings.outlier_rejection,
            discs: post_settings.splatting,
            transparent: post_settings.is_transparent,
            glow: post_settings.bloom,
            auto_exposure: post_settings.auto_exposure,
            exposure: tone.exposure,
            tone: CURVES.iter().filter(|(_, curve)| *curve == tone.curve).map(|(name, _)| *name).collect(),
            dither: tone.is_dithered,
            lut: tone.lut.iter().flat_map(|lut| lut.colors.iter().map(|&color| color.into())).collect(),
            camera: [camera.position, right, up, forward].map(Into::into),
            lens: [camera.tan_half_fov, camera.lens_radius, camera.focus_distance],
        }
    }

    /// Returns the name of a field that differs, if any. The camera and `is_direct_exact` are ignored: another machine
    /// may round the camera differently, and with motion blur a part may end on a snapshot with other lights.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        let comparable =
            Self { camera: self.camera, lens: self.lens, is_direct_exact: self.is_direct_exact, ..other.clone() };
        let [own_json, other_json] = [self, &comparable].map(|film| serde_json::to_value(film).unwrap_or_default());
        own_json.as_object()?.iter().find(|(name, value)| other_json[name] != **value).map(|(name, _)| name.clone())
    }

    pub fn frame(&self) -> Frame {
        let [position, axes @ ..] = self.camera.map(Into::into);
        let [tan_half_fov, lens_radius, focus_distance] = self.lens;
        Frame::new(Camera { position, axes: Mat3(axes), tan_half_fov, lens_radius, focus_distance }, self.size, 0, 0)
    }

    /// Returns `None` if the LUT's size or the tone curve's name is invalid.
    pub fn post_settings(&self) -> Option<PostSettings> {
        let side = (0..=256usize).find(|&side| side != 1 && side.pow(3) == self.lut.len())? as u32;
        let lut = (side > 0).then(|| Lut { side, colors: self.lut.iter().map(|&color| color.into()).collect() });
        let curve = CURVES.iter().find(|(name, _)| *name == self.tone)?.1;
        Some(PostSettings {
            denoise: self.denoise,
            outlier_rejection: self.outlier_rejection,
            splatting: self.discs,
            is_transparent: self.transparent,
            noise_threshold: None,
            bloom: self.glow,
            auto_exposure: self.auto_exposure,
            tone: ToneData { exposure: self.exposure, curve, lut, is_dithered: self.dither },
        })
    }
}
