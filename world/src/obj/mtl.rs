//! Material libraries. obj-rs is not used here: it panics on or refuses statements that most exporters write.

use super::shading::Maps;
use super::statements::statements;
use super::{Mention, Model};
use crate::finder::Finder;
use crate::images::Wanted;
use crate::problem::{Recurring, quoted};
use crate::{Problem, Store, files, limits, text};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_kernels::material::Material;
use tandem_kernels::math::{Rgb, splat};

/// Besides those that start with `map_`. Some have no effect here, but any other is likely a typo.
const KEYWORDS: &str =
    "ka kd ks ke kt km ni ns tf tr d illum sharpness bump disp decal refl norm pr pm ps pc pcr aniso anisor";

type Entries = HashMap<String, Entry>;

/// Each MTL file is parsed once, however many models name it. The key is its path and the model's folder.
#[derive(Default)]
pub struct MtlCache(HashMap<(PathBuf, PathBuf), Parsed>);

struct Parsed {
    entries: Result<Arc<Entries>, Problem>,
    /// Until they are reported.
    warnings: Vec<Problem>,
}

impl MtlCache {
    fn parse(&mut self, file: PathBuf, model: &Model, store: &Store) -> &mut Parsed {
        self.0.entry((file.clone(), files::folder_of(&model.path).into())).or_insert_with(|| {
            let mut warnings = Vec::new();
            Parsed { entries: parse(&file, model, store, &mut warnings).map(Arc::new), warnings }
        })
    }
}

/// All the MTL files of one model.
#[derive(Default)]
pub struct Library {
    /// Of two entries with one name, the first counts.
    files: Vec<Arc<Entries>>,
    /// A file was not found, which has been said once and explains any material that is not here.
    is_incomplete: bool,
}

/// One `newmtl`. Its statements are checked only if a face uses it.
pub(super) struct Entry {
    pub file: PathBuf,
    /// By keyword, in lower case.
    pub statements: HashMap<String, Mention>,
}

/// The names on an `mtllib` line: all of it if that is a file, or else the pieces that end in `.mtl`.
fn library_names(finder: &Finder, folder: &Path, line: &str) -> Vec<String> {
    if finder.find_exported(folder, line).is_some() {
        return vec![line.into()];
    }
    let (unescaped, mut names, mut name) = (line.replace("\\ ", " "), Vec::new(), Vec::new());
    for word in unescaped.split_ascii_whitespace() {
        name.push(word);
        if word.trim_end_matches('"').to_lowercase().ends_with(".mtl") {
            names.push(std::mem::take(&mut name).join(" "));
        }
    }
    names.extend((!name.is_empty()).then(|| name.join(" ")));
    names
}

impl Library {
    pub fn read(
        model: &Model,
        store: &Store,
        cache: &mut MtlCache,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        let (mut library, paths) = Self::find(model, &store.finder, warnings);
        paths.iter().for_each(|path| store.note(path));
        for path in paths {
            let parsed = cache.parse(path, model, store);
            warnings.append(&mut parsed.warnings);
            library.files.push(parsed.entries.clone()?);
        }
        Ok(library)
    }

    /// For a model whose materials are all replaced: its MTLs and textures are still among the scene's input files.
    pub fn record_files(model: &Model, store: &Store, cache: &mut MtlCache) {
        for path in Self::find(model, &store.finder, &mut Vec::new()).1 {
            cache.parse(path, model, store);
        }
    }

    /// An empty library, and the files to fill it from.
    fn find(model: &Model, finder: &Finder, warnings: &mut Vec<Problem>) -> (Self, Vec<PathBuf>) {
        let (folder, mut library, mut paths) = (files::folder_of(&model.path), Self::default(), Vec::new());
        let mut missing = Vec::new();
        for Mention { name, line } in &model.libraries {
            for name in library_names(finder, folder, name) {
                match finder.find_exported(folder, &name) {
                    Some(path) if paths.contains(&path) => {}
                    Some(path) => paths.push(path),
                    None => missing.push((name, *line)),
                }
            }
        }
        // A model that was renamed together with its MTL still has the old name inside.
        let mut remedy = "its materials are drawn grey".into();
        if paths.is_empty()
            && let Some(namesake) =
                model.path.with_extension("mtl").file_name().and_then(|name| finder.find(folder, name.to_str()?))
        {
            remedy = format!("using {} instead", namesake.display());
            paths.push(namesake);
        }
        for (name, line) in missing {
            warnings.push(Problem::at(
                &model.path,
                line,
                format!("cannot find the material library {}; {remedy}", quoted(&name)),
            ));
            library.is_incomplete = true;
        }
        (library, paths)
    }

    /// `None`, with a warning, if the library has no such material. For the rest see [`Entry::material`].
    pub fn material(
        &self,
        model: &Model,
        used: &Mention,
        has_relief: bool,
        finder: &Finder,
        images: &mut Wanted,
        warnings: &mut Vec<Problem>,
    ) -> Result<Option<(Material, Option<f32>)>, Problem> {
        let Some(entry) = self.files.iter().find_map(|entries| entries.get(&used.name)) else {
            if !self.is_incomplete {
                warnings.push(Problem::at(
                    &model.path,
                    used.line,
                    format!("no MTL defines the material {}; it is drawn grey", quoted(&used.name)),
                ));
            }
            return Ok(None);
        };
        entry.material(&used.name, has_relief, &mut Maps { model, finder, images, warnings }).map(Some)
    }
}

/// Also has the finder record each texture that the file names, whether or not that is ever read.
fn parse(file: &Path, model: &Model, store: &Store, warnings: &mut Vec<Problem>) -> Result<Entries, Problem> {
    let mut faults = Recurring::default();
    let mut entries: Vec<(String, Entry)> = Vec::new();
    for statement in statements(&text::read(file, &store.memory)?) {
        let keyword = statement.keyword.to_lowercase();
        if keyword == "newmtl" {
            entries.push((statement.material_name(), Entry { file: file.into(), statements: HashMap::new() }));
        } else if !keyword.starts_with("map_") && !KEYWORDS.split(' ').any(|known| known == keyword) {
            faults.note_word("unknown statement, skipped", statement.line, statement.keyword);
        } else if let None | Some("xyz" | "spectral") = statement.words().next() {
            faults.note_word(
                "a statement with no value or a colour that is not RGB, skipped",
                statement.line,
                statement.keyword,
            );
        } else if let Some((_, entry)) = entries.last_mut() {
            let is_map = keyword.starts_with("map_") || keyword == "bump" || keyword == "norm";
            let name = if is_map { statement.name() } else { statement.arguments().trim() };
            if is_map || ["disp", "decal", "refl"].contains(&keyword.as_str()) {
                entry.record_texture(name, model, &store.finder);
            }
            entry.statements.insert(keyword, Mention { name: name.into(), line: statement.line });
        }
    }
    faults.report(file, warnings);
    // Of two entries with one name, the first is inserted last and wins.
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
    ) -> Result<Option<T>, Problem> {
        let Some(Mention { name: text, line }) = self.statements.get(keyword) else { return Ok(None) };
        let value = parse(&text.split_ascii_whitespace().collect::<Vec<_>>());
        value
            .map(Some)
            .ok_or_else(|| Problem::at(&self.file, *line, format!("expected {expected}, found {}", quoted(text))))
    }

    pub fn number(&self, keyword: &str) -> Result<Option<f32>, Problem> {
        self.parse(keyword, "a finite number", |words| match words {
            // Some exporters write `Tr` as a colour.
            ["-halo", word] | [word] | [word, _, _] => parse_number(word),
            _ => None,
        })
    }

    pub fn color(&self, keyword: &str) -> Result<Option<Rgb>, Problem> {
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
