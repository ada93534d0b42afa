//! Writing files, whole or not at all.

use anyhow::{Context, Result};
use image::codecs::jpeg::JpegEncoder;
use image::{ImageFormat, Rgb32FImage, RgbImage};
use std::fs;
use std::io::{self, Cursor, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tandem_renderer::Exposure;
use tempfile::NamedTempFile;

const JPEG_QUALITY: u8 = 95;
const OPEN_FILES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

/// A path whose extension names a format that can be written.
#[derive(Clone)]
pub struct PictureFile {
    path: PathBuf,
    format: Format,
}

#[derive(Clone, Copy)]
enum Format {
    ToneMapped(ImageFormat),
    Exr,
    Pfm,
}

impl PictureFile {
    pub fn new(path: PathBuf) -> Result<Self, &'static str> {
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("png") => Format::ToneMapped(ImageFormat::Png),
            Some("jpg" | "jpeg") => Format::ToneMapped(ImageFormat::Jpeg),
            Some("tga") => Format::ToneMapped(ImageFormat::Tga),
            Some("exr") => Format::Exr,
            Some("pfm") => Format::Pfm,
            _ => return Err("expected a name that ends in .png, .jpg, .tga, .exr or .pfm"),
        };
        Ok(Self { path, format })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In the same format.
    pub fn at(&self, path: PathBuf) -> Self {
        Self { path, ..*self }
    }

    pub fn save(&self, film: &Exposure) -> Result<()> {
        let size @ [width, height] = film.frame().size();
        let bytes = match self.format {
            Format::ToneMapped(format) => encode(&unpack(&film.display(), size), format)?,
            Format::Exr => {
                let mut bytes = Cursor::new(Vec::new());
                let image = Rgb32FImage::from_raw(width, height, film.radiance().into_flattened())
                    .context("the film has another size")?;
                image.write_to(&mut bytes, ImageFormat::OpenExr)?;
                bytes.into_inner()
            }
            Format::Pfm => {
                // The negative scale means little-endian. Rows go from the bottom up.
                let mut bytes = format!("PF\n{width} {height}\n-1.0\n").into_bytes();
                for row in film.radiance().rchunks(width as usize) {
                    bytes.extend(row.as_flattened().iter().flat_map(|channel| channel.to_le_bytes()));
                }
                bytes
            }
        };
        write_whole(&self.path, &bytes)
    }
}

/// From what [`Exposure::display`] gives.
pub fn unpack(pixels: &[u32], [width, height]: [u32; 2]) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        let [_, red, green, blue] = pixels[(y * width + x) as usize].to_be_bytes();
        [red, green, blue].into()
    })
}

pub fn encode(image: &RgbImage, format: ImageFormat) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    match format {
        ImageFormat::Jpeg => image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?,
        _ => image.write_to(&mut bytes, format)?,
    }
    Ok(bytes.into_inner())
}

/// So that a long render does not end in an error that was there from the start.
pub fn check_writable(path: &Path) -> Result<()> {
    Destination::open(path).map(drop).with_context(|| cannot_write(path))
}

pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = |destination| match destination {
        // Opened afresh, it would have an offset of its own, and the next message would overwrite it.
        Destination::Stream if path == "/dev/stdout" => io::stdout().write_all(bytes),
        Destination::Stream => fs::File::options().append(true).open(path)?.write_all(bytes),
        Destination::Replace { mut draft, target } => {
            draft.as_file_mut().write_all(bytes)?;
            draft.as_file().sync_all()?;
            draft.persist(target).map(drop).map_err(|failure| failure.error)
        }
    };
    Destination::open(path).and_then(write).with_context(|| cannot_write(path))
}

/// The same for every spelling of a path, even if the file is yet to be made. A symbolic link is followed.
pub fn resolve(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let in_its_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_its_folder).unwrap_or(path)
}

fn cannot_write(path: &Path) -> String {
    format!("{}: cannot be written", path.display())
}

enum Destination {
    /// A pipe, a device, or a name for a file that is already open, none of which may be replaced.
    Stream,
    /// A draft beside the target, to be renamed over it.
    Replace { draft: NamedTempFile, target: PathBuf },
}

impl Destination {
    fn open(path: &Path) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => return Err(io::Error::other("it is a folder")),
            Ok(metadata) if !metadata.is_file() || OPEN_FILES.iter().any(|name| path.starts_with(name)) => {
                return Ok(Self::Stream);
            }
            Ok(metadata) if metadata.permissions().readonly() => return Err(io::Error::other("it is read-only")),
            Ok(metadata) => Some(metadata.permissions()),
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    && !path.to_string_lossy().ends_with(std::path::is_separator) =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        let target = resolve(path);
        let folder = target
            .parent()
            .filter(|folder| folder.is_dir())
            .ok_or_else(|| io::Error::other("its folder does not exist"))?;
        // Made by `create_new` so that it has a new file's usual permissions, and errors do not name the draft.
        let draft = tempfile::Builder::new().prefix(".tandem-").make_in(folder, |draft| fs::File::create_new(draft))?;
        if let Some(permissions) = existing {
            // Not every file system has them.
            let _ = draft.as_file().set_permissions(permissions);
        }
        Ok(Self::Replace { draft, target })
    }
}
