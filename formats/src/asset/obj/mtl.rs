//! MTL parser. obj-rs is not used here, because it panics on or rejects statements that most exporters write.

use super::shading::MaterialReader;
use super::statements::statements;
use super::{Model, SourceText};
use crate::asset::Asset;
use crate::diagnostic::{RepeatedWarnings, quoted};
use crate::path_resolver::PathResolver;
use crate::{AssetCache, Diagnostic, files, text_file};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use tandem_world::description::MaterialDesc;
use tandem_world::limits;
use tandem_world::math::{Rgb, splat};

/// Known keywords, besides those that start with `map_`. Some are ignored. Any other gets a warning as a likely typo.
const KEYWORDS: &str =
    "ka kd ks ke kt km ni ns tf tr d illum sharpness bump disp decal refl norm pr pm ps pc pcr aniso anisor";

type Entries = HashMap<String, Entry>;

/// Parses each MTL file once, however many models reference it. Keyed by its path and the model's folder.
#[derive(Default)]
pub struct MtlCache(Mutex<HashMap<MtlKey, Arc<OnceLock<Parsed>>>>);

type MtlKey = (PathBuf, PathBuf);

#[derive(Clone)]
struct Parsed {
    entries: Result<Arc<Entries>, Diagnostic>,

    warnings: Vec<Diagnostic>,
}

impl MtlCache {
    fn parse(&self, file: &Path, model: &Model, cache: &AssetCache) -> Parsed {
        let key = (file.into(), files::folder_of(&model.path).into());
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let parsed = slot.get_or_init(|| {
            let mut warnings = Vec::new();
            Parsed { entries: parse(file, model, cache, &mut warnings).map(Arc::new), warnings }
        });
        parsed.clone()
    }
}

/// All the MTL files of one model.
#[derive(Default)]
pub(super) struct Library {
    /// If two entries have the same name, the first wins.
    files: Vec<Arc<Entries>>,
    /// An MTL file is missing. That has been reported, so undefined materials need no further warning.
    is_incomplete: bool,
}

/// One `newmtl` block. Its statements are validated only if a face uses it.
pub(super) struct Entry {
    pub file: PathBuf,
    /// Keyed by lower-case keyword.
    pub statements: HashMap<String, SourceText>,
}

/// Splits an `mtllib` line into file names, which may contain spaces. The whole line is one name if that file exists,
/// and otherwise each `.mtl` ends a name.
fn library_names(resolver: &PathResolver, folder: &Path, line: &str) -> Vec<String> {
    if resolver.find_exported(folder, line).is_some() {
        return vec![line.into()];
    }
    let unescaped = line.replace("\\ ", " ");
    let mut names = Vec::new();
    let mut name = Vec::new();
    for word in unescaped.split_ascii_whitespace() {
        name.push(word);
        if word.trim_end_matches('"').to_lowercase().ends_with(".mtl") {
            names.push(std::mem::take(&mut name).join(" "));
        }
    }
    if !name.is_empty() {
        names.push(name.join(" "));
    }
    names
}

impl Library {
    /// Parses the model's MTL files, and notes them and their warnings in `asset`.
    pub fn read(
        model: &Model,
        cache: &AssetCache,
        mtl_cache: &MtlCache,
        asset: &mut Asset,
    ) -> Result<Self, Diagnostic> {
        let (mut library, paths) = Self::find(model, &cache.resolver, &mut asset.material_warnings);
        // Parse them all, even after an error, so that every texture is recorded as an input.
        let parsed = Vec::from_iter(paths.iter().map(|path| mtl_cache.parse(path, model, cache)));
        asset.material_files = paths;
        for Parsed { entries, warnings } in parsed {
            asset.material_warnings.extend(warnings);
            library.files.push(entries?);
        }
        Ok(library)
    }

    /// Resolves the model's MTL files. Returns an empty library and the paths to fill it from.
    fn find(model: &Model, resolver: &PathResolver, warnings: &mut Vec<Diagnostic>) -> (Self, Vec<PathBuf>) {
        let folder = files::folder_of(&model.path);
        let mut library = Self::default();
        let mut paths = Vec::new();
        let mut missing = Vec::new();
        for SourceText { text, line } in &model.libraries {
            for name in library_names(resolver, folder, text) {
                match resolver.find_exported(folder, &name) {
                    Some(path) if paths.contains(&path) => {}
                    Some(path) => paths.push(path),
                    None => missing.push((name, *line)),
                }
            }
        }
        // A model that was renamed along with its MTL still references the old name.
        let mut fallback = "its materials are drawn grey".into();
        if paths.is_empty()
            && let Some(same_stem) =
                model.path.with_extension("mtl").file_name().and_then(|name| resolver.find(folder, name.to_str()?))
        {
            fallback = format!("using {} instead", same_stem.display());
            paths.push(same_stem);
        }
        for (name, line) in missing {
            warnings.push(Diagnostic::at_line(
                &model.path,
                line,
                format!("cannot find the material library {}; {fallback}", quoted(&name)),
            ));
            library.is_incomplete = true;
        }
        (library, paths)
    }

    /// Converts a material. Warns and returns `None` if the library does not define it.
    pub fn convert(&self, name: &SourceText, reader: &mut MaterialReader) -> Result<Option<MaterialDesc>, Diagnostic> {
        if let Some(entry) = self.files.iter().find_map(|entries| entries.get(&name.text)) {
            return entry.convert(&name.text, reader).map(Some);
        }
        if !self.is_incomplete {
            let message = format!("no MTL defines the material {}; it is drawn grey", quoted(&name.text));
            reader.material.warnings.push(Diagnostic::at_line(&reader.model.path, name.line, message));
        }
        Ok(None)
    }
}

/// Parses an MTL file, and records every texture that it references as an input, even if it is never loaded.
fn parse(
    file: &Path,
    model: &Model,
    cache: &AssetCache,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Entries, Diagnostic> {
    let mut issues = RepeatedWarnings::default();
    let mut entries: Vec<(String, Entry)> = Vec::new();
    let mut damaged_names = HashSet::new();
    let mut ambiguous_line = None;
    for statement in statements(&text_file::read(file, &cache.memory)?) {
        let keyword = statement.keyword.to_lowercase();
        if keyword == "newmtl" {
            let name = statement.material_name();
            // Decoding makes all bytes that are not UTF-8 alike, so these may be the names of two materials.
            if name.contains(char::REPLACEMENT_CHARACTER) && !damaged_names.insert(name.clone()) {
                ambiguous_line.get_or_insert(statement.line);
            }
            entries.push((name, Entry { file: file.into(), statements: HashMap::new() }));
        } else if !keyword.starts_with("map_") && !KEYWORDS.split(' ').any(|known| known == keyword) {
            issues.add_with_word("unknown statement, skipped", statement.line, statement.keyword);
        } else if let None | Some("xyz" | "spectral") = statement.words().next() {
            issues.add_with_word(
                "a statement with no value or a colour that is not RGB, skipped",
                statement.line,
                statement.keyword,
            );
        } else if let Some((_, entry)) = entries.last_mut() {
            let is_map = keyword.starts_with("map_") || keyword == "bump" || keyword == "norm";
            let name = if is_map { statement.name() } else { statement.arguments().trim() };
            if is_map || ["disp", "decal", "refl"].contains(&keyword.as_str()) {
                entry.record_texture(name, model, &cache.resolver);
            }
            entry.statements.insert(keyword, SourceText { text: name.into(), line: statement.line });
        }
    }
    if let Some(line) = ambiguous_line {
        let why =
            "this name is not UTF-8, and cannot be told from an earlier one; convert the .obj and the .mtl to UTF-8";
        return Err(Diagnostic::at_line(file, line, why));
    }
    issues.report(file, warnings);
    // Reversed, so that the first of two entries with the same name wins.
    Ok(entries.into_iter().rev().collect())
}

pub(super) fn parse_number(word: &str) -> Option<f32> {
    word.parse().ok().filter(|value: &f32| value.abs() <= limits::MAGNITUDE as f32)
}

impl Entry {
    fn parse<T>(
        &self,
        keyword: &str,
        expected: &str,
        parse: impl Fn(&[&str]) -> Option<T>,
    ) -> Result<Option<T>, Diagnostic> {
        let Some(SourceText { text, line }) = self.statements.get(keyword) else { return Ok(None) };
        let value = parse(&text.split_ascii_whitespace().collect::<Vec<_>>());
        value.map(Some).ok_or_else(|| {
            Diagnostic::at_line(&self.file, *line, format!("expected {expected}, found {}", quoted(text)))
        })
    }

    pub fn number(&self, keyword: &str) -> Result<Option<f32>, Diagnostic> {
        self.parse(keyword, "a finite number", |words| match words {
            // Some exporters write `Tr` as a colour.
            ["-halo", word] | [word] | [word, _, _] => parse_number(word),
            _ => None,
        })
    }

    pub fn color(&self, keyword: &str) -> Result<Option<Rgb>, Diagnostic> {
        let channel = |word: &str| parse_number(word).map(|value| value.max(0.0));
        self.parse(keyword, "a colour of one or three finite numbers", |words| match *words {
            [grey] => channel(grey).map(splat),
            [red, green, blue] | [red, green, blue, _] => {
                Some(Rgb::new(channel(red)?, channel(green)?, channel(blue)?))
            }
            _ => None,
        })
    }
}
