//! Edits of a scene's text that the command line and the window share: `--set`, the studio and the turntable.

mod assignment;
mod camera;
mod overrides;
mod studio;
mod turntable;

pub use assignment::Assignment;
pub use camera::set_camera;
pub use overrides::{Overrides, load_with_overrides};
pub use studio::{STUDIO, STUDIO_NAME_TAKEN, Studio, add_studio, has_own_studio_material, match_background_to_ground};
pub use turntable::{TURNTABLE, TURNTABLE_SECONDS, add_turntable};

use crate::document::{DocPath, Element, SceneText, Step};
use std::collections::VecDeque;

/// Each pair gives one thing in two ways, and a camera or a light may have only one of them.
const ALTERNATIVE_FIELDS: [[&str; 2]; 3] = [["fov", "focal_length"], ["aperture", "f_stop"], ["direction", "look_at"]];

/// Like [`SceneText::set`], but it removes a field that gives the same thing in another way.
pub fn set_exclusive(text: &mut SceneText, path: &DocPath, value: &str) -> Option<()> {
    let field = match path.steps().last() {
        Some(Step::Field(name)) => name,
        Some(Step::UserField(name)) => name.as_str(),
        _ => "",
    };
    for pair in ALTERNATIVE_FIELDS.iter().filter(|pair| pair.contains(&field)) {
        for other in pair.iter().filter(|&&other| other != field) {
            text.remove_if_present(&path.parent().field(other))?;
        }
    }
    text.set(path, value)
}

fn is_named(node: Element, name: &str) -> bool {
    node.field("name").and_then(Element::string).is_some_and(|own| own == name)
}

fn is_plane(node: Element) -> bool {
    node.field("shape").is_some_and(|shape| shape.variant() == "Plane")
}

/// The items of a list that may be missing.
fn items_of(list: Option<Element<'_>>) -> impl Iterator<Item = Element<'_>> {
    list.into_iter().flat_map(Element::members)
}

/// The paths of the nodes that match, at any depth, from the top down.
fn find_nodes(text: &SceneText, matches: impl Fn(Element) -> bool) -> Vec<DocPath> {
    let mut lists = VecDeque::from([DocPath::of("nodes")]);
    let mut found = Vec::new();
    while let Some(list) = lists.pop_front() {
        for (index, node) in items_of(text.get(&list)).enumerate() {
            if matches(node) {
                found.push(list.item(index));
            }
            if node.has_field("children") {
                lists.push_back(list.item(index).field("children"));
            }
        }
    }
    found
}
