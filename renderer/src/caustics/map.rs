//! Turns deposits into a photon map: gives each a disc that suits the density around it, and builds the BVH over those.

use rayon::prelude::*;
use std::f32::consts::PI;
use std::ops::Range;
use tandem_bvh::Aabb;
use tandem_kernels::math::mean;
use tandem_kernels::path::Deposit;
use tandem_kernels::photon_map::PhotonDisc;
use tandem_tiles::{PhotonData, ThreadedBvh};

const LEAF_PHOTONS: usize = 8;
/// The density around a photon is measured in its smallest subtree of at least this many.
const MIN_MEASURED_PHOTONS: usize = 12;
/// A larger subtree counts as only this many, since it is then a stray photon's nearest cluster and not its surroundings.
const MAX_MEASURED_PHOTONS: usize = 32;
/// A bright photon's disc has at most this many times the usual area.
const MAX_AREA_RATIO: f32 = 32.0;
/// A disc shrinks to keep clear of its caster, but only to this fraction of its radius, which bounds the noise.
const MIN_RADIUS_RATIO: f32 = 0.125;
/// The range of a photon's [brightness](tandem_kernels::photon_map::Photon::brightness), which is 1 at a faint irradiance.
const MIN_BRIGHTNESS: f32 = 1.0 / 8.0;
const MAX_BRIGHTNESS: f32 = 1024.0;

/// The photons of one subtree.
#[derive(Clone)]
struct Cluster {
    items: Range<usize>,
    flux: f32,
}

/// The area of a surface that fills these bounds. Photons on a line still get some width.
fn covered_area(bounds: Aabb) -> f32 {
    let length = bounds.extent().into_iter().fold(0.0, f32::max);
    bounds.half_area().max(length * length / 16.0)
}

/// Each disc overlaps about `neighbours` photons. One with more than their mean flux is larger in proportion, so none
/// shows as a firefly. Where the irradiance is below `faint_irradiance`, lookups skip the photons at random.
pub fn build(deposits: &[Deposit], neighbours: f32, faint_irradiance: f32) -> PhotonData {
    let mut bvh = ThreadedBvh::over_centres(deposits.iter().map(|deposit| deposit.position), LEAF_PHOTONS);
    let mut deposits: Vec<Deposit> = bvh.order.par_iter().map(|&index| deposits[index as usize]).collect();

    let mut clusters = vec![Cluster { items: 0..0, flux: 0.0 }; bvh.nodes.len()];
    for (index, node) in bvh.nodes.iter().enumerate().rev() {
        clusters[index] = if node.is_leaf() {
            let items = node.items().start as usize..node.items().end as usize;
            Cluster { flux: deposits[items.clone()].iter().map(|deposit| mean(deposit.photon.flux)).sum(), items }
        } else {
            let [left, right] = bvh.children(index).map(|child| &clusters[child]);
            Cluster { items: left.items.start..right.items.end, flux: left.flux + right.flux }
        };
    }

    let mut radii = vec![0.0; deposits.len()];
    // For each node, the subtree that its density is measured in.
    let mut measured_in = vec![0; bvh.nodes.len()];
    for (index, node) in bvh.nodes.iter().enumerate() {
        if clusters[index].items.len() >= MIN_MEASURED_PHOTONS {
            measured_in[index] = index;
        }
        let measured = measured_in[index];
        if !node.is_leaf() {
            for child in bvh.children(index) {
                measured_in[child] = measured;
            }
            continue;
        }
        let bounds = Aabb { min: bvh.nodes[measured].min.into(), max: bvh.nodes[measured].max.into() };
        let count = clusters[measured].items.len();
        let area_per_photon = covered_area(bounds) / count.min(MAX_MEASURED_PHOTONS) as f32;
        let mean_flux = clusters[measured].flux / count as f32;
        for item in clusters[index].items.clone() {
            let Deposit { position, photon, clearance } = &mut deposits[item];
            let excess = (mean(photon.flux) / mean_flux).clamp(1.0, MAX_AREA_RATIO);
            let min_radius = 1e-5 * position.amax().max(photon.distance).max(1e-9);
            // A lone photon has no density to go by.
            let radius = if count == 1 { photon.distance } else { (neighbours * excess * area_per_photon / PI).sqrt() };
            radii[item] = radius.min(*clearance).max(MIN_RADIUS_RATIO * radius).max(min_radius);
            if faint_irradiance > 0.0 {
                photon.brightness =
                    (mean_flux / (faint_irradiance * area_per_photon)).clamp(MIN_BRIGHTNESS, MAX_BRIGHTNESS);
            }
        }
    }

    bvh.fit(|item| (deposits[item].position, radii[item]));
    for index in (0..bvh.nodes.len()).rev() {
        let node = bvh.nodes[index];
        bvh.nodes[index].max_brightness = if node.is_leaf() {
            node.items().map(|item| deposits[item as usize].photon.brightness).fold(0.0, f32::max)
        } else {
            bvh.children(index).map(|child| bvh.nodes[child].max_brightness).into_iter().fold(0.0, f32::max)
        };
    }
    let disc =
        |(deposit, radius): (&Deposit, &f32)| PhotonDisc { centre: deposit.position, inv_radius2: radius.powi(-2) };
    PhotonData {
        nodes: bvh.nodes.into(),
        discs: deposits.iter().zip(&radii).map(disc).collect(),
        photons: deposits.iter().map(|deposit| deposit.photon).collect(),
        settings: Default::default(),
    }
}

/// Whether a deposit may go into a map.
pub fn is_valid(Deposit { position, photon, .. }: &Deposit) -> bool {
    let flux = mean(photon.flux);
    flux > 0.0 && flux.is_finite() && position.amax() < 1e15 && position.iter().all(|x| x.is_finite())
}
