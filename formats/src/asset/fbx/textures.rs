//! Binds an FBX material's textures.

use super::Reader;
use crate::asset::is_within_limits;
use crate::asset::uv_sets::UvSets;
use crate::diagnostic::{missing_texture_warning, quoted};
use crate::files;
use crate::images::{ImageSource, Role};
use tandem_world::description::{TextureBinding, Wrap};

/// How a material refers to one of a mesh's UV sets.
#[derive(Clone, PartialEq)]
pub enum UvSetRef {
    Index(usize),
    /// A mesh that has no set of this name uses its first.
    Name(String),
}

/// Binds the textures of one material.
pub struct TextureBinder<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub material: &'r ufbx::Material,
    pub uv_sets: UvSets<UvSetRef>,
}

/// The property's texture, unless that is switched off.
pub fn texture_of(property: &ufbx::MaterialMap) -> Option<&ufbx::Texture> {
    property.texture.as_deref().filter(|_| property.texture_enabled)
}

impl Reader<'_> {
    /// Finds a texture's file, and records it as an input.
    pub(super) fn find_image(&self, texture: &ufbx::Texture) -> Option<ImageSource> {
        let find = |name: &str| ImageSource::find(&self.cache.resolver, files::folder_of(self.path), name);
        // Maya names only the first of a texture's UDIM tiles.
        let find_tiles = |name: &str| {
            let (stem, extension) = name.rsplit_once('.')?;
            let stem = stem.strip_suffix("1001").filter(|stem| stem.ends_with(['.', '_']))?;
            find(&format!("{stem}<UDIM>.{extension}")).filter(|image| image.tile_count() > 1)
        };
        let names = [&texture.relative_filename, &texture.absolute_filename, &texture.filename];
        names.iter().find_map(|name| find_tiles(name).or_else(|| find(name)))
    }
}

impl TextureBinder<'_, '_> {
    pub fn warn(&mut self, message: &str) {
        self.reader.warn(format!("material {}: {message}", quoted(&self.material.element.name)));
    }

    pub fn bind(&mut self, property: &ufbx::MaterialMap, role: Role) -> Option<TextureBinding> {
        let source = texture_of(property)?;
        let mut files = source.file_textures.iter().filter(|texture| texture.has_file || !texture.content.is_empty());
        let Some(texture) = files.next() else {
            self.warn(&format!("the texture {} is not an image; drawing without it", quoted(&source.element.name)));
            return None;
        };
        if files.next().is_some() {
            self.warn(&format!("only the first layer of the texture {} is drawn", quoted(&source.element.name)));
        }
        let image = self.image(texture)?;
        let Some(uv_set) = self.uv_sets.index_of(UvSetRef::Name(texture.uv_set.to_string())) else {
            self.warn("it reads too many UV sets; drawing without a texture");
            return None;
        };
        let wrap = [texture.wrap_u, texture.wrap_v]
            .map(|mode| if mode == ufbx::WrapMode::Clamp { Wrap::Clamp } else { Wrap::Repeat });
        let mut binding = TextureBinding { wrap, uv_set, ..self.reader.asset.add_image(image, role) };

        // The images of the two axes give the scale and the rotation.
        let matrix = &texture.texture_to_uv;
        let [u_axis, v_axis, offset] = [[matrix.m00, matrix.m10], [matrix.m01, matrix.m11], [matrix.m03, matrix.m13]]
            .map(|column| column.map(|number| number as f32));
        if texture.has_uv_transform && [u_axis, v_axis, offset].as_flattened().iter().all(is_within_limits) {
            let angle = if u_axis[1] == 0.0 { 0.0 } else { u_axis[1].atan2(u_axis[0]) };
            let (sin, cos) = angle.sin_cos();
            binding.scale = [cos * u_axis[0] + sin * u_axis[1], cos * v_axis[1] - sin * v_axis[0]];
            binding.rotation = angle.to_degrees();
            binding.offset = offset;
        }
        Some(binding)
    }

    fn image(&mut self, texture: &ufbx::Texture) -> Option<ImageSource> {
        let on_disk = self.reader.find_image(texture);
        // A file embeds at most the first of a texture's tiles.
        if texture.content.is_empty() || on_disk.as_ref().is_some_and(|image| image.tile_count() > 1) {
            if on_disk.is_none() {
                self.warn(&missing_texture_warning(&texture.relative_filename));
            }
            return on_disk;
        }
        let index = texture.element.typed_id as usize;
        let bytes = self.reader.asset.embedded.entry(index).or_insert_with(|| texture.content[..].into());
        Some(ImageSource::embedded(self.reader.path, index, bytes.clone()))
    }
}
