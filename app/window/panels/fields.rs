//! A row of controls for each kind of value in a scene's text.

use crate::window::actions::Action;
use egui::ecolor::{gamma_u8_from_linear_f32, linear_f32_from_gamma_u8};
use egui::{ComboBox, DragValue, Slider, SliderClamping, TextEdit, Ui, vec2};
use tandem_world::document::{self, Place};
use tandem_world::limits::MAGNITUDE;

const LABEL_WIDTH: f32 = 82.0;

#[derive(Clone, Copy)]
pub enum Kind {
    /// From 0 to 1 in each channel.
    Color,
    /// A colour with a strength.
    Light,
    Between(f64, f64),
    /// Any number from this on.
    From(f64),
    /// Three numbers, which a drag changes by so much for each point.
    Triple(f64),
    /// Three that are not 0.
    Scale,
}

/// A field's name, its kind, and its value where it is left out. One number stands for three.
pub type Field = (&'static str, Kind, f64);

pub struct Form<'a> {
    pub text: &'a str,
    pub actions: &'a mut Vec<Action>,
}

pub fn row<R>(ui: &mut Ui, name: &str, controls: impl FnOnce(&mut Ui) -> R) -> R {
    let contents = |ui: &mut Ui| {
        let (place, _) = ui.allocate_exact_size(vec2(LABEL_WIDTH, 18.0), egui::Sense::hover());
        let font = egui::TextStyle::Body.resolve(ui.style());
        ui.painter().text(
            place.left_center(),
            egui::Align2::LEFT_CENTER,
            name.replace('_', " "),
            font,
            ui.visuals().text_color(),
        );
        ui.push_id(name, controls).inner
    };
    ui.horizontal(contents).inner
}

/// Gives the new value, if it was changed.
pub fn edit(ui: &mut Ui, name: &str, kind: Kind, now: &[f64]) -> Option<Vec<f64>> {
    let count = if matches!(kind, Kind::Between(..) | Kind::From(_)) { 1 } else { 3 };
    let mut value =
        Vec::from_iter(now.iter().copied().chain([0.0].repeat(usize::from(now.is_empty()))).cycle().take(count));
    let has_changed = row(ui, name, |ui| match kind {
        Kind::Color => color(ui, &mut value) | hexadecimal(ui, &mut value),
        Kind::Light => {
            let mut strength = value.iter().copied().fold(0.0, f64::max);
            value.iter_mut().for_each(|channel| *channel = if strength > 0.0 { *channel / strength } else { 1.0 });
            let has_changed = color(ui, &mut value) | amount(ui, &mut strength, 0.0);
            value.iter_mut().for_each(|channel| *channel *= strength);
            has_changed
        }
        Kind::Between(low, high) => {
            let read = reader(value[0]);
            let slider = Slider::new(&mut value[0], low..=high).clamping(SliderClamping::Edits).max_decimals(3);
            ui.add(slider.custom_formatter(|number, _| brief(number)).custom_parser(read)).changed()
        }
        Kind::From(least) => amount(ui, &mut value[0], least),
        Kind::Triple(speed) => triple(ui, &mut value, speed),
        Kind::Scale => triple(ui, &mut value, 0.005) && !value.contains(&0.0),
    });
    (has_changed && value.iter().all(|number| number.is_finite())).then_some(value)
}

/// To four digits, or all of those before the point.
fn brief(number: f64) -> String {
    let rounded = if number.abs() < 1000.0 { format!("{number:.3e}") } else { format!("{number:.0}") };
    rounded.parse().unwrap_or(number).to_string()
}

/// A field that is left as it was shown keeps all of its digits.
fn reader(now: f64) -> impl Fn(&str) -> Option<f64> {
    move |text| text.trim().replace(',', ".").parse().ok().filter(|_| text != brief(now))
}

fn number(value: &mut f64, least: f64, speed: f64) -> DragValue<'_> {
    let read = reader(*value);
    let field = DragValue::new(value).speed(speed).range(least..=MAGNITUDE).clamp_existing_to_range(false);
    field.update_while_editing(false).custom_formatter(|number, _| brief(number)).custom_parser(read)
}

fn amount(ui: &mut Ui, value: &mut f64, least: f64) -> bool {
    let speed = (0.01 * *value).max(1e-3);
    ui.add(number(value, least, speed)).changed()
}

fn triple(ui: &mut Ui, value: &mut [f64], speed: f64) -> bool {
    let edit = |part: &mut f64| ui.add_sized([55.0, 18.0], number(part, -MAGNITUDE, speed)).changed();
    value.iter_mut().map(edit).filter(|&has_changed| has_changed).count() > 0
}

fn color(ui: &mut Ui, value: &mut [f64]) -> bool {
    let mut channels = [0, 1, 2].map(|at| value[at] as f32);
    let has_changed = ui.color_edit_button_rgb(&mut channels).changed();
    value.iter_mut().zip(channels).filter(|_| has_changed).for_each(|(value, new)| *value = rounded(new));
    has_changed
}

/// So that a scene's text stays legible.
fn rounded(channel: f32) -> f64 {
    (f64::from(channel) * 1e4).round() / 1e4
}

/// In sRGB, as paint programs show it.
fn hexadecimal(ui: &mut Ui, value: &mut [f64]) -> bool {
    let (id, codes) = (
        ui.id().with("typed"),
        value.iter().map(|&channel| format!("{:02x}", gamma_u8_from_linear_f32(channel as f32))),
    );
    let mut text = ui.data(|data| data.get_temp(id)).unwrap_or_else(|| String::from_iter(codes));
    let field = ui.add(TextEdit::singleline(&mut text).desired_width(60.0).char_limit(7));
    let digits = text.trim_start_matches('#');
    let typed = u32::from_str_radix(digits, 16).ok().filter(|_| field.changed() && digits.len() == 6);
    if field.has_focus() {
        ui.data_mut(|data| data.insert_temp(id, text.clone()));
    } else {
        ui.data_mut(|data| data.remove::<String>(id));
    }
    let channels = typed.iter().flat_map(|code| code.to_be_bytes().into_iter().skip(1));
    value.iter_mut().zip(channels).for_each(|(value, code)| *value = rounded(linear_f32_from_gamma_u8(code)));
    typed.is_some()
}

pub fn choose<'c>(ui: &mut Ui, name: &str, now: &str, choices: &[&'c str]) -> Option<&'c str> {
    let list = |ui: &mut Ui| {
        choices.iter().fold(None, |chosen, &choice| {
            ui.selectable_label(choice == now, choice).clicked().then_some(choice).or(chosen)
        })
    };
    row(ui, name, |ui| {
        ComboBox::from_id_salt("choice").selected_text(now).width(140.0).show_ui(ui, list).inner.flatten()
    })
    .filter(|&chosen| chosen != now)
}

impl<'a> Form<'a> {
    pub fn get(&self, place: &Place) -> Option<&'a str> {
        document::get(self.text, place)
    }

    pub fn set(&mut self, place: Place, value: impl Into<String>) {
        self.actions.push(Action::Set(place, value.into()));
    }

    /// Those of what is in that place. `known` may have a better idea than the field of a value that is left out.
    pub fn fields(
        &mut self,
        ui: &mut Ui,
        place: &Place,
        fields: &[Field],
        known: impl Fn(&str) -> Option<Vec<f64>>,
    ) -> bool {
        let (holder, before) = (self.get(place).unwrap_or("()"), self.actions.len());
        for &(name, kind, usual) in fields {
            let written = document::get(holder, &Place::of(name)).and_then(document::read_numbers);
            if let Some(new) = edit(ui, name, kind, &written.or_else(|| known(name)).unwrap_or(vec![usual])) {
                self.set(place.field(name), document::numbers(&new));
            }
        }
        self.actions.len() > before
    }

    pub fn switch(&mut self, ui: &mut Ui, place: &Place, name: &'static str, usual: bool) {
        let mut is_on = self.get(&place.field(name)).map_or(usual, |written| written == "true");
        if row(ui, name, |ui| ui.checkbox(&mut is_on, "").changed()) {
            self.set(place.field(name), is_on.to_string());
        }
    }

    /// Among variants that have no fields. The first is the default.
    pub fn choice(&mut self, ui: &mut Ui, place: &Place, name: &'static str, choices: &[&str]) {
        if let Some(chosen) =
            choose(ui, name, self.get(&place.field(name)).map_or(choices[0], document::variant), choices)
        {
            self.set(place.field(name), chosen);
        }
    }
}
