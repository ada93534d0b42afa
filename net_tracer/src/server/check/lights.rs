//! The lights, their tree and the sky.

use super::surfaces::{find, is_image_or_none};
use super::{Checked, ensure, is_within};
use tandem_kernels::NONE;
use tandem_kernels::distribution::TOTAL;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::tree::{LIGHT, WIDTH};
use tandem_kernels::light::{Light, Source};
use tandem_tiles::{LightTable, Snapshot};

/// The size of the sky's image, if its running totals are as many as that needs.
pub fn sampled_sky(snapshot: &Snapshot) -> Option<[usize; 2]> {
    let size = find(snapshot, snapshot.sky.texture).map(|image| [image.width as usize, image.height as usize]);
    size.filter(|[width, height]| 1 + height * (width + 2) == snapshot.sky_totals.len())
}

/// The sky's running totals: those of the rows, then each row's own.
pub fn distributions(snapshot: &Snapshot) -> Checked {
    let Some([width, height]) = sampled_sky(snapshot) else { return Ok(()) };
    let (rows, columns) = snapshot.sky_totals.split_at(height + 1);
    let rises = |set: &[u32]| set[0] == 0 && set.is_sorted() && set[set.len() - 1] <= TOTAL;
    ensure(rises(rows) && columns.chunks(width + 1).all(rises), "chances do not add up")
}

pub fn lights(snapshot: &Snapshot) -> Checked {
    let table @ LightTable { all, totals, places, links, .. } = &snapshot.lights;
    let is_whole = totals.len() >= 2 && totals.is_sorted() && [totals[0], totals[totals.len() - 1]] == [0, TOTAL];
    ensure(is_whole && totals.len() - 2 <= all.len(), "the lights' chances do not add up")?;
    let (distant, near) = (totals.len() - 2, all.len() + 2 - totals.len());
    let is_never_near = table.near_probability <= 0.0 && totals[distant] == TOTAL;
    ensure(
        near > 0 || is_never_near || (all.is_empty() && table.near_probability <= 1.0),
        "there is no near light to choose",
    )?;
    ensure(all.iter().all(|light| is_sound(light, snapshot)), "a light names what is not there")?;
    ensure(is_tree(table) && (near < 2 || !table.nodes.is_empty()), "the light tree is broken")?;
    let has_light =
        |&place: &u32| place == NONE || near == 1 || links.get(place as usize).is_some_and(|&link| link >= LIGHT);
    ensure(places.iter().all(has_light), "a light is not in the tree")?;

    ensure(is_image_or_none(snapshot, snapshot.sky.texture), "the sky's image is not there")?;
    let is_sampled = table.sky_probability > 0.0 || all.contains(&Light(Source::Sky));
    ensure(!is_sampled || sampled_sky(snapshot).is_some(), "the sky's chances are not those of its image")
}

fn is_sound(Light(source): &Light, snapshot: &Snapshot) -> bool {
    let shape = |instance: u32| snapshot.instances.get(instance as usize).map(|instance| instance.shape);
    match *source {
        Source::Triangle(light) => {
            matches!(shape(light.instance), Some(Shape::Mesh(mesh)) if is_within(light.triangle, &snapshot.meshes[mesh as usize].triangles))
        }
        Source::Sphere(light) => matches!(shape(light.instance), Some(Shape::Sphere | Shape::Solid(_))),
        Source::Spot(light) => is_image_or_none(snapshot, light.profile),
        Source::Point(_) | Source::Sun(_) | Source::Sky => true,
    }
}

/// Children come after their parents.
fn is_tree(LightTable { all, nodes, links, parents, .. }: &LightTable) -> bool {
    let leads_on = |(place, &link): (usize, &u32)| match link.checked_sub(LIGHT) {
        Some(light) => is_within(light, all),
        None => (place / WIDTH + 1..nodes.len()).contains(&(link as usize)),
    };
    let leads_back = |(node, &place): (usize, &u32)| place == NONE || place as usize / WIDTH < node;
    let is_whole = links.len() == WIDTH * nodes.len() && parents.len() == nodes.len();
    is_whole && links.iter().enumerate().all(leads_on) && parents.iter().enumerate().all(leads_back)
}
