//! Exports a bake as a folder: the atlases, the probes, a `.glb`, and a scene that displays them.

mod folder;
mod glb;
mod images;
mod ktx;
mod manifest;
mod materials;
mod probes;

use crate::{Baked, Error, Level};
use folder::Folder;
use rayon::prelude::*;
use std::path::Path;
use tandem_formats::BAKED_SCENE;
use tandem_formats::document::{format_numbers, format_view};
use tandem_kernels::math::{Rgb, mul};
use tandem_output::Guard;
use tandem_tiles::TextureData;

const MODEL_FILE: &str = "baked.glb";
const NOTICE: &str = "// Written by `tandem bake`, which replaces it.";
const SKY_FILE: &str = "baked-sky.exr";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Exr,
    Hdr,
}

fn lightmap_name(atlas: u32, format: Format) -> String {
    format!("lightmap-{atlas}.{}", if format == Format::Exr { "exr" } else { "hdr" })
}

fn direction_name(atlas: u32) -> String {
    format!("direction-{atlas}.png")
}

/// Whether a bake could write a file with this name.
pub fn is_baked_name(name: &str) -> bool {
    let number = name.split(['-', '.']).nth(1).and_then(|number| number.parse().ok());
    let is_numbered_name = |number| {
        let atlas_names =
            [lightmap_name(number, Format::Exr), lightmap_name(number, Format::Hdr), direction_name(number)];
        atlas_names.into_iter().chain(probes::reflection_names(number)).any(|candidate| candidate == name)
    };
    [BAKED_SCENE, MODEL_FILE, SKY_FILE, manifest::MANIFEST_FILE].contains(&name)
        || probes::names(0).any(|candidate| candidate == name)
        || number.is_some_and(is_numbered_name)
}

/// Describes the files that a bake will write.
#[derive(Clone, Copy)]
pub struct Contents {
    pub atlases: u32,
    pub format: Format,
    pub is_directional: bool,
    pub has_sky_image: bool,
    /// The number of reflection probes. `None` if there are no probes of either kind.
    pub reflection_probes: Option<u32>,
}

impl Contents {
    /// Checks up front that the files may be written, so that a long bake does not fail at the end.
    pub fn check_folder(self, folder: &Path, guard: &Guard) -> Result<(), Error> {
        let mut names = vec![BAKED_SCENE.to_string(), MODEL_FILE.into()];
        names.extend((0..self.atlases).map(|atlas| lightmap_name(atlas, self.format)));
        if self.is_directional {
            names.extend((0..self.atlases).map(direction_name));
        }
        if self.has_sky_image {
            names.push(SKY_FILE.into());
        }
        names.extend(self.reflection_probes.into_iter().flat_map(probes::names));
        let folder = Folder::open(folder, guard)?;
        Ok(names.iter().try_for_each(|name| folder.output(name).map(drop))?)
    }
}

impl Level {
    fn sky_image(&self) -> Option<&TextureData> {
        self.snapshot.textures.get(self.snapshot.sky.texture as usize)
    }
}

impl Baked {
    /// Replaces no file until all have been written. Features that glTF cannot represent are reported in `warnings`.
    pub fn save(&self, folder: &Path, format: Format, guard: &Guard, warnings: &mut Vec<String>) -> Result<(), Error> {
        let contents = Contents {
            atlases: self.layout.atlas_count(),
            format,
            is_directional: !self.directions.is_empty(),
            has_sky_image: self.level.sky_image().is_some(),
            reflection_probes: self.probes.as_ref().map(|probes| probes.reflections.len() as u32),
        };
        contents.check_folder(folder, guard)?;
        let folder = Folder::open(folder, guard)?;
        folder.create()?;

        let size = [self.layout.size; 2];
        let area = self.layout.size.pow(2) as usize;
        let lightmaps = self.light.par_chunks(area).enumerate().map(|(atlas, texels)| {
            folder.stage(
                &lightmap_name(atlas as u32, format),
                images::encode_radiance(size, format, |index| texels[index]),
            )
        });
        let directions = self.directions.par_chunks(area).enumerate().map(|(atlas, texels)| {
            let texel =
                |x, y| texels[(y * size[0] + x) as usize].map(|component| 0.5 + 0.5 * component).push(1.0).into();
            folder.stage(&direction_name(atlas as u32), images::png(size, false, texel))
        });
        let mut files = lightmaps.chain(directions).collect::<Result<Vec<_>, _>>()?;
        if let Some(image) = self.level.sky_image() {
            let texel = |index| mul(image.texel(index), self.level.snapshot.sky.color);
            files.push(
                folder.stage(SKY_FILE, images::encode_radiance([image.width, image.height], Format::Exr, texel))?,
            );
        }
        if let Some(baked) = &self.probes {
            for (name, bytes) in probes::names(baked.reflections.len() as u32).zip(probes::encode(baked)) {
                files.push(folder.stage(&name, bytes)?);
            }
        }
        files.push(folder.stage(MODEL_FILE, glb::encode(self, format, warnings))?);
        files.push(folder.stage(BAKED_SCENE, Ok(self.scene_text().into()))?);
        Ok(folder.commit(files, warnings)?)
    }

    fn scene_text(&self) -> String {
        let level = &self.level;
        let to_ron_color = |color: Rgb| format_numbers(color.cast().as_slice());
        let camera = format_view(&level.view);
        let [width, height] = level.image_size;
        let sky_params = level.snapshot.sky;
        let sky = match level.sky_image() {
            Some(_) => format!("Image(file: \"{SKY_FILE}\", rotation: {})", 360.0 * sky_params.rotation),
            None => format!("Uniform(color: {})", to_ron_color(sky_params.color)),
        };
        let exposure = if self.is_occlusion { 0.0 } else { level.render_settings.exposure() };
        let auto_exposure = level.render_settings.auto_exposure();
        let tone = level.render_settings.tone();
        let bloom = level.render_settings.bloom();
        format!(
            "{NOTICE}
Scene(
    version: 1,
    camera: {camera},
    render: (size: ({width}, {height})),
    film: (exposure: {exposure}, auto_exposure: {auto_exposure}, glow: {bloom}, tone: {tone:?}),
    sky: {sky},
    nodes: [(shape: Model(file: \"{MODEL_FILE}\"))],
)
"
        )
    }
}
