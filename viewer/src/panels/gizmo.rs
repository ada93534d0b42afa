//! The handles that move, turn and scale the selection.

use super::overlay::{HANDLE_RADIUS, MARKER_COLOR, Overlay};
use crate::actions::{Action, ValueEdit};
use crate::edits::{Delta, round_length};
use crate::selection::{Item, Selection};
use crate::ui_state::{Gizmo, UiState};
use crate::viewer::Viewer;
use egui::{Color32, Pos2, Rect, Response, Sense, Shape, Stroke, Ui, Vec2};
use nalgebra::{Matrix3, Rotation3, Unit, Vector3};
use std::f64::consts::TAU;

type Vector = Vector3<f64>;

/// Of an arrow or a ring, in points.
const SIZE: f32 = 70.0;
const RING_SEGMENTS: u32 = 64;
const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];
const AXIS_COLORS: [Color32; 3] =
    [Color32::from_rgb(240, 70, 70), Color32::from_rgb(110, 220, 70), Color32::from_rgb(80, 140, 255)];
const SNAP_DEGREES: f64 = 15.0;
const SNAP_SCALE: f64 = 0.1;
const MIN_SCALE: f64 = 0.01;
/// The drag that doubles the size, in points.
const POINTS_PER_DOUBLING: f32 = 100.0;

/// How a handle turns the pointer's motion into a [`Delta`]. It is fixed when the drag starts.
#[derive(Clone, Copy)]
enum Grip {
    /// The same vector in the world and on the screen.
    MoveAlong(Vector, Vec2),
    /// The world vectors of one point across and down.
    MoveInView([Vector; 2]),
    /// The axis, and how far the gripped point moves on the screen for a radian.
    Turn(Unit<Vector>, Vec2),
    ScaleAlong(usize, Vec2),
    ScaleEvenly,
}

/// The steps that a drag snaps to.
#[derive(Clone, Copy)]
struct Snap {
    is_on: bool,
    length: f64,
}

impl Snap {
    fn round(self, value: f64, step: f64) -> f64 {
        if self.is_on { (value / step).round() * step } else { value }
    }
}

impl Grip {
    fn delta(self, drag: Vec2, snap: Snap) -> Delta {
        let along = |on_screen: Vec2| f64::from(drag.dot(on_screen) / on_screen.length_sq());
        let moved = |offset: Vector| Delta::Move(offset.map(|length| snap.round(length, snap.length)));
        let factor = |factor: f64| snap.round(factor, SNAP_SCALE).max(if snap.is_on { SNAP_SCALE } else { MIN_SCALE });
        match self {
            Self::MoveAlong(in_world, on_screen) => moved(in_world * along(on_screen)),
            Self::MoveInView([across, down]) => moved(across * f64::from(drag.x) + down * f64::from(drag.y)),
            Self::Turn(axis, tangent) => Delta::Turn(axis, snap.round(along(tangent).to_degrees(), SNAP_DEGREES)),
            Self::ScaleAlong(axis, on_screen) => {
                Delta::Scale(Vector::from_fn(|row, _| if row == axis { factor(1.0 + along(on_screen)) } else { 1.0 }))
            }
            Self::ScaleEvenly => {
                Delta::Scale(Vector::repeat(factor(f64::from((drag.x - drag.y) / POINTS_PER_DOUBLING).exp2())))
            }
        }
    }
}

struct Handles<'a> {
    ui: &'a Ui,
    overlay: &'a Overlay,
    anchor: Vector,
    centre: Pos2,
    /// At the anchor's depth.
    world_per_point: f64,
    /// Each handle that has been drawn.
    grips: Vec<(Response, Grip)>,
}

impl Handles<'_> {
    /// Returns the colour to draw it in.
    fn add(&mut self, point: Pos2, name: &str, grip: Grip, color: Color32) -> Color32 {
        let response = self.overlay.handle(self.ui, point, name, Sense::DRAG);
        let is_active = response.hovered() || response.dragged();
        self.grips.push((response, grip));
        if is_active { Color32::WHITE } else { color }
    }

    fn world_size(&self) -> f64 {
        f64::from(SIZE) * self.world_per_point
    }

    /// The end of an arrow on the screen. One that points at the viewer cannot be dragged along, and has none.
    fn tip_of(&self, arrow: Vector) -> Option<Pos2> {
        let (tip, _) = self.overlay.project(self.anchor + arrow)?;
        (tip.distance(self.centre) > 1.5 * HANDLE_RADIUS).then_some(tip)
    }

    fn show_move(&mut self) {
        let painter = &self.overlay.painter;
        for axis in 0..3 {
            let arrow = Vector::ith(axis, self.world_size());
            let Some(tip) = self.tip_of(arrow) else { continue };
            let grip = Grip::MoveAlong(arrow, tip - self.centre);
            let color = self.add(tip, &format!("move {}", AXIS_NAMES[axis]), grip, AXIS_COLORS[axis]);
            let head = (tip - self.centre).normalized() * HANDLE_RADIUS;
            let corners = vec![tip + head, tip - 0.6 * (head + head.rot90()), tip - 0.6 * (head - head.rot90())];
            painter.line_segment([self.centre, tip], (2.0, color));
            painter.add(Shape::convex_polygon(corners, color, Stroke::NONE));
        }
        let in_view =
            [[1.0, 0.0], [0.0, 1.0]].map(|[x, y]| self.overlay.projection.along_image(x, y) * self.world_per_point);
        let color = self.add(self.centre, "move freely", Grip::MoveInView(in_view), MARKER_COLOR);
        painter.circle_stroke(self.centre, 6.0, (2.0, color));
    }

    /// A ring is gripped where the pointer is, or else at a knob on its near side.
    fn show_turn(&mut self) {
        let pointer = self.ui.input(|input| input.pointer.press_origin().or(input.pointer.hover_pos()));
        for index in 0..3 {
            let axis = Unit::new_unchecked(Vector::ith(index, 1.0));
            let first = Vector::ith((index + 1) % 3, self.world_size());
            let point_at = |segment: u32| {
                let angle = TAU * f64::from(segment) / f64::from(RING_SEGMENTS);
                self.overlay.project(self.anchor + Rotation3::from_axis_angle(&axis, angle) * first)
            };
            let Some(ring) = (0..=RING_SEGMENTS).map(point_at).collect::<Option<Vec<_>>>() else { continue };
            let nearest_by = |measure: &dyn Fn((Pos2, f32)) -> f32| {
                (0..RING_SEGMENTS as usize).min_by(|&a, &b| measure(ring[a]).total_cmp(&measure(ring[b]))).unwrap_or(0)
            };
            // The knobs are a little apart, since two rings may cross at their nearest points.
            let knob = (nearest_by(&|(_, depth)| depth) + 3) % RING_SEGMENTS as usize;
            let hovered = pointer.map(|pointer| (nearest_by(&|(point, _)| point.distance(pointer)), pointer));
            let hovered = hovered.filter(|&(segment, pointer)| ring[segment].0.distance(pointer) < 0.6 * HANDLE_RADIUS);
            let gripped = hovered.map_or(knob, |(segment, _)| segment);

            let tangent = (ring[gripped + 1].0 - ring[gripped].0).normalized() * SIZE;
            let tangent = if tangent == Vec2::ZERO { Vec2::X * SIZE } else { tangent };
            let name = format!("turn {}", AXIS_NAMES[index]);
            let color = self.add(ring[gripped].0, &name, Grip::Turn(axis, tangent), AXIS_COLORS[index]);
            self.overlay.painter.line(ring.iter().map(|&(point, _)| point).collect(), (2.0, color));
            self.overlay.painter.circle_filled(ring[knob].0, 4.5, color);
        }
    }

    /// Without a node's own `axes`, only an even scale avoids shearing.
    fn show_scale(&mut self, axes: Option<Matrix3<f64>>) {
        let painter = &self.overlay.painter;
        let square = |point: Pos2| Rect::from_center_size(point, Vec2::splat(HANDLE_RADIUS));
        for axis in 0..3 {
            let direction = axes.and_then(|axes| axes.column(axis).try_normalize(0.0));
            let Some(tip) = direction.and_then(|direction| self.tip_of(direction * self.world_size())) else {
                continue;
            };
            let grip = Grip::ScaleAlong(axis, tip - self.centre);
            let color = self.add(tip, &format!("scale {}", AXIS_NAMES[axis]), grip, AXIS_COLORS[axis]);
            painter.line_segment([self.centre, tip], (2.0, color));
            painter.rect_filled(square(tip), 0.0, color);
        }
        let color = self.add(self.centre, "scale evenly", Grip::ScaleEvenly, MARKER_COLOR);
        painter.rect_filled(square(self.centre).expand(2.0), 0.0, color);
    }
}

/// Draws the gizmo at the selection's centre, and turns a drag of it into an action.
pub fn show(
    ui: &Ui,
    overlay: &Overlay,
    viewer: &Viewer,
    selection: &Selection,
    ui_state: &UiState,
    actions: &mut Vec<Action>,
) {
    let bounds = viewer.bounds_of(selection.items());
    if bounds.is_empty() {
        return;
    }
    let anchor = Vector3::from(bounds.centre()).cast();
    let Some((centre, depth)) = overlay.project(anchor) else { return };
    let world_per_point = f64::from(overlay.projection.height_at(depth) / overlay.viewport.height());
    let mut handles = Handles { ui, overlay, anchor, centre, world_per_point, grips: Vec::new() };
    match (ui_state.gizmo, selection.items()) {
        (Gizmo::Move, _) => handles.show_move(),
        (Gizmo::Turn, _) => handles.show_turn(),
        (Gizmo::Scale, &[Item::Node(node)]) => {
            handles.show_scale(Some(viewer.frame_controller.world.to_world(Some(node)).linear))
        }
        (Gizmo::Scale, _) => handles.show_scale(None),
    }

    for (response, grip) in &handles.grips {
        if response.drag_started() {
            let step = round_length(0.25 * handles.world_size());
            ui.data_mut(|data| data.insert_temp(response.id, (*grip, step)));
        }
        if response.drag_delta() != Vec2::ZERO
            && let Some(drag) = response.total_drag_delta()
            && let Some((grip, length)) = ui.data(|data| data.get_temp::<(Grip, f64)>(response.id))
        {
            let is_on = ui_state.is_snapping != ui.input(|input| input.modifiers.ctrl);
            actions.push(ValueEdit::Transform(grip.delta(drag, Snap { is_on, length })).into());
        }
    }
}
