//! What a scene file says of how it is drawn and developed.

use crate::scene_file::{self as file, Source};
use crate::style::Style;
use crate::{Problem, Store, lut};
use tandem_kernels::frame::{Filter, Mode};
use tandem_kernels::tone::Curve;

pub fn style<'s>(source: Source<'s>, scene: &file::Scene<'s>, store: &Store) -> Result<Style, Problem> {
    let (render, film) =
        (&scene.render, scene.film.as_ref().map(|film| source.parse(film)).transpose()?.unwrap_or_default());
    let load = |(name, located): (&String, _)| {
        let path = source.find(located, "LUT", name)?;
        store.remember(format!("LUT {path:?}"), &[&path], |_| lut::load(&path))
    };
    Ok(Style {
        mode: render.mode.map(|mode| match mode {
            file::Mode::Paths => Mode::Paths,
            file::Mode::Occlusion { reach } => Mode::Occlusion(reach.map_or(0.0, |reach| reach.0 as f32)),
            file::Mode::Whitted => Mode::Whitted,
            file::Mode::Cached => Mode::Cached,
        }),
        filter: film.filter.map(|filter| match filter {
            file::Filter::Box => Filter::Box,
            file::Filter::BlackmanHarris => Filter::BlackmanHarris,
        }),
        denoise: render.denoise,
        noise: render.noise.map(|noise| noise.0 as f32),
        mipmaps: render.mipmaps,
        caustic_blur: render.caustic_blur,
        outlier_rejection: render.outlier_rejection,
        resampling: render.resampling,
        spare_resampling: None,
        discs: render.discs,
        transparent: film.transparent,
        exposure: film.exposure.map(|stops| stops.0 as f32),
        auto_exposure: film.auto_exposure,
        glow: film.glow.map(|share| share.0 as f32),
        tone: film.tone.map(|tone| match tone {
            file::Tone::Neutral => Curve::Neutral,
            file::Tone::Agx => Curve::Agx,
            file::Tone::Aces => Curve::Aces,
            file::Tone::Srgb => Curve::Srgb,
        }),
        lut: film.lut.as_ref().zip(scene.film.as_ref()).map(load).transpose()?,
        dither: film.dither,
    })
}
