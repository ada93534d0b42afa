//! A picture as a floor of tiles, which are coloured, or show the photographs that suit them best.

use crate::graph::Body;
use crate::images::{self, Role};
use crate::memory::Cost;
use crate::{Placement, Problem, Store, World, files, limits};
use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::Path;
use tandem_kernels::NONE;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::math::{Rgb, luminance, splat};
use tandem_kernels::texture::Map;
use tandem_tiles::{TextureData, linear_to_srgb, srgb_to_linear};

const PHOTO_KINDS: [&str; 6] = ["bmp", "gif", "jpeg", "jpg", "png", "tga"];
/// A photograph is halved while its shorter side has more pixels than this.
const PHOTO_SIDE: u32 = 256;
/// Of each channel, in sRGB. Tiles of one colour share a material.
const SHADES: f32 = 63.0;
/// A photograph that is beside or above the tile counts as so many times as far off.
const REPEAT_COST: f32 = 2.0;

/// The sRGB means of three by three parts of a picture.
type Signature = [Rgb; 9];

pub struct Mosaic {
    pub picture: TextureData,
    pub width: f64,
    pub columns: u32,
    /// For a tile of size 1. Its material is the one that each tile's is made from.
    pub tile: Body,
    /// Of a tile's side: between two; and by which white is raised.
    pub gap: f64,
    pub relief: f64,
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
    std::array::from_fn(|at| {
        mean(image, [x + across * (at % 3) as f64, y + down * (at / 3) as f64], third).map(linear_to_srgb)
    })
}

/// The corner and the side of the square in its middle.
fn middle(photo: &TextureData) -> ([f64; 2], f64) {
    let side = photo.width.min(photo.height);
    ([photo.width, photo.height].map(|whole| f64::from(whole - side) / 2.0), side.into())
}

/// In the order of their names. One that is broken is left out, with a warning.
pub fn read_photos(folder: &Path, store: &Store, warnings: &mut Vec<Problem>) -> Result<Vec<TextureData>, String> {
    let entries = folder.read_dir().map_err(|error| format!("cannot be read: {error}"))?;
    let is_photo = |path: &std::path::PathBuf| PHOTO_KINDS.contains(&files::extension(path).as_str()) && path.is_file();
    let mut paths =
        Vec::from_iter(entries.flatten().map(|entry| entry.path()).filter(is_photo).take(limits::PHOTOS + 1));
    if paths.len() > limits::PHOTOS {
        return Err(format!("is past the limit of {} photographs", limits::PHOTOS));
    }
    paths.sort();
    store.expect(paths.len());
    paths.iter().for_each(|path| store.finder.record(path));
    // Photographs of the usual shapes, with their mip maps.
    let cost = Cost::bytes(paths.len() as u64 * u64::from(PHOTO_SIDE * PHOTO_SIDE) * 8);
    store
        .memory
        .reserve(cost, format_args!("these {} photographs", paths.len()))
        .map_err(|why| format!("is too large: {why}"))?;
    let small = |photo: TextureData| {
        let halvings = (photo.width.min(photo.height).div_ceil(PHOTO_SIDE)).next_power_of_two().ilog2();
        images::shrink(photo, halvings)
    };
    let read = |path: &std::path::PathBuf| {
        store.remember(format!("photo {path:?}"), &[path], |_| images::load_photo(path, &store.memory).map(small))
    };
    let all = store.memory.map(&paths, |path| images::measure(path, Role::Color).1.scratch, read);
    let photos =
        Vec::from_iter(all.into_iter().filter_map(|photo| photo.map_err(|problem| warnings.push(problem)).ok()));
    if photos.is_empty() {
        Err("has no .jpg, .png, .tga, .bmp or .gif picture that can be read".into())
    } else {
        Ok(photos)
    }
}

/// With that colour and map in place of its own: as the glow of a bare emitter, and else as the surface's.
fn painted(mut material: Material, color: Rgb, map: Map) -> Material {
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
            return painted(Material::principled(color, 1.0, it.ggx.alpha().sqrt(), material.medium), color, map);
        }
    }
    material.with_map(Input::Color, map)
}

impl Mosaic {
    pub fn rows(&self) -> u32 {
        (f64::from(self.columns) * f64::from(self.picture.height) / f64::from(self.picture.width)).round().max(1.0)
            as u32
    }

    /// The corner and the size of each tile's part of the picture.
    fn parts(&self) -> impl IndexedParallelIterator<Item = ([f64; 2], [f64; 2])> {
        let size = [(self.picture.width, self.columns), (self.picture.height, self.rows())]
            .map(|(all, count)| f64::from(all) / f64::from(count));
        let columns = self.columns;
        (0..columns * self.rows())
            .into_par_iter()
            .map(move |at| ([f64::from(at % columns) * size[0], f64::from(at / columns) * size[1]], size))
    }

    /// For each tile.
    fn best_photos(&self) -> Vec<usize> {
        let photos =
            Vec::from_iter(self.photos.iter().map(|photo| signature(photo, middle(photo).0, [middle(photo).1; 2])));
        // Two are beside and above it, so the best is among its three nearest.
        let nearest = |(corner, size)| {
            let (wanted, mut three) = (signature(&self.picture, corner, size), [(f32::INFINITY, 0); 4]);
            for (number, photo) in photos.iter().enumerate() {
                three[3] = (photo.iter().zip(wanted).map(|(own, wanted)| (own - wanted).norm_squared()).sum(), number);
                three.sort_by(|a, b| a.0.total_cmp(&b.0));
            }
            three
        };
        let (mut chosen, columns) = (Vec::new(), self.columns as usize);
        for (at, near) in self.parts().map(nearest).collect::<Vec<_>>().into_iter().enumerate() {
            let used = [at.checked_sub(1).filter(|_| at % columns > 0), at.checked_sub(columns)]
                .map(|it| it.map(|it| chosen[it]));
            let cost =
                |&(error, photo): &(f32, usize)| if used.contains(&Some(photo)) { REPEAT_COST * error } else { error };
            chosen.push(near[..3].iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).map_or(0, |&(_, photo)| photo));
        }
        chosen
    }

    /// It lies as a quad does. The materials and the textures that they need are added to the world.
    pub fn tiles(&self, world: &mut World) -> Vec<(Placement, Body)> {
        let usual = world.materials[if self.tile.material == NONE { crate::PLAIN } else { self.tile.material }];
        let colors: Vec<_> = self.parts().map(|(corner, size)| mean(&self.picture, corner, size)).collect();
        let (photos, mut made) = (if self.photos.is_empty() { Vec::new() } else { self.best_photos() }, HashMap::new());
        let (side, rows) = (self.width / f64::from(self.columns), self.rows());
        let tile = |(at, color): (u32, Rgb)| {
            let (photo, shades) =
                (photos.get(at as usize), color.map(|it| (SHADES * linear_to_srgb(it.min(1.0))).round() as u8));
            let material = *made.entry(photo.ok_or(shades)).or_insert_with(|| {
                let (color, map) = match photo.map(|&photo| &self.photos[photo]) {
                    None => (shades.map(|shade| srgb_to_linear(f32::from(shade) / SHADES)), Map::NONE),
                    Some(photo) => {
                        let scale = [photo.width, photo.height].map(|whole| middle(photo).1 as f32 / whole as f32);
                        let texture = world.textures.insert(photo.clone()).index;
                        (splat(1.0), Map { scale, offset: scale.map(|share| 0.5 - 0.5 * share), ..Map::of(texture) })
                    }
                };
                world.materials.insert(painted(usual, color, map)).index
            });
            let along = |place: u32, count: u32| f64::from(place) + 0.5 - 0.5 * f64::from(count);
            let height = self.relief * f64::from(linear_to_srgb(luminance(color)));
            let position =
                Vector3::new(along(at % self.columns, self.columns), height, along(at / self.columns, rows)) * side;
            (
                Placement { linear: Matrix3::identity() * (side * (1.0 - self.gap)), position },
                Body { material, ..self.tile },
            )
        };
        (0..).zip(colors).map(tile).collect()
    }
}
