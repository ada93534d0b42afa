//! Editor widgets for each kind of value in a scene's text.

use crate::actions::Action;
use egui::ecolor::{gamma_u8_from_linear_f32, linear_f32_from_gamma_u8};
use egui::{ComboBox, DragValue, Slider, SliderClamping, TextEdit, Ui, vec2};
use tandem_formats::document::{self, DocPath};
use tandem_world::limits::MAGNITUDE;

const LABEL_WIDTH: f32 = 82.0;

#[derive(Clone, Copy)]
pub enum FieldKind {
    /// A colour, from 0 to 1 in each channel.
    Color,
    /// A colour with a separate strength.
    HdrColor,
    Bounded(f64, f64),
    /// A number with this lower bound.
    AtLeast(f64),
    /// Three numbers. The value is the drag speed, per point.
    Vector(f64),
    /// Three non-zero numbers.
    Scale,
}

/// A field's name, kind and default value. For a three-component field, the default applies to each component.
pub type Field = (&'static str, FieldKind, f64);

/// Reads values from the scene's text, and turns edits into actions.
pub struct Form<'a> {
    pub text: &'a str,
    pub actions: &'a mut Vec<Action>,
}

pub fn row<R>(ui: &mut Ui, name: &str, controls: impl FnOnce(&mut Ui) -> R) -> R {
    let contents = |ui: &mut Ui| {
        let (rect, _) = ui.allocate_exact_size(vec2(LABEL_WIDTH, 18.0), egui::Sense::hover());
        let font = egui::TextStyle::Body.resolve(ui.style());
        ui.painter().text(
            rect.left_center(),
            egui::Align2::LEFT_CENTER,
            name.replace('_', " "),
            font,
            ui.visuals().text_color(),
        );
        ui.push_id(name, controls).inner
    };
    ui.horizontal(contents).inner
}

/// Shows a labelled editor, and returns the new value if it was changed.
pub fn edit_field(ui: &mut Ui, name: &str, kind: FieldKind, current: &[f64]) -> Option<Vec<f64>> {
    let count = if matches!(kind, FieldKind::Bounded(..) | FieldKind::AtLeast(_)) { 1 } else { 3 };
    let mut value =
        if current.is_empty() { vec![0.0; count] } else { Vec::from_iter(current.iter().copied().cycle().take(count)) };
    let has_changed = row(ui, name, |ui| match kind {
        FieldKind::Color => color_editor(ui, &mut value) | hex_editor(ui, &mut value),
        FieldKind::HdrColor => {
            let mut strength = value.iter().copied().fold(0.0, f64::max);
            for channel in &mut value {
                *channel = if strength > 0.0 { *channel / strength } else { 1.0 };
            }
            let has_changed = color_editor(ui, &mut value) | scalar_editor(ui, &mut strength, 0.0);
            for channel in &mut value {
                *channel *= strength;
            }
            has_changed
        }
        FieldKind::Bounded(min, max) => {
            let parser = number_parser(value[0]);
            let slider = Slider::new(&mut value[0], min..=max).clamping(SliderClamping::Edits).max_decimals(3);
            ui.add(slider.custom_formatter(|number, _| format_number(number)).custom_parser(parser)).changed()
        }
        FieldKind::AtLeast(min) => scalar_editor(ui, &mut value[0], min),
        FieldKind::Vector(speed) => vector_editor(ui, &mut value, speed),
        FieldKind::Scale => vector_editor(ui, &mut value, 0.005) && !value.contains(&0.0),
    });
    (has_changed && value.iter().all(|number| number.is_finite())).then_some(value)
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

fn drag_value(value: &mut f64, min: f64, speed: f64) -> DragValue<'_> {
    let parser = number_parser(*value);
    let field = DragValue::new(value).speed(speed).range(min..=MAGNITUDE).clamp_existing_to_range(false);
    field.update_while_editing(false).custom_formatter(|number, _| format_number(number)).custom_parser(parser)
}

fn scalar_editor(ui: &mut Ui, value: &mut f64, min: f64) -> bool {
    let speed = (0.01 * *value).max(1e-3);
    ui.add(drag_value(value, min, speed)).changed()
}

fn vector_editor(ui: &mut Ui, value: &mut [f64], speed: f64) -> bool {
    let mut has_changed = false;
    for component in value {
        has_changed |= ui.add_sized([55.0, 18.0], drag_value(component, -MAGNITUDE, speed)).changed();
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

pub fn combo_box<'c>(ui: &mut Ui, name: &str, current: &str, choices: &[&'c str]) -> Option<&'c str> {
    let list = |ui: &mut Ui| {
        let mut chosen = None;
        for &choice in choices {
            if ui.selectable_label(choice == current, choice).clicked() {
                chosen = Some(choice);
            }
        }
        chosen
    };
    row(ui, name, |ui| {
        ComboBox::from_id_salt("choice").selected_text(current).width(140.0).show_ui(ui, list).inner.flatten()
    })
    .filter(|&chosen| chosen != current)
}

impl<'a> Form<'a> {
    pub fn get(&self, path: &DocPath) -> Option<&'a str> {
        document::get(self.text, path)
    }

    pub fn set(&mut self, path: DocPath, value: impl Into<String>) {
        self.actions.push(Action::Set(path, value.into()));
    }

    /// Shows editors for these fields of the value at `path`, and returns whether any changed. For a field that the
    /// text omits, `fallback` may supply a better value than the field's default.
    pub fn fields(
        &mut self,
        ui: &mut Ui,
        path: &DocPath,
        fields: &[Field],
        fallback: impl Fn(&str) -> Option<Vec<f64>>,
    ) -> bool {
        let parent_text = self.get(path).unwrap_or("()");
        let action_count = self.actions.len();
        for &(name, kind, default) in fields {
            let explicit = document::get(parent_text, &DocPath::of(name)).and_then(document::parse_numbers);
            if let Some(new) = edit_field(ui, name, kind, &explicit.or_else(|| fallback(name)).unwrap_or(vec![default]))
            {
                self.set(path.field(name), document::format_numbers(&new));
            }
        }
        self.actions.len() > action_count
    }

    pub fn checkbox(&mut self, ui: &mut Ui, path: &DocPath, name: &'static str, default: bool) {
        let mut is_on = self.get(&path.field(name)).map_or(default, |explicit| explicit == "true");
        if row(ui, name, |ui| ui.checkbox(&mut is_on, "").changed()) {
            self.set(path.field(name), is_on.to_string());
        }
    }

    /// Shows a combo box of unit variants. The first is the default.
    pub fn choice(&mut self, ui: &mut Ui, path: &DocPath, name: &'static str, choices: &[&str]) {
        if let Some(chosen) =
            combo_box(ui, name, self.get(&path.field(name)).map_or(choices[0], document::variant), choices)
        {
            self.set(path.field(name), chosen);
        }
    }
}
