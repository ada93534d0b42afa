//! Figures. Their loops are bounded whatever they hold.

use super::{Checked, ensure, is_within};
use tandem_kernels::figure::{HeightField, Kind, Landscape, Rule};
use tandem_tiles::{FigureData, Snapshot};

const MOST_IN_A_LIST: usize = 1024;

pub fn figure(figure: &FigureData, snapshot: &Snapshot) -> Checked {
    ensure(figure.materials().all(|it| is_within(it, &snapshot.materials)), "a material is not there")?;
    let is_list =
        |[first, count]: [u32; 2]| count <= Rule::MOST_PARTS && first as usize + count as usize <= figure.parts.len();
    let is_sound = match figure.kind {
        Kind::Blend(_) => figure.lumps.len() <= MOST_IN_A_LIST,
        Kind::HeightField(field) => {
            [field.columns, field.rows].iter().all(|cells| (1..=HeightField::MOST_CELLS).contains(cells))
                && figure.heights.len() == (0..=field.top()).map(|level| field.size(level) as usize).sum::<usize>()
        }
        Kind::Landscape(Landscape { depth, anchor, .. }) => {
            let is_near = anchor.iter().all(|it| it.unsigned_abs() <= 1 << Landscape::MOST_DEPTH);
            depth <= Landscape::MOST_DEPTH && is_near && figure.bands.len() <= MOST_IN_A_LIST
        }
        Kind::Rule(rule) => is_list(rule.list) && figure.parts.iter().all(|part| is_list(part.list)),
    };
    ensure(is_sound, "a figure makes no sense")
}
