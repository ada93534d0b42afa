//! Builds a layout from the models' own second UV sets.

use crate::raster::AtlasTriangle;
use crate::{Layout, Level, groups};
use tandem_kernels::NONE;

/// Tolerated overlap, as a fraction of the covered area, to allow for rounding.
const MAX_OVERLAP: f64 = 1e-4;

/// Uses the second UVs unchanged if together they form one valid atlas. Otherwise returns the reason why not.
pub fn layout(level: &Level, size: u32) -> Result<Layout, &'static str> {
    let mut layout = Layout { size, corners: Vec::new(), charts: Vec::new(), atlases: Vec::new() };
    for object in &level.objects {
        for (index, triangle) in (0..).zip(&*object.geometry.triangles) {
            let source_uvs = triangle.vertices.map(|vertex| object.geometry.extra_uvs.get(vertex as usize).copied());
            let uvs = source_uvs.map(|uv| uv.map_or([0.0; 2], |[u, v]| [u, 1.0 - v]));
            let is_lit = level.is_lit(object, index);
            if is_lit && source_uvs[0].is_none() {
                return Err("some meshes have none");
            } else if is_lit && uvs.as_flattened().iter().any(|coordinate| !(-1e-4..1.0001).contains(coordinate)) {
                return Err("some are not from 0 to 1");
            }
            layout.corners.push(uvs.map(|uv| uv.map(|coordinate| coordinate.clamp(0.0, 1.0) * size as f32)));
            layout.charts.push(if is_lit { object.first_face + index } else { NONE });
        }
    }
    let mut coverage = vec![0.0; (size * size) as usize];
    let area = layout.area();
    let overlaps = Err("they overlap");
    if area > 2.0 * coverage.len() as f64 {
        return overlaps;
    }
    for (texel, area) in layout.charted_faces().flat_map(|face| AtlasTriangle::new(layout.corners[face]).texels(size)) {
        coverage[layout.atlas_index(0, texel) as usize] += area;
    }
    if coverage.iter().map(|area| f64::max(area - 1.0, 0.0)).sum::<f64>() > MAX_OVERLAP * area {
        return overlaps;
    }
    let degenerate_area = |face: usize| {
        let (object, triangle) = level.locate_face(face as u32);
        if AtlasTriangle::new(layout.corners[face]).area() > 0.0 { 0.0 } else { object.area(triangle) }
    };
    if layout.charted_faces().map(degenerate_area).sum::<f64>() > MAX_OVERLAP * level.area() {
        return Err("some faces have no area in them");
    }
    join_charts(level, &mut layout);
    Ok(layout)
}

/// Whether charts are so close that filtering one would read texels that another must fill.
pub fn lacks_padding(layout: &Layout) -> bool {
    let mut owners = vec![NONE; layout.texel_count()];
    let last = layout.size - 1;
    layout.charted_faces().any(|face| {
        let neighbourhood = |[x, y]: [u32; 2]| {
            (0..9)
                .map(move |tap| [(x + tap % 3).saturating_sub(1).min(last), (y + tap / 3).saturating_sub(1).min(last)])
        };
        AtlasTriangle::new(layout.corners[face]).texels(layout.size).flat_map(|(texel, _)| neighbourhood(texel)).any(
            |texel| {
                let owner = std::mem::replace(&mut owners[layout.atlas_index(0, texel) as usize], layout.charts[face]);
                owner != NONE && owner != layout.charts[face]
            },
        )
    })
}

/// Merges faces that share an edge in UV space into charts. On entry each face's chart is its own index.
fn join_charts(level: &Level, layout: &mut Layout) {
    let mut pairs = Vec::new();
    for object in &level.objects {
        for [first, second] in object.shared_edges().iter().map(|edge| layout.edge_endpoints(object, edge)) {
            if first.0.max(second.0) != NONE && first.1 == second.1 {
                pairs.push([first.0, second.0]);
            }
        }
    }
    let roots = groups::group(layout.charts.len(), pairs);
    for face in Vec::from_iter(layout.charted_faces()) {
        let first = roots[face] as usize;
        layout.charts[face] = if first == face { layout.atlases.len() as u32 } else { layout.charts[first] };
        if first == face {
            layout.atlases.push(0);
        }
    }
}
