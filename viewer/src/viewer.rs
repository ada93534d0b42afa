//! A loaded world, with its camera and its render session.

use crate::camera_controller::{CameraController, Views};
use crate::frame_controller::FrameController;
use crate::picking::Picker;
use crate::selection::Item;
use nalgebra::Vector3;
use tandem_bvh::Aabb;
use tandem_renderer::InteractiveSession;
use tandem_world::View;

pub struct Viewer {
    pub frame_controller: FrameController,
    pub camera_controller: CameraController,
    pub session: InteractiveSession,
    pub device_names: Vec<String>,
}

impl Viewer {
    /// Edits or replaces the world through `change`, which returns whether it has, and carries the view over.
    pub fn change_world(&mut self, change: impl FnOnce(&mut FrameController) -> bool) -> bool {
        let before = Views { shown: self.view(), scene: self.frame_controller.scene_view() };
        let has_changed = change(&mut self.frame_controller);
        if has_changed {
            let scene_view = self.frame_controller.scene_view();
            self.camera_controller.on_world_changed(&self.frame_controller.world, before, scene_view);
        }
        has_changed
    }

    pub fn view(&self) -> View {
        self.camera_controller.view(&self.frame_controller.world).unwrap_or(self.frame_controller.scene_view())
    }

    pub fn picker(&self) -> Picker<'_> {
        Picker::new(&self.frame_controller)
    }

    /// The bounds of the items. A light, or a node with no finite shape, counts as its position.
    pub fn bounds_of(&self, items: &[Item]) -> Aabb {
        let world = &self.frame_controller.world;
        let at = |position: Vector3<f64>| Aabb::from_points([position.cast::<f32>().into()]);
        let bounds_of = |&item: &Item| match item {
            Item::Light(light) => world.light_position(light).map_or(Aabb::EMPTY, at),
            Item::Node(node) => {
                let bounds = self.frame_controller.bounds_of(node);
                if bounds.is_empty() { at(world.to_world(Some(node)).position) } else { bounds }
            }
        };
        items.iter().map(bounds_of).fold(Aabb::EMPTY, Aabb::union)
    }

    /// Returns the distance to the nearest surface below or ahead, if the scene has fractal terrain. Terrain has detail
    /// at every scale, so no fixed camera speed suits it.
    pub fn clearance(&self) -> Option<f64> {
        if !self.frame_controller.world.has_terrain() {
            return None;
        }
        let picker = self.picker();
        let view = self.view();
        let surfaces = [-view.up, view.forward].map(|direction| picker.along(view.position, direction));
        surfaces.into_iter().flatten().map(|surface| surface.distance).reduce(f64::min)
    }
}
