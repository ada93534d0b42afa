//! The textures that a scene names, within a budget of memory.

mod decode;

use crate::memory::{Cost, MemoryBudget};
use crate::{Problem, Store, files};
use decode::{Failure, Header};
use rayon::prelude::*;
use std::collections::{BinaryHeap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Format;
use tandem_tiles::TextureData;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Color,
    /// The alpha channel, or else the grey level.
    Opacity,
    /// The alpha channel, or else 1. With a `least` level, out of 255, it is 1 from there on and 0 below.
    Alpha {
        least: Option<u8>,
    },
    /// One less the red channel times the `factor`, out of 255.
    Untransmitted {
        factor: u8,
    },
    /// Numbers, which are not decoded.
    Data,
    /// A colour that the scene cannot do without.
    Sky,
}

/// An image file, or one that is within a model's.
#[derive(Clone)]
pub struct Picture {
    pub file: PathBuf,
    /// Its number there, and its bytes.
    pub within: Option<(usize, Arc<[u8]>)>,
}

impl From<PathBuf> for Picture {
    fn from(file: PathBuf) -> Self {
        Self { file, within: None }
    }
}

impl Picture {
    fn problem(&self, message: String) -> Problem {
        let which = self.within.as_ref().map_or(String::new(), |(number, _)| format!("image {number}: "));
        Problem::in_file(&self.file, which + &message)
    }
}

/// Each once, in the order of their texture indices.
#[derive(Default)]
pub(crate) struct Wanted {
    list: Vec<Origin>,
    indices: HashMap<(PathBuf, Option<usize>, Role), u32>,
}

enum Origin {
    File(Picture, Role),
    Made(TextureData),
}

impl Origin {
    fn header(&self) -> Option<Header> {
        match self {
            Self::File(picture, _) => Header::read(picture),
            Self::Made(_) => None,
        }
    }

    /// At full size. An image with a broken header costs nothing.
    fn cost(&self, header: Option<Header>) -> Cost {
        match self {
            Self::File(_, role) => header.map_or(Cost::default(), |header| header.cost(*role)),
            Self::Made(texture) => Cost::array(&texture.words),
        }
    }
}

impl Wanted {
    pub fn index_of(&mut self, picture: impl Into<Picture>, role: Role) -> u32 {
        let picture: Picture = picture.into();
        let key = (files::identity(&picture.file), picture.within.as_ref().map(|within| within.0), role);
        *self.indices.entry(key).or_insert_with(|| {
            self.list.push(Origin::File(picture, role));
            self.list.len() as u32 - 1
        })
    }

    pub fn add(&mut self, texture: TextureData) -> u32 {
        self.list.push(Origin::Made(texture));
        self.list.len() as u32 - 1
    }

    /// A broken texture is `None`, with a warning. Each is made smaller, if need be, as soon as it is decoded.
    pub fn load(
        self,
        mebibytes: u32,
        store: &Store,
        warnings: &mut Vec<Problem>,
    ) -> Result<Vec<Option<TextureData>>, Problem> {
        store.expect(self.indices.len());
        let headers: Vec<_> = self.list.par_iter().map(Origin::header).collect();
        let full_costs = Vec::from_iter(self.list.iter().zip(&headers).map(|(origin, header)| origin.cost(*header)));
        let halvings = plan_halvings(full_costs.iter().map(|cost| cost.kept).collect(), mebibytes);
        for (index, origin) in self.list.iter().enumerate() {
            let (Origin::File(picture, role), Some(header)) = (origin, headers[index]) else { continue };
            let with_mipmaps = (full_costs[index].kept >> (2 * halvings[index])) / 3 * 4;
            let sampled_pixels = if *role == Role::Sky { header.pixels() >> (2 * halvings[index]) } else { 0 };
            let cost = Cost::bytes(with_mipmaps) + Cost::sky_distribution(sampled_pixels as usize);
            let reserved = store.memory.reserve(cost, "this image");
            reserved.map_err(|why| picture.problem(format!("{why}; --texture-memory scales images down")))?;
        }
        let read = |(origin, &times): (&Origin, &u32)| match origin {
            Origin::File(picture, role) => {
                let key = format!(
                    "{:?}",
                    (&picture.file, picture.within.as_ref().map(|it| (it.0, it.1.as_ptr())), role, times)
                );
                let decode = |_: &mut _| {
                    let texture = shrink(decode::read(picture, *role, &store.memory)?, times);
                    // An editor will want them, and would otherwise make them again after each edit.
                    let needs_mipmaps =
                        store.is_keeping() && matches!(role, Role::Color | Role::Data) && texture.lacks_mipmaps();
                    Ok(if needs_mipmaps { texture.mipmapped() } else { texture })
                };
                store.remember(key, &[&picture.file], decode)
            }
            Origin::Made(texture) => Ok(shrink(texture.clone(), times)),
        };
        let indices = Vec::from_iter(0..self.list.len());
        let scratch = |&index: &usize| full_costs[index].scratch;
        let loaded = store.memory.map(&indices, scratch, |&index| read((&self.list[index], &halvings[index])));
        let mut shrunk = self.list.iter().zip(&halvings).filter(|(_, times)| **times > 0).map(|(origin, _)| origin);
        if let Some(Origin::File(picture, _)) = shrunk.find(|origin| matches!(origin, Origin::File(..))) {
            let others = halvings.iter().filter(|&&times| times > 0).count() - 1;
            let others = if others > 0 { format!(", as are {others} more,") } else { String::new() };
            warnings.push(picture.problem(format!("is scaled down{others} to fit {mebibytes} MiB of textures")));
        }
        let settle = |(origin, texture): (&Origin, _)| match (origin, texture) {
            (Origin::File(picture, role), Err(Failure::Unreadable(reason))) if *role != Role::Sky => {
                warnings.push(picture.problem(format!("{reason}; drawing without this texture")));
                Ok(None)
            }
            (Origin::File(picture, _), Err(failure)) => Err(failure.of(picture)),
            (_, texture) => Ok(texture.ok()),
        };
        self.list.iter().zip(loaded).map(settle).collect()
    }
}

impl Failure {
    fn of(self, picture: &Picture) -> Problem {
        let (Self::Unreadable(why) | Self::TooLarge(why)) = self;
        picture.problem(why)
    }
}

/// How often to halve each of the textures with so many bytes: the largest first, until all fit with their mip maps.
pub(crate) fn plan_halvings(bytes: Vec<u64>, mebibytes: u32) -> Vec<u32> {
    const NOT_WORTH_HALVING: u64 = 64;
    let (mut total, mut halvings): (u64, _) = (bytes.iter().sum(), vec![0; bytes.len()]);
    let mut largest: BinaryHeap<_> = bytes.into_iter().zip(0..).collect();
    while total / 3 * 4 > u64::from(mebibytes) << 20
        && let Some((bytes @ NOT_WORTH_HALVING.., index)) = largest.pop()
    {
        (total, halvings[index]) = (total - bytes + bytes / 4, halvings[index] + 1);
        largest.push((bytes / 4, index));
    }
    halvings
}

pub(crate) fn shrink(texture: TextureData, halvings: u32) -> TextureData {
    (0..halvings).fold(texture, |texture, _| texture.halved())
}

/// Unlike a scene's texture, it is an error if it is broken.
pub fn load(path: &Path, role: Role, memory: &MemoryBudget) -> Result<TextureData, Problem> {
    let picture = path.to_path_buf().into();
    decode::read(&picture, role, memory).map_err(|failure| failure.of(&picture))
}

pub(crate) fn load_photo(path: &Path, memory: &MemoryBudget) -> Result<TextureData, Problem> {
    let picture = path.to_path_buf().into();
    decode::read_photo(&picture, memory).map_err(|failure| failure.of(&picture))
}

/// Its pixels and its cost, going by its header. Both are 0 if that is broken.
pub(crate) fn measure(path: &Path, role: Role) -> (usize, Cost) {
    let header = Header::read(&path.to_path_buf().into());
    header.map_or_else(Default::default, |header| (header.pixels() as usize, header.cost(role)))
}

/// One texel.
pub(crate) fn plain(color: Rgb) -> TextureData {
    TextureData::draw([1, 1], Format::Float, |_, _| color)
}

/// Of some thousand texels, spread over all of it.
pub fn rough_mean(texture: &TextureData, measure: impl Fn(Rgb) -> Rgb) -> Rgb {
    let picks = (0..texture.texel_count()).step_by((texture.texel_count() / 4096) | 1);
    picks.clone().fold(splat(0.0), |sum, index| sum + measure(texture.texel(index))) / picks.len() as f32
}

/// Files call both "bump", but normals mostly point along blue.
pub(crate) fn holds_normals(texture: &TextureData) -> bool {
    let mean = rough_mean(texture, |texel| texel);
    mean.z > 0.7 && mean.z > mean.x.max(mean.y) + 0.1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_textures_give_way_first() {
        assert_eq!(plan_halvings(vec![64 << 20, 4 << 20, 1 << 20], 200), [0, 0, 0]);
        assert_eq!(plan_halvings(vec![64 << 20, 4 << 20, 1 << 20], 30), [1, 0, 0]);
        assert_eq!(plan_halvings(vec![64 << 20, 4 << 20, 1 << 20], 5), [3, 1, 0]);
    }

    #[test]
    fn every_format_keeps_its_mean_down_all_levels() {
        use Format::*;
        for format in [Srgb8, Float, Grey8, Linear8, Srgb16, Linear16, Grey16] {
            let texture = TextureData::draw([13, 6], format, |x, y| splat(((x * y) % 3) as f32 / 2.0));
            let (mean, all) = (rough_mean(&texture, |texel| texel), texture.mipmapped());
            let last = all.texel(all.words[all.words.len() - 3] as usize);
            assert!(all.levels == 4 && (last - mean).amax() < 0.006, "{format:?}: {last} but {mean}");
        }
    }
}
