//! Checks every traversal against brute force.

use fastrand::Rng;
use std::array::from_fn;
use tandem_bvh::wide::{self, PACKET_SIZE, Simd, Triangle4, WideBvh};
use tandem_bvh::{
    Aabb, CompressedBvh, Hit, InstanceEntry, Intersector, Ray, Shear, Traversal, TriangleVertices, compressed,
};
use tandem_intrinsics::Buffer;

type Point = [f32; 3];

#[derive(Default)]
struct Mesh(WideBvh<Triangle4>);

impl AsRef<WideBvh<Triangle4>> for Mesh {
    fn as_ref(&self) -> &WideBvh<Triangle4> {
        &self.0
    }
}

impl Mesh {
    fn new(builder: &str, triangles: &[TriangleVertices]) -> Self {
        let mut mesh = Self::default();
        let count = triangles.len() as u32;
        let vertices = |index: u32| triangles[index as usize].map(|[x, y, z]| [x, y, z, 7.0].into());
        if builder == "rebuild" {
            mesh.0.build_lbvh(count, Aabb::from_points(triangles.as_flattened().iter().copied()), vertices);
        } else if builder == "refit" {
            mesh.0.build_sbvh(count, |index| {
                triangles[index as usize].map(|[x, y, z]| [y + x, 2.0 * z, x - 9.0, 0.0].into())
            });
            mesh.0.refit(vertices);
        } else {
            mesh.0.build_sbvh(count, vertices);
        }
        mesh
    }
}

/// Translated instances of meshes. With `has_cutouts`, every third triangle is cut out.
struct Scene {
    meshes: Vec<Vec<TriangleVertices>>,
    instances: Vec<(usize, Point)>,
    has_cutouts: bool,
    /// Number of packets that were coherent enough to be traced as packets.
    packets_traced: std::cell::Cell<u32>,
}

impl Intersector for &Scene {
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry {
        let (mesh, offset) = self.instances[instance as usize];
        InstanceEntry::Mesh(mesh as u32, Ray { origin: from_fn(|i| ray.origin[i] - offset[i]), ..*ray })
    }

    fn accepts_hit(&self, hit: &Hit) -> bool {
        !(self.has_cutouts && hit.triangle.is_multiple_of(3))
    }
}

impl Scene {
    fn single(mesh: Vec<TriangleVertices>) -> Self {
        Self { meshes: vec![mesh], instances: vec![(0, [0.0; 3])], has_cutouts: false, packets_traced: 0.into() }
    }

    fn brute_force(&self, ray: &Ray) -> Option<Hit> {
        let mut best: Option<Hit> = None;
        for instance in 0..self.instances.len() as u32 {
            let InstanceEntry::Mesh(mesh, local_ray) = self.enter_instance(instance, ray) else { unreachable!() };
            for (triangle, &vertices) in (0..).zip(&self.meshes[mesh as usize]) {
                if let Some(hit) = Shear::new(&local_ray).intersect(vertices, best.map_or(ray.t_max, |hit| hit.t)) {
                    best = Some(Hit { triangle, instance, ..hit }).filter(|hit| self.accepts_hit(hit)).or(best);
                }
            }
        }
        best
    }

    /// For each builder, traversal and ray, calls `check` with a name, the ray, its closest hit and whether it is
    /// occluded.
    fn trace(&self, rays: &[Ray], check: impl Fn(&str, &Ray, Option<Hit>, bool)) {
        for builder in ["best", "rebuild", "refit"] {
            let meshes: Vec<_> = self.meshes.iter().map(|mesh| Box::new(Mesh::new(builder, mesh))).collect();
            let instance_bounds = |&(mesh, offset): &(usize, Point)| {
                Aabb::from_points(meshes[mesh].0.bounds().corners().map(|vertex| from_fn(|i| vertex[i] + offset[i])))
            };
            let tlas = WideBvh::build_tlas(&self.instances.iter().map(instance_bounds).collect::<Vec<_>>());
            let portable = wide::SceneBvh { tlas: &tlas, blases: &meshes, simd: wide::Portable };
            self.run(&format!("{builder}, portable"), &portable, rays, &check);
            self.run_batched(&format!("{builder}, portable, batched"), &portable, rays, &check);
            #[cfg(target_arch = "x86_64")]
            if let Some(simd) = wide::Avx2::detect() {
                let avx2 = wide::SceneBvh { tlas: &tlas, blases: &meshes, simd };
                self.run(&format!("{builder}, avx2"), &avx2, rays, &check);
                self.run_batched(&format!("{builder}, avx2, batched"), &avx2, rays, &check);
            }
            #[cfg(target_arch = "x86_64")]
            if let Some(simd) = wide::Avx512::detect() {
                let avx512 = wide::SceneBvh { tlas: &tlas, blases: &meshes, simd };
                self.run_batched(&format!("{builder}, avx512, batched"), &avx512, rays, &check);
            }

            let tlas = tlas.compress();
            let meshes = meshes.iter().map(|mesh| mesh.0.compress()).collect::<Vec<_>>();
            let views: Vec<_> = meshes.iter().map(view).collect();
            let compressed = compressed::SceneBvh::new(view(&tlas), &tlas.nodes[0], Buffer::from_slice(&views));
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

    /// Traces in packets that are not quite full, and then by interleaved traversal.
    fn run_batched(
        &self,
        name: &str,
        scene_bvh: &wide::SceneBvh<Box<Mesh>, impl Simd>,
        rays: &[Ray],
        check: &impl Fn(&str, &Ray, Option<Hit>, bool),
    ) {
        for chunk in rays.chunks(PACKET_SIZE - 10) {
            let mut hits = vec![None; chunk.len()];
            let mut occluders = vec![None; chunk.len()];
            if wide::may_be_coherent(chunk.len(), &chunk[0], &chunk[chunk.len() - 1])
                && scene_bvh.trace_packet::<false, _>(|index| chunk[index], |_| self, &mut hits)
                && scene_bvh.trace_packet::<true, _>(|index| chunk[index], |_| self, &mut occluders)
            {
                self.packets_traced.set(self.packets_traced.get() + 1);
                for (index, ray) in chunk.iter().enumerate() {
                    check(name, ray, hits[index], occluders[index].is_some());
                }
            }
        }
        let mut hits = vec![None; rays.len()];
        let mut occluders = vec![None; rays.len()];
        scene_bvh.trace_interleaved::<false, _>(|index| rays[index], |_| self, &mut hits);
        scene_bvh.trace_interleaved::<true, _>(|index| rays[index], |_| self, &mut occluders);
        for (index, ray) in rays.iter().enumerate() {
            check(&format!("{name}, interleaved"), ray, hits[index], occluders[index].is_some());
        }
    }

    /// Returns the number of rays that hit.
    fn assert_matches_brute_force(&self, rays: &[Ray]) -> usize {
        let reference: Vec<_> = rays.iter().map(|ray| self.brute_force(ray)).collect();
        self.trace(rays, |name, ray, hit, is_occluded| {
            let expected = reference[rays.element_offset(ray).unwrap()];
            assert_eq!((hit.is_some(), is_occluded), (expected.is_some(), expected.is_some()), "{name}: {ray:?}");
            if let (Some(hit), Some(expected)) = (hit, expected) {
                assert!((hit.t - expected.t).abs() <= 1e-3 * (1.0 + hit.t), "{name}: {hit:?}, not {expected:?}");
                let (mesh, offset) = self.instances[hit.instance as usize];
                let [a, b, c] = self.meshes[mesh][hit.triangle as usize];
                let normal = |i: usize| {
                    (b[(i + 1) % 3] - a[(i + 1) % 3]) * (c[(i + 2) % 3] - a[(i + 2) % 3])
                        - (b[(i + 2) % 3] - a[(i + 2) % 3]) * (c[(i + 1) % 3] - a[(i + 1) % 3])
                };
                assert_eq!(
                    hit.is_front,
                    (0..3).map(|i| normal(i) * ray.direction[i]).sum::<f32>() < 0.0,
                    "{name}: {hit:?}"
                );
                for i in 0..3 {
                    let on_triangle = offset[i] + a[i] + hit.u * (b[i] - a[i]) + hit.v * (c[i] - a[i]);
                    assert!((on_triangle - (ray.origin[i] + hit.t * ray.direction[i])).abs() < 1e-2, "{name}: {hit:?}");
                }
            }
        });
        reference.iter().flatten().count()
    }
}

fn view<P: Copy>(bvh: &CompressedBvh<P>) -> compressed::BvhView<'_, P> {
    // SAFETY: the nodes come from a `CompressedBvh`.
    unsafe { compressed::BvhView::new(Buffer::from_slice(&bvh.nodes), Buffer::from_slice(&bvh.primitives)) }
}

fn random_point(rng: &mut Rng, size: f32) -> Point {
    from_fn(|_| size * (2.0 * rng.f32() - 1.0))
}

fn random_triangles(rng: &mut Rng, count: usize) -> Vec<TriangleVertices> {
    let triangle = |_| {
        let centre = random_point(rng, 2.0);
        from_fn(|_| from_fn(|i| centre[i] + random_point(rng, 0.7)[i]))
    };
    (0..count).map(triangle).collect()
}

fn ray_towards(origin: Point, target: Point) -> Ray {
    Ray { origin, direction: from_fn(|i| target[i] - origin[i]), t_max: f32::MAX }
}

fn random_rays(rng: &mut Rng, count: usize) -> Vec<Ray> {
    let ray = |index| Ray {
        t_max: if index % 2 == 0 { f32::MAX } else { rng.f32() },
        ..ray_towards(random_point(rng, 6.0), random_point(rng, 2.0))
    };
    (0..count).map(ray).collect()
}

#[test]
fn random_instanced_scenes() {
    let mut hits = 0;
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let meshes: Vec<_> = [1, 2, 5, 9, 40, 200].into_iter().map(|count| random_triangles(rng, count)).collect();
        let instances = (0..1 + seed * 2).map(|_| (rng.usize(..meshes.len()), random_point(rng, 3.0))).collect();
        hits += Scene { meshes, instances, has_cutouts: seed % 2 == 1, packets_traced: 0.into() }
            .assert_matches_brute_force(&random_rays(rng, 150));
    }
    assert!((1000..3400).contains(&hits), "{hits} of 3600 rays hit");
}

/// Bundles of rays that each fill a packet: narrow and wide, from a point and from a small volume, some along an axis.
fn coherent_rays(rng: &mut Rng, count: usize, start: f32) -> Vec<Ray> {
    let bundle = |index: usize| {
        let origin = random_point(rng, start);
        let mut target = random_point(rng, 2.0);
        if index.is_multiple_of(5) {
            target = [origin[0], origin[1], -origin[2]];
        }
        let patch = [0.0, 0.3][index % 2];
        let spread = [0.0, 0.02, 0.2][index % 3];
        let mut jitter = |middle: Point, size: f32| from_fn(|i| middle[i] + random_point(rng, size)[i]);
        Vec::from_iter((0..54).map(|lane| Ray {
            t_max: [f32::MAX, 1.0][lane % 2],
            ..ray_towards(jitter(origin, patch), jitter(target, spread))
        }))
    };
    (0..count).flat_map(bundle).collect()
}

#[test]
fn coherent_rays_in_packets() {
    let mut hits = 0;
    for seed in 0..6 {
        let rng = &mut Rng::with_seed(seed);
        let meshes: Vec<_> =
            [1, 9, [200, 3000][seed as usize / 4]].into_iter().map(|count| random_triangles(rng, count)).collect();
        let instances = (0..[1, 7][seed as usize % 2]).map(|index| (2 - index % 3, random_point(rng, 2.0))).collect();
        let scene = Scene { meshes, instances, has_cutouts: seed % 3 == 1, packets_traced: 0.into() };
        hits += scene.assert_matches_brute_force(&coherent_rays(rng, 15, 6.0));
        assert!(scene.packets_traced.get() >= 15, "{:?} packets were traced", scene.packets_traced);
    }
    assert!(hits > 1500, "{hits} of 4860 rays hit");
}

#[test]
fn packets_are_watertight_along_edges() {
    let rng = &mut Rng::with_seed(8);
    let mesh = gridded_cube();
    let along_edge = |&[a, b, _]: &TriangleVertices| {
        let origin = random_point(rng, 1.0);
        (0..54u8).map(move |step| ray_towards(origin, from_fn(|i| a[i] + (b[i] - a[i]) * f32::from(step) / 128.0)))
    };
    let rays: Vec<_> = mesh.iter().step_by(3).flat_map(along_edge).collect();
    Scene::single(mesh).trace(&rays, |name, ray, hit, is_occluded| {
        assert!(is_occluded && hit.is_some_and(|hit| (hit.t - 1.0).abs() < 1e-4), "{name}: {ray:?} gave {hit:?}");
    });
}

#[test]
fn bvhs_large_enough_to_be_built_in_parallel() {
    let rng = &mut Rng::with_seed(6);
    assert!(Scene::single(random_triangles(rng, 20_000)).assert_matches_brute_force(&random_rays(rng, 60)) > 30);
    let instances = (0..5000).map(|_| (0, random_point(rng, 3.0))).collect();
    let instanced =
        Scene { meshes: vec![random_triangles(rng, 1)], instances, has_cutouts: false, packets_traced: 0.into() };
    assert!(instanced.assert_matches_brute_force(&random_rays(rng, 60)) > 30);
}

#[test]
fn a_refit_costs_more_when_a_mesh_flies_apart_but_not_when_it_grows() {
    let rng = &mut Rng::with_seed(7);
    let mesh = gridded_cube();
    let velocities = Vec::from_iter((0..768).map(|_| random_point(rng, 1.0)));
    let posed = |scale: f32, time: f32| {
        let mesh = &mesh;
        let velocities = &velocities;
        move |index: u32| {
            let velocity = velocities[index as usize];
            mesh[index as usize]
                .map(|vertex| from_fn::<_, 4, _>(|i| scale * vertex[i % 3] + time * velocity[i % 3]).into())
        }
    };
    let mut bvh = WideBvh::default();
    let cost = bvh.build(768, posed(1.0, 0.0));
    assert!((bvh.refit(posed(50.0, 0.0)) / cost - 1.0).abs() < 0.01);
    assert!(bvh.refit(posed(1.0, 4.0)) > 5.0 * cost);
}

#[test]
fn no_instances() {
    let scene = Scene { meshes: vec![vec![]], instances: vec![], has_cutouts: false, packets_traced: 0.into() };
    assert_eq!(scene.assert_matches_brute_force(&random_rays(&mut Rng::with_seed(0), 10)), 0);
}

#[test]
fn duplicate_and_degenerate_triangles() {
    let rng = &mut Rng::with_seed(2);
    let mut mesh = random_triangles(rng, 6).repeat(150);
    for _ in 0..50 {
        let a = random_point(rng, 2.0);
        let b = random_point(rng, 2.0);
        mesh.extend([[a, a, a], [a, b, b]]);
    }
    assert!(Scene::single(mesh).assert_matches_brute_force(&random_rays(rng, 1000)) > 5);
}

/// The faces of the cube from -4 to 4, in unit squares.
fn gridded_cube() -> Vec<TriangleVertices> {
    let mut mesh = Vec::new();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, -4), (axis, 4)]) {
        let vertex = |a: i32, b: i32| from_fn(|i| [side, a, b][(i + 3 - axis) % 3] as f32);
        for (a, b) in (-4..4).flat_map(|a| (-4..4).map(move |b| (a, b))) {
            mesh.extend([
                [vertex(a, b), vertex(a + 1, b), vertex(a + 1, b + 1)],
                [vertex(a, b), vertex(a + 1, b + 1), vertex(a, b + 1)],
            ]);
        }
    }
    mesh
}

#[test]
fn axis_parallel_rays_along_grid_lines_and_flat_boxes() {
    let rng = &mut Rng::with_seed(3);
    let ray = |index: usize| {
        let sign = if rng.bool() { 1.0 } else { -1.0 };
        let direction = from_fn(|i| sign * f32::from(i == index % 3));
        Ray { origin: from_fn(|_| rng.i32(-10..=10) as f32 / 2.0), direction, t_max: f32::MAX }
    };
    let rays: Vec<_> = (0..1500).map(ray).collect();
    assert!(Scene::single(gridded_cube()).assert_matches_brute_force(&rays) > 700);
    let one_plane = gridded_cube()[..128].to_vec();
    assert!(Scene::single(one_plane).assert_matches_brute_force(&rays) > 100);
}

#[test]
fn closed_meshes_are_watertight_at_edges_and_vertices() {
    let rng = &mut Rng::with_seed(4);
    for (scale, offset) in [(1.0, 0.0), (1e-4, 0.0), (1e5, 0.0), (1.0, 3000.0), (0.37, -11.0)] {
        let bent = |[x, y, z]: Point| {
            let radius = (1.0 + 0.05 * (x + 2.0 * y - z).sin()) / (x * x + y * y + z * z).sqrt();
            [x, y, z].map(|coordinate| offset + scale * radius * coordinate)
        };
        let flat = |vertex: Point| vertex.map(|coordinate| offset + scale * 0.25 * coordinate);
        for warp in [&bent as &dyn Fn(Point) -> Point, &flat] {
            let mesh: Vec<TriangleVertices> = gridded_cube().into_iter().map(|vertices| vertices.map(warp)).collect();
            let mut rays = Vec::new();
            for &[a, b, c] in &mesh {
                for (from, to) in [(a, b), (b, c), (c, a)] {
                    for along in [0.0, 0.5, rng.f32()] {
                        let origin = random_point(rng, 0.3 * scale).map(|x| x + offset);
                        rays.push(ray_towards(origin, from_fn(|i| from[i] + along * (to[i] - from[i]))));
                    }
                }
            }
            Scene::single(mesh).trace(&rays, |name, ray, hit, is_occluded| {
                assert!(
                    is_occluded && hit.is_some_and(|hit| (hit.t - 1.0).abs() < 0.01),
                    "{name}: {ray:?} gave {hit:?}"
                );
            });
        }
    }
}

#[test]
fn nan_zero_and_infinite_rays_miss() {
    let rays = [
        ray_towards([f32::NAN; 3], [0.0; 3]),
        ray_towards([0.0; 3], [0.0; 3]),
        ray_towards([0.0; 3], [f32::INFINITY; 3]),
    ];
    Scene::single(gridded_cube())
        .trace(&rays, |name, ray, hit, is_occluded| assert!(hit.is_none() && !is_occluded, "{name}: {ray:?}"));
}

#[test]
fn the_last_front_face_wins_among_coincident_faces() {
    let up = [[-1.0, 0.0, 1.0], [1.0, 0.0, 1.0], [0.0, 0.0, -1.0]];
    let down = [[-1.0, 0.0, 1.0], [0.0, 0.0, -1.0], [1.0, 0.0, 1.0]];
    let scene = Scene {
        meshes: vec![[up, down].repeat(20)],
        instances: vec![(0, [0.0; 3]); 12],
        has_cutouts: false,
        packets_traced: 0.into(),
    };
    let rng = &mut Rng::with_seed(5);
    let rays: Vec<_> = (0..200)
        .map(|index| {
            let [x, _, z] = random_point(rng, 3.0);
            ray_towards([x, if index % 2 == 0 { 3.0 } else { -3.0 }, z], [0.1 * z, 0.0, 0.1 * x])
        })
        .collect();
    scene.trace(&rays, |name, ray, hit, _| {
        let expected = (11, if ray.origin[1] > 0.0 { 38 } else { 39 });
        assert_eq!(hit.map(|hit| (hit.instance, hit.triangle)), Some(expected), "{name}: {ray:?}");
    });
}
