//! Tests of scene file animation, and of what a commit rebuilds for it.

use crate::common::*;
use nalgebra::Vector3;
use std::sync::Arc;
use tandem_kernels::light::LightKind;
use tandem_world::{MeshGeometry, World};

fn scene(text: &str) -> Result<World, String> {
    let low = format!("{SQUARE}f 1 2 3 4");
    let high = format!("{}f 3 4 1\nf 2 3 1", SQUARE.replace(" 0\n", " 4\n"));
    let mismatched = format!("{SQUARE}v 9 9 9\nf 1 2 3");
    let files = [("a.ron", text), ("low.obj", &low), ("high.obj", &high), ("odd.obj", &mismatched)];
    load(&files.map(|(name, text)| (name, text.as_bytes()))).map(|(world, _)| world)
}

/// `[min, max]` of the scene's bounds at `time`, rounded to three decimals.
fn bounds_at(world: &mut World, time: f64) -> [[f32; 3]; 2] {
    world.set_time(time);
    let bounds = world.summary().bounds;
    [bounds.min, bounds.max].map(|corner| corner.map(|x| (x * 1e3).round() / 1e3))
}

#[test]
fn properties_are_keyed_independently_and_spin_uses_local_axes() {
    let keys = "(time: 1, position: (0, 0, 0)), (time: 2, scale: (1, 1, 1)), (time: 3, position: (8, 0, 0)), (time: 4, scale: (3, 1, 1))";
    let mut world = scene(&format!("Scene(nodes: [(shape: Sphere(), animation: (keys: [{keys}]))])")).unwrap();
    assert_eq!([0.0, 2.0, 3.0, 9.0].map(|time| bounds_at(&mut world, time)[1][0]), [1.0, 5.0, 10.0, 11.0]);
    assert_eq!(world.duration(), 4.0);

    let arm = "(shape: Sphere(radius: 0.5), position: (2, 0, 0))";
    let mut world =
        scene(&format!("Scene(nodes: [(rotation: (90, 0, 0), spin: (0, 45, 0), children: [{arm}])])")).unwrap();
    assert_eq!((bounds_at(&mut world, 2.0)[1], world.duration()), ([0.5, 2.5, 0.5], f64::INFINITY));
}

#[test]
fn lights_follow_their_node_and_zero_scale_hides_a_shape() {
    let spot = "Spot(position: (1, 0, 0), direction: (1, 0, 0), intensity: (1, 1, 1))";
    let keys = "(time: 0, rotation: (0, 0, 0)), (time: 1, rotation: (0, 90, 0)), (time: 2, visible: false)";
    let growing = "(shape: Sphere(), animation: (keys: [(time: 0, scale: (0, 0, 0)), (time: 1, scale: (1, 1, 1))]))";
    let mut world =
        scene(&format!("Scene(nodes: [(animation: (keys: [{keys}]), lights: [{spot}]), {growing}])")).unwrap();
    assert!(world.commit().tlas.wide().bounds().is_empty());
    world.set_time(1.5);
    let LightKind::Spot(spot) = world.commit().lights.all[0].0 else { panic!() };
    assert!([spot.point.position, spot.direction].iter().all(|it| (it + Vector3::z()).norm() < 1e-6));
    assert_eq!(world.summary().instances, 1);
    world.set_time(2.0);
    assert!(world.commit().lights.all.is_empty());
}

#[test]
fn camera_follows_its_path_even_through_its_target() {
    let keys = "(time: 0, position: (0, 0, 2), fov: 20), (time: 2, position: (0, 0, -2), fov: 60)";
    let mut world = scene(&format!("Scene(camera: (look_at: (0, 0, 0), animation: (keys: [{keys}])))")).unwrap();
    for (time, z, fov, forward) in [(0.5, 1.0, 30.0, -1.0), (1.0, 0.0, 40.0, -1.0), (5.0, -2.0, 60.0, 1.0)] {
        world.set_time(time);
        let view = world.view([1, 1]);
        assert!((view.position.z - z).abs() < 1e-3 && (view.fov - fov).abs() < 0.01 && view.forward.z == forward);
    }
}

#[test]
fn a_deformed_node_leaves_the_other_instances_of_its_mesh_alone() {
    let morph = r#"Morph(keys: [(time: 0), (time: 2, file: "high.obj")])"#;
    let nodes = format!(r#"(shape: Mesh(file: "low.obj"), deform: [{morph}]), (shape: Mesh(file: "low.obj"))"#);
    let mut world = scene(&format!("Scene(nodes: [{nodes}])")).unwrap();
    assert_eq!(bounds_at(&mut world, 0.5), [[0.0; 3], [1.0; 3]]);

    let wave = "Wave(amplitude: (0, 0.5, 0), wavelength: 16, period: 4)";
    let mut world =
        scene(&format!("Scene(nodes: [(shape: Quad(size: (8, 1), cells: (2, 1)), deform: [{wave}])])")).unwrap();
    assert_eq!([0.0, 1.0].map(|time| bounds_at(&mut world, time).map(|it| it[1])), [[-0.5, 0.5], [-0.5, 0.0]]);
}

#[test]
fn debris_starts_as_the_shape_and_comes_to_lie_on_the_floor() {
    for scale in ["(1, 1, 1)", "(1, -1, 1)"] {
        let keys = "(time: 0, position: (0, 0, 0)), (time: 2, position: (20, 4, 0))";
        let ball = format!("(shape: Sphere(), scale: {scale}, burst: (time: 1, floor: -1))");
        let mut world = scene(&format!("Scene(nodes: [(animation: (keys: [{keys}]), children: [{ball}])])")).unwrap();
        let end = world.duration();
        let [low, high] = bounds_at(&mut world, end);
        assert!(low[1] == -1.0 && high[1] < -0.6 && high[0] - low[0] > 3.0 && end < 6.0, "{low:?} {high:?}");
        assert_eq!(bounds_at(&mut world, 1.0), [[9.0, 1.0, -1.0], [11.0, 3.0, 1.0]]);
        assert!((0..40).all(|step| bounds_at(&mut world, 1.0 + 0.05 * f64::from(step))[0][1] >= -1.0));
        world.set_time(0.9);
        assert_eq!(world.summary().triangles, 0);
    }
    let mut world = scene("Scene(nodes: [(shape: Quad(), burst: (time: 1))])").unwrap();
    world.set_time(world.duration());
    assert_eq!((world.time(), world.summary().instances), (11.0, 0));
}

#[test]
fn commit_shares_unchanged_data() {
    let keys = "animation: (keys: [(time: 0, position: (0, 0, 0)), (time: 1, position: (1, 0, 0))])";
    let nodes = format!(r#"(shape: Quad(), material: "lamp"), (shape: Mesh(file: "low.obj"), {keys})"#);
    let mut world =
        scene(&format!(r#"Scene(materials: {{"lamp": Emissive(radiance: (1, 1, 1))}}, nodes: [{nodes}])"#)).unwrap();
    let [start, end, later] = [0.0, 1.0, 2.0].map(|time| {
        world.set_time(time);
        world.commit()
    });
    assert!(Arc::ptr_eq(&end, &later) && !Arc::ptr_eq(&start.tlas, &end.tlas));
    assert!(Arc::ptr_eq(&start.lights.all, &end.lights.all));
    assert!(start.meshes.iter().zip(&end.meshes).all(|(a, b)| Arc::ptr_eq(a, b)));
}

#[test]
fn errors_report_their_line() {
    for (node, message) in [
        ("animation: (keys: [])", "at least one key"),
        ("animation: (keys: [(time: 2), (time: 1)])", "1 comes after 2"),
        ("animation: (keys: [(time: -1)])", "0 or more"),
        ("animation: (keys: [(time: 0)], curve: Cubic)", "Cubic"),
        ("burst: (time: 1)", "cannot burst it: the node has no shape"),
        ("shape: Plane, burst: (time: 1)", "a plane is endless"),
        ("shape: Quad(), burst: (time: 1, pieces: 100001)", "from 2 to 100000"),
        ("shape: Quad(cells: (0, 4))", "from 1 to 2048"),
        ("shape: Plane, deform: [Twist(angle: 5)]", "cannot deform it"),
        ("shape: Quad(), deform: [Wave(amplitude: (0, 1, 0), period: 0)]", "1e-9 or more"),
        ("shape: Quad(), deform: [Wave(amplitude: (0, 1, 0), direction: (0, 0, 0))]", "is zero"),
        (
            r#"shape: Mesh(file: "low.obj"), deform: [Morph(keys: [(time: 0, file: "odd.obj")])]"#,
            "has 5 `v` statements, not 4",
        ),
        (r#"shape: Mesh(file: "low.obj"), deform: [Morph(keys: [(time: 0, file: "gone.obj")])]"#, "cannot find"),
    ] {
        assert_message(&scene(&format!("Scene(nodes: [\n\n({node}),\n])")).err().unwrap(), "a.ron:3: ", message);
    }
    for (camera, message) in [
        ("look_at: (0, 0, 0)", "no `position`"),
        ("look_at: (0, 0, 0), animation: (keys: [(time: 3, position: (0, 0, 0))])", "at time 3"),
    ] {
        assert_message(&scene(&format!("Scene(\ncamera: ({camera}))")).err().unwrap(), "a.ron:2: ", message);
    }
}

#[test]
fn mutated_animations_play_or_are_refused() {
    let text = "Scene(camera: (look_at: (0, 1, 0), animation: (keys: [(time: 0, position: (1, 2, 3)), (time: 2, fov: 9)])),
        nodes: [(shape: Quad(cells: (2, 3)), spin: (1, 2, 3), burst: (time: 1, pieces: 4, speed: 2, gravity: 3, floor: 1),
        deform: [Wave(amplitude: (1, 2, 3), wavelength: 1, period: 2), Twist(angle: 9)], animation: (curve: Smooth,
        repeat: Loop, keys: [(time: 0, scale: (1, 2, 3)), (time: 1, scale: (3, 2, 1)), (time: 2, scale: (1, 2, 3))]))])";
    assert!(fuzz("a.ron", text, &[]) > 3);
}

#[test]
fn deferred_sbvh_is_swapped_in_unless_the_mesh_changed() {
    for is_changed in [false, true] {
        let mut world = World::default();
        let grid = scene("Scene(nodes: [(shape: Quad(cells: (80, 80)))])").unwrap().commit().meshes[0].clone();
        let triangles = grid.triangles.clone();
        let vertices = grid.vertices.clone();
        let mesh = world.add_mesh(MeshGeometry { triangles, vertices, ..MeshGeometry::default() });
        let upgrade = world.defer_sbvh_builds().unwrap();
        assert!(!world.commit().meshes[0].is_static && world.defer_sbvh_builds().is_none());
        if is_changed {
            world.replace_mesh(mesh, MeshGeometry::default()).unwrap();
        }
        world.apply_upgrade(upgrade.build(false));
        let now = world.commit().meshes[0].clone();
        assert_eq!((now.is_static, now.bvh.wide().bounds().is_empty()), (!is_changed, is_changed));
    }
}
