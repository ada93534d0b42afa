//! The textures that a scene names, within a budget of memory.

mod decode;

use crate::{Problem, files};
use decode::Failure;
use rayon::prelude::*;
use std::collections::{BinaryHeap, HashMap};
use std::path::{Path, PathBuf};
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::Format;
use tandem_tiles::TextureData;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Color,
    Opacity,
    /// Numbers, which are not decoded.
    Data,
    /// A colour that the scene cannot do without.
    Sky,
}

/// Each once, in the order of their texture indices.
#[derive(Default)]
pub(crate) struct Wanted {
    list: Vec<Origin>,
    indices: HashMap<(PathBuf, Role), u32>,
}

enum Origin {
    File(PathBuf, Role),
    Made(TextureData),
}

impl Wanted {
    pub fn index_of(&mut self, path: PathBuf, role: Role) -> u32 {
        *self.indices.entry((files::identity(&path), role)).or_insert_with(|| {
            self.list.push(Origin::File(path, role));
            self.list.len() as u32 - 1
        })
    }

    pub fn add(&mut self, texture: TextureData) -> u32 {
        self.list.push(Origin::Made(texture));
        self.list.len() as u32 - 1
    }

    /// A broken texture is `None`, with a warning. Each is made smaller, if need be, as soon as it is decoded.
    pub fn load(self, mebibytes: u32, warnings: &mut Vec<Problem>) -> Result<Vec<Option<TextureData>>, Problem> {
        let weigh = |origin: &Origin| match origin {
            Origin::File(path, role) => decode::weigh(path, *role),
            Origin::Made(texture) => size_of_val(&*texture.words) as u64,
        };
        let halvings = plan_halvings(self.list.par_iter().map(weigh).collect(), mebibytes);
        let read = |(origin, &times): (&Origin, &u32)| match origin {
            Origin::File(path, role) => decode::read(path, *role).map(|texture| shrink(texture, times)),
            Origin::Made(texture) => Ok(shrink(texture.clone(), times)),
        };
        let loaded: Vec<_> = self.list.par_iter().zip(&halvings).map(read).collect();
        let mut shrunk = self.list.iter().zip(&halvings).filter(|(_, times)| **times > 0).map(|(origin, _)| origin);
        if let Some(Origin::File(path, _)) = shrunk.find(|origin| matches!(origin, Origin::File(..))) {
            let others = halvings.iter().filter(|&&times| times > 0).count() - 1;
            let others = if others > 0 { format!(", as are {others} more,") } else { String::new() };
            warnings.push(Problem::in_file(path, format!("is scaled down{others} to fit {mebibytes} MiB of textures")));
        }
        let settle = |(origin, texture): (&Origin, _)| match (origin, texture) {
            (Origin::File(path, role), Err(Failure::Unreadable(reason))) if *role != Role::Sky => {
                warnings.push(Problem::in_file(path, format!("{reason}; drawing without this texture")));
                Ok(None)
            }
            (Origin::File(path, _), Err(failure)) => Err(failure.in_file(path)),
            (_, texture) => Ok(texture.ok()),
        };
        self.list.iter().zip(loaded).map(settle).collect()
    }
}

impl Failure {
    fn in_file(self, path: &Path) -> Problem {
        let (Self::Unreadable(why) | Self::TooLarge(why)) = self;
        Problem::in_file(path, why)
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
pub fn load(path: &Path, role: Role) -> Result<TextureData, Problem> {
    decode::read(path, role).map_err(|failure| failure.in_file(path))
}

/// One texel.
pub(crate) fn plain(color: Rgb) -> TextureData {
    TextureData::draw([1, 1], Format::Float, |_, _| color)
}

/// Of some thousand texels, spread over all of it.
pub(crate) fn rough_mean(texture: &TextureData, measure: impl Fn(Rgb) -> Rgb) -> Rgb {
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
