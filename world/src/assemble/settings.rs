//! Converts a scene file's render and post-processing settings.

use crate::scene_file::{self as file, Source};
use crate::settings::SettingsOverride;
use crate::{AssetCache, Diagnostic, lut};
use tandem_kernels::frame::{Mode, PixelFilter};
use tandem_kernels::tonemap::ToneCurve;

pub fn overrides<'s>(
    source: Source<'s>,
    scene: &file::Scene<'s>,
    cache: &AssetCache,
) -> Result<SettingsOverride, Diagnostic> {
    let render = &scene.render;
    let film = scene.film.as_ref().map(|film| source.parse(film)).transpose()?.unwrap_or_default();
    let load = |(name, located): (&String, _)| {
        let path = source.find(located, "LUT", name)?;
        cache.get_or_load(format!("LUT {path:?}"), &[&path], |_| lut::load(&path))
    };
    Ok(SettingsOverride {
        mode: render.mode.map(|mode| match mode {
            file::Mode::Paths => Mode::Paths,
            file::Mode::Occlusion { reach } => Mode::Occlusion(reach.map_or(0.0, |reach| reach.0 as f32)),
            file::Mode::Whitted => Mode::Whitted,
            file::Mode::Cached => Mode::Cached,
        }),
        filter: film.filter.map(|filter| match filter {
            file::Filter::Box => PixelFilter::Box,
            file::Filter::BlackmanHarris => PixelFilter::BlackmanHarris,
        }),
        denoise: render.denoise,
        noise: render.noise.map(|noise| noise.0 as f32),
        mipmaps: render.mipmaps,
        caustic_blur: render.caustic_blur,
        outlier_rejection: render.outlier_rejection,
        restir: render.resampling,
        restir_without_denoiser: None,
        splatting: render.discs,
        transparent: film.transparent,
        exposure: film.exposure.map(|stops| stops.0 as f32),
        auto_exposure: film.auto_exposure,
        bloom: film.glow.map(|amount| amount.0 as f32),
        tone: film.tone.map(|tone| match tone {
            file::Tone::Neutral => ToneCurve::Neutral,
            file::Tone::Agx => ToneCurve::Agx,
            file::Tone::Aces => ToneCurve::Aces,
            file::Tone::Srgb => ToneCurve::Srgb,
        }),
        lut: film.lut.as_ref().zip(scene.film.as_ref()).map(load).transpose()?,
        dither: film.dither,
    })
}
