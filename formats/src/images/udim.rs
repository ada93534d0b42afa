//! UDIM textures: an image for each unit square of UV, numbered `1001 + u + 10 v`. They are joined into one texture.

use super::codecs::Header;
use super::decode::{self, Failure};
use super::{ImageSource, Role};
use crate::path_resolver::PathResolver;
use std::path::{Path, PathBuf};
use tandem_world::limits;
use tandem_world::memory::MemoryBudget;
use tandem_world::texture::{TextureData, approximate_mean, shrink};

const COLUMNS: u8 = 10;
const ROWS: u8 = 100;

#[derive(Clone, Debug)]
pub struct Tile {
    pub column: u8,
    pub row: u8,
    pub file: PathBuf,
}

/// The name with its token replaced by this tile's number. `None` if it has no token.
fn tile_name(name: &str, column: u8, row: u8) -> Option<String> {
    let numbers = [
        ("<udim>", (1001 + u32::from(column) + 10 * u32::from(row)).to_string()),
        ("<uvtile>", format!("u{}_v{}", column + 1, row + 1)),
    ];
    numbers.into_iter().find_map(|(token, number)| {
        let start = name.to_ascii_lowercase().rfind(token)?;
        Some([&name[..start], &number, &name[start + token.len()..]].concat())
    })
}

/// The tiles that exist, or none if the name has no token.
pub fn find_tiles(resolver: &PathResolver, folder: &Path, name: &str) -> Vec<Tile> {
    let squares = (0..ROWS).flat_map(|row| (0..COLUMNS).map(move |column| (column, row)));
    let named = squares.map_while(|(column, row)| Some((column, row, tile_name(name, column, row)?)));
    named
        .filter_map(|(column, row, name)| Some(Tile { column, row, file: resolver.find_exported(folder, &name)? }))
        .collect()
}

/// The columns and rows of the joined texture.
fn grid(tiles: &[Tile]) -> [u8; 2] {
    tiles.iter().fold([1; 2], |[columns, rows], tile| [columns.max(tile.column + 1), rows.max(tile.row + 1)])
}

/// The header of the joined texture, in which each tile has the size of the largest.
pub fn header(tiles: &[Tile]) -> Option<Header> {
    let headers = Vec::from_iter(tiles.iter().filter_map(|tile| decode::header(&tile.file.clone().into())));
    let deepest = headers.iter().max_by_key(|header| header.color.bytes_per_pixel())?;
    let side = |axis: usize| headers.iter().map(|header| header.size[axis]).fold(0, u32::max);
    let size = [0, 1].map(|axis| side(axis).min(limits::IMAGE_SIDE) * u32::from(grid(tiles)[axis]));
    Some(Header { size, color: deepest.color, cube_map: None })
}

/// Joins the tiles, with each halved this many times.
pub fn read(source: &ImageSource, role: Role, halvings: u32, memory: &MemoryBudget) -> Result<TextureData, Failure> {
    let grid @ [columns, rows] = grid(&source.tiles).map(u32::from);
    let mut images = vec![None; (columns * rows) as usize];
    for Tile { column, row, file } in &source.tiles {
        let image = decode::read(&file.clone().into(), role, memory).map_err(|failure| failure.in_tile(file))?;
        images[usize::from(*row) * columns as usize + usize::from(*column)] = Some(shrink(image, halvings));
    }
    let present = || images.iter().flatten();
    let deepest = present().max_by_key(|image| TextureData::texel_bytes(image.format)).expect("there is a tile");
    let [width, height] =
        present().fold([1; 2], |[width, height], image| [width.max(image.width), height.max(image.height)]);
    // Filtering reads a little way into a tile that is missing.
    let filler = approximate_mean(deepest, |texel| texel);
    let joined = TextureData::from_fn([columns * width, rows * height], deepest.format, |x, y| {
        let Some(image) = &images[((rows - 1 - y / height) * columns + x / width) as usize] else { return filler };
        let scale = |at: u32, from: u32, to: u32| (at % from) as usize * to as usize / from as usize;
        image.texel(scale(y, height, image.height) * image.width as usize + scale(x, width, image.width))
    });
    Ok(TextureData { tiles: grid.map(|count| count as u8), ..joined })
}
