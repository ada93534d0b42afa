//! Mosaics: an image as a floor of tiles, each with a flat colour or the best-matching photograph.

use crate::Affine;
use crate::arena::Arena;
use crate::description::{Input, MaterialDesc, MaterialKind, TextureBinding};
use crate::geometry::DEFAULT_MATERIAL;
use crate::graph::{OWN_MATERIALS, Renderable};
use crate::math::{Rgb, linear_to_srgb, splat, srgb_to_linear};
use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use std::collections::HashMap;
use tandem_kernels::math::luminance;
use tandem_tiles::TextureData;

/// Tile colours are quantised to `0..=MAX_COLOR_LEVEL` per sRGB channel, and tiles of the same colour share a material.
const MAX_COLOR_LEVEL: f32 = 63.0;
/// Multiplies the matching error of a photograph that the tile to the left or above already uses.
const REPEAT_PENALTY: f32 = 2.0;

/// The mean sRGB colours of a 3×3 grid over an image region, for matching.
type Signature = [Rgb; 9];

pub struct Mosaic {
    pub image: TextureData,
    pub width: f64,
    pub columns: u32,
    /// The shape of a unit tile. Each tile's material is derived from its material.
    pub tile: Renderable,
    /// The gap between tiles, as a fraction of a tile's side.
    pub gap: f64,
    /// How far a white tile is raised, in tile sides.
    pub height_scale: f64,
    pub photos: Vec<TextureData>,
}

/// The mean linear colour of a rectangle given in pixels.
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

/// The corner and side of the largest centred square.
fn center_crop(photo: &TextureData) -> ([f64; 2], f64) {
    let side = photo.width.min(photo.height);
    ([photo.width, photo.height].map(|extent| f64::from(extent - side) / 2.0), side.into())
}

/// Applies a colour and a texture to `base`: to the emission of a pure emitter, and otherwise to the base colour.
fn recolored(base: &MaterialDesc, color: Rgb, texture: Option<TextureBinding>) -> MaterialDesc {
    let (material, input, color) = match base.kind {
        MaterialKind::Emissive => (base.clone(), Input::Emission, base.color(Input::Emission).component_mul(&color)),
        // A conductor has no colour to set.
        MaterialKind::Metal => {
            let metal = MaterialDesc::new(MaterialKind::Principled)
                .with(Input::Metallic, 1.0)
                .with(Input::Reflectance, 0.0)
                .with(Input::Roughness, base.value(Input::Roughness));
            (metal, Input::Color, color)
        }
        _ => (base.clone(), Input::Color, color),
    };
    material.with(input, color).with_texture(input, texture)
}

impl Mosaic {
    pub fn rows(&self) -> u32 {
        (f64::from(self.columns) * f64::from(self.image.height) / f64::from(self.image.width)).round().max(1.0) as u32
    }

    /// The corner and size of each tile's region of the image, in pixels.
    fn tile_regions(&self) -> impl IndexedParallelIterator<Item = ([f64; 2], [f64; 2])> {
        let size = [(self.image.width, self.columns), (self.image.height, self.rows())]
            .map(|(pixels, count)| f64::from(pixels) / f64::from(count));
        let columns = self.columns;
        (0..columns * self.rows())
            .into_par_iter()
            .map(move |index| ([f64::from(index % columns) * size[0], f64::from(index / columns) * size[1]], size))
    }

    /// Chooses a photograph for each tile.
    fn best_photos(&self) -> Vec<usize> {
        let photos = Vec::from_iter(
            self.photos.iter().map(|photo| signature(photo, center_crop(photo).0, [center_crop(photo).1; 2])),
        );
        // At most two photographs are penalised per tile, so the winner is among the three nearest. The fourth slot is
        // scratch.
        let nearest = |(corner, size)| {
            let target = signature(&self.image, corner, size);
            let mut best = [(f32::INFINITY, 0); 4];
            for (photo_index, photo) in photos.iter().enumerate() {
                best[3] = (
                    photo.iter().zip(target).map(|(color, target)| (color - target).norm_squared()).sum(),
                    photo_index,
                );
                best.sort_by(|a, b| a.0.total_cmp(&b.0));
            }
            best
        };
        let mut chosen = Vec::new();
        let columns = self.columns as usize;
        for (index, candidates) in self.tile_regions().map(nearest).collect::<Vec<_>>().into_iter().enumerate() {
            let left = if index % columns > 0 { Some(index - 1) } else { None };
            let neighbors = [left, index.checked_sub(columns)].map(|tile| tile.map(|tile| chosen[tile]));
            let cost = |&(error, photo): &(f32, usize)| {
                if neighbors.contains(&Some(photo)) { REPEAT_PENALTY * error } else { error }
            };
            chosen
                .push(candidates[..3].iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).map_or(0, |&(_, photo)| photo));
        }
        chosen
    }

    /// The tiles' instances, laid out in the XZ plane like a quad. Adds the materials and textures that they need.
    pub fn tiles(
        &self,
        materials: &mut Arena<MaterialDesc>,
        textures: &mut Arena<TextureData>,
    ) -> Vec<(Affine, Renderable)> {
        let base = if self.tile.material == OWN_MATERIALS { DEFAULT_MATERIAL } else { self.tile.material };
        let base_material = materials[base].clone();
        let colors: Vec<_> = self.tile_regions().map(|(corner, size)| mean(&self.image, corner, size)).collect();
        let photos = if self.photos.is_empty() { Vec::new() } else { self.best_photos() };
        let mut material_cache = HashMap::new();
        let side = self.width / f64::from(self.columns);
        let rows = self.rows();
        let tile = |(index, color): (u32, Rgb)| {
            let photo = photos.get(index as usize);
            let levels = color.map(|it| (MAX_COLOR_LEVEL * linear_to_srgb(it.min(1.0))).round() as u8);
            let material = *material_cache.entry(photo.ok_or(levels)).or_insert_with(|| {
                let (color, map) = match photo.map(|&photo| &self.photos[photo]) {
                    None => (levels.map(|level| srgb_to_linear(f32::from(level) / MAX_COLOR_LEVEL)), None),
                    Some(photo) => {
                        let scale =
                            [photo.width, photo.height].map(|extent| center_crop(photo).1 as f32 / extent as f32);
                        let offset = scale.map(|fraction| 0.5 - 0.5 * fraction);
                        let texture = textures.insert(photo.clone()).index;
                        (splat(1.0), Some(TextureBinding { scale, offset, ..TextureBinding::new(texture) }))
                    }
                };
                materials.insert(recolored(&base_material, color, map)).index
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
