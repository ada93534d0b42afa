//! Places reflection probes: one for the level as a whole, and others at its largest metal objects and mirrors.

use super::IrradianceGrid;
use crate::level::Object;
use crate::rays::RayCaster;
use rayon::prelude::*;
use tandem_kernels::material::{Bsdf, Material};
use tandem_kernels::math::Vec3;

/// An object gets no probe of its own within this fraction of the level's diagonal of another.
const MIN_SEPARATION: f32 = 0.05;
/// A probe stands this far in front of a flat mirror, relative to the mirror's width.
const STAND_OFF: f64 = 0.05;

pub struct Site {
    pub position: Vec3,
    /// The instance that the probe is inside of, and so must not see.
    pub hidden: Option<u32>,
}

pub struct ReflectionSites {
    pub sites: Vec<Site>,
    /// The site of each of the level's objects. Empty if there are no sites.
    pub of_object: Vec<u32>,
}

/// The metal part of an object.
struct Reflector {
    site: Site,
    area: f64,
    object: usize,
}

fn is_metal(material: &Material) -> bool {
    matches!(material.bsdf, Bsdf::Mirror(_) | Bsdf::Metal(_))
        || material.bsdf.as_principled().is_some_and(|principled| principled.metallic >= 0.5)
}

/// The area of some triangles, and a point from which to see what they reflect: their centroid, moved off them as far
/// as they face one way.
fn area_and_centre(object: &Object, triangles: impl Iterator<Item = u32>) -> (f64, Vec3) {
    let mut area = 0.0;
    let mut moment = nalgebra::Vector3::<f64>::zeros();
    let mut normal = nalgebra::Vector3::<f64>::zeros();
    for triangle in triangles {
        let weight = object.area(triangle);
        area += weight;
        moment += object.positions(triangle).iter().sum::<Vec3>().cast() * (weight / 3.0);
        normal += object.geometric_normal(triangle).cast() * weight;
    }
    (area, ((moment + normal * (STAND_OFF * area.sqrt())) / area).cast())
}

impl Reflector {
    fn of(rays: &RayCaster, index: usize) -> Option<Self> {
        let object = &rays.level.objects[index];
        let is_metal = |&triangle: &u32| is_metal(&rays.level.snapshot.materials[object.material(triangle) as usize]);
        let (area, position) = area_and_centre(object, object.triangles().filter(is_metal));
        // A mesh with other materials may be the whole room, which the probe must see.
        let hidden = object.triangles().all(|triangle| is_metal(&triangle)).then_some(object.index);
        (area > 0.0).then_some(Self { site: Site { position, hidden }, area, object: index })
    }
}

/// The grid's open probe that is nearest to a point.
fn nearest_open(grid: &IrradianceGrid, point: Vec3) -> Vec3 {
    let positions = grid.open.iter().map(|&probe| grid.position(probe));
    positions.min_by(|a, b| (a - point).norm().total_cmp(&(b - point).norm())).unwrap_or(point)
}

impl Site {
    /// Whether the probe is in the open, once its own object is out of the way.
    fn is_usable(&self, rays: &RayCaster) -> bool {
        let is_in_own_object = || {
            let above = rays.cast(self.position, Vec3::y(), f32::MAX);
            above.is_some_and(|found| Some(found.hit.instance) == self.hidden)
        };
        !rays.is_in_solid(self.position) || is_in_own_object()
    }
}

impl ReflectionSites {
    pub fn new(rays: &RayCaster, grid: &IrradianceGrid, max_count: u32) -> Self {
        let level = rays.level;
        if max_count == 0 {
            return Self { sites: Vec::new(), of_object: Vec::new() };
        }
        let camera = level.cameras.first().copied().filter(|&camera| rays.is_walled_in(camera));
        let position = camera.unwrap_or_else(|| nearest_open(grid, grid.min + 0.5 * grid.size));
        let mut sites = vec![Site { position, hidden: None }];

        let mut reflectors: Vec<_> =
            (0..level.objects.len()).into_par_iter().filter_map(|index| Reflector::of(rays, index)).collect();
        reflectors.sort_by(|a, b| b.area.total_cmp(&a.area));
        let mut own_sites = vec![None; level.objects.len()];
        for Reflector { mut site, object, .. } in reflectors {
            if sites.len() == max_count as usize {
                break;
            }
            if !site.is_usable(rays) {
                site = Site { position: nearest_open(grid, site.position), hidden: None };
            }
            let is_near = |other: &Site| (other.position - site.position).norm() < MIN_SEPARATION * level.diagonal();
            if !sites.iter().any(is_near) {
                own_sites[object] = Some(sites.len() as u32);
                sites.push(site);
            }
        }
        let choose = |(object, own): (&Object, Option<u32>)| own.unwrap_or_else(|| nearest_site(rays, &sites, object));
        let of_object = level.objects.par_iter().zip(own_sites).map(choose).collect();
        Self { sites, of_object }
    }
}

/// The nearest site that is in sight of an object, or else the nearest of all.
fn nearest_site(rays: &RayCaster, sites: &[Site], object: &Object) -> u32 {
    let (_, centre) = area_and_centre(object, object.triangles());
    let is_out_of_sight = |site: &Site| {
        let mut origin = centre;
        // Each step passes a face of the object, or of the one that the probe is in.
        for _ in 0..8 {
            let Some(found) = rays.cast(origin, site.position - origin, 1.0) else { return false };
            if found.hit.instance != object.index && Some(found.hit.instance) != site.hidden {
                break;
            }
            origin = found.surface.spawn_origin(true);
        }
        true
    };
    let ranks = sites.iter().map(|site| (is_out_of_sight(site), (site.position - centre).norm()));
    let best = (0..).zip(ranks).min_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    best.map_or(0, |(index, _)| index)
}
