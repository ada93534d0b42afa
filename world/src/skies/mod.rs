//! Procedural skies and cube maps. Each is converted to an equirectangular environment map.

mod blur;
mod daylight;

pub(crate) use blur::blurred;
pub(crate) use daylight::Daylight;

use crate::description::{Param, SkyDesc, SkyKind, sky};
use crate::limits;
use std::f32::consts::{PI, TAU};
use tandem_kernels::math::{Rgb, Vec3, vec3};
use tandem_kernels::texture::Format;
use tandem_tiles::TextureData;

/// The environment map of a procedural sky. `None` for any other.
pub fn generate(desc: &SkyDesc) -> Option<TextureData> {
    let params = &desc.params;
    match desc.kind {
        SkyKind::Gradient => {
            let horizon = params.value(&sky::HORIZON);
            let ground = params.given(&sky::GRADIENT_GROUND).unwrap_or(horizon);
            Some(gradient([params.color(&sky::ZENITH), horizon.color(), ground.color()]))
        }
        SkyKind::Daylight => Some(Daylight::new(params).image()),
        SkyKind::Uniform | SkyKind::Image | SkyKind::Cube => None,
    }
}

/// Whether two skies are known to have the same environment map. A daylight map takes long to compute, and does not
/// depend on the sun's azimuth, size or strength.
pub(crate) fn have_same_image(a: &SkyDesc, b: &SkyDesc) -> bool {
    let is_same = |param: &Param| a.params.value(param) == b.params.value(param);
    let are_daylight = a.kind == SkyKind::Daylight && b.kind == SkyKind::Daylight;
    a == b || (are_daylight && [sky::ELEVATION, sky::HAZE, sky::GROUND_ALBEDO].iter().all(is_same))
}

pub(crate) fn equirectangular(
    size @ [width, height]: [u32; 2],
    format: Format,
    radiance: impl Fn(Vec3) -> Rgb + Sync,
) -> TextureData {
    TextureData::from_fn(size, format, |x, y| {
        let (east, north) = (TAU * ((x as f32 + 0.5) / width as f32 - 0.5)).sin_cos();
        let (sin, cos) = (PI * (y as f32 + 0.5) / height as f32).sin_cos();
        radiance(vec3(sin * east, cos, -sin * north))
    })
}

/// The horizon colour fades slowly upwards, like haze, and quickly downwards.
fn gradient([zenith, horizon, ground]: [Rgb; 3]) -> TextureData {
    equirectangular([1, 512], Format::Float, |direction| {
        let (pole_color, exponent) = if direction.y > 0.0 { (zenith, 6) } else { (ground, 12) };
        pole_color.lerp(&horizon, (1.0 - direction.y.abs()).powi(exponent))
    })
}

/// Resamples a cube map with the faces +X, −X, +Y, −Y, +Z, −Z. Cube maps are left-handed, so the last two are swapped.
pub fn from_cube_map(faces: [&TextureData; 6]) -> Result<TextureData, String> {
    let side = faces[0].width;
    if let Some(mismatch) =
        faces.iter().position(|face| [face.width, face.height] != [side; 2] || !face.format.is_image())
    {
        let number = mismatch + 1;
        let TextureData { width, height, .. } = faces[mismatch];
        return Err(format!("a cube's faces are square images of one size, but face {number} is {width}x{height}"));
    }
    let format = if faces.iter().all(|face| face.format == faces[0].format) { faces[0].format } else { Format::Float };
    let height = (2 * side).clamp(32, (limits::IMAGE_PIXELS / 2).isqrt() as u32);
    Ok(equirectangular([2 * height, height], format, |direction| {
        let axis = direction.iamax();
        let [x, y, z] = (direction / direction.amax()).into();
        let face = 2 * axis + usize::from([x, y, -z][axis] < 0.0);
        let [right, down] = [[z, -y], [-z, -y], [x, -z], [x, z], [x, -y], [-x, -y]][face];
        let [(left, tx), (top, ty)] = [right, down].map(|coordinate| {
            let position = (0.5 * (coordinate + 1.0) * side as f32 - 0.5).clamp(0.0, (side - 1) as f32);
            (position as u32, position.fract())
        });
        let texel =
            |x: u32, y: u32| faces[face].texel(y.min(side - 1) as usize * side as usize + x.min(side - 1) as usize);
        let row = |y: u32| texel(left, y).lerp(&texel(left + 1, y), tx);
        row(top).lerp(&row(top + 1), ty)
    }))
}
