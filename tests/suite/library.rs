//! The library API, as a game would use it.

use tandem::*;

pub fn cpu() -> Options {
    Options::new().device(Device::Cpu)
}

fn renderer() -> Renderer {
    Renderer::new(cpu()).unwrap()
}

fn radiance(renderer: &mut Renderer, scene: &mut Scene, frame: Frame) -> (Vec<[f32; 3]>, Stats) {
    let mut pixels = vec![[0.0; 3]; 32 * 18];
    let stats = renderer.render(scene, frame, Output::new([32, 18]).radiance(&mut pixels)).unwrap();
    (pixels, stats)
}

#[test]
fn scenes_and_renderers_can_be_shared_between_threads() {
    fn assert_shareable<T: Send + Sync>(_: T) {}
    assert_shareable((Scene::new().ray_caster(), Scene::new(), renderer(), Scene::load("").unwrap_err()));
}

#[test]
fn a_scene_built_in_code_matches_the_equivalent_file() -> Result<()> {
    let text = r#"Scene(camera: (position: (0, 2, 4), look_at: (0, 0, 0), aperture: 0.25), sky: Gradient(zenith: (0, 0, 1), horizon: (1, 1, 1)),
        materials: {"a": Metal(eta: (0.25, 0.5, 1), k: (4, 2, 1), roughness: 0.25), "b": Glass(absorption: (1, 0, 0))},
        nodes: [(shape: Mesh(file: "data/trellis.obj")), (shape: Sphere(radius: 0.5), material: "b"),
            (shape: Quad(size: (3, 2)), material: "a", position: (0, 0.25, 0), lights: [Point(position: (0, 1, 0), intensity: (2, 2, 2))])])"#;
    let mut built = Scene::new();
    built.set_camera(Camera::look_at([0.0, 2.0, 4.0], [0.0; 3]).aperture(0.25))?;
    built.set_sky(Sky::gradient([0.0, 0.0, 1.0], [1.0; 3], [1.0; 3]))?;
    let metal = built.add_material(Material::metal([0.25, 0.5, 1.0], [4.0, 2.0, 1.0]).roughness(0.25))?;
    let glass = built.add_material(Material::glass(1.5).absorption([1.0, 0.0, 0.0]))?;
    let trellis = built.load_mesh("scenes/data/trellis.obj")?;
    built.add_node(Node::mesh(trellis))?;
    built.add_node(Node::sphere(0.5).material(glass))?;
    let quad = built.add_node(Node::quad([3.0, 2.0]).material(metal).transform(Transform::at([0.0, 0.25, 0.0])))?;
    built.add_light(Light::point([0.0, 1.0, 0.0], [2.0; 3]).parent(quad))?;
    let render = |scene: &mut Scene| radiance(&mut renderer(), scene, Frame::new([32, 18]).samples(4)).0;
    assert!(render(&mut built) == render(&mut Scene::parse(text, "scenes/a.ron")?));
    Ok(())
}

#[test]
fn accumulation_restarts_only_on_a_real_change() -> Result<()> {
    let mut scene = Scene::load("scenes/dusk.ron")?;
    let mut renderer = renderer();
    let cairn = scene.find_node("cairn").unwrap();
    let frame = Frame::new([32, 18]).samples(2).max_samples(5);
    let mut step = |scene: &mut Scene, frame: &Frame| {
        let stats = radiance(&mut renderer, scene, frame.clone()).1;
        (stats.samples, stats.is_finished, stats.rays > 0)
    };
    scene.set_transform(cairn, Transform::IDENTITY)?;
    assert_eq!(step(&mut scene, &frame), (2, false, true));
    scene.set_transform(cairn, Transform::IDENTITY).and(scene.set_visible(cairn, true)).and(scene.set_time(3.0))?;
    assert_eq!([(); 3].map(|()| step(&mut scene, &frame)), [(4, false, true), (5, true, true), (5, true, false)]);
    assert_eq!(step(&mut scene, &frame.clone().cut()).0, 2);
    scene.set_visible(cairn, false)?;
    assert_eq!(step(&mut scene, &frame).0, 2);
    Ok(())
}

#[test]
fn a_frame_shows_the_scene_as_it_was_when_it_was_started() -> Result<()> {
    let mut scene = Scene::new();
    let mut renderer = renderer();
    let mut rgba = [0; 4];
    for color in [[0.5, 0.0, 0.0], [0.0, 0.0, 0.5]] {
        scene.set_sky(Sky::uniform(color))?;
        renderer.start(&mut scene, Frame::new([64, 64]))?;
    }
    drop(scene);
    assert!(renderer.finish(Output::new([1, 1]).depth(&mut [0.0])).is_err());
    for expected in [(1, [188, 0, 0, 255]), (2, [0, 0, 188, 255])] {
        let stats = renderer.finish(Output::new([1, 1]).rgba(&mut rgba))?;
        assert_eq!((stats.frame, rgba), expected);
    }
    assert!(renderer.try_finish(Output::new([1, 1]))?.is_none() && renderer.finish(Output::new([1, 1])).is_err());
    Ok(())
}

#[test]
fn an_impossible_frame_budget_cuts_resolution_and_bounces_but_not_brightness() -> Result<()> {
    let mut scene = Scene::new();
    let mut renderer = renderer();
    scene.add_node(Node::plane()).and(scene.set_sky(Sky::uniform([1.0; 3])))?;
    scene.set_camera(Camera::look_at([0.0, 1.0, 0.0], [0.0; 3]))?;
    let size = [601, 600];
    let mut pixels = vec![[0.0; 3]; 601 * 600];
    let mut render = |seed| {
        renderer.render(
            &mut scene,
            Frame::new(size).target_fps(1e5).seed(seed),
            Output::new(size).radiance(&mut pixels),
        )
    };
    let first = render(0)?;
    let second = render(1)?;
    assert_eq!((second.size, first.rays), ([101, 100], 2 * 101 * 100));
    let mean = pixels.iter().map(|pixel| f64::from(pixel[0])).sum::<f64>() / pixels.len() as f64;
    assert!(second.rays < 12_000 && (mean - 0.8).abs() < 0.07, "{mean}");
    Ok(())
}

#[test]
fn depth_and_picking_agree_and_see_through_cut_outs() -> Result<()> {
    let mut scene = Scene::load("scenes/trellis.ron")?;
    let size = [64, 36];
    let mut depth = [0.0; 64 * 36];
    renderer().render(&mut scene, Frame::new(size), Output::new(size).depth(&mut depth))?;
    let axis = scene.camera_ray([32.0, 18.0], size)?.direction;
    for (index, depth) in depth.into_iter().enumerate() {
        let ray = scene.camera_ray([(index % 64) as f32 + 0.5, (index / 64) as f32 + 0.5], size)?;
        let cos: f32 = (0..3).map(|i| axis[i] * ray.direction[i]).sum();
        let expected = scene.cast_ray(ray).map_or(f32::INFINITY, |hit| hit.distance * cos);
        assert!(depth == expected || (depth / expected - 1.0).abs() < 1e-3, "pixel {index}");
    }

    let mut scene = Scene::new();
    let mask = scene.add_texture(Texture::mask([4, 1], &[0, 0, 255, 255]))?;
    let fence = scene.add_material(Material::diffuse([1.0; 3]).opacity_map(mask))?;
    scene.add_node(Node::quad([4.0, 4.0]).material(fence))?;
    assert_eq!([-1.0, 1.0].map(|x| scene.cast_ray(Ray::new([x, 1.0, 0.0], [0.0, -9.0, 0.0])).is_some()), [false, true]);
    Ok(())
}

#[test]
fn a_handle_stays_stale_after_slot_reuse_and_in_another_scene() -> Result<()> {
    let fill = |scene: &mut Scene| {
        let texture = scene.add_texture(Texture::mask([1, 1], &[0]))?;
        let mesh = scene.add_mesh(Mesh::new(&[], &[]))?;
        let material = scene.add_material(Material::glass(1.5))?;
        let light = scene.add_light(Light::sun([1.0; 3], [1.0; 3]))?;
        Ok((texture, mesh, material, light, scene.add_node(Node::group())?))
    };
    let mut scene = Scene::new();
    let mut other = Scene::new();
    let (texture, mesh, material, light, node) = fill(&mut scene)?;
    let remove_all = |it: &mut Scene| {
        [
            it.remove_texture(texture),
            it.remove_mesh(mesh),
            it.remove_material(material),
            it.remove_light(light),
            it.remove_node(node),
        ]
    };
    remove_all(&mut scene).into_iter().collect::<Result<()>>()?;
    for scene in [&mut scene, &mut other] {
        fill(scene)?;
        let uses = [
            scene.add_node(Node::mesh(mesh)).map(drop),
            scene.add_node(Node::sphere(1.0).material(material)).map(drop),
            scene.add_node(Node::group().parent(node)).map(drop),
            scene.add_material(Material::diffuse([1.0; 3]).texture(texture)).map(drop),
            scene.add_light(Light::sun([1.0; 3], [1.0; 3]).parent(node)).map(drop),
            scene.set_sky(Sky::image(texture, 1.0, 0.0)),
            scene.set_transform(node, Transform::IDENTITY),
            scene.set_vertices(mesh, &[], None),
            scene.burst(node, Burst::new()),
            scene.restart(node),
        ];
        assert!(
            uses.into_iter()
                .chain(remove_all(scene))
                .all(|result| result.unwrap_err().kind() == ErrorKind::StaleHandle)
        );
    }
    Ok(())
}

#[test]
fn bad_arguments_say_what_is_wrong_and_change_nothing() -> Result<()> {
    let mut scene = Scene::new();
    let mut renderer = renderer();
    let corners = [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    let mesh = scene.add_mesh(Mesh::new(&corners, &[[0, 1, 2]]))?;
    let node = scene.add_node(Node::mesh(mesh))?;
    let plane = scene.add_node(Node::plane())?;
    let one = [1, 1];
    renderer.render(&mut scene, Frame::new(one), Output::new(one))?;
    let by_rows = [[1.0, 0.0, 0.0, 5.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
    for (result, cause) in [
        (scene.set_mesh(mesh, Mesh::new(&corners, &[[0, 1, 3]])), "the index 3, but there are 3 positions"),
        (scene.set_mesh(mesh, Mesh::new(&corners, &[]).uvs(&[])), "expected 3 UVs, one for each position, found 0"),
        (scene.set_vertices(mesh, &corners[..2], None), "has 3 vertices, not 2"),
        (scene.set_vertices(mesh, &[[f32::NAN; 3]; 3], None), "a position must be from -1e12 to 1e12, not NaN"),
        (scene.set_transform(node, Transform::IDENTITY.rotated([0.0; 4])), "not NaN"),
        (scene.set_transform(node, Transform::from_matrix(by_rows)), "given by rows?"),
        (scene.add_node(Node::sphere(0.0)).map(drop), "`radius`: expected a number above 0, found 0"),
        (scene.add_node(Node::sphere(1e-12)).map(drop), "must be from 1e-9 to 1e9"),
        (
            scene.add_material(Material::mirror([1.0; 3]).roughness(0.5)).map(drop),
            "a `Mirror` material has no `roughness`",
        ),
        (
            scene.add_node(Node::procedural(tandem::Procedural::landscape(99))).map(drop),
            "`depth`: expected a whole number",
        ),
        (
            scene.add_material(Material::diffuse([-1.0; 3])).map(drop),
            "`color`: expected a number of 0 or more, found -1",
        ),
        (scene.add_texture(Texture::rgba([2, 2], &[0; 12])).map(drop), "expected 16 bytes"),
        (scene.add_light(Light::sun([0.0; 3], [1.0; 3])).map(drop), "is zero"),
        (scene.set_camera(Camera::look_at([1.0; 3], [1.0; 3])), "is the same as"),
        (scene.set_time(f64::INFINITY), "not inf"),
        (scene.burst(plane, Burst::new()), "a plane is endless"),
        (scene.burst(node, Burst::new().pieces(1)), "from 2 to 100000, not 1"),
        (renderer.start(&mut scene, Frame::new([0, 5])).map(drop), "has no pixels"),
        (renderer.start(&mut scene, Frame::new(one).samples(0)).map(drop), "not 0"),
        (renderer.start(&mut scene, Frame::new(one).target_fps(0.0)).map(drop), "a frame rate"),
        (
            renderer.render(&mut scene, Frame::new(one), Output::new(one).rgba(&mut [0; 3])).map(drop),
            "expected 4 bytes",
        ),
        (Renderer::new(Options::new().threads(0)).map(drop), "threads"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}, not {cause}");
    }
    assert_eq!(renderer.render(&mut scene, Frame::new(one), Output::new(one))?.samples, 2);
    assert_eq!(scene.load_mesh("gone.obj").unwrap_err().kind(), ErrorKind::File);
    assert!(
        scene.cast_ray(Ray::new([f32::NAN; 3], [1.0; 3])).or(scene.cast_ray(Ray::new([1.0; 3], [0.0; 3]))).is_none()
    );
    Ok(())
}

#[test]
fn a_burst_starts_at_the_current_transform_and_ignores_animation() -> Result<()> {
    let keys = "(time: 0, position: (0, 0, 0)), (time: 10, position: (100, 0, 0))";
    let ball = r#"(name: "ball", shape: Sphere(), spin: (0, 9, 0))"#;
    let mut scene =
        Scene::parse(&format!("Scene(nodes: [(animation: (keys: [{keys}]), children: [{ball}])])"), "a.ron")?;
    let ball = scene.find_node("ball").unwrap();
    let ray = Ray::new([-9.0, 0.01, 0.02], [1.0, 0.0, 0.0]);
    scene
        .set_time(1.0)
        .and(scene.pause(ball))
        .and(scene.set_time(5.0))
        .and(scene.burst(ball, Burst::new().lifetime(7.0)))?;
    let hit = scene.cast_ray(ray).unwrap();
    assert!((hit.position[0] - 49.0).abs() < 0.01 && hit.triangle.is_none() && scene.duration() == 12.0);
    scene.set_time(20.0).and(scene.restart(ball))?;
    assert!(scene.cast_ray(ray).is_none());
    Ok(())
}

#[test]
fn invisible_changes_do_not_restart_accumulation() -> Result<()> {
    let flag =
        r#"(name: "flag", shape: Quad(), deform: [Wave(amplitude: (0, 1, 0), wavelength: 1e6)], visible: false)"#;
    let mut scene = Scene::parse(&format!("Scene(nodes: [{flag}])"), "a.ron")?;
    let mut renderer = renderer();
    let corners = [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    let one = [1, 1];
    let mesh = scene.add_mesh(Mesh::new(&corners, &[[0, 1, 2]]))?;
    renderer.render(&mut scene, Frame::new(one).with_depth(), Output::new(one))?;
    scene.set_vertices(mesh, &corners, None).and(scene.set_time(0.25))?;
    assert_eq!(renderer.render(&mut scene, Frame::new(one), Output::new(one))?.samples, 2);
    scene.set_visible(scene.find_node("flag").unwrap(), true)?;
    assert!((scene.cast_ray(Ray::new([0.1, 0.0, 0.2], [0.0, -1.0, 0.0])).unwrap().distance - 1.0).abs() < 1e-3);
    Ok(())
}

#[test]
fn outlier_rejection_without_the_denoiser_works_at_any_sample_count() -> Result<()> {
    let mut scene = Scene::new();
    scene.set_sky(Sky::uniform([0.5; 3]))?;
    let mut renderer = renderer();
    for samples in [300, 600, 900] {
        let (pixels, stats) =
            radiance(&mut renderer, &mut scene, Frame::new([32, 18]).samples(300).outlier_rejection(true));
        assert!(stats.samples == samples && pixels.iter().all(|pixel| (pixel[0] - 0.5).abs() < 1e-3));
    }
    Ok(())
}
