//! Builds a scene file's lights and sky.

use super::WorldBuilder;
use super::materials::NamedTexture;
use super::shader_graphs::GraphUse;
use crate::diagnostic::quoted;
use crate::images::{self, Role};
use crate::scene_file::{self as file, Located, Source};
use crate::{Diagnostic, ies};
use std::path::PathBuf;
use tandem_world::description::SkyKind;
use tandem_world::memory::Cost;
use tandem_world::outline::LightItem;
use tandem_world::texture::TextureData;
use tandem_world::{SceneLight, skies};

impl WorldBuilder<'_> {
    pub(super) fn add_lights<'s>(
        &mut self,
        source: Source<'s>,
        node: Option<u32>,
        lights: &[Located<'s, file::Light>],
    ) -> Result<(), Diagnostic> {
        for (index, located) in lights.iter().enumerate() {
            let file::Light { desc, name, is_visible } = source.parse(located)?;
            let mut profile = None;
            if let Some(name) = &desc.profile {
                let missing = || source.error(located, format!("cannot find the profile {}", quoted(name)));
                profile = Some(self.images.index_of(source.find_exported(name).ok_or_else(missing)?, Role::Color));
            }
            let mut ies = None;
            if let Some(name) = &desc.ies {
                let missing = || source.error(located, format!("cannot find the IES profile {}", quoted(name)));
                ies = Some(self.ies_texture(source.find_exported(name).ok_or_else(missing)?)?);
            }
            desc.check().map_err(|why| source.error(located, why))?;
            source.reserve(located, Cost::lights(1 + desc.beams.len()), "this light")?;
            self.world.scene_lights.insert(SceneLight { node, desc: desc.with_textures(profile, ies) });
            self.world.outline.lights.push(LightItem { node, index: Some(index), name, is_visible });
        }
        Ok(())
    }

    /// Lights that name one file share its texture.
    fn ies_texture(&mut self, path: PathBuf) -> Result<u32, Diagnostic> {
        if let Some(&texture) = self.ies_textures.get(&path) {
            return Ok(texture);
        }
        let image =
            self.cache.get_or_load(format!("IES {path:?}"), &[&path], |_| ies::load(&path, &self.cache.memory))?;
        self.cache.memory.record(Cost::array(&image.words));
        Ok(*self.ies_textures.entry(path).or_insert(self.images.add(image)))
    }

    pub(super) fn set_sky<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Sky>,
    ) -> Result<(), Diagnostic> {
        let file::Sky { desc, mut files, background, light_group } = source.parse(located)?;
        let texture = match desc.kind {
            SkyKind::Image => Some(self.sky_image(source, located, &files[0])?),
            SkyKind::Cube => Some(self.images.add(self.read_cube_map(source, located, &files)?)),
            SkyKind::Uniform | SkyKind::Gradient | SkyKind::Daylight => None,
        };
        self.sky = Some((desc, texture));
        self.world.sky_light_group = light_group;
        self.sky_background = background.as_ref().map(|name| self.sky_image(source, located, name)).transpose()?;
        files.extend(background);
        self.world.outline.sky_files = Some(files);
        Ok(())
    }

    /// `name` is a graph among the scene's `textures`, or else a file.
    fn sky_image<'s>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, file::Sky>,
        name: &str,
    ) -> Result<u32, Diagnostic> {
        match self.textures.get(name).and_then(NamedTexture::as_graph) {
            Some(graph) => Ok(self.graph_texture(&graph, GraphUse::Sky)),
            None => Ok(self.images.index_of(source.find(located, "sky image", name)?, Role::Sky)),
        }
    }

    /// Reads six faces, and resamples them to an equirectangular map.
    fn read_cube_map<'s>(
        &self,
        source: Source<'s>,
        located: &Located<'s, file::Sky>,
        files: &[String],
    ) -> Result<TextureData, Diagnostic> {
        let error = |why: String| source.error(located, why);
        if files.len() != 6 {
            return Err(error(format!("a cube has 6 faces (+X, -X, +Y, -Y, +Z, -Z), not {}", files.len())));
        }
        let paths =
            files.iter().map(|name| source.find(located, "cube's face", name)).collect::<Result<Vec<_>, _>>()?;
        let faces = paths.iter().map(|path| images::estimate(path, Role::Sky));
        let (pixels, face) = faces.max_by_key(|(_, cost)| cost.resident).unwrap_or_default();
        // The panorama has 8 times the pixels of a face, and the 6 faces are in memory while it is built.
        let panorama = Cost { resident: 8 * face.resident, scratch: 14 * face.resident };
        source.reserve(located, panorama + Cost::sky_distribution(8 * pixels), "this sky")?;
        let stitch = |_: &mut _| {
            let memory = &self.cache.memory;
            let faces = memory.map(&paths, |_| face.scratch, |path| images::load(path, Role::Sky, memory));
            let faces = faces.into_iter().collect::<Result<Vec<_>, _>>()?;
            skies::from_cube_map(std::array::from_fn(|face| &faces[face])).map_err(error)
        };
        self.cache.get_or_load(format!("{paths:?}"), &Vec::from_iter(paths.iter().map(|path| path.as_path())), stitch)
    }
}
