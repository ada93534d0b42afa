//! Reads and edits single values in a scene file's text, preserving all other formatting and comments. Values are
//! located by the same RON parser that loads scenes, so the two cannot disagree.

use crate::files;
use crate::path_resolver::PathResolver;
use crate::scene_file::options;
use ron::value::RawValue;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use std::ops::Range;
use std::path::Path;
use tandem_world::View;

pub use crate::files::read;
pub use crate::text_file::{decode, encode_like};

/// The path from the document's root to a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DocPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Step {
    Field(&'static str),
    Key(String),
    /// A list index. One past the end appends.
    Item(usize),
}

impl DocPath {
    pub fn of(field: &'static str) -> Self {
        Self::default().field(field)
    }

    fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn field(&self, name: &'static str) -> Self {
        self.join(Step::Field(name))
    }

    pub fn key(&self, name: &str) -> Self {
        self.join(Step::Key(name.into()))
    }

    pub fn item(&self, index: usize) -> Self {
        self.join(Step::Item(index))
    }
}

/// The source text of each member of a struct, map, list or tuple, with its name (empty if it has none).
struct Members<'a>(Vec<(String, &'a str)>);

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a value in brackets")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Self, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(value) = list.next_element::<&RawValue>()? {
            self.0.push((String::new(), value.trim().get_ron()));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            self.0.push((name, value.trim().get_ron()));
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

fn members(value: &str) -> Vec<(String, &str)> {
    options().from_str::<Members>(value).map_or(Vec::new(), |members| members.0)
}

/// Strips an enclosing `Some(..)`, and any comments inside it around the value.
fn unwrap_some(value: &str) -> &str {
    let inner = value.strip_prefix("Some").and_then(|rest| rest.trim_start().strip_prefix('(')?.strip_suffix(')'));
    inner.and_then(|inner| RawValue::from_ron(inner).ok()).map_or(value, |inner| inner.trim().get_ron())
}

/// Follows `steps` as far as they exist. Returns the deepest value reached and the remaining steps.
fn descend<'t, 's>(text: &'t str, mut steps: &'s [Step]) -> Option<(&'t str, &'s [Step])> {
    let mut value = unwrap_some(options().from_str::<&RawValue>(text).ok()?.trim().get_ron());
    while let Some((step, rest)) = steps.split_first() {
        let members = members(value);
        let found = match step {
            Step::Item(index) => members.get(*index),
            Step::Key(key) => members.iter().find(|(member_name, _)| member_name == key),
            Step::Field(name) => members.iter().find(|(member_name, _)| member_name == name),
        };
        let Some(&(_, inner)) = found else { break };
        value = unwrap_some(inner);
        steps = rest;
    }
    Some((value, steps))
}

/// The source text of the value at `path`, unless it is missing or `None`.
pub fn get<'t>(text: &'t str, path: &DocPath) -> Option<&'t str> {
    descend(text, &path.0).filter(|&(value, rest)| rest.is_empty() && value != "None").map(|(value, _)| value)
}

/// Whether the node or camera written in `container` has keyframes that override `field`.
pub fn is_keyed(container: &str, field: &'static str) -> bool {
    let keys = get(container, &DocPath::of("animation").field("keys"));
    keys.is_some_and(|keys| members(keys).iter().any(|(_, key)| get(key, &DocPath::of(field)).is_some()))
}

/// The number of members in a list or a map.
pub fn count(value: &str) -> usize {
    members(value).len()
}

/// The enum variant's name: the identifier before the brackets.
pub fn variant(value: &str) -> &str {
    value.split(|it: char| !it.is_alphanumeric()).next().unwrap_or_default()
}

/// Parses a single number or a tuple of numbers.
pub fn parse_numbers(value: &str) -> Option<Vec<f64>> {
    let parse_one = |text: &str| options().from_str::<f64>(text).ok();
    parse_one(value).map(|it| vec![it]).or_else(|| members(value).into_iter().map(|(_, it)| parse_one(it)).collect())
}

/// Formats a single number or a tuple, to `f32` precision, or to four decimals where that is finer (far from the
/// origin, as on a terrain).
pub fn format_numbers(values: &[f64]) -> String {
    let write = |&value: &f64| {
        if value.abs() < 1024.0 { (value as f32 + 0.0).to_string() } else { ((value * 1e4).round() / 1e4).to_string() }
    };
    let joined = Vec::from_iter(values.iter().map(write)).join(", ");
    if values.len() == 1 { joined } else { format!("({joined})") }
}

pub fn format_string(text: &str) -> String {
    ron::to_string(text).unwrap_or_default()
}

fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Returns `text` with the value at `path` set to `value`, adding any missing parents. `None` if `text` is not valid
/// RON.
pub fn set(text: &str, path: &DocPath, value: &str) -> Option<String> {
    let member = |step: &Step, value: String| match step {
        Step::Field(name) => format!("{name}: {value}"),
        Step::Key(key) => format!("{}: {value}", format_string(key)),
        Step::Item(_) => value,
    };
    let wrap = |value: String, step: &Step| match (step, member(step, value)) {
        (Step::Field(_), member) => format!("({member})"),
        (Step::Key(_), member) => format!("{{{member}}}"),
        (Step::Item(_), member) => format!("[{member}]"),
    };
    let (found, rest) = descend(text, &path.0)?;
    let mut changed = text.to_string();
    // Create a missing top-level list or map in multi-line form first, so that each member gets its own line.
    if let ([step @ Step::Field(_), next @ (Step::Key(_) | Step::Item(_)), ..], true) =
        (rest, rest == path.0 && found.contains('\n'))
    {
        let empty = if matches!(next, Step::Key(_)) { "{\n    }" } else { "[\n    ]" };
        return set(&set(text, &DocPath::default().join(step.clone()), empty)?, path, value);
    }
    match rest.split_first() {
        Some((step, deeper)) if found != "None" => {
            let (offset, addition) =
                insertion_point(text, found, &member(step, deeper.iter().rfold(value.into(), wrap)))?;
            changed.insert_str(offset, &addition);
        }
        _ => changed.replace_range(range_in(text, found), &rest.iter().rfold(value.into(), wrap)),
    }
    Some(changed)
}

/// The offset and the text to insert to append `member` to `container`. It gets its own line if the closing bracket has
/// one.
fn insertion_point(text: &str, container: &str, member: &str) -> Option<(usize, String)> {
    let closing = range_in(text, container.strip_suffix([')', ']', '}'])?).end;
    let last = members(container).last().map(|(_, last)| range_in(text, last).end);
    let line_start = text[..closing].rfind('\n').map_or(0, |end| end + 1);
    let indent = &text[line_start..closing];
    Some(match last {
        _ if indent.trim().is_empty() && last.is_none_or(|last| text[last..].trim_start().starts_with(',')) => {
            (line_start, format!("{indent}{}{member},\n", if container.contains("\n\t") { "\t" } else { "    " }))
        }
        Some(last) => (last, format!(", {member}")),
        None => (closing, member.into()),
    })
}

/// Returns `text` without the list or map member at `path`, and without its line if that leaves it blank.
pub fn remove(text: &str, path: &DocPath) -> Option<String> {
    let (last_step, parent_steps) = path.0.split_last()?;
    let members = members(get(text, &DocPath(parent_steps.into()))?);
    let (start, end) = match last_step {
        Step::Item(index) => {
            let value = range_in(text, members.get(*index)?.1);
            (value.start, value.end)
        }
        Step::Key(key) => {
            let value = range_in(text, members.iter().find(|(member_name, _)| member_name == key)?.1);
            (text[..value.start].rfind(&format_string(key))?, value.end)
        }
        Step::Field(_) => return None,
    };
    let before = &text[..start];
    let after = text[end..].trim_start().strip_prefix(',').unwrap_or(&text[end..]);
    let trimmed_before = before.trim_end_matches([' ', '\t']);
    let after = after.trim_start_matches(' ');
    let changed = match after.strip_prefix('\n') {
        Some(next_line) if trimmed_before.ends_with('\n') => format!("{trimmed_before}{next_line}"),
        _ => format!("{before}{after}"),
    };
    descend(&changed, &[]).is_some().then_some(changed)
}

/// Rewrites, through `rename`, each reference to an existing file in the text of the scene at `path`.
pub fn rename_files<E>(text: &str, path: &Path, rename: impl Fn(&Path) -> Result<String, E>) -> Result<String, E> {
    let resolver = PathResolver::default();
    let named_textures = members(get(text, &DocPath::of("textures")).unwrap_or_default());
    let mut pending = Vec::from_iter(get(text, &DocPath::default()).map(|root| (String::new(), root)));
    let mut found = Vec::new();
    while let Some((field, value)) = pending.pop() {
        let Ok(name) = options().from_str::<String>(unwrap_some(value)) else {
            let inherit = |(member_name, inner): (String, _)| {
                (if member_name.is_empty() { field.clone() } else { member_name }, inner)
            };
            pending.extend(members(unwrap_some(value)).into_iter().map(inherit));
            continue;
        };
        let is_image = field.ends_with("texture") && named_textures.iter().all(|(member_name, _)| *member_name != name);
        if is_image || ["file", "files", "font", "lut", "profile"].contains(&field.as_str()) {
            if let Some(file) = resolver.find_exported(files::folder_of(path), &name) {
                found.push((unwrap_some(value), file));
            }
        } else if field == "photos" {
            let folder = files::folder_of(path).join(name);
            if folder.is_dir() {
                found.push((unwrap_some(value), folder));
            }
        }
    }
    // Replace from back to front, so that the remaining offsets stay valid.
    found.sort_by_key(|(value, _)| std::cmp::Reverse(value.as_ptr()));
    let mut changed = text.to_string();
    for (value, file) in found {
        changed.replace_range(range_in(text, value), &format_string(&rename(&file)?));
    }
    Ok(changed)
}

/// Formats the camera in scene file syntax.
pub fn format_view(view: &View) -> String {
    let look_at = view.position + view.focus_distance * view.forward;
    let [position, look_at, up] = [view.position, look_at, view.up].map(|it| format_numbers(it.as_slice()));
    let fov = view.fov as f32;
    let aperture = view.aperture as f32;
    format!("(position: {position}, look_at: {look_at}, up: {up}, fov: {fov}, aperture: {aperture})")
}
