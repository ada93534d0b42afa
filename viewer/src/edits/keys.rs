//! Adds, changes and removes the keyframes of nodes and of the camera.

use super::transform::TRS_FIELDS;
use super::{BROKEN_TEXT, Editing};
use crate::selection::Item;
use anyhow::{Context, Result, ensure};
use tandem_formats::document::{DocPath, Element, SceneText, format_numbers, format_rounded};
use tandem_formats::edits::set_camera;
use tandem_world::View;

/// Keys that are closer than this, in seconds, are at the same time.
const TIME_TOLERANCE: f64 = 1e-3;

fn keys_of(owner: &DocPath) -> DocPath {
    owner.field("animation").field("keys")
}

/// The times of the keys of a node or a camera, in order.
pub fn key_times<'a>(text: &'a SceneText, owner: &DocPath) -> impl Iterator<Item = f64> + use<'a> {
    let time_of = |key: Element| key.field("time")?.numbers()?.first().copied();
    text.get(&keys_of(owner)).into_iter().flat_map(Element::members).map(move |key| time_of(key).unwrap_or(0.0))
}

impl Editing<'_> {
    pub(super) fn current_key(&self, owner: &DocPath) -> Option<DocPath> {
        let index = key_times(self.text, owner).position(|time| (time - self.time).abs() < TIME_TOLERANCE)?;
        Some(keys_of(owner).item(index))
    }

    /// Sets a field of the key at the current time, which is added if there is none.
    pub fn set_in_key(&mut self, owner: &DocPath, field: &'static str, value: &str) -> Result<()> {
        if let Some(key) = self.current_key(owner) {
            return self.set(&key.field(field), value);
        }
        if self.get(&owner.field("animation")).is_none() {
            self.set(&owner.field("animation"), "(curve: Smooth, keys: [])")?;
        }
        let index = key_times(self.text, owner).take_while(|&time| time < self.time).count();
        let key = format!("(time: {}, {field}: {value})", format_rounded(&[self.time], 1.0));
        self.text.insert(&keys_of(owner), index, &key).context(BROKEN_TEXT)
    }

    /// Sets a field, or its key at the current time if it has keys.
    pub fn set_or_key(&mut self, owner: &DocPath, field: &'static str, value: &str) -> Result<()> {
        if self.get(owner).is_some_and(|owner| owner.is_keyed(field)) {
            self.set_in_key(owner, field, value)
        } else {
            self.set(&owner.field(field), value)
        }
    }

    pub fn key_nodes(&mut self, items: &[Item]) -> Result<()> {
        ensure!(!items.is_empty(), "select something to key");
        for &item in items {
            let node = item.node().filter(|_| item.owner(self.world).is_none());
            let node = node.context("only a whole object takes keys; group a light, and key the group")?;
            for (field, value) in TRS_FIELDS.into_iter().zip(self.trs_of(node)) {
                self.set_in_key(&item.path(self.world), field, &format_numbers(value.as_slice()))?;
            }
        }
        Ok(())
    }

    pub fn key_camera(&mut self, view: &View) -> Result<()> {
        let camera = DocPath::of("camera");
        if self.get(&camera.field("animation")).is_none() {
            set_camera(self.text, view).context(BROKEN_TEXT)?;
            // The focus then follows the keys' `look_at`.
            self.remove(&camera.field("focus_distance"))?;
        }
        let look_at = view.position + view.focus_distance * view.forward;
        for (field, point) in [("position", view.position), ("look_at", look_at)] {
            self.set_in_key(&camera, field, &format_rounded(point.as_slice(), view.focus_distance))?;
        }
        self.set_in_key(&camera, "fov", &format_numbers(&[view.fov]))
    }

    /// Removes the keys that these nodes or cameras have at the current time.
    pub fn remove_keys(&mut self, owners: &[DocPath]) -> Result<()> {
        let keys = Vec::from_iter(owners.iter().filter_map(|owner| Some((owner, self.current_key(owner)?))));
        ensure!(!keys.is_empty(), "there is no key at this time");
        for (owner, key) in keys {
            if key_times(self.text, owner).count() > 1 {
                self.remove(&key)?;
                continue;
            }
            // Without its last key, it stays where that had it.
            for field in ["position", "rotation", "scale", "look_at"] {
                let is_valid =
                    |value: &Element| field != "scale" || value.vector().is_some_and(|scale| scale.product() != 0.0);
                if let Some(value) = self.get(&key.field(field)).filter(is_valid).map(|value| value.text().to_string())
                {
                    self.set(&owner.field(field), &value)?;
                }
            }
            self.remove(&owner.field("animation"))?;
        }
        Ok(())
    }
}
