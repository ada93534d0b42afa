//! Viewport overlays: a marker for each light, and the selection's bounding box and translation gizmo.

use crate::actions::{Action, Selection};
use crate::app::App;
use crate::projection::Projection;
use crate::viewer::Viewer;
use egui::{Color32, Painter, Pos2, Rect, Sense, Stroke, Ui, Vec2};
use nalgebra::Vector3;
use tandem_formats::document::{self, DocPath};
use tandem_formats::outline;

type Point = Vector3<f64>;

/// Sizes are in points.
const ARROW_LENGTH: f32 = 70.0;
const HANDLE_RADIUS: f32 = 9.0;
const AXIS_COLORS: [Color32; 3] =
    [Color32::from_rgb(240, 70, 70), Color32::from_rgb(110, 220, 70), Color32::from_rgb(80, 140, 255)];
const MARKER_COLOR: Color32 = Color32::from_rgb(255, 200, 60);
const MAX_LIGHT_MARKERS: usize = 64;

struct Overlay {
    projection: Projection,
    viewport: Rect,
    painter: Painter,
}

impl Overlay {
    /// Returns a world point's screen position and depth, or `None` if it is behind the camera or far off screen.
    fn project(&self, point: Point) -> Option<(Pos2, f32)> {
        let (in_image, depth) = self.projection.project(point);
        let screen_position = self.viewport.lerp_inside(Vec2::from(in_image));
        (depth > 0.0 && screen_position.to_vec2().length() < 2e4).then_some((screen_position, depth))
    }

    fn line(&self, ends: [Point; 2], stroke: impl Into<Stroke>) {
        if let [Some((from, _)), Some((to, _))] = ends.map(|end| self.project(end)) {
            self.painter.line_segment([from, to], stroke);
        }
    }
}

/// Draws the overlays, and turns clicks and drags on them into actions.
pub fn show(ui: &mut Ui, viewport: Rect, viewer: &Viewer, app: &App, actions: &mut Vec<Action>) {
    let world = &viewer.frame_controller.world;
    let projection = Projection::new(viewer.frame_controller.last_request().1, world.origin());
    let overlay = Overlay { projection, viewport, painter: ui.painter_at(viewport) };
    let add_handle = |point: Pos2, name: (&str, usize), sense| {
        ui.interact(
            Rect::from_center_size(point, Vec2::splat(2.0 * HANDLE_RADIUS)).intersect(viewport),
            ui.id().with(name),
            sense,
        )
    };
    for light in 0..world.outline.lights.len().min(MAX_LIGHT_MARKERS) as u32 {
        let Some((point, _)) = world.light_position(light).and_then(|position| overlay.project(position)) else {
            continue;
        };
        overlay.painter.circle(point, 4.0, MARKER_COLOR, (1.0, Color32::BLACK));
        if add_handle(point, ("light", light as usize), Sense::CLICK).clicked() {
            actions.push(Action::Select(Some(Selection::Light(light))));
        }
    }
    let Some((anchor, path, parent_node)) =
        app.selection.and_then(|selection| draw_selection(&overlay, viewer, selection))
    else {
        return;
    };
    let item = app.editor.document.text().get(&path);
    if item.is_some_and(|item| item.is_keyed("position")) {
        return;
    }
    let Some((centre, depth)) = overlay.project(anchor) else { return };

    let world_per_point = f64::from(overlay.projection.height_at(depth) / viewport.height());
    let mut translation = Point::zeros();
    for (axis, color) in AXIS_COLORS.into_iter().enumerate() {
        let arrow = Point::ith(axis, f64::from(ARROW_LENGTH) * world_per_point);
        // An arrow that points at the viewer cannot be dragged along, so skip it.
        let Some((tip, _)) =
            overlay.project(anchor + arrow).filter(|(tip, _)| tip.distance(centre) > 1.5 * HANDLE_RADIUS)
        else {
            continue;
        };
        let handle = add_handle(tip, ("axis", axis), Sense::DRAG);
        let screen_arrow = tip - centre;
        let head = screen_arrow.normalized() * HANDLE_RADIUS;
        let color = if handle.hovered() || handle.dragged() { Color32::WHITE } else { color };
        overlay.painter.line_segment([centre, tip], (2.0, color));
        overlay.painter.add(egui::Shape::convex_polygon(
            vec![tip + head, tip - 0.6 * (head + head.rot90()), tip - 0.6 * (head - head.rot90())],
            color,
            Stroke::NONE,
        ));
        translation += arrow * f64::from(handle.drag_delta().dot(screen_arrow) / screen_arrow.length_sq());
    }
    let handle = add_handle(centre, ("axis", 3), Sense::DRAG);
    overlay.painter.circle_stroke(
        centre,
        6.0,
        (2.0, if handle.hovered() || handle.dragged() { Color32::WHITE } else { MARKER_COLOR }),
    );
    translation += overlay.projection.along_image(handle.drag_delta().x, handle.drag_delta().y) * world_per_point;
    if translation != Point::zeros()
        && let Some(from_world) = world.to_world(parent_node).try_inverse()
    {
        let position = item.and_then(|item| item.field("position")?.numbers());
        let new_position = position.filter(|numbers| numbers.len() == 3).map_or(Point::zeros(), Point::from_vec)
            + from_world.linear * translation;
        actions.push(Action::Set(path.field("position"), document::format_numbers(new_position.as_slice())));
    }
}

/// Draws the selection's bounding box. Returns the gizmo's origin, the selection's path in the text, and the node that
/// its position is relative to.
fn draw_selection(overlay: &Overlay, viewer: &Viewer, selection: Selection) -> Option<(Point, DocPath, Option<u32>)> {
    let world = &viewer.frame_controller.world;
    match selection {
        Selection::Light(light) => {
            let item = world.outline.lights[light as usize];
            let parent_node = if item.is_from_model() { world.parent_of(item.node?) } else { item.node };
            Some((world.light_position(light)?, outline::doc_path_of_light(world, light), parent_node))
        }
        Selection::Node(node, _) => {
            let bounds = viewer.frame_controller.bounds_of(node);
            let mut anchor = world.to_world(Some(node)).position;
            if !bounds.is_empty() {
                let corner =
                    |bits: usize| Point::from_fn(|axis, _| [bounds.min, bounds.max][bits >> axis & 1][axis].into());
                let edges =
                    (0..8).flat_map(|from| [1, 2, 4].map(|step| [from, from | step])).filter(|[from, to]| from != to);
                for ends in edges {
                    overlay.line(ends.map(corner), (1.0, MARKER_COLOR));
                }
                anchor = Vector3::from(bounds.centre()).cast();
            }
            Some((anchor, outline::doc_path_of_node(world, node), world.parent_of(node)))
        }
    }
}
