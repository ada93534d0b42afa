//! Validates procedural shapes. Their intersection loops are bounded whatever the data.

use super::{Checked, ensure, is_valid_index};
use crate::{ProceduralData, Snapshot};
use tandem_kernels::procedural::{Grammar, HeightField, ProceduralKind, Terrain};

const MAX_LIST_LENGTH: usize = 1024;

pub fn procedural(procedural: &ProceduralData, snapshot: &Snapshot) -> Checked {
    ensure(
        procedural.materials().all(|material| is_valid_index(material, &snapshot.materials)),
        "a material index is out of range",
    )?;
    let is_valid_list = |[first, count]: [u32; 2]| {
        count <= Grammar::MAX_PARTS && first as usize + count as usize <= procedural.parts.len()
    };
    let is_valid = match procedural.kind {
        ProceduralKind::Sdf(_) => procedural.sdf_primitives.len() <= MAX_LIST_LENGTH,
        ProceduralKind::HeightField(field) => {
            [field.columns, field.rows].iter().all(|cells| (1..=HeightField::MAX_CELLS).contains(cells))
                && procedural.heights.len()
                    == (0..=field.root_level()).map(|level| field.level_len(level) as usize).sum::<usize>()
        }
        ProceduralKind::Terrain(Terrain { depth, anchor, .. }) => {
            let is_in_range = anchor.iter().all(|coordinate| coordinate.unsigned_abs() <= 1 << Terrain::MAX_DEPTH);
            depth <= Terrain::MAX_DEPTH && is_in_range && procedural.bands.len() <= MAX_LIST_LENGTH
        }
        ProceduralKind::Grammar(grammar) => {
            is_valid_list(grammar.list) && procedural.parts.iter().all(|part| is_valid_list(part.list))
        }
    };
    ensure(is_valid, "a procedural shape is malformed")
}
