//! Lists the panels' controls by name in a JSON file, so that a test can drive the window without knowing its layout.
//! The names are those of egui's accessibility tree.

use anyhow::Result;
use egui::accesskit::{Node, NodeId, TreeUpdate};
use serde_json::{Value, json};
use std::collections::HashMap;
use tandem_output::{Guard, Output};

const ENV_VAR: &str = "TANDEM_CONTROLS";

pub struct ControlList {
    output: Output,
    controls: Vec<Value>,
    /// The number of clicks and key presses so far, by which a test knows that its own has arrived.
    pub input_count: usize,
    written: Value,
}

/// Appends a node and its descendants. Each has the name of the nearest ancestor that has one as its `group`.
fn list(nodes: &HashMap<NodeId, Node>, id: NodeId, group: &str, scale: f64, controls: &mut Vec<Value>) {
    let Some(node) = nodes.get(&id) else { return };
    let name = node.label().or(node.placeholder()).unwrap_or_default();
    if let Some(bounds) = node.bounds() {
        controls.push(json!({
            "name": name,
            "group": group,
            "role": format!("{:?}", node.role()),
            "value": node.value(),
            "enabled": !node.is_disabled(),
            "box": ([bounds.x0, bounds.y0, bounds.x1, bounds.y1].map(|points| points * scale)),
        }));
    }
    for &child in node.children() {
        list(nodes, child, if name.is_empty() { group } else { name }, scale, controls);
    }
}

impl ControlList {
    /// `None` unless the environment names a file.
    pub fn from_env() -> Result<Option<Self>> {
        let Some(path) = std::env::var_os(ENV_VAR) else { return Ok(None) };
        let output = Guard::default().claim(path.as_ref(), ENV_VAR)?;
        Ok(Some(Self { output, controls: Vec::new(), input_count: 0, written: Value::Null }))
    }

    pub fn set_tree(&mut self, update: TreeUpdate, scale: f32) {
        self.controls.clear();
        if let Some(tree) = update.tree {
            list(&update.nodes.into_iter().collect(), tree.root, "", scale.into(), &mut self.controls);
        }
    }

    /// `is_busy` says that the controls have yet to catch up with the input.
    pub fn write(&mut self, is_busy: bool) -> Result<()> {
        let state = json!({"busy": is_busy, "inputs": self.input_count, "controls": self.controls});
        if state != self.written {
            self.output.write(state.to_string().as_bytes())?;
            self.written = state;
        }
        Ok(())
    }
}
