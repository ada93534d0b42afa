//! A loaded world, with its camera and its render session.

use crate::camera_controller::{CameraController, Views};
use crate::frame_controller::FrameController;
use crate::outline_rows::OutlineRow;
use egui::Pos2;
use nalgebra::Vector3;
use tandem_bvh::{Hit, Ray};
use tandem_kernels::surface::material_at;
use tandem_renderer::{InstructionSet, InteractiveSession};
use tandem_tiles::HostScene;
use tandem_world::View;

pub struct Viewer {
    pub frame_controller: FrameController,
    pub camera_controller: CameraController,
    pub session: InteractiveSession,
    pub device_names: Vec<String>,
    pub outline_rows: Vec<OutlineRow>,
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

    /// Returns the hit, its world position and its material at a point of the viewport, with coordinates from 0 to 1.
    pub fn pick(&self, point: Pos2) -> Option<(Hit, Vector3<f64>, u32)> {
        let frame = self.frame_controller.last_request().1;
        self.cast(frame.ray_through([point.x * frame.width as f32, point.y * frame.height as f32]))
    }

    /// Like `pick`, but along a ray in the snapshot's space. The hit's `instance` is replaced by the node that owns
    /// it.
    fn cast(&self, ray: Ray) -> Option<(Hit, Vector3<f64>, u32)> {
        let (snapshot, _) = self.frame_controller.last_request();
        let world = &self.frame_controller.world;
        let scene = HostScene::new(snapshot);
        let hit = InstructionSet::detect().first_hit(&scene, ray)?;
        let position = (Vector3::from(ray.origin) + Vector3::from(ray.direction) * hit.t).cast() + world.origin();
        Some((Hit { instance: world.owner_of(hit.instance), ..hit }, position, material_at(scene.scene(), &hit)))
    }

    /// Returns the distance to the nearest surface below or ahead, if the scene has fractal terrain. Terrain has detail
    /// at every scale, so no fixed camera speed suits it.
    pub fn clearance(&self) -> Option<f64> {
        if !self.frame_controller.world.has_terrain() {
            return None;
        }
        let origin = self.frame_controller.last_request().1.camera.position.into();
        let directions = [-self.view().up, self.view().forward];
        directions
            .into_iter()
            .filter_map(|direction| {
                Some(f64::from(self.cast(Ray { origin, direction: direction.cast().into(), t_max: f32::MAX })?.0.t))
            })
            .reduce(f64::min)
    }
}
