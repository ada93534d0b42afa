//! Validates the lights, the light tree and the sky.

use super::materials::{find_texture, is_image_or_none};
use super::{Checked, ensure, is_valid_index, is_valid_threaded_bvh};
use crate::{LightTable, Snapshot};
use tandem_kernels::NONE;
use tandem_kernels::distribution::CDF_TOTAL;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::tree::{LEAF_FLAG, WIDTH};
use tandem_kernels::light::{AnalyticLight, Light, LightKind};

/// The size of the sky's image, if its CDFs have the matching length.
pub fn sampled_sky_size(snapshot: &Snapshot) -> Option<[usize; 2]> {
    let size = find_texture(snapshot, snapshot.sky.texture).map(|image| [image.width as usize, image.height as usize]);
    size.filter(|[width, height]| 1 + width * (height + 2) + height == snapshot.sky_cdf.len())
}

/// Validates the sky's CDFs: the marginal over columns, then each column's conditional.
pub fn sky_cdf(snapshot: &Snapshot) -> Checked {
    let Some([width, height]) = sampled_sky_size(snapshot) else { return Ok(()) };
    let (marginal, conditionals) = snapshot.sky_cdf[..snapshot.sky_cdf.len() - height].split_at(width + 1);
    let is_cdf = |cdf: &[u32]| cdf[0] == 0 && cdf.is_sorted() && cdf[cdf.len() - 1] <= CDF_TOTAL;
    ensure(is_cdf(marginal) && conditionals.chunks(height + 1).all(is_cdf), "the sky's CDF is malformed")
}

pub fn lights(snapshot: &Snapshot) -> Checked {
    let table @ LightTable { all, cdf, tree_slots: slots, children, .. } = &snapshot.lights;
    let is_consistent = cdf.len() >= 2 && cdf.is_sorted() && [cdf[0], cdf[cdf.len() - 1]] == [0, CDF_TOTAL];
    ensure(is_consistent && cdf.len() - 2 <= all.len(), "the lights' CDF is malformed")?;
    let distant = cdf.len() - 2;
    let local = all.len() + 2 - cdf.len();
    let is_never_local = table.local_probability <= 0.0 && cdf[distant] == CDF_TOTAL;
    ensure(
        local > 0 || is_never_local || (all.is_empty() && table.local_probability <= 1.0),
        "a local light can be picked, but there is none",
    )?;
    ensure(all.iter().all(|light| is_valid_light(light, snapshot)), "a light's shape or texture is missing")?;
    ensure(is_valid_tree(table) && (local < 2 || !table.nodes.is_empty()), "the light tree is malformed")?;
    let has_light =
        |&slot: &u32| slot == NONE || local == 1 || children.get(slot as usize).is_some_and(|&link| link >= LEAF_FLAG);
    ensure(slots.iter().all(has_light), "a light is not in the tree")?;

    let is_listed = |light: &AnalyticLight| {
        is_valid_index(light.light, all) && light.tree_slot != NONE && has_light(&light.tree_slot)
    };
    let has_analytic_lights =
        table.analytic.iter().all(is_listed) && is_valid_threaded_bvh(&table.analytic_nodes, table.analytic.len());
    ensure(has_analytic_lights, "the list of analytic lights is malformed")?;
    let has_table = |&start: &u32| start == NONE || is_valid_emission_table(&table.emission_tables, start as usize);
    ensure(table.emission_starts.iter().all(has_table), "a textured light's distribution is malformed")?;

    let has_images =
        [snapshot.sky.texture, snapshot.sky.blurred_texture].iter().all(|&image| is_image_or_none(snapshot, image));
    ensure(has_images, "the sky's image is missing")?;
    let is_sampled = table.sky_probability > 0.0 || all.contains(&Light(LightKind::Sky));
    ensure(!is_sampled || sampled_sky_size(snapshot).is_some(), "the sky's CDF does not match its image")
}

/// The CDF's values can only spoil the image, so just its extent is checked.
fn is_valid_emission_table(tables: &[u32], start: usize) -> bool {
    const MAX_SIDE: u32 = 1024;
    tables
        .get(start)
        .is_some_and(|&side| (1..=MAX_SIDE).contains(&side) && start + 1 + ((side * side) as usize) < tables.len())
}

fn is_valid_light(Light(source): &Light, snapshot: &Snapshot) -> bool {
    let shape = |instance: u32| snapshot.instances.get(instance as usize).map(|instance| instance.shape);
    match *source {
        LightKind::Triangle(light) => {
            matches!(shape(light.instance), Some(Shape::Mesh(mesh)) if is_valid_index(light.triangle, &snapshot.meshes[mesh as usize].triangles))
        }
        LightKind::Sphere(light) => matches!(shape(light.instance), Some(Shape::Sphere | Shape::Solid(_))),
        LightKind::Spot(light) => is_image_or_none(snapshot, light.profile) && is_image_or_none(snapshot, light.ies),
        LightKind::Point(_) | LightKind::Area(_) | LightKind::Sun(_) | LightKind::Sky => true,
    }
}

/// Children must come after their parents, which rules out cycles.
fn is_valid_tree(LightTable { all, nodes, children, parents, .. }: &LightTable) -> bool {
    let points_forward = |(slot, &link): (usize, &u32)| match link.checked_sub(LEAF_FLAG) {
        Some(light) => is_valid_index(light, all),
        None => (slot / WIDTH + 1..nodes.len()).contains(&(link as usize)),
    };
    let points_back = |(node, &slot): (usize, &u32)| slot == NONE || slot as usize / WIDTH < node;
    let is_consistent = children.len() == WIDTH * nodes.len() && parents.len() == nodes.len();
    is_consistent && children.iter().enumerate().all(points_forward) && parents.iter().enumerate().all(points_back)
}
