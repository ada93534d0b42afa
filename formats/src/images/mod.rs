//! Loads a scene's textures, downscaling them to fit the texture memory budget.

mod codecs;
mod decode;
mod photos;
mod udim;

pub(crate) use photos::read_photos;

use crate::path_resolver::PathResolver;
use crate::{AssetCache, Diagnostic, files};
use codecs::Header;
use decode::Failure;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_world::description::Input;
use tandem_world::limits;
use tandem_world::math::Rgb;
use tandem_world::memory::{Cost, MemoryBudget};
use tandem_world::texture::Format;
use tandem_world::texture::TextureData;
use tandem_world::texture::{approximate_mean, plan_halvings, shrink};

/// What an image is used for, which decides how it is decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Color,
    /// The colour times the alpha, as they are stored.
    Premultiplied,
    /// The alpha channel, or the grey level if there is none.
    Opacity,
    /// The alpha channel, or 1 if there is none. With a `threshold` (0 to 255) it is the mask `alpha >= threshold`.
    Alpha {
        threshold: Option<u8>,
    },
    /// Roughness from a glossiness in the alpha channel: `1 - alpha * factor / 255`.
    InverseAlpha {
        factor: u8,
    },
    /// Roughness from a glossiness map: 1 minus the grey level.
    Inverse,
    /// Linear data, with no sRGB decoding.
    Data,
    /// An environment map. Decoded like `Color`, but failing to load it is an error.
    Sky,
}

impl Role {
    pub fn of(input: Input) -> Self {
        match input {
            Input::Opacity => Self::Opacity,
            _ if input.is_color() => Self::Color,
            _ => Self::Data,
        }
    }
}

/// An image file, or an image embedded in a model file.
#[derive(Clone)]
pub struct ImageSource {
    pub file: PathBuf,
    /// The index and encoded bytes of an image embedded in `file`.
    pub embedded: Option<(usize, Arc<[u8]>)>,
    /// If it is a UDIM texture, its tiles. `file` is then the first of them.
    tiles: Vec<udim::Tile>,
}

impl From<PathBuf> for ImageSource {
    fn from(file: PathBuf) -> Self {
        Self { file, embedded: None, tiles: Vec::new() }
    }
}

impl ImageSource {
    pub fn embedded(file: &Path, index: usize, bytes: Arc<[u8]>) -> Self {
        Self { embedded: Some((index, bytes)), ..file.to_path_buf().into() }
    }

    /// Finds the image that an exporter has named, which may be a set of UDIM tiles.
    pub(crate) fn find(resolver: &PathResolver, folder: &Path, name: &str) -> Option<Self> {
        resolver.find_exported(folder, name).map(Self::from).or_else(|| {
            let tiles = udim::find_tiles(resolver, folder, name);
            Some(Self { file: tiles.first()?.file.clone(), embedded: None, tiles })
        })
    }

    pub(crate) fn tile_count(&self) -> usize {
        self.tiles.len()
    }

    pub(crate) fn has_tile(&self, column_and_row: [i32; 2]) -> bool {
        self.tiles.iter().any(|tile| [tile.column, tile.row].map(i32::from) == column_and_row)
    }

    fn files(&self) -> Vec<&Path> {
        self.tiles.iter().skip(1).map(|tile| &*tile.file).chain([&*self.file]).collect()
    }

    /// Decodes it, and halves it this many times.
    fn read(&self, role: Role, halvings: u32, memory: &MemoryBudget) -> Result<TextureData, Failure> {
        if self.tiles.is_empty() {
            Ok(shrink(decode::read(self, role, memory)?, halvings))
        } else {
            udim::read(self, role, halvings, memory)
        }
    }

    fn error(&self, message: String) -> Diagnostic {
        let which = self.embedded.as_ref().map_or(String::new(), |(index, _)| format!("image {index}: "));
        Diagnostic::in_file(&self.file, which + &message)
    }
}

/// The textures to load, without duplicates, in order of texture index.
#[derive(Default)]
pub(crate) struct TextureRequests {
    list: Vec<Request>,
    indices: HashMap<(PathBuf, Option<usize>, usize, Role), u32>,
}

enum Request {
    File(ImageSource, Role),
    Generated(TextureData),
}

impl Request {
    fn header(&self) -> Option<Header> {
        match self {
            Self::File(image, _) => decode::header(image),
            Self::Generated(_) => None,
        }
    }

    /// The memory cost at full size, or zero if the header is unreadable.
    fn cost(&self, header: Option<Header>) -> Cost {
        match self {
            Self::File(_, role) => header.map_or(Cost::default(), |header| header.cost(*role)),
            // A grid cannot be scaled down, so it is outside the texture budget.
            Self::Generated(texture) if texture.format == Format::Grid => Cost::default(),
            Self::Generated(texture) => Cost::array(&texture.words),
        }
    }
}

impl TextureRequests {
    pub fn index_of(&mut self, image: impl Into<ImageSource>, role: Role) -> u32 {
        let image: ImageSource = image.into();
        let key = (
            files::canonical_path(&image.file),
            image.embedded.as_ref().map(|embedded| embedded.0),
            image.tiles.len(),
            role,
        );
        *self.indices.entry(key).or_insert_with(|| {
            self.list.push(Request::File(image, role));
            self.list.len() as u32 - 1
        })
    }

    pub fn add(&mut self, texture: TextureData) -> u32 {
        self.list.push(Request::Generated(texture));
        self.list.len() as u32 - 1
    }

    /// The textures that are made of UDIM tiles, by index.
    pub fn udims(&self) -> BTreeMap<u32, ImageSource> {
        let with_tiles = |(index, request): (u32, &Request)| match request {
            Request::File(image, _) if !image.tiles.is_empty() => Some((index, image.clone())),
            _ => None,
        };
        (0..).zip(&self.list).filter_map(with_tiles).collect()
    }

    /// Loads all textures, downscaling each right after decoding so that the total fits in `mebibytes`. An unreadable
    /// texture gives a warning and `None`.
    pub fn load(
        self,
        mebibytes: u32,
        cache: &AssetCache,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Option<TextureData>>, Diagnostic> {
        cache.expect_files(self.indices.len());
        let headers: Vec<_> = self.list.par_iter().map(Request::header).collect();
        let full_costs = Vec::from_iter(self.list.iter().zip(&headers).map(|(request, header)| request.cost(*header)));
        let mut halvings = plan_halvings(full_costs.iter().map(|cost| cost.resident).collect(), mebibytes);
        for (index, request) in self.list.iter().enumerate() {
            let (Request::File(image, role), Some(header)) = (request, headers[index]) else { continue };
            let halved = |count: u32| header.size.map(|side| (side >> count).max(1));
            let mut resident = full_costs[index].resident >> (2 * halvings[index]);
            if !image.tiles.is_empty() {
                // Tiles that are each within the limits may be past them together.
                while limits::check_image_size(halved(halvings[index])).is_err() {
                    halvings[index] += 1;
                }
                resident = Header { size: halved(halvings[index]), ..header }.cost(*role).resident;
            }
            let with_mipmaps = resident / 3 * 4;
            let sampled_pixels = if *role == Role::Sky { header.pixels() >> (2 * halvings[index]) } else { 0 };
            let cost = Cost::bytes(with_mipmaps) + Cost::sky_distribution(sampled_pixels as usize);
            let reserved = cache.memory.reserve(cost, "this image");
            reserved.map_err(|why| image.error(format!("{why}; --texture-memory scales images down")))?;
        }
        let read = |(request, &halving_count): (&Request, &u32)| match request {
            Request::File(image, role) => {
                let key = format!(
                    "{:?}",
                    (
                        &image.file,
                        image.embedded.as_ref().map(|it| (it.0, it.1.as_ptr())),
                        &image.tiles,
                        role,
                        halving_count
                    )
                );
                let decode = |_: &mut _| {
                    let texture = image.read(*role, halving_count, &cache.memory)?;
                    // The editor needs mip maps. Caching them saves rebuilding them after each edit.
                    let needs_mipmaps = cache.is_retaining()
                        && matches!(role, Role::Color | Role::Premultiplied | Role::Data)
                        && texture.lacks_mipmaps();
                    Ok(if needs_mipmaps { texture.mipmapped() } else { texture })
                };
                cache.get_or_load(key, &image.files(), decode)
            }
            Request::Generated(texture) => Ok(shrink(texture.clone(), halving_count)),
        };
        let indices = Vec::from_iter(0..self.list.len());
        let scratch = |&index: &usize| full_costs[index].scratch;
        let loaded = cache.memory.map(&indices, scratch, |&index| read((&self.list[index], &halvings[index])));
        let mut shrunk = self
            .list
            .iter()
            .zip(&halvings)
            .filter(|(_, halving_count)| **halving_count > 0)
            .map(|(request, _)| request);
        if let Some(Request::File(image, _)) = shrunk.find(|request| matches!(request, Request::File(..))) {
            let others = halvings.iter().filter(|&&halving_count| halving_count > 0).count() - 1;
            let others = if others > 0 { format!(", as are {others} more,") } else { String::new() };
            warnings.push(image.error(format!("is scaled down{others} to fit {mebibytes} MiB of textures")));
        }
        let handle_failure = |(request, texture): (&Request, _)| match (request, texture) {
            (Request::File(image, role), Err(Failure::Unreadable(reason))) if *role != Role::Sky => {
                warnings.push(image.error(format!("{reason}; drawing without this texture")));
                Ok(None)
            }
            (Request::File(image, _), Err(failure)) => Err(failure.for_image(image)),
            (_, texture) => Ok(texture.ok()),
        };
        self.list.iter().zip(loaded).map(handle_failure).collect()
    }
}

impl Failure {
    fn for_image(self, image: &ImageSource) -> Diagnostic {
        let (Self::Unreadable(why) | Self::TooLarge(why)) = self;
        image.error(why)
    }
}

/// Loads one image. Unlike for a scene's textures, an unreadable file is an error.
pub fn load(path: &Path, role: Role, memory: &MemoryBudget) -> Result<TextureData, Diagnostic> {
    let image = path.to_path_buf().into();
    decode::read(&image, role, memory).map_err(|failure| failure.for_image(&image))
}

pub(crate) fn load_photo(path: &Path, memory: &MemoryBudget) -> Result<TextureData, Diagnostic> {
    let image = path.to_path_buf().into();
    decode::read_photo(&image, memory).map_err(|failure| failure.for_image(&image))
}

/// An image's pixel count and memory cost, from its header. Both are 0 if that is unreadable.
pub(crate) fn estimate(path: &Path, role: Role) -> (usize, Cost) {
    let header = decode::header(&path.to_path_buf().into());
    header.map_or_else(Default::default, |header| (header.pixels() as usize, header.cost(role)))
}

/// A 1×1 texture.
pub(crate) fn constant(color: Rgb) -> TextureData {
    TextureData::from_fn([1, 1], Format::Float, |_, _| color)
}

/// MTL files call both height and normal maps "bump". A tangent-space normal map is mostly blue.
pub(crate) fn looks_like_normal_map(texture: &TextureData) -> bool {
    let mean = approximate_mean(texture, |texel| texel);
    mean.z > 0.7 && mean.z > mean.x.max(mean.y) + 0.1
}
