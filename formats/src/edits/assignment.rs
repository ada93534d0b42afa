//! `PATH=VALUE`: sets any field of a scene by name, as in `camera.fov=70`.

use super::set_exclusive;
use crate::diagnostic::{quoted, suggestion};
use crate::document::{DocPath, Element, SceneText, Step, format_string, is_one_value, names_a_file};
use crate::scene_file::ADJUSTED;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

/// The top-level maps.
const MAPS: [&str; 4] = ["materials", "textures", "bookmarks", "rules"];
/// The lists that an assignment may start, by setting their item 0.
const LISTS: [&str; 6] = ["nodes", "lights", "children", "keys", "deform", "scatter"];
/// The fields that hold text, besides the names of files.
const TEXT_FIELDS: [&str; 7] = ["name", "material", "text", "clip", "variant", "light_group", "from"];

#[derive(Clone, Debug)]
pub struct Assignment {
    path: String,
    value: String,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match split_outside_quotes(text, '=')[..] {
            [path, _, ..] if !path.trim().is_empty() => Ok(Self::new(path, &text[path.len() + 1..])),
            _ => Err("expected a path and a value, such as camera.fov=70"),
        }
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.path, self.value)
    }
}

fn split_outside_quotes(text: &str, separator: char) -> Vec<&str> {
    let mut is_in_quotes = false;
    let is_separator = |character| {
        is_in_quotes ^= character == '"';
        character == separator && !is_in_quotes
    };
    text.split(is_separator).collect()
}

fn is_number(segment: &str) -> bool {
    !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_digit())
}

/// The names by which a path can refer to a node or a light: its own, and that of its file without the extension.
fn names_of(item: Element) -> impl Iterator<Item = String> {
    let file = item.get(&DocPath::of("shape").field("file")).and_then(Element::string);
    let stem = file.and_then(|file| Some(Path::new(&file).file_stem()?.to_str()?.to_string()));
    item.field("name").and_then(Element::string).into_iter().chain(stem)
}

/// Searches a list of nodes or lights, and then the nodes' children.
fn find_by_name(text: &SceneText, list: &DocPath, name: &str) -> Result<DocPath, String> {
    let mut lists = std::collections::VecDeque::from([list.clone()]);
    let mut known = Vec::new();
    while let Some(list) = lists.pop_front() {
        for (index, item) in text.get(&list).into_iter().flat_map(Element::members).enumerate() {
            if names_of(item).any(|candidate| candidate == name) {
                return Ok(list.item(index));
            }
            known.extend(names_of(item));
            lists.extend(item.field("children").map(|_| list.item(index).field("children")));
        }
    }
    Err(format!("nothing in that list is named {}{}", quoted(name), suggestion(name, &known)))
}

impl Assignment {
    pub fn new(path: &str, value: &str) -> Self {
        Self { path: path.trim().into(), value: value.trim().into() }
    }

    /// One assignment for each of the values that `;` separates.
    pub fn alternatives(&self) -> Vec<Self> {
        split_outside_quotes(&self.value, ';').into_iter().map(|value| Self::new(&self.path, value)).collect()
    }

    /// The value as it was given.
    pub fn value(&self) -> &str {
        &self.value
    }

    pub(super) fn segments(&self) -> Vec<&str> {
        split_outside_quotes(&self.path, '.').into_iter().map(|segment| segment.trim_matches('"')).collect()
    }

    /// Edits the text of the scene at `scene_path`. Returns the value as it has been written.
    pub fn apply(&self, text: &mut SceneText, scene_path: &Path) -> Result<String, String> {
        let malformed = || "that part of the scene has no such field".to_string();
        let path = self.resolve(text)?;
        let value = self.to_ron(text, &path, scene_path)?;
        if let Some(name) = self.missing_material(text) {
            text.set(&DocPath::of("materials").key(&name), &format!("{ADJUSTED}()")).ok_or_else(malformed)?;
        }
        set_exclusive(text, &path, &value).ok_or_else(malformed)?;
        Ok(value)
    }

    /// The material whose field this sets, if the text does not define it. It is then taken for a model's.
    pub(super) fn missing_material(&self, text: &SceneText) -> Option<String> {
        let path = self.resolve(text).ok()?;
        let [Step::UserField(map), Step::Key(name), _, ..] = path.steps() else { return None };
        (map == "materials" && text.get(&DocPath::of("materials").key(name)).is_none()).then(|| name.to_string())
    }

    fn resolve(&self, text: &SceneText) -> Result<DocPath, String> {
        let mut path = DocPath::default();
        let mut segments = self.segments().into_iter().peekable();
        while let Some(segment) = segments.next() {
            let container = text.get(&path);
            let field = if let Some(Step::UserField(field)) = path.steps().last() { field.as_str() } else { "" };
            let is_model = || text.get(&path.parent()).is_some_and(|shape| shape.variant() == "Model");
            let is_map = (path.steps().len() == 1 && MAPS.contains(&field)) || (field == "parts" && is_model());
            let is_list = container.map_or(LISTS.contains(&field), |container| container.text().starts_with('['));
            // Blender numbers its names, as in `Material.001`, and no field is a number.
            let mut name = segment.to_string();
            if is_map || (is_list && !is_number(segment)) {
                while let Some(number) = segments.next_if(|next| is_number(next)) {
                    name = format!("{name}.{number}");
                }
            }

            path = if is_map {
                path.key(&name)
            } else if is_number(segment) {
                let count = container.map_or(0, |container| container.members().len());
                // One past the end of a list adds an item.
                let may_add = is_list && segments.peek().is_none();
                match segment.parse() {
                    Ok(index) if index < count || (index == count && may_add) => path.item(index),
                    _ => return Err(format!("there is no item {segment}; the scene gives {count}, numbered from 0")),
                }
            } else if is_list {
                find_by_name(text, &path, &name)?
            } else if !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                path.join(Step::UserField(name))
            } else {
                return Err(format!("{} is not the name of a field", quoted(segment)));
            };
        }
        Ok(path)
    }

    /// Adds the quotes and the brackets that are awkward to type in a shell.
    fn to_ron(&self, text: &SceneText, path: &DocPath, scene_path: &Path) -> Result<String, String> {
        let value = self.value.as_str();
        let field = if let Some(Step::UserField(field)) = path.steps().last() { field.as_str() } else { "" };
        let is_metal = text.get(&path.parent()).is_some_and(|parent| parent.variant() == "Metal");
        let is_file = names_a_file(field) && field != "files";
        let is_text = is_file || (TEXT_FIELDS.contains(&field) && !is_metal);
        let is_quoted = value.starts_with('"') && is_one_value(value);
        if is_quoted || value == "None" {
            Ok(value.into())
        } else if is_file && Path::new(value).exists() {
            // A name on the command line is relative to the working folder, and one in a scene to the scene's.
            let relative = tandem_output::relative_path(scene_path, Path::new(value));
            relative.map(|name| format_string(&name)).map_err(|error| error.to_string())
        } else if is_text || value.starts_with('#') {
            Ok(format_string(value))
        } else if value.contains(',') && value.split(',').all(|number| number.trim().parse::<f64>().is_ok()) {
            Ok(format!("({value})"))
        } else if is_one_value(value) {
            Ok(value.into())
        } else {
            Err("expected one value, as a scene file would have it".into())
        }
    }
}
