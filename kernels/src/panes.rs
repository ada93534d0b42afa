//! Thin glass. It does not bend a ray, so traversals pass it by, and a second look finds the panes along the ray. That
//! is how shadow rays get through, and scenes without panes pay nothing.

use crate::dressing::Dressing;
use crate::features::Feature;
use crate::instance::{Instance, Shape};
use crate::material::{Bsdf, Input, Material};
use crate::math::*;
use crate::query::{Primitive, meet_plane};
use crate::scene::Scene;
use crate::surface::{Patch, triangles_material};
use crate::{NONE, figure, sphere};
use tandem_bvh::{Entry, Hit, Leaves, Ray, Traversal};

/// A ray passes no more than this many. What lies behind them is seen as if the rest were not there.
const MOST_PANES: u32 = 32;
/// Hits that are closer together than this share of their distance are of one pane.
const APART: f32 = 1e-5;

pub struct Crossing {
    pub hit: Hit,
    /// Of both faces together, with all that goes to and fro between them.
    pub reflectance: f32,
    /// Of what is not reflected.
    pub tint: Rgb,
}

struct PaneQuery<'a> {
    scene: &'a Scene,
    from: Primitive,
    after: f32,
}

impl Leaves for PaneQuery<'_> {
    #[inline(always)]
    fn enter(&self, index: u32, ray: &Ray) -> Entry {
        let instance = self.scene.instances.get(index);
        match instance.shape {
            _ if !instance.has(Instance::PANES) => Entry::Miss,
            Shape::Mesh(mesh) => Entry::Mesh(mesh, instance.local_ray(ray)),
            Shape::Solid(_) | Shape::Figure(_) if Feature::Figures.is_on() => {
                figure::meet::<false>(self.scene, index, &instance.local_ray(ray), self.after)
                    .map_or(Entry::Miss, Entry::from)
            }
            _ => sphere::intersect_after(&instance.local_ray(ray), self.after).map_or(Entry::Miss, Entry::Surface),
        }
    }

    #[inline(always)]
    fn is_solid(&self, hit: &Hit) -> bool {
        let is_pane = || self.scene.materials.get(triangles_material(self.scene, hit)).is(Material::PANE);
        hit.t > self.after && Primitive::of(hit) != self.from && is_pane()
    }
}

/// Hands `cross` the panes along a ray, nearest first, for as long as it asks for more.
#[inline(always)]
pub fn along(
    scene: &Scene,
    trees: &impl Traversal,
    ray: Ray,
    from: Primitive,
    mut cross: impl FnMut(Crossing) -> bool,
) {
    let (mut query, mut left) = (PaneQuery { scene, from, after: 0.0 }, MOST_PANES);
    loop {
        let mut plane = Hit::on_surface(NONE, ray.far);
        for slot in 0..scene.planes.len() {
            let index = scene.planes.get(slot);
            let t = meet_plane(&scene.instances.get(index), &ray);
            if scene.instances.get(index).has(Instance::PANES)
                && t > query.after
                && t < plane.t
                && index != from.instance
            {
                plane = Hit::on_surface(index, t);
            }
        }
        let hit = trees.trace::<false>(&Ray { far: plane.t, ..ray }, &query).unwrap_or(plane);
        (query.after, left) = (hit.t * (1.0 + APART), left - 1);
        if hit.instance == NONE || !cross(crossing(scene, hit, &ray)) || left == 0 {
            return;
        }
    }
}

#[inline(always)]
fn crossing(scene: &Scene, hit: Hit, ray: &Ray) -> Crossing {
    let (origin, direction) = (Vec3::from(ray.origin), Vec3::from(ray.direction));
    let (patch, material, ..) = Patch::at(scene, &hit, origin, direction);
    let Bsdf::Glass(glass) = scene.materials.get(material).bsdf else {
        return Crossing { hit, reflectance: 0.0, tint: splat(1.0) };
    };
    let normal = patch.seen_along(&scene.instances.get(hit.instance).pose, direction).shading_normal;
    let (once, mut tint) = (glass.fresnel(dot(normal, normalize(direction)).abs()).0, glass.tint);
    if scene.materials.get(material).mapped != 0 {
        tint = times(tint, Dressing::only(Input::Color, scene, &hit, origin, direction).color);
    }
    Crossing { hit, reflectance: div(2.0 * once, 1.0 + once), tint }
}
