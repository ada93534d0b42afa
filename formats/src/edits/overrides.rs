//! Loads a scene or a model with edits that are not in its file.

use super::{Assignment, STUDIO, STUDIO_NAME_TAKEN, Studio, TURNTABLE};
use super::{add_studio, add_turntable, has_own_studio_material, match_background_to_ground};
use crate::diagnostic::{quoted, suggestion};
use crate::document::{DocPath, Element, SceneText, format_string, format_view};
use crate::{Diagnostic, ImportOptions, LoadOptions, files, load, parse, starting_scene, text_file};
use std::path::Path;
use tandem_world::World;

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub assignments: Vec<Assignment>,
    pub studio: Option<Studio>,
    /// The time of one turn, in seconds.
    pub turntable: Option<f64>,
    /// The size of the picture to frame the subject for, if it is not the scene's own.
    pub size: Option<[u32; 2]>,
    /// The bookmark that the picture is taken from, if it is not from the scene's camera.
    pub camera: Option<String>,
}

impl Overrides {
    pub fn is_empty(&self) -> bool {
        self.assignments.is_empty() && self.studio.is_none() && self.turntable.is_none()
    }

    /// The assignments that the studio and the turntable are fitted to, and the others, which may change those two.
    pub fn assignments_before_and_after(&self) -> (Vec<&Assignment>, Vec<&Assignment>) {
        let comes_after = |assignment: &Assignment| {
            matches!(
                assignment.segments()[..],
                ["nodes", STUDIO | TURNTABLE, ..] | ["materials", STUDIO, ..] | ["sky" | "lights" | "film", ..]
            )
        };
        self.assignments.iter().partition(|assignment| !comes_after(assignment))
    }

    /// Whether the background should follow an assignment to the studio's ground or the sky.
    pub fn matches_background(&self) -> bool {
        let sets_background = |assignment: &Assignment| assignment.segments().starts_with(&["film", "background"]);
        self.studio.is_some() && !self.assignments.iter().any(sets_background)
    }

    /// An assignment to the scene's own camera would not show in a picture from another.
    fn check_camera(&self) -> Result<(), String> {
        let sets_camera = |assignment: &&Assignment| assignment.segments()[0] == "camera";
        match (&self.camera, self.assignments.iter().find(sets_camera)) {
            (Some(name), Some(assignment)) => Err(format!(
                "{assignment}: the picture is taken from {}, not from `camera`; set that in `bookmarks`",
                quoted(name)
            )),
            _ => Ok(()),
        }
    }

    /// The size to frame a model for, which is needed before there is a scene to assign to.
    fn size(&self, path: &Path) -> Option<[u32; 2]> {
        let mut scratch = SceneText::new("Scene()");
        for assignment in &self.assignments {
            // Any error is reported when it is applied to the real scene.
            let _ = assignment.apply(&mut scratch, path);
        }
        let assigned = scratch.get(&DocPath::of("render").field("size")).and_then(Element::numbers);
        let assigned = assigned.and_then(|sides| <[f64; 2]>::try_from(sides).ok());
        self.size.or(assigned.map(|sides| sides.map(|side| (side as u32).max(1))))
    }
}

/// A text with the overrides so far.
struct EditedScene<'a> {
    path: &'a Path,
    /// What the user's file has. It is empty for a model.
    original: &'a str,
    text: SceneText,
    /// Each assignment so far, and its value as it is in the text.
    applied: Vec<(&'a Assignment, String)>,
    /// The materials that an assignment has adjusted though the text did not have them.
    adjusted: Vec<(&'a Assignment, String)>,
}

impl<'a> EditedScene<'a> {
    fn assign(&mut self, assignments: Vec<&'a Assignment>) -> Result<(), Diagnostic> {
        for assignment in assignments {
            let failed = |why| Diagnostic::in_file(self.path, format!("{assignment}: {why}"));
            self.adjusted.extend(assignment.missing_material(&self.text).map(|name| (assignment, name)));
            self.applied.push((assignment, assignment.apply(&mut self.text, self.path).map_err(failed)?));
        }
        Ok(())
    }

    /// A misspelt name would give a picture without the change that was asked for.
    fn check_adjusted_materials(&self, world: &World) -> Result<(), Diagnostic> {
        let known = &world.outline.material_names;
        for (assignment, name) in &self.adjusted {
            // The first mention is its definition.
            let is_used = self.text.as_str().matches(&format_string(name)).count() > 1;
            if !is_used && !known.contains(name) {
                let hint = suggestion(name, known);
                let why =
                    format!("{assignment}: no material is named {}{hint}; `tandem info` lists them", quoted(name));
                return Err(Diagnostic::in_file(self.path, why));
            }
        }
        Ok(())
    }

    fn load(&self, options: &LoadOptions, warnings: &mut Vec<Diagnostic>) -> Result<World, Diagnostic> {
        let mut own_warnings = Vec::new();
        let result = parse(self.path, self.text.as_str(), options, &mut own_warnings);
        warnings.extend(own_warnings.into_iter().map(|warning| self.in_users_terms(warning)));
        result.map_err(|error| self.in_users_terms(error))
    }

    /// Makes a diagnostic about the edited text name the line of the user's file, or else the assignments on its line.
    fn in_users_terms(&self, diagnostic: Diagnostic) -> Diagnostic {
        let Some(number) = diagnostic.line.filter(|_| diagnostic.file == self.path) else { return diagnostic };
        let Some(line) = self.text.as_str().lines().nth(number - 1) else { return diagnostic };
        let earlier_copies = self.text.as_str().lines().take(number - 1).filter(|&other| other == line).count();
        let mut copies_in_file = (1..).zip(self.original.lines()).filter(|&(_, other)| other == line);
        if let Some((number, _)) = copies_in_file.nth(earlier_copies) {
            return Diagnostic { line: Some(number), ..diagnostic };
        }
        let on_line = self.applied.iter().filter(|(assignment, value)| {
            let field = assignment.segments().pop().unwrap_or_default();
            line.contains(value) && (line.contains(field) || field.parse::<usize>().is_ok())
        });
        let causes = String::from_iter(on_line.map(|(assignment, _)| format!("{assignment}: ")));
        Diagnostic::in_file(self.path, causes + &diagnostic.message)
    }
}

/// Like [`load`], or like [`parse`] if there is a `text`. It also returns the edited text. The scene may be built more
/// than once, so the cache of `options` should be a retaining one.
pub fn load_with_overrides(
    path: &Path,
    text: Option<&str>,
    overrides: &Overrides,
    options: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(World, String), Diagnostic> {
    let malformed = || Diagnostic::in_file(path, "the scene's text cannot be edited");
    let (original, start) = match text {
        Some(text) => (text.to_string(), text.to_string()),
        None if files::extension(path) == "ron" => {
            options.cache.memory.reset(options.memory_limit, options.memory_in_use);
            let text = text_file::read(path, &options.cache.memory)?.to_string();
            (text.clone(), text)
        }
        None if path.is_file() => {
            let name = tandem_output::relative_path(path, path).map_err(|error| Diagnostic::in_file(path, error))?;
            let import_options = ImportOptions { size: overrides.size(path), ..ImportOptions::default() };
            (String::new(), starting_scene(path, &name, import_options, options, &mut Vec::new())?)
        }
        None => return Err(load(path, options, warnings).err().unwrap_or_else(malformed)),
    };
    let mut scene = EditedScene {
        path,
        original: &original,
        text: SceneText::new(start),
        applied: Vec::new(),
        adjusted: Vec::new(),
    };
    if scene.text.root().is_none() {
        return Err(scene.load(options, warnings).err().unwrap_or_else(malformed));
    }

    overrides.check_camera().map_err(|why| Diagnostic::in_file(path, why))?;
    let (before, after) = overrides.assignments_before_and_after();
    scene.assign(before)?;
    if overrides.studio.is_some() || overrides.turntable.is_some() {
        // The last load repeats any warning that still applies.
        let world = scene.load(&LoadOptions { is_strict: false, ..options.clone() }, &mut Vec::new())?;
        let size = overrides.size.unwrap_or(world.settings.size());
        let bookmark = overrides.camera.as_ref().and_then(|name| Some((name, world.bookmark(name)?)));
        let view = bookmark.map_or(world.view(size), |(_, view)| view);
        if let Some(studio) = overrides.studio {
            if has_own_studio_material(&scene.text) {
                return Err(Diagnostic::in_file(path, STUDIO_NAME_TAKEN));
            }
            add_studio(&mut scene.text, &world, &view, studio).ok_or_else(malformed)?;
        }
        if let Some(seconds) = overrides.turntable {
            let fitted = add_turntable(&mut scene.text, &world, &view, size, seconds).ok_or_else(malformed)?;
            if let Some((name, _)) = bookmark {
                // It takes the place of a model's camera of that name, which would turn with the model.
                scene.text.set(&DocPath::of("bookmarks").key(name), &format_view(&fitted)).ok_or_else(malformed)?;
            }
        }
    }
    scene.assign(after)?;
    if overrides.matches_background() {
        match_background_to_ground(&mut scene.text).ok_or_else(malformed)?;
    }
    let mut own_warnings = Vec::new();
    let world = scene.load(options, &mut own_warnings);
    if let Ok(world) = &world {
        scene.check_adjusted_materials(world)?;
    }
    warnings.append(&mut own_warnings);
    Ok((world?, scene.text.as_str().into()))
}
