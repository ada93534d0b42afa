//! Draws over the image in world space: a marker for each light, and the selection's bounds.

use super::widgets::set_name;
use crate::actions::{Action, SelectMode};
use crate::projection::Projection;
use crate::selection::{Item, Selection};
use crate::viewer::Viewer;
use egui::{Color32, Id, Painter, Pos2, Rect, Response, Sense, Stroke, Ui, Vec2};
use nalgebra::Vector3;

type Point = Vector3<f64>;

/// In points.
pub const HANDLE_RADIUS: f32 = 9.0;
pub const MARKER_COLOR: Color32 = Color32::from_rgb(255, 200, 60);
const MAX_LIGHT_MARKERS: usize = 64;

#[derive(Clone)]
pub struct Overlay {
    pub projection: Projection,
    pub viewport: Rect,
    pub painter: Painter,
}

impl Overlay {
    pub fn new(ui: &Ui, viewport: Rect, viewer: &Viewer) -> Self {
        let controller = &viewer.frame_controller;
        let projection = Projection::new(controller.last_request().1, controller.world.origin());
        Self { projection, viewport, painter: ui.painter_at(viewport) }
    }

    /// Returns a world point's screen position and depth, or `None` if it is behind the camera or far off screen.
    pub fn project(&self, point: Point) -> Option<(Pos2, f32)> {
        let (in_image, depth) = self.projection.project(point);
        let screen_position = self.viewport.lerp_inside(Vec2::from(in_image));
        (depth > 0.0 && screen_position.to_vec2().length() < 2e4).then_some((screen_position, depth))
    }

    fn line(&self, ends: [Point; 2], stroke: impl Into<Stroke>) {
        if let [Some((from, _)), Some((to, _))] = ends.map(|end| self.project(end)) {
            self.painter.line_segment([from, to], stroke);
        }
    }

    /// A small area around a point that takes clicks or drags. `name` must be unique.
    pub fn handle(&self, ui: &Ui, point: Pos2, name: &str, sense: Sense) -> Response {
        let area = Rect::from_center_size(point, Vec2::splat(2.0 * HANDLE_RADIUS)).intersect(self.viewport);
        let response = ui.interact(area, Id::new(("handle", name)), sense);
        set_name(&response, name);
        response
    }

    pub fn show_lights(&self, ui: &Ui, viewer: &Viewer, selection: &Selection, actions: &mut Vec<Action>) {
        let world = &viewer.frame_controller.world;
        for light in 0..world.outline.lights.len().min(MAX_LIGHT_MARKERS) as u32 {
            let Some(position) = world.light_position(light) else { continue };
            let item = Item::Light(light);
            if selection.contains(item)
                && let Some(direction) = world.scene_lights[light].desc.direction()
            {
                let direction = world.to_world(item.parent(world)).linear * direction;
                self.line([position, position + direction], (1.0, MARKER_COLOR));
            }
            let Some((point, _)) = self.project(position) else { continue };
            self.painter.circle(point, 4.0, MARKER_COLOR, (1.0, Color32::BLACK));
            if self.handle(ui, point, &format!("light {light}"), Sense::CLICK).clicked() {
                let mode =
                    if ui.input(|input| input.modifiers.shift) { SelectMode::Toggle } else { SelectMode::Replace };
                actions.push(Action::Select(item, mode));
            }
        }
    }

    pub fn outline_selection(&self, viewer: &Viewer, selection: &Selection) {
        let nodes = selection.items().iter().filter_map(|item| item.node());
        for bounds in nodes.map(|node| viewer.frame_controller.bounds_of(node)).filter(|bounds| !bounds.is_empty()) {
            let corner =
                |bits: usize| Point::from_fn(|axis, _| [bounds.min, bounds.max][bits >> axis & 1][axis].into());
            let edges =
                (0..8).flat_map(|from| [1, 2, 4].map(|step| [from, from | step])).filter(|[from, to]| from != to);
            for ends in edges {
                self.line(ends.map(corner), (1.0, MARKER_COLOR));
            }
        }
    }
}
