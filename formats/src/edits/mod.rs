//! Edits of a scene's text that the command line and the window share: `--set`, the studio and the turntable.

mod assignment;
mod camera;
mod overrides;
mod studio;
mod turntable;

pub use assignment::Assignment;
pub use camera::set_camera;
pub use overrides::{Overrides, load_with_overrides};
pub use studio::{STUDIO, Studio, add_studio, match_background_to_ground};
pub use turntable::{TURNTABLE, TURNTABLE_SECONDS, add_turntable};

use crate::document::{DocPath, SceneText, Step};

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

/// The path of the top-level node that has this name.
pub fn find_root_node(text: &SceneText, name: &str) -> Option<DocPath> {
    let nodes = DocPath::of("nodes");
    let mut names = text.get(&nodes)?.members().map(|node| node.field("name")?.string());
    Some(nodes.item(names.position(|candidate| candidate.as_deref() == Some(name))?))
}
