//! A picture as a floor of tiles, which are coloured, or show the photographs that suit them best.

use crate::graph::Renderable;
use crate::images::{self, Role};
use crate::memory::Cost;
use crate::{Affine, AssetCache, Diagnostic, World, files, limits};
use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::Path;
use tandem_kernels::NONE;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::math::{Rgb, luminance, splat};
use tandem_kernels::texture::TextureMap;
use tandem_tiles::{TextureData, linear_to_srgb, srgb_to_linear};

const PHOTO_EXTENSIONS: [&str; 6] = ["bmp", "gif", "jpeg", "jpg", "png", "tga"];
/// A photograph is halved while its shorter side has more pixels than this.
const MAX_PHOTO_SIDE: u32 = 256;
/// Of each channel, in sRGB. Tiles of one colour share a material.
const MAX_COLOR_LEVEL: f32 = 63.0;
/// A photograph that is beside or above the tile counts as so many times as far off.
const REPEAT_PENALTY: f32 = 2.0;

/// The sRGB means of three by three parts of a picture.
type Signature = [Rgb; 9];

pub struct Mosaic {
    pub image: TextureData,
    pub width: f64,
    pub columns: u32,
    /// For a tile of size 1. Its material is the one that each tile's is made from.
    pub tile: Renderable,
    /// Of a tile's side: between two; and by which white is raised.
    pub gap: f64,
    pub height_scale: f64,
    pub photos: Vec<TextureData>,
}

/// The linear mean of a rectangle that is measured in pixels.
fn mean(image: &TextureData, corner: [f64; 2], size: [f64; 2]) -> Rgb {
    let [columns, rows] = [(0, image.width), (1, image.height)].map(|(axis, side)| {
        let first = (corner[axis] as usize).min(side as usize - 1);
        first..((corner[axis] + size[axis]) as usize).clamp(first + 1, side as usize)
    });
    let in_row = |y: usize| {
        columns.clone().map(|x| image.texel(y * image.width as usize + x)).sum::<Rgb>() / columns.len() as f32
    };
    rows.clone().map(in_row).sum::<Rgb>() / rows.len() as f32
}

fn signature(image: &TextureData, [x, y]: [f64; 2], size: [f64; 2]) -> Signature {
    let third @ [across, down] = size.map(|side| side / 3.0);
    std::array::from_fn(|index| {
        mean(image, [x + across * (index % 3) as f64, y + down * (index / 3) as f64], third).map(linear_to_srgb)
    })
}

/// The corner and the side of the square in its middle.
fn center_crop(photo: &TextureData) -> ([f64; 2], f64) {
    let side = photo.width.min(photo.height);
    ([photo.width, photo.height].map(|extent| f64::from(extent - side) / 2.0), side.into())
}

/// In the order of their names. One that is broken is left out, with a warning.
pub fn read_photos(
    folder: &Path,
    cache: &AssetCache,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<TextureData>, String> {
    let entries = folder.read_dir().map_err(|error| format!("cannot be read: {error}"))?;
    let is_photo =
        |path: &std::path::PathBuf| PHOTO_EXTENSIONS.contains(&files::extension(path).as_str()) && path.is_file();
    let mut paths =
        Vec::from_iter(entries.flatten().map(|entry| entry.path()).filter(is_photo).take(limits::PHOTOS + 1));
    if paths.len() > limits::PHOTOS {
        return Err(format!("is past the limit of {} photographs", limits::PHOTOS));
    }
    paths.sort();
    cache.expect_files(paths.len());
    paths.iter().for_each(|path| cache.resolver.record(path));
    // Photographs of the usual shapes, with their mip maps.
    let cost = Cost::bytes(paths.len() as u64 * u64::from(MAX_PHOTO_SIDE * MAX_PHOTO_SIDE) * 8);
    cache
        .memory
        .reserve(cost, format_args!("these {} photographs", paths.len()))
        .map_err(|message| format!("is too large: {message}"))?;
    let downscale = |photo: TextureData| {
        let halvings = (photo.width.min(photo.height).div_ceil(MAX_PHOTO_SIDE)).next_power_of_two().ilog2();
        images::shrink(photo, halvings)
    };
    let read = |path: &std::path::PathBuf| {
        cache
            .get_or_load(format!("photo {path:?}"), &[path], |_| images::load_photo(path, &cache.memory).map(downscale))
    };
    let results = cache.memory.map(&paths, |path| images::estimate(path, Role::Color).1.scratch, read);
    let photos = Vec::from_iter(
        results.into_iter().filter_map(|photo| photo.map_err(|diagnostic| warnings.push(diagnostic)).ok()),
    );
    if photos.is_empty() {
        Err("has no .jpg, .png, .tga, .bmp or .gif picture that can be read".into())
    } else {
        Ok(photos)
    }
}

/// With that colour and map in place of its own: as the glow of a bare emitter, and else as the surface's.
fn recolored(mut material: Material, color: Rgb, map: TextureMap) -> Material {
    match &mut material.bsdf {
        Bsdf::Black => {
            material.emission.component_mul_assign(&color);
            return material.with_map(Input::Emission, map);
        }
        Bsdf::Diffuse(it) => it.color = color,
        Bsdf::Principled(it) => it.color = color,
        Bsdf::Mirror(it) => it.color = color,
        Bsdf::Glass(it) => it.tint = color,
        Bsdf::Metal(it) => {
            return recolored(Material::principled(color, 1.0, it.ggx.alpha().sqrt(), material.medium), color, map);
        }
    }
    material.with_map(Input::Color, map)
}

impl Mosaic {
    pub fn rows(&self) -> u32 {
        (f64::from(self.columns) * f64::from(self.image.height) / f64::from(self.image.width)).round().max(1.0) as u32
    }

    /// The corner and the size of each tile's part of the picture.
    fn tile_regions(&self) -> impl IndexedParallelIterator<Item = ([f64; 2], [f64; 2])> {
        let size = [(self.image.width, self.columns), (self.image.height, self.rows())]
            .map(|(pixels, count)| f64::from(pixels) / f64::from(count));
        let columns = self.columns;
        (0..columns * self.rows())
            .into_par_iter()
            .map(move |index| ([f64::from(index % columns) * size[0], f64::from(index / columns) * size[1]], size))
    }

    /// For each tile.
    fn best_photos(&self) -> Vec<usize> {
        let photos = Vec::from_iter(
            self.photos.iter().map(|photo| signature(photo, center_crop(photo).0, [center_crop(photo).1; 2])),
        );
        // Two are beside and above it, so the best is among its three nearest.
        let nearest = |(corner, size)| {
            let (target, mut best) = (signature(&self.image, corner, size), [(f32::INFINITY, 0); 4]);
            for (photo_index, photo) in photos.iter().enumerate() {
                best[3] = (
                    photo.iter().zip(target).map(|(color, target)| (color - target).norm_squared()).sum(),
                    photo_index,
                );
                best.sort_by(|a, b| a.0.total_cmp(&b.0));
            }
            best
        };
        let (mut chosen, columns) = (Vec::new(), self.columns as usize);
        for (index, candidates) in self.tile_regions().map(nearest).collect::<Vec<_>>().into_iter().enumerate() {
            let neighbors = [index.checked_sub(1).filter(|_| index % columns > 0), index.checked_sub(columns)]
                .map(|it| it.map(|it| chosen[it]));
            let cost = |&(error, photo): &(f32, usize)| {
                if neighbors.contains(&Some(photo)) { REPEAT_PENALTY * error } else { error }
            };
            chosen
                .push(candidates[..3].iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).map_or(0, |&(_, photo)| photo));
        }
        chosen
    }

    /// It lies as a quad does. The materials and the textures that they need are added to the world.
    pub fn tiles(&self, world: &mut World) -> Vec<(Affine, Renderable)> {
        let base_material =
            world.materials[if self.tile.material == NONE { crate::DEFAULT_MATERIAL } else { self.tile.material }];
        let colors: Vec<_> = self.tile_regions().map(|(corner, size)| mean(&self.image, corner, size)).collect();
        let (photos, mut material_cache) =
            (if self.photos.is_empty() { Vec::new() } else { self.best_photos() }, HashMap::new());
        let (side, rows) = (self.width / f64::from(self.columns), self.rows());
        let tile = |(index, color): (u32, Rgb)| {
            let (photo, levels) = (
                photos.get(index as usize),
                color.map(|it| (MAX_COLOR_LEVEL * linear_to_srgb(it.min(1.0))).round() as u8),
            );
            let material = *material_cache.entry(photo.ok_or(levels)).or_insert_with(|| {
                let (color, map) = match photo.map(|&photo| &self.photos[photo]) {
                    None => (levels.map(|level| srgb_to_linear(f32::from(level) / MAX_COLOR_LEVEL)), TextureMap::NONE),
                    Some(photo) => {
                        let scale =
                            [photo.width, photo.height].map(|extent| center_crop(photo).1 as f32 / extent as f32);
                        let texture = world.textures.insert(photo.clone()).index;
                        (
                            splat(1.0),
                            TextureMap {
                                scale,
                                offset: scale.map(|fraction| 0.5 - 0.5 * fraction),
                                ..TextureMap::of(texture)
                            },
                        )
                    }
                };
                world.materials.insert(recolored(base_material, color, map)).index
            });
            let centered = |cell: u32, count: u32| f64::from(cell) + 0.5 - 0.5 * f64::from(count);
            let height = self.height_scale * f64::from(linear_to_srgb(luminance(color)));
            let position = Vector3::new(
                centered(index % self.columns, self.columns),
                height,
                centered(index / self.columns, rows),
            ) * side;
            (
                Affine { linear: Matrix3::identity() * (side * (1.0 - self.gap)), position },
                Renderable { material, ..self.tile },
            )
        };
        (0..).zip(colors).map(tile).collect()
    }
}
