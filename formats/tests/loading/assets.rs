//! An asset can hold a whole scene.

use tandem_formats::asset::{Asset, AssetMaterial, Node};
use tandem_world::description::{Input, LightDesc, MaterialDesc, MaterialKind, ShapeDesc, ShapeKind, SkyDesc, shape};

#[test]
fn an_asset_in_memory_gives_the_snapshot_of_the_same_scene_file() {
    let red = MaterialDesc::new(MaterialKind::Principled).with(Input::Color, [0.8, 0.1, 0.1]);
    let ball = ShapeDesc::new(ShapeKind::Sphere).with(&shape::RADIUS, 2.0);
    let mut asset = Asset::default();
    asset.materials = vec![AssetMaterial::new("red", red)];
    asset.sky = Some(SkyDesc::gradient([0.5, 1.0, 0.25]));
    asset.nodes = vec![
        Node { name: "ball".into(), shape: Some((ball, 0)), ..Node::default() },
        Node { name: "lamp".into(), light: Some(LightDesc::point([0.0, 5.0, 0.0], 9.0)), ..Node::default() },
        Node {
            name: "camera".into(),
            camera: Some(tandem_formats::asset::Camera { fov: 25.0, aspect: None, frustum: Default::default() }),
            ..Node::default()
        },
    ];
    let mut from_asset = tandem_formats::from_asset(asset, "a".as_ref(), &Default::default(), &mut Vec::new()).unwrap();

    let text = r#"Scene(
        sky: Gradient(zenith: (0.5, 0.5, 0.5), horizon: (1, 1, 1), ground: (0.25, 0.25, 0.25)),
        materials: {"red": Principled(color: (0.8, 0.1, 0.1))},
        nodes: [
            (shape: Sphere(radius: 2), material: "red"),
            (lights: [Point(position: (0, 5, 0), intensity: (9, 9, 9))]),
            (),
        ],
    )"#;
    let (mut from_file, _) = crate::common::load(&[("a.ron", text.as_bytes())]).unwrap();

    let [found, expected] = [from_asset.commit(), from_file.commit()];
    assert!(found.instances == expected.instances && found.materials == expected.materials);
    assert!(found.lights.all == expected.lights.all && found.lights.local_probability > 0.0);
    assert!(found.sky == expected.sky && found.textures[0].words == expected.textures[0].words);
    assert_eq!(from_asset.view([1, 1]).fov, 25.0);
}
