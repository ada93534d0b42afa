//! What is drawn into the scene: a mark for each light, and the selection's box and the arrows that move it.

use crate::window::actions::{Action, Selection};
use crate::window::app::{App, Viewer};
use egui::{Color32, Painter, Pos2, Rect, Sense, Stroke, Ui, Vec2};
use nalgebra::Vector3;
use tandem_kernels::frame::Frame;
use tandem_kernels::light::Source;
use tandem_world::World;
use tandem_world::document::{self, Place};

type Point = Vector3<f64>;

/// In points.
const ARM: f32 = 70.0;
const GRIP: f32 = 9.0;
const AXES: [Color32; 3] =
    [Color32::from_rgb(240, 70, 70), Color32::from_rgb(110, 220, 70), Color32::from_rgb(80, 140, 255)];
const MARK: Color32 = Color32::from_rgb(255, 200, 60);
const MOST_MARKS: usize = 64;

struct Sheet {
    frame: Frame,
    area: Rect,
    painter: Painter,
}

impl Sheet {
    /// With its depth; `None` behind the camera.
    fn locate(&self, point: Point) -> Option<(Pos2, f32)> {
        let ([x, y], depth) = self.frame.project(point.cast() - self.frame.camera.position);
        let place = self.area.lerp_inside(Vec2::new(x / self.frame.width as f32, y / self.frame.height as f32));
        (depth > 0.0 && place.to_vec2().length() < 2e4).then_some((place, depth))
    }

    fn line(&self, ends: [Point; 2], stroke: impl Into<Stroke>) {
        if let [Some((from, _)), Some((to, _))] = ends.map(|end| self.locate(end)) {
            self.painter.line_segment([from, to], stroke);
        }
    }
}

fn position_of(world: &World, light: u32) -> Option<Point> {
    match world.light_source(light)?.1? {
        Source::Point(point) => Some(point.position.cast()),
        Source::Spot(spot) => Some(spot.point.position.cast()),
        _ => None,
    }
}

/// `area` is the picture's.
pub fn show(ui: &mut Ui, area: Rect, viewer: &Viewer, app: &App, actions: &mut Vec<Action>) {
    let (world, mut frame) = (&viewer.director.world, viewer.director.subject().1);
    frame.camera.position += world.origin().cast();
    let sheet = Sheet { frame, area, painter: ui.painter_at(area) };
    let grip = |at: Pos2, name: (&str, usize), sense| {
        ui.interact(Rect::from_center_size(at, Vec2::splat(2.0 * GRIP)).intersect(area), ui.id().with(name), sense)
    };
    for light in 0..world.outline.lights.len().min(MOST_MARKS) as u32 {
        let Some((at, _)) = position_of(world, light).and_then(|position| sheet.locate(position)) else { continue };
        sheet.painter.circle(at, 4.0, MARK, (1.0, Color32::BLACK));
        actions.extend(
            grip(at, ("light", light as usize), Sense::CLICK)
                .clicked()
                .then_some(Action::Select(Some(Selection::Light(light)))),
        );
    }
    let Some((anchor, place, space)) = app.selection.and_then(|selection| outline(&sheet, world, selection)) else {
        return;
    };
    let written = document::get(app.editor.document.text(), &place).unwrap_or_default();
    let Some((centre, depth)) = sheet.locate(anchor).filter(|_| !document::is_keyed(written, "position")) else {
        return;
    };
    let (camera, per_point) =
        (sheet.frame.camera, f64::from(2.0 * sheet.frame.camera.half_height * depth / area.height()));
    let mut step = Point::zeros();
    for (axis, color) in AXES.into_iter().enumerate() {
        let arm = Point::ith(axis, f64::from(ARM) * per_point);
        // One that points at the viewer cannot be dragged along.
        let Some((tip, _)) = sheet.locate(anchor + arm).filter(|(tip, _)| tip.distance(centre) > 1.5 * GRIP) else {
            continue;
        };
        let (handle, along) = (grip(tip, ("axis", axis), Sense::DRAG), tip - centre);
        let (ahead, color) =
            (along.normalized() * GRIP, if handle.hovered() || handle.dragged() { Color32::WHITE } else { color });
        sheet.painter.line_segment([centre, tip], (2.0, color));
        sheet.painter.add(egui::Shape::convex_polygon(
            vec![tip + ahead, tip - 0.6 * (ahead + ahead.rot90()), tip - 0.6 * (ahead - ahead.rot90())],
            color,
            Stroke::NONE,
        ));
        step += arm * f64::from(handle.drag_delta().dot(along) / along.length_sq());
    }
    let handle = grip(centre, ("axis", 3), Sense::DRAG);
    sheet.painter.circle_stroke(
        centre,
        6.0,
        (2.0, if handle.hovered() || handle.dragged() { Color32::WHITE } else { MARK }),
    );
    step += (camera.axes.0[0] * handle.drag_delta().x - camera.axes.0[1] * handle.drag_delta().y).cast() * per_point;
    if let Some(from_world) = world.to_world(space).undone().filter(|_| step != Point::zeros()) {
        let position = document::get(written, &Place::of("position")).and_then(document::read_numbers);
        let moved =
            position.filter(|it| it.len() == 3).map_or(Point::zeros(), Point::from_vec) + from_world.linear * step;
        actions.push(Action::Set(place.field("position"), document::numbers(moved.as_slice())));
    }
}

/// Draws its box. Gives where its arrows start, its place in the text, and the node in whose space its position is.
fn outline(sheet: &Sheet, world: &World, selection: Selection) -> Option<(Point, Place, Option<u32>)> {
    match selection {
        Selection::Light(light) => {
            let item = world.outline.lights[light as usize];
            let space = if item.is_a_models() { world.parent_of(item.node?) } else { item.node };
            Some((position_of(world, light)?, world.place_of_light(light), space))
        }
        Selection::Node(node, _) => {
            let (bounds, mut anchor) = (world.bounds_of(Some(node)), world.to_world(Some(node)).position);
            if !bounds.is_empty() {
                let corner =
                    |bits: usize| Point::from_fn(|axis, _| [bounds.min, bounds.max][bits >> axis & 1][axis].into());
                let edges =
                    (0..8).flat_map(|from| [1, 2, 4].map(|step| [from, from | step])).filter(|[from, to]| from != to);
                edges.for_each(|ends| sheet.line(ends.map(corner), (1.0, MARK)));
                anchor = Vector3::from(bounds.centre()).cast();
            }
            Some((anchor, world.place_of_node(node), world.parent_of(node)))
        }
    }
}
