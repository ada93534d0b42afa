//! Converts a scene file's render and post-processing settings.

use crate::scene_file::{self as file, Source};
use crate::{AssetCache, Diagnostic, lut};
use tandem_world::settings::{Device, Filter, Mode, Settings, Tone};

pub fn read<'s>(source: Source<'s>, scene: &file::Scene<'s>, cache: &AssetCache) -> Result<Settings, Diagnostic> {
    let render = &scene.render;
    let film = scene.film.as_ref().map(|film| source.parse(film)).transpose()?.unwrap_or_default();
    let load = |(name, located): (&String, _)| {
        let path = source.find(located, "LUT", name)?;
        cache.get_or_load(format!("LUT {path:?}"), &[&path], |_| lut::load(&path))
    };
    Ok(Settings {
        size: render.size.as_ref().map(|size| size.0),
        spp: render.spp.map(|spp| spp.0),
        bounces: render.bounces.map(|bounces| bounces.0),
        device: Some(match render.device {
            file::Device::Auto => Device::Auto,
            file::Device::Cpu => Device::Cpu,
            file::Device::Cuda => Device::Cuda,
            file::Device::Hybrid => Device::Hybrid,
        }),
        fps: render.fps.map(|fps| fps.0),
        shutter: render.shutter.map(|shutter| shutter.0),
        guiding: render.guiding,
        texture_memory: render.texture_memory.map(|mebibytes| mebibytes.0),
        normal_maps: render.relief,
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
        restir: render.resampling,
        real_time: None,
        splatting: render.discs,
        transparent: film.transparent,
        exposure: film.exposure.map(|stops| stops.0 as f32),
        auto_exposure: film.auto_exposure,
        bloom: film.glow.map(|amount| amount.0 as f32),
        tone: film.tone.map(|tone| match tone {
            file::Tone::Neutral => Tone::Neutral,
            file::Tone::Agx => Tone::Agx,
            file::Tone::Aces => Tone::Aces,
            file::Tone::Srgb => Tone::Srgb,
        }),
        lut: film.lut.as_ref().zip(scene.film.as_ref()).map(load).transpose()?,
        dither: film.dither,
    })
}
