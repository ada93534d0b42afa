//! Every traversal against brute force.

use fastrand::Rng;
use std::array::from_fn;
use tandem_bvh::wide::{self, PACKET, Simd, Triangles, WideBvh};
use tandem_bvh::{Aabb, CompressedBvh, Corners, Entry, Hit, Leaves, Ray, Shear, Traversal, compressed};
use tandem_intrinsics::Buffer;

type Point = [f32; 3];

#[derive(Default)]
struct Mesh(WideBvh<Triangles>);

impl AsRef<WideBvh<Triangles>> for Mesh {
    fn as_ref(&self) -> &WideBvh<Triangles> {
        &self.0
    }
}

impl Mesh {
    fn new(builder: &str, triangles: &[Corners]) -> Self {
        let (mut mesh, count) = (Self::default(), triangles.len() as u32);
        let corners = |index: u32| triangles[index as usize].map(|[x, y, z]| [x, y, z, 7.0].into());
        if builder == "rebuild" {
            mesh.0.rebuild(count, Aabb::around(triangles.as_flattened().iter().copied()), corners);
        } else if builder == "refit" {
            mesh.0.build_best(count, |index| {
                triangles[index as usize].map(|[x, y, z]| [y + x, 2.0 * z, x - 9.0, 0.0].into())
            });
            mesh.0.refit(corners);
        } else {
            mesh.0.build_best(count, corners);
        }
        mesh
    }
}

/// Meshes placed by translation. With `holes`, every third triangle is cut out.
struct Scene {
    meshes: Vec<Vec<Corners>>,
    instances: Vec<(usize, Point)>,
    holes: bool,
    /// That were traced as such.
    packets: std::cell::Cell<u32>,
}

impl Leaves for &Scene {
    fn enter(&self, instance: u32, ray: &Ray) -> Entry {
        let (mesh, shift) = self.instances[instance as usize];
        Entry::Mesh(mesh as u32, Ray { origin: from_fn(|i| ray.origin[i] - shift[i]), ..*ray })
    }

    fn is_solid(&self, hit: &Hit) -> bool {
        !(self.holes && hit.triangle.is_multiple_of(3))
    }
}

impl Scene {
    fn single(mesh: Vec<Corners>) -> Self {
        Self { meshes: vec![mesh], instances: vec![(0, [0.0; 3])], holes: false, packets: 0.into() }
    }

    fn brute_force(&self, ray: &Ray) -> Option<Hit> {
        let mut best: Option<Hit> = None;
        for instance in 0..self.instances.len() as u32 {
            let Entry::Mesh(mesh, local) = self.enter(instance, ray) else { unreachable!() };
            for (triangle, &corners) in (0..).zip(&self.meshes[mesh as usize]) {
                if let Some(hit) = Shear::new(&local).intersect(corners, best.map_or(ray.far, |hit| hit.t)) {
                    best = Some(Hit { triangle, instance, ..hit }).filter(|hit| self.is_solid(hit)).or(best);
                }
            }
        }
        best
    }

    /// Calls `check` with each traversal's name, and its nearest hit and occlusion for each ray.
    fn trace(&self, rays: &[Ray], check: impl Fn(&str, &Ray, Option<Hit>, bool)) {
        for builder in ["best", "rebuild", "refit"] {
            let meshes: Vec<_> = self.meshes.iter().map(|mesh| Box::new(Mesh::new(builder, mesh))).collect();
            let placed = |&(mesh, shift): &(usize, Point)| {
                Aabb::around(meshes[mesh].0.bounds().corners().map(|corner| from_fn(|i| corner[i] + shift[i])))
            };
            let top = WideBvh::over_instances(&self.instances.iter().map(placed).collect::<Vec<_>>());
            let portable = wide::Forest { top: &top, meshes: &meshes, simd: wide::Portable };
            self.run(&format!("{builder}, portable"), &portable, rays, &check);
            self.run_together(&format!("{builder}, portable together"), &portable, rays, &check);
            #[cfg(target_arch = "x86_64")]
            if let Some(simd) = wide::Avx2::detect() {
                let avx2 = wide::Forest { top: &top, meshes: &meshes, simd };
                self.run(&format!("{builder}, avx2"), &avx2, rays, &check);
                self.run_together(&format!("{builder}, avx2 together"), &avx2, rays, &check);
            }

            let (top, meshes) = (top.compress(), meshes.iter().map(|mesh| mesh.0.compress()).collect::<Vec<_>>());
            let views: Vec<_> = meshes.iter().map(view).collect();
            let compressed = compressed::Forest::new(view(&top), &top.nodes[0], buffer(&views));
            self.run(&format!("{builder}, compressed"), &compressed, rays, &check);
        }
    }

    fn run(
        &self,
        name: &str,
        traversal: &impl Traversal,
        rays: &[Ray],
        check: &impl Fn(&str, &Ray, Option<Hit>, bool),
    ) {
        for ray in rays {
            check(name, ray, traversal.trace::<false>(ray, &self), traversal.trace::<true>(ray, &self).is_some());
        }
    }

    /// In packets, with every seventh lane idle, and in a relay.
    fn run_together(
        &self,
        name: &str,
        trees: &wide::Forest<Box<Mesh>, impl Simd>,
        rays: &[Ray],
        check: &impl Fn(&str, &Ray, Option<Hit>, bool),
    ) {
        let lanes: Vec<_> = (0..PACKET).filter(|lane| lane % 7 != 0).collect();
        for run in rays.chunks(lanes.len()) {
            let (mut packet, mut active) = ([towards([f32::NAN; 3], [0.0; 3]); PACKET], 0);
            for (ray, &lane) in run.iter().zip(&lanes) {
                (packet[lane], active) = (*ray, active | 1 << lane);
            }
            let hits = trees.trace_packet::<false>(&packet, active, &[self; PACKET]);
            if let (Some(hits), Some(blockers)) = (hits, trees.trace_packet::<true>(&packet, active, &[self; PACKET])) {
                self.packets.set(self.packets.get() + 1);
                run.iter().zip(&lanes).for_each(|(ray, &lane)| check(name, ray, hits[lane], blockers[lane].is_some()));
            }
        }
        let (mut hits, mut blockers) = (vec![None; rays.len()], vec![None; rays.len()]);
        trees.trace_relay::<false, _>(|index| rays[index], |_| self, &mut hits);
        trees.trace_relay::<true, _>(|index| rays[index], |_| self, &mut blockers);
        for (index, ray) in rays.iter().enumerate() {
            check(&format!("{name} in a relay"), ray, hits[index], blockers[index].is_some());
        }
    }

    /// Gives how many rays hit.
    fn assert_matches_brute_force(&self, rays: &[Ray]) -> usize {
        let truth: Vec<_> = rays.iter().map(|ray| self.brute_force(ray)).collect();
        self.trace(rays, |name, ray, hit, blocked| {
            let expected = truth[rays.element_offset(ray).unwrap()];
            assert_eq!((hit.is_some(), blocked), (expected.is_some(), expected.is_some()), "{name}: {ray:?}");
            if let (Some(hit), Some(expected)) = (hit, expected) {
                assert!((hit.t - expected.t).abs() <= 1e-3 * (1.0 + hit.t), "{name}: {hit:?}, not {expected:?}");
                let (mesh, shift) = self.instances[hit.instance as usize];
                let [a, b, c] = self.meshes[mesh][hit.triangle as usize];
                let across = |i: usize| {
                    (b[(i + 1) % 3] - a[(i + 1) % 3]) * (c[(i + 2) % 3] - a[(i + 2) % 3])
                        - (b[(i + 2) % 3] - a[(i + 2) % 3]) * (c[(i + 1) % 3] - a[(i + 1) % 3])
                };
                assert_eq!(
                    hit.is_front,
                    (0..3).map(|i| across(i) * ray.direction[i]).sum::<f32>() < 0.0,
                    "{name}: {hit:?}"
                );
                for i in 0..3 {
                    let on_triangle = shift[i] + a[i] + hit.u * (b[i] - a[i]) + hit.v * (c[i] - a[i]);
                    assert!((on_triangle - (ray.origin[i] + hit.t * ray.direction[i])).abs() < 1e-2, "{name}: {hit:?}");
                }
            }
        });
        truth.iter().flatten().count()
    }
}

fn buffer<T: Copy>(values: &[T]) -> Buffer<T> {
    // SAFETY: `Scene::trace` keeps the values until it has traced.
    unsafe { Buffer::new(values.as_ptr(), values.len() as u32) }
}

fn view<P: Copy>(tree: &CompressedBvh<P>) -> compressed::Tree<P> {
    // SAFETY: the nodes are a `CompressedBvh`'s.
    unsafe { compressed::Tree::new(buffer(&tree.nodes), buffer(&tree.primitives)) }
}

fn point(random: &mut Rng, size: f32) -> Point {
    from_fn(|_| size * (2.0 * random.f32() - 1.0))
}

fn soup(random: &mut Rng, count: usize) -> Vec<Corners> {
    let triangle = |_| {
        let centre = point(random, 2.0);
        from_fn(|_| from_fn(|i| centre[i] + point(random, 0.7)[i]))
    };
    (0..count).map(triangle).collect()
}

fn towards(origin: Point, target: Point) -> Ray {
    Ray { origin, direction: from_fn(|i| target[i] - origin[i]), far: f32::MAX }
}

fn random_rays(random: &mut Rng, count: usize) -> Vec<Ray> {
    let ray = |index| Ray {
        far: if index % 2 == 0 { f32::MAX } else { random.f32() },
        ..towards(point(random, 6.0), point(random, 2.0))
    };
    (0..count).map(ray).collect()
}

#[test]
fn random_instanced_scenes() {
    let mut hits = 0;
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let meshes: Vec<_> = [1, 2, 5, 9, 40, 200].into_iter().map(|count| soup(random, count)).collect();
        let instances = (0..1 + seed * 2).map(|_| (random.usize(..meshes.len()), point(random, 3.0))).collect();
        hits += Scene { meshes, instances, holes: seed % 2 == 1, packets: 0.into() }
            .assert_matches_brute_force(&random_rays(random, 150));
    }
    assert!((1000..3400).contains(&hits), "{hits} of 3600 rays hit");
}

/// Bundles that each fill a packet: narrow and wide, from a point and from a patch, and some along an axis.
fn bundles(random: &mut Rng, count: usize, start: f32) -> Vec<Ray> {
    let bundle =
        |index: usize| {
            let (origin, mut target) = (point(random, start), point(random, 2.0));
            if index.is_multiple_of(5) {
                target = [origin[0], origin[1], -origin[2]];
            }
            let (patch, spread) = ([0.0, 0.3][index % 2], [0.0, 0.02, 0.2][index % 3]);
            let mut near = |middle: Point, size: f32| from_fn(|i| middle[i] + point(random, size)[i]);
            Vec::from_iter((0..54).map(|lane| Ray {
                far: [f32::MAX, 1.0][lane % 2],
                ..towards(near(origin, patch), near(target, spread))
            }))
        };
    (0..count).flat_map(bundle).collect()
}

#[test]
fn rays_that_run_together() {
    let mut hits = 0;
    for seed in 0..6 {
        let random = &mut Rng::with_seed(seed);
        let meshes: Vec<_> =
            [1, 9, [200, 3000][seed as usize / 4]].into_iter().map(|count| soup(random, count)).collect();
        let instances = (0..[1, 7][seed as usize % 2]).map(|at| (2 - at % 3, point(random, 2.0))).collect();
        let scene = Scene { meshes, instances, holes: seed % 3 == 1, packets: 0.into() };
        hits += scene.assert_matches_brute_force(&bundles(random, 15, 6.0));
        assert!(scene.packets.get() >= 15, "{:?} packets ran together", scene.packets);
    }
    assert!(hits > 1500, "{hits} of 4860 rays hit");
}

#[test]
fn no_packet_leaves_a_closed_mesh_along_an_edge() {
    let (random, mesh) = (&mut Rng::with_seed(8), gridded_cube());
    let along_edge = |&[a, b, _]: &Corners| {
        let origin = point(random, 1.0);
        (0..54u8).map(move |step| towards(origin, from_fn(|i| a[i] + (b[i] - a[i]) * f32::from(step) / 128.0)))
    };
    let rays: Vec<_> = mesh.iter().step_by(3).flat_map(along_edge).collect();
    Scene::single(mesh).trace(&rays, |name, ray, hit, blocked| {
        assert!(blocked && hit.is_some_and(|hit| (hit.t - 1.0).abs() < 1e-4), "{name}: {ray:?} gave {hit:?}");
    });
}

#[test]
fn trees_large_enough_to_be_built_in_parallel() {
    let random = &mut Rng::with_seed(6);
    assert!(Scene::single(soup(random, 20_000)).assert_matches_brute_force(&random_rays(random, 60)) > 30);
    let instances = (0..5000).map(|_| (0, point(random, 3.0))).collect();
    let crowd = Scene { meshes: vec![soup(random, 1)], instances, holes: false, packets: 0.into() };
    assert!(crowd.assert_matches_brute_force(&random_rays(random, 60)) > 30);
}

#[test]
fn a_refit_costs_more_when_a_mesh_flies_apart_but_not_when_it_grows() {
    let random = &mut Rng::with_seed(7);
    let (mesh, flights) = (gridded_cube(), Vec::from_iter((0..768).map(|_| point(random, 1.0))));
    let posed = |scale: f32, time: f32| {
        let (mesh, flights) = (&mesh, &flights);
        move |index: u32| {
            let flight = flights[index as usize];
            mesh[index as usize]
                .map(|corner| from_fn::<_, 4, _>(|i| scale * corner[i % 3] + time * flight[i % 3]).into())
        }
    };
    let mut tree = WideBvh::default();
    let cost = tree.build(768, posed(1.0, 0.0));
    assert!((tree.refit(posed(50.0, 0.0)) / cost - 1.0).abs() < 0.01);
    assert!(tree.refit(posed(1.0, 4.0)) > 5.0 * cost);
}

#[test]
fn no_instances() {
    let scene = Scene { meshes: vec![vec![]], instances: vec![], holes: false, packets: 0.into() };
    assert_eq!(scene.assert_matches_brute_force(&random_rays(&mut Rng::with_seed(0), 10)), 0);
}

#[test]
fn duplicates_points_and_lines() {
    let random = &mut Rng::with_seed(2);
    let mut mesh = soup(random, 6).repeat(150);
    for _ in 0..50 {
        let (a, b) = (point(random, 2.0), point(random, 2.0));
        mesh.extend([[a, a, a], [a, b, b]]);
    }
    assert!(Scene::single(mesh).assert_matches_brute_force(&random_rays(random, 1000)) > 5);
}

/// The faces of the cube from -4 to 4, in unit squares.
fn gridded_cube() -> Vec<Corners> {
    let mut mesh = Vec::new();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, -4), (axis, 4)]) {
        let at = |a: i32, b: i32| from_fn(|i| [side, a, b][(i + 3 - axis) % 3] as f32);
        for (a, b) in (-4..4).flat_map(|a| (-4..4).map(move |b| (a, b))) {
            mesh.extend([[at(a, b), at(a + 1, b), at(a + 1, b + 1)], [at(a, b), at(a + 1, b + 1), at(a, b + 1)]]);
        }
    }
    mesh
}

#[test]
fn axis_parallel_rays_along_grid_lines_and_flat_boxes() {
    let random = &mut Rng::with_seed(3);
    let ray = |index: usize| {
        let sign = if random.bool() { 1.0 } else { -1.0 };
        let direction = from_fn(|i| sign * f32::from(i == index % 3));
        Ray { origin: from_fn(|_| random.i32(-10..=10) as f32 / 2.0), direction, far: f32::MAX }
    };
    let rays: Vec<_> = (0..1500).map(ray).collect();
    assert!(Scene::single(gridded_cube()).assert_matches_brute_force(&rays) > 700);
    let one_plane = gridded_cube()[..128].to_vec();
    assert!(Scene::single(one_plane).assert_matches_brute_force(&rays) > 100);
}

#[test]
fn no_ray_leaves_a_closed_mesh_through_an_edge_or_corner() {
    let random = &mut Rng::with_seed(4);
    for (scale, shift) in [(1.0, 0.0), (1e-4, 0.0), (1e5, 0.0), (1.0, 3000.0), (0.37, -11.0)] {
        let bent = |[x, y, z]: Point| {
            let radius = (1.0 + 0.05 * (x + 2.0 * y - z).sin()) / (x * x + y * y + z * z).sqrt();
            [x, y, z].map(|coordinate| shift + scale * radius * coordinate)
        };
        let flat = |corner: Point| corner.map(|coordinate| shift + scale * 0.25 * coordinate);
        for warp in [&bent as &dyn Fn(Point) -> Point, &flat] {
            let mesh: Vec<Corners> = gridded_cube().into_iter().map(|corners| corners.map(warp)).collect();
            let mut rays = Vec::new();
            for &[a, b, c] in &mesh {
                for (from, to) in [(a, b), (b, c), (c, a)] {
                    for along in [0.0, 0.5, random.f32()] {
                        let origin = point(random, 0.3 * scale).map(|x| x + shift);
                        rays.push(towards(origin, from_fn(|i| from[i] + along * (to[i] - from[i]))));
                    }
                }
            }
            Scene::single(mesh).trace(&rays, |name, ray, hit, blocked| {
                assert!(blocked && hit.is_some_and(|hit| (hit.t - 1.0).abs() < 0.01), "{name}: {ray:?} gave {hit:?}");
            });
        }
    }
}

#[test]
fn rays_that_are_not_numbers_miss() {
    let rays = [towards([f32::NAN; 3], [0.0; 3]), towards([0.0; 3], [0.0; 3]), towards([0.0; 3], [f32::INFINITY; 3])];
    Scene::single(gridded_cube())
        .trace(&rays, |name, ray, hit, blocked| assert!(hit.is_none() && !blocked, "{name}: {ray:?}"));
}

#[test]
fn of_coincident_faces_the_last_one_that_faces_the_ray_is_hit() {
    let (up, down) =
        ([[-1.0, 0.0, 1.0], [1.0, 0.0, 1.0], [0.0, 0.0, -1.0]], [[-1.0, 0.0, 1.0], [0.0, 0.0, -1.0], [1.0, 0.0, 1.0]]);
    let scene = Scene {
        meshes: vec![[up, down].repeat(20)],
        instances: vec![(0, [0.0; 3]); 12],
        holes: false,
        packets: 0.into(),
    };
    let random = &mut Rng::with_seed(5);
    let rays: Vec<_> = (0..200)
        .map(|index| {
            let [x, _, z] = point(random, 3.0);
            towards([x, if index % 2 == 0 { 3.0 } else { -3.0 }, z], [0.1 * z, 0.0, 0.1 * x])
        })
        .collect();
    scene.trace(&rays, |name, ray, hit, _| {
        let expected = (11, if ray.origin[1] > 0.0 { 38 } else { 39 });
        assert_eq!(hit.map(|hit| (hit.instance, hit.triangle)), Some(expected), "{name}: {ray:?}");
    });
}
