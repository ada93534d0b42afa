use crate::encode::ExtraLayer;
use crate::headless::Order;
use serde::{Deserialize, Serialize};
use tandem_kernels::camera::Camera;
use tandem_kernels::frame::Frame;
use tandem_kernels::math::Rows;
use tandem_kernels::tone::Curve;
use tandem_tiles::{Lut, ToneData};
use tandem_world::style::Treatment;

const CURVES: [(&str, Curve); 4] =
    [("neutral", Curve::Neutral), ("agx", Curve::Agx), ("aces", Curve::Aces), ("srgb", Curve::Srgb)];

/// All that it takes to develop a picture without its scene.
#[derive(Clone, Serialize, Deserialize)]
pub struct Film {
    pub size: [u32; 2],
    pub layers: Vec<ExtraLayer>,
    pub may_use_oidn: bool,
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
    /// A cube of colours, or none.
    lut: Vec<[f32; 3]>,
    /// The position, and right, up and forward.
    camera: [[f32; 3]; 4],
    /// The tangent of half the field of view, the aperture and the focus distance.
    lens: [f32; 3],
}

impl Film {
    pub fn new(
        treatment: &Treatment,
        order: &Order,
        frame @ Frame { camera, .. }: Frame,
        is_direct_exact: bool,
    ) -> Self {
        let (tone, [right, up, forward]) = (&treatment.tone, camera.axes.0);
        Self {
            size: frame.size(),
            layers: order.extra.clone(),
            may_use_oidn: order.may_use_oidn,
            is_direct_exact,
            denoise: treatment.denoises,
            outlier_rejection: treatment.rejects_outliers,
            discs: treatment.draws_discs,
            transparent: treatment.is_transparent,
            glow: treatment.glow,
            auto_exposure: treatment.meters,
            exposure: tone.exposure,
            tone: CURVES.iter().filter(|(_, curve)| *curve == tone.curve).map(|(name, _)| *name).collect(),
            dither: tone.is_dithered,
            lut: tone.lut.iter().flat_map(|lut| lut.colors.iter().map(|&color| color.into())).collect(),
            camera: [camera.position, right, up, forward].map(Into::into),
            lens: [camera.half_height, camera.aperture, camera.focus_distance],
        }
    }

    /// The name of a field that differs. Another machine may round the camera otherwise, and a shutter may end on other lights.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let like =
            Self { camera: self.camera, lens: self.lens, is_direct_exact: self.is_direct_exact, ..other.clone() };
        let [own, like] = [self, &like].map(|film| serde_json::to_value(film).unwrap_or_default());
        own.as_object()?.iter().find(|(name, value)| like[name] != **value).map(|(name, _)| name.clone())
    }

    pub fn frame(&self) -> Frame {
        let ([position, axes @ ..], [half_height, aperture, focus_distance]) = (self.camera.map(Into::into), self.lens);
        Frame::new(Camera { position, axes: Rows(axes), half_height, aperture, focus_distance }, self.size, 0, 0)
    }

    /// `None` if it makes no sense.
    pub fn treatment(&self) -> Option<Treatment> {
        let side = (0..=256usize).find(|&side| side != 1 && side.pow(3) == self.lut.len())? as u32;
        let lut = (side > 0).then(|| Lut { side, colors: self.lut.iter().map(|&color| color.into()).collect() });
        let curve = CURVES.iter().find(|(name, _)| *name == self.tone)?.1;
        Some(Treatment {
            denoises: self.denoise,
            rejects_outliers: self.outlier_rejection,
            draws_discs: self.discs,
            is_transparent: self.transparent,
            noise: None,
            glow: self.glow,
            meters: self.auto_exposure,
            tone: ToneData { exposure: self.exposure, curve, lut, is_dithered: self.dither },
        })
    }
}
