//! A layout that is the models' own.

use crate::raster::Flat;
use crate::{Layout, Level};
use tandem_kernels::NONE;

/// Of the area that is covered. Some is rounding.
const MOST_OVERLAP: f64 = 1e-4;

/// The second UVs as they are, if together they make one atlas; else why they do not.
pub fn layout(level: &Level, size: u32) -> Result<Layout, &'static str> {
    let mut layout = Layout { size, corners: Vec::new(), charts: Vec::new(), atlases: Vec::new() };
    for object in &level.objects {
        for (number, triangle) in (0..).zip(&*object.surfaces.triangles) {
            let own = triangle.vertices.map(|vertex| object.surfaces.second_uvs.get(vertex as usize).copied());
            let uvs = own.map(|uv| uv.map_or([0.0; 2], |[u, v]| [u, 1.0 - v]));
            let is_lit = level.is_lit(object, number);
            if is_lit && own[0].is_none() {
                return Err("some meshes have none");
            } else if is_lit && uvs.as_flattened().iter().any(|it| !(-1e-4..1.0001).contains(it)) {
                return Err("some are not from 0 to 1");
            }
            layout.corners.push(uvs.map(|uv| uv.map(|along| along.clamp(0.0, 1.0) * size as f32)));
            layout.charts.push(if is_lit { object.first_face + number } else { NONE });
        }
    }
    let (mut cover, area) = (vec![0.0; (size * size) as usize], layout.area());
    let overlaps = Err("they overlap");
    if area > 2.0 * cover.len() as f64 {
        return overlaps;
    }
    for (texel, area) in layout.charted().flat_map(|face| Flat::new(layout.corners[face]).texels(size)) {
        cover[layout.place(0, texel) as usize] += area;
    }
    if cover.iter().map(|area| f64::max(area - 1.0, 0.0)).sum::<f64>() > MOST_OVERLAP * area {
        return overlaps;
    }
    let flattened = |face: usize| {
        let (object, triangle) = level.object_with(face as u32);
        if Flat::new(layout.corners[face]).area() > 0.0 { 0.0 } else { object.area(triangle) }
    };
    if layout.charted().map(flattened).sum::<f64>() > MOST_OVERLAP * level.area() {
        return Err("some faces have no area in them");
    }
    join_charts(level, &mut layout);
    Ok(layout)
}

/// Whether filtering one chart would read texels that are another's to fill.
pub fn is_cramped(layout: &Layout) -> bool {
    let (mut owners, last) = (vec![NONE; layout.texel_count()], layout.size - 1);
    layout.charted().any(|face| {
        let around = |[x, y]: [u32; 2]| {
            (0..9).map(move |at| [(x + at % 3).saturating_sub(1).min(last), (y + at / 3).saturating_sub(1).min(last)])
        };
        Flat::new(layout.corners[face]).texels(layout.size).flat_map(|(texel, _)| around(texel)).any(|texel| {
            let owner = std::mem::replace(&mut owners[layout.place(0, texel) as usize], layout.charts[face]);
            owner != NONE && owner != layout.charts[face]
        })
    })
}

/// Each face's chart is at first its own number.
fn join_charts(level: &Level, layout: &mut Layout) {
    let root = |parents: &mut [u32], mut face: u32| {
        while parents[face as usize] != face {
            parents[face as usize] = parents[parents[face as usize] as usize];
            face = parents[face as usize];
        }
        face
    };
    let mut parents = layout.charts.clone();
    for object in &level.objects {
        for [first, second] in object.joints().iter().map(|joint| layout.ends(object, joint)) {
            if first.0.max(second.0) != NONE && first.1 == second.1 {
                let [first, second] = [first.0, second.0].map(|face| root(&mut parents, face));
                parents[first.max(second) as usize] = first.min(second);
            }
        }
    }
    for face in Vec::from_iter(layout.charted()) {
        let first = root(&mut parents, face as u32) as usize;
        layout.charts[face] = if first == face { layout.atlases.len() as u32 } else { layout.charts[first] };
        layout.atlases.extend((first == face).then_some(0));
    }
}
