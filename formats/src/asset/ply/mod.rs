//! PLY reader, for ASCII and both binary byte orders: meshes with their colours and textures, and point clouds.

mod elements;
mod syntax;

use super::Asset;
use crate::diagnostic::missing_texture_warning;
use crate::images::ImageSource;
use crate::{AssetCache, Diagnostic, files, text_file};
use elements::Contents;
use std::path::Path;
use syntax::{Body, parse_header};

pub fn read(path: &Path, cache: &AssetCache) -> Result<Asset, Diagnostic> {
    const END: &[u8] = b"end_header";
    let mut bytes = files::read(path)?;
    let find = |bytes: &[u8], word: &[u8]| bytes.windows(word.len()).take(1 << 20).position(|window| window == word);
    let mut first_lines = bytes.split(|&byte| byte == b'\n').take(1000).map(<[u8]>::trim_ascii);
    let is_binary =
        first_lines.find(|line| line.starts_with(b"format")).is_some_and(|line| find(line, b"binary_").is_some());
    // Only the header of a binary file is text.
    let mut binary = Vec::new();
    if is_binary && let Some(end) = find(&bytes, END).map(|offset| offset + END.len()) {
        let newline = if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
        binary = bytes.split_off(bytes.len().min(end + newline));
    }
    let text = text_file::decode(path, &bytes)?;
    let mut lines = (1..).zip(text.lines());
    let (elements, is_big_endian) =
        parse_header(&mut lines).map_err(|(line, why)| Diagnostic::at_line(path, line, why))?;
    let words = lines.flat_map(|(line, content)| content.split_whitespace().map(move |word| (line, word)));
    let mut body = if is_binary {
        Body::Binary { bytes: &binary, is_big_endian }
    } else {
        Body::Text { words: Box::new(words), line: 1 }
    };
    let mut warnings = Vec::new();
    let mut textures = find_textures(path, &text, cache, &mut warnings);
    let mut contents = Contents::new(&elements, textures.len());
    for element in elements.iter().filter(|element| !element.properties.is_empty()) {
        contents.read(element, &mut body).map_err(|(record, why)| Diagnostic {
            line: if let Body::Text { line, .. } = body { Some(line) } else { None },
            ..Diagnostic::in_file(path, format!("{} {} of {}: {why}", element.name, record + 1, element.count))
        })?;
        if element.name == "edge" && element.count > 0 {
            warnings.push(Diagnostic::in_file(path, "its edges are not drawn"));
        }
    }
    if !contents.has_uvs {
        textures.fill(None);
    }
    let mesh = contents.finish(&cache.memory).map_err(|why| Diagnostic::in_file(path, why))?;
    Ok(Asset { warnings, ..Asset::from_mesh(path, mesh, textures)? })
}

/// The images that the header names, as MeshLab writes them. `None` for one that is missing.
fn find_textures(
    path: &Path,
    text: &str,
    cache: &AssetCache,
    warnings: &mut Vec<Diagnostic>,
) -> Vec<Option<ImageSource>> {
    let mut textures = Vec::new();
    for (line, content) in (1..).zip(text.lines()).take_while(|(_, content)| content.trim() != "end_header") {
        let Some(comment) = content.trim().strip_prefix("comment") else { continue };
        if let Some((keyword, name)) = comment.trim().split_once(char::is_whitespace)
            && keyword.eq_ignore_ascii_case("TextureFile")
        {
            let image = ImageSource::find(&cache.resolver, files::folder_of(path), name.trim());
            if image.is_none() {
                warnings.push(Diagnostic::at_line(path, line, missing_texture_warning(name.trim())));
            }
            textures.push(image);
        }
    }
    textures
}
