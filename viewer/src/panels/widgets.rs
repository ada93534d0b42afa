//! Editor widgets, chosen by a parameter's type and range.

use egui::ecolor::{gamma_u8_from_linear_f32, linear_f32_from_gamma_u8};
use egui::{ComboBox, DragValue, Response, Slider, SliderClamping, TextEdit, Ui, vec2};
use std::ops::RangeInclusive;
use tandem_world::description::{Param, ParamType, Range};

const LABEL_WIDTH: f32 = 82.0;
const SLIDER_WIDTH: f32 = 90.0;

/// The fields of a node's transform.
pub const POSITION: Param = Param::vector("position", Range::ANY).or(0.0);
pub const ROTATION: Param = Param::vector("rotation", Range::ANY).or(0.0);
pub const SCALE: Param = Param::vector("scale", Range::ANY).or(1.0);

/// A number with a wider range than this is dragged, and has no slider.
const MAX_SLIDER_SPAN: f64 = 360.0;

/// The range of a number's slider, if it has one. For some it is the useful part of the valid range.
fn slider_range(param: &Param) -> Option<RangeInclusive<f64>> {
    let Range { min, max, .. } = param.range;
    Some(match param.name {
        "ior" => 1.0..=3.0,
        "inner" | "outer" => 0.0..=89.0,
        "size" if param.range == Range::HALF_ANGLE => 0.0..=45.0,
        "elevation" => -10.0..=90.0,
        "azimuth" => 0.0..=360.0,
        "rotation" => -180.0..=180.0,
        "haze" | "sun_size" => 0.0..=20.0,
        "fov" => 5.0..=150.0,
        "exposure" => -10.0..=10.0,
        "glow" => 0.0..=0.5,
        "temperature" => 1000.0..=12_000.0,
        "focal_length" => 10.0..=300.0,
        "background_blur" => 0.0..=45.0,
        _ if max - min <= MAX_SLIDER_SPAN && !param.range.is_integer() => min..=max,
        _ => return None,
    })
}

/// How much a component of a vector changes for each point that it is dragged.
fn vector_speed(param: &Param, scene_radius: f64) -> f64 {
    if param.name == POSITION.name {
        10f64.powf((0.003 * scene_radius).log10().round())
    } else if *param == ROTATION {
        0.5
    } else if *param == SCALE {
        0.005
    } else {
        0.01
    }
}

/// A colour that multiplies light has a default above black. Others, such as radiances, may be of any strength.
fn is_reflectance(param: &Param) -> bool {
    param.default.is_some_and(|default| default.scalar() > 0.0)
}

/// Names a control that has no text, in the accessibility tree.
pub fn set_name(response: &Response, name: &str) {
    let [x0, y0, x1, y1] =
        [response.rect.min.x, response.rect.min.y, response.rect.max.x, response.rect.max.y].map(f64::from);
    response.ctx.accesskit_node_builder(response.id, |node| {
        node.set_label(name);
        node.set_bounds(egui::accesskit::Rect { x0, y0, x1, y1 });
    });
}

pub fn row<R>(ui: &mut Ui, name: &str, controls: impl FnOnce(&mut Ui) -> R) -> R {
    let contents = |ui: &mut Ui| {
        let font = egui::TextStyle::Body.resolve(ui.style());
        let color = ui.visuals().text_color();
        let label = ui.painter().layout(name.replace('_', " "), font, color, LABEL_WIDTH);
        let (rect, _) = ui.allocate_exact_size(vec2(LABEL_WIDTH, label.size().y.max(18.0)), egui::Sense::hover());
        ui.painter().galley(rect.left_center() - vec2(0.0, 0.5 * label.size().y), label, color);
        let named_controls = |ui: &mut Ui| {
            ui.accesskit_node_builder(ui.unique_id(), |node| node.set_label(name));
            controls(ui)
        };
        ui.push_id(name, named_controls).inner
    };
    ui.horizontal(contents).inner
}

/// Shows a labelled editor for `value`, which has one number for each component. Returns it if it was changed.
pub fn edit_param(ui: &mut Ui, param: &Param, value: Vec<f64>, scene_radius: f64) -> Option<Vec<f64>> {
    row(ui, param.name, |ui| param_editor(ui, param, value, scene_radius))
}

/// Like [`edit_param`], without the label.
pub fn param_editor(ui: &mut Ui, param: &Param, mut value: Vec<f64>, scene_radius: f64) -> Option<Vec<f64>> {
    let has_changed = match param.param_type {
        ParamType::Color if is_reflectance(param) => color_editor(ui, &mut value) | hex_editor(ui, &mut value),
        ParamType::Color => hdr_color_editor(ui, &mut value, param.range),
        ParamType::Scalar | ParamType::Switch => match slider_range(param) {
            Some(range) => slider(ui, &mut value[0], range),
            None => scalar_editor(ui, &mut value[0], param.range),
        },
        ParamType::Pair | ParamType::Vector => {
            vector_editor(ui, &mut value, param.range, vector_speed(param, scene_radius))
        }
    };
    let is_valid = value.iter().all(|number| number.is_finite()) && !(*param == SCALE && value.contains(&0.0));
    (has_changed && is_valid).then_some(value)
}

/// Formats a number to four significant digits, or to all of its digits before the decimal point.
fn format_number(number: f64) -> String {
    let rounded = if number.abs() < 1000.0 { format!("{number:.3e}") } else { format!("{number:.0}") };
    rounded.parse().unwrap_or(number).to_string()
}

/// Returns a parser that ignores unedited text, so that the value keeps its full precision.
fn number_parser(current: f64) -> impl Fn(&str) -> Option<f64> {
    move |text| if text == format_number(current) { None } else { text.trim().replace(',', ".").parse().ok() }
}

fn slider(ui: &mut Ui, value: &mut f64, range: RangeInclusive<f64>) -> bool {
    ui.spacing_mut().slider_width = SLIDER_WIDTH;
    let parser = number_parser(*value);
    let slider = Slider::new(value, range).clamping(SliderClamping::Edits).max_decimals(3);
    ui.add(slider.custom_formatter(|number, _| format_number(number)).custom_parser(parser)).changed()
}

fn drag_value(value: &mut f64, range: Range, speed: f64) -> DragValue<'_> {
    let parser = number_parser(*value);
    let field = DragValue::new(value).speed(speed).range(range.min..=range.max).clamp_existing_to_range(false);
    field.update_while_editing(false).custom_formatter(|number, _| format_number(number)).custom_parser(parser)
}

fn scalar_editor(ui: &mut Ui, value: &mut f64, range: Range) -> bool {
    if range.is_integer() {
        let has_changed = ui.add(drag_value(value, range, 0.1).max_decimals(0)).changed();
        *value = value.round();
        return has_changed;
    }
    let speed = (0.01 * value.abs()).max(1e-3);
    ui.add(drag_value(value, range, speed)).changed()
}

fn vector_editor(ui: &mut Ui, value: &mut [f64], range: Range, speed: f64) -> bool {
    let mut has_changed = false;
    for component in value {
        has_changed |= ui.add_sized([55.0, 18.0], drag_value(component, range, speed)).changed();
    }
    has_changed
}

/// Edits a colour as a hue and a separate strength.
fn hdr_color_editor(ui: &mut Ui, value: &mut [f64], range: Range) -> bool {
    let mut strength = value.iter().copied().fold(0.0, f64::max);
    for channel in value.iter_mut() {
        *channel = if strength > 0.0 { *channel / strength } else { 1.0 };
    }
    let has_changed = color_editor(ui, value) | scalar_editor(ui, &mut strength, range);
    for channel in value {
        *channel *= strength;
    }
    has_changed
}

fn color_editor(ui: &mut Ui, value: &mut [f64]) -> bool {
    let mut channels = [0, 1, 2].map(|index| value[index] as f32);
    let has_changed = ui.color_edit_button_rgb(&mut channels).changed();
    if has_changed {
        for (value, new) in value.iter_mut().zip(channels) {
            *value = round_channel(new);
        }
    }
    has_changed
}

/// Rounds to four decimals, to keep the scene's text readable.
fn round_channel(channel: f32) -> f64 {
    (f64::from(channel) * 1e4).round() / 1e4
}

/// Edits a colour as an sRGB hex code, as in a paint program.
fn hex_editor(ui: &mut Ui, value: &mut [f64]) -> bool {
    let id = ui.id().with("typed");
    let codes = value.iter().map(|&channel| format!("{:02x}", gamma_u8_from_linear_f32(channel as f32)));
    let mut text = ui.data(|data| data.get_temp(id)).unwrap_or_else(|| String::from_iter(codes));
    let field = ui.add(TextEdit::singleline(&mut text).desired_width(60.0).char_limit(7));
    let digits = text.trim_start_matches('#');
    let typed = if field.changed() && digits.len() == 6 { u32::from_str_radix(digits, 16).ok() } else { None };
    if field.has_focus() {
        ui.data_mut(|data| data.insert_temp(id, text.clone()));
    } else {
        ui.data_mut(|data| data.remove::<String>(id));
    }
    if let Some(code) = typed {
        for (value, byte) in value.iter_mut().zip(code.to_be_bytes().into_iter().skip(1)) {
            *value = round_channel(linear_f32_from_gamma_u8(byte));
        }
    }
    typed.is_some()
}

/// A labelled text field. Returns the text once it has been changed and the field is left.
pub fn text_field(ui: &mut Ui, name: &str, current: &str) -> Option<String> {
    row(ui, name, |ui| {
        let id = ui.id().with("typed");
        let mut text = ui.data(|data| data.get_temp(id)).unwrap_or_else(|| current.to_string());
        let field = ui.add(TextEdit::singleline(&mut text).desired_width(180.0));
        if field.has_focus() {
            ui.data_mut(|data| data.insert_temp(id, text.clone()));
        } else {
            ui.data_mut(|data| data.remove::<String>(id));
        }
        let is_cancelled = ui.input(|input| input.key_pressed(egui::Key::Escape));
        (field.lost_focus() && !is_cancelled && text != current).then_some(text)
    })
}

/// Returns the choice that was clicked, unless it is the current one.
pub fn combo_box<'c>(
    ui: &mut Ui,
    name: &str,
    current: &str,
    choices: impl Iterator<Item = &'c str>,
) -> Option<&'c str> {
    let list = |ui: &mut Ui| {
        let mut chosen = None;
        for choice in choices {
            if ui.selectable_label(choice == current, choice).clicked() {
                chosen = Some(choice);
            }
        }
        chosen
    };
    row(ui, name, |ui| {
        ComboBox::from_id_salt("choice")
            .selected_text(current)
            .width(140.0)
            .truncate()
            .show_ui(ui, list)
            .inner
            .flatten()
    })
    .filter(|&chosen| chosen != current)
}
