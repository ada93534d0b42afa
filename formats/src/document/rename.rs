//! Rewrites the file names in a scene, for saving it in another folder.

use super::format::format_string;
use super::path::DocPath;
use super::scene_text::SceneText;
use crate::files;
use crate::path_resolver::PathResolver;
use std::path::Path;

/// A field that ends in `texture` may name an entry of the scene's `textures` instead, and `photos` names a folder.
pub(crate) fn names_a_file(field: &str) -> bool {
    field.ends_with("texture") || ["file", "files", "font", "ies", "lut", "photos", "profile"].contains(&field)
}

/// Rewrites, through `rename`, each reference to an existing file in the text of the scene at `path`.
pub fn rename_files<E>(
    text: &SceneText,
    path: &Path,
    rename: impl Fn(&Path) -> Result<String, E>,
) -> Result<String, E> {
    let resolver = PathResolver::default();
    let folder = files::folder_of(path);
    let mut pending = Vec::from_iter(text.root().map(|root| ("", root)));
    let mut found = Vec::new();
    while let Some((field, value)) = pending.pop() {
        for member in value.members() {
            // The items of a list, and the contents of `Some(..)`, belong to the enclosing field.
            pending.push((if member.name().is_empty() { field } else { member.name() }, member));
        }
        let is_texture = field.ends_with("texture");
        if !names_a_file(field) || value.members().len() > 0 {
            continue;
        }
        let Some(name) = value.string() else { continue };
        let file = match field {
            "photos" => Some(folder.join(name)).filter(|photos| photos.is_dir()),
            _ if is_texture && text.get(&DocPath::of("textures").key(&name)).is_some() => None,
            _ => resolver.find_exported(folder, &name),
        };
        found.extend(file.map(|file| (value.range(), file)));
    }
    // Replace from back to front, so that the remaining offsets stay valid.
    found.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    let mut changed = text.as_str().to_string();
    for (range, file) in found {
        changed.replace_range(range, &format_string(&rename(&file)?));
    }
    Ok(changed)
}
