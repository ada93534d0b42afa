//! Tests of what FBX files hide, deform and put in their materials.

use crate::common::*;
use tandem_world::World;
use tandem_world::description::{Input, LightKind, MaterialDesc};

/// A file in metres with a square of 2 by 2: geometry 1 on node 2, with material 3.
#[derive(Default)]
struct Fbx {
    geometry: &'static str,
    node: &'static str,
    material: &'static str,
    objects: String,
    connections: &'static str,
}

impl Fbx {
    fn text(&self) -> String {
        let Self { geometry, node, material, objects, connections } = self;
        let connections =
            String::from_iter(connections.split(';').filter(|it| !it.is_empty()).map(|it| format!("C: {it}\n")));
        format!(
            r#"; FBX 7.4.0 project file
FBXHeaderExtension: {{
FBXVersion: 7400
}}
GlobalSettings: {{
Properties70: {{
P: "UnitScaleFactor", "double", "Number", "",100
}}
}}
Objects: {{
Geometry: 1, "Geometry::", "Mesh" {{
Vertices: *12 {{
a: -1,-1,0,1,-1,0,1,1,0,-1,1,0
}}
PolygonVertexIndex: *4 {{
a: 0,1,2,-4
}}
{geometry}
}}
Model: 2, "Model::card", "Mesh" {{
Properties70: {{
{node}
}}
}}
Material: 3, "Material::paint", "" {{
ShadingModel: "phong"
Properties70: {{
{material}
}}
}}
{objects}
}}
Connections: {{
C: "OO",2,0
C: "OO",1,2
C: "OO",3,2
{connections}}}
"#
        )
    }

    fn load(&self) -> (World, Vec<String>) {
        let mut png = std::io::Cursor::new(Vec::new());
        image::RgbImage::from_pixel(1, 1, [51; 3].into()).write_to(&mut png, image::ImageFormat::Png).unwrap();
        load(&[("a.fbx", self.text().as_bytes()), ("grey.png", png.get_ref())]).unwrap()
    }
}

/// An object, with a line for each `;` in its contents.
fn object(header: &str, contents: &str) -> String {
    format!("{header} {{\n{}\n}}\n", contents.replace(';', "\n"))
}

/// A take of two seconds, whose curve 23 has these values at 0 and 1 s. Its curve node is 22.
fn take(property: &str, values: &str, key_flags: u32) -> String {
    let keys = format!(
        "KeyTime: *2 {{;a: 0,46186158000;}};KeyValueFloat: *2 {{;a: {values};}};KeyAttrFlags: *1 {{;a: {key_flags};}};\
         KeyAttrDataFloat: *4 {{;a: 0,0,0,0;}};KeyAttrRefCount: *1 {{;a: 2;}}"
    );
    object(
        r#"AnimationStack: 20, "AnimStack::take", """#,
        r#"Properties70: {;P: "LocalStart", "KTime", "Time", "",0;P: "LocalStop", "KTime", "Time", "",92372316000;}"#,
    ) + &object(r#"AnimationLayer: 21, "AnimLayer::", """#, "")
        + &object(
            r#"AnimationCurveNode: 22, "AnimCurveNode::", """#,
            &format!(r#"Properties70: {{;P: "d|{property}", "Number", "", "A",0;}}"#),
        )
        + &object(r#"AnimationCurve: 23, "AnimCurve::", """#, &keys)
}

fn material(world: &World) -> &MaterialDesc {
    world.materials.values().last().unwrap()
}

#[test]
fn transparency_is_a_factor_times_a_colour() {
    for (properties, opacity) in [
        (r#"P: "TransparencyFactor", "Number", "", "A",0.75"#, 0.25),
        (r#"P: "TransparentColor", "Color", "", "A",0.5,0.5,0.5"#, 0.5),
        (r#"P: "TransparentColor", "Color", "", "A",0,0,0"#, 1.0),
    ] {
        let (world, _) = Fbx { material: properties, ..Fbx::default() }.load();
        assert_eq!(material(&world).scalar(Input::Opacity), opacity, "{properties}");
    }
}

#[test]
fn bump_and_gloss_maps_are_bound() {
    let objects = object(r#"Texture: 4, "Texture::grey", """#, r#"RelativeFilename: "grey.png""#);
    let (world, _) =
        Fbx { objects, connections: r#""OP",4,3,"Bump";"OP",4,3,"ShininessExponent""#, ..Fbx::default() }.load();
    let level = |input| world.textures[material(&world).texture(input).unwrap().texture].texel(0).x;
    assert_eq!([level(Input::Bump), level(Input::Roughness)], [0.2, 0.8]);
}

#[test]
fn display_layers_holes_and_visibility_keys_hide_faces() {
    let layer = object(
        r#"CollectionExclusive: 5, "DisplayLayer::off", "DisplayLayer""#,
        r#"Properties70: {;P: "Show", "bool", "", "",0;}"#,
    );
    assert_eq!(Fbx { objects: layer, connections: r#""OO",2,5"#, ..Fbx::default() }.load().0.summary().triangles, 0);

    let geometry = "LayerElementHole: 0 {\nMappingInformationType: \"ByPolygon\"\nHole: *1 {\na: 1\n}\n}";
    assert_eq!(Fbx { geometry, ..Fbx::default() }.load().0.summary().triangles, 0);

    let connections = r#""OO",21,20;"OO",22,21;"OP",22,2,"Visibility";"OP",23,22,"d|Visibility""#;
    let (mut world, _) = Fbx { objects: take("Visibility", "1,0", 2), connections, ..Fbx::default() }.load();
    let triangles = [0.5, 1.5, 2.5].map(|time| {
        world.set_time(time);
        world.summary().triangles
    });
    assert_eq!(triangles, [2, 0, 2]);
}

#[test]
fn a_smooth_preview_is_subdivided() {
    let (world, _) = Fbx { geometry: "Smoothness: 3\nPreviewDivisionLevels: 2", ..Fbx::default() }.load();
    assert_eq!(world.summary().triangles, 32);
}

fn with_in_between() -> Fbx {
    let shape = |id: u32, z: u32| {
        object(
            &format!(r#"Geometry: {id}, "Geometry::", "Shape""#),
            &format!("Indexes: *1 {{;a: 0;}};Vertices: *3 {{;a: 0,0,{z};}}"),
        )
    };
    let objects = object(r#"Deformer: 5, "Deformer::", "BlendShape""#, "")
        + &object(
            r#"Deformer: 6, "SubDeformer::", "BlendShapeChannel""#,
            "DeformPercent: 0;FullWeights: *2 {;a: 50,100;}",
        )
        + &shape(7, 8)
        + &shape(8, 2)
        + &take("DeformPercent", "0,100", 4);
    let connections = r#""OO",5,1;"OO",6,5;"OO",7,6;"OO",8,6;"OO",21,20;"OO",22,21;"OP",22,6,"DeformPercent";"OP",23,22,"d|DeformPercent""#;
    Fbx { objects, connections, ..Fbx::default() }
}

#[test]
fn a_blend_shape_passes_through_its_in_between() {
    let (mut world, _) = with_in_between().load();
    for (time, height) in [(0.25, 4.0), (0.5, 8.0), (0.75, 5.0), (1.5, 2.0)] {
        world.set_time(time);
        assert!((world.summary().bounds.max[2] - height).abs() < 1e-3, "at {time}: {:?}", world.summary().bounds);
    }
    assert!((5..600).contains(&fuzz("a.fbx", with_in_between().text(), &[])));
}

#[test]
fn dual_quaternions_keep_a_twisted_skin_from_collapsing() {
    const IDENTITY: &str = "*16 {;a: 1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1;}";
    let cluster = format!(
        "Indexes: *4 {{;a: 0,1,2,3;}};Weights: *4 {{;a: 0.5,0.5,0.5,0.5;}};Transform: {IDENTITY};TransformLink: {IDENTITY}"
    );
    let bone = |id: u32, degrees: i32| {
        let rotation = format!(r#"Properties70: {{;P: "Lcl Rotation", "Lcl Rotation", "", "A",0,0,{degrees};}}"#);
        object(&format!(r#"Model: {id}, "Model::bone", "LimbNode""#), &rotation)
            + &object(&format!(r#"Deformer: {}, "SubDeformer::", "Cluster""#, id + 1), &cluster)
    };
    for (method, half_width) in [("Linear", 0.5), ("DualQuaternion", 1.0)] {
        let fbx = Fbx {
            // The mesh has been moved since it was bound.
            node: r#"P: "Lcl Translation", "Lcl Translation", "", "A",0,0,4"#,
            objects: object(r#"Deformer: 5, "Deformer::", "Skin""#, &format!(r#"SkinningType: "{method}""#))
                + &bone(10, 60)
                + &bone(12, -60),
            connections: r#""OO",5,1;"OO",10,0;"OO",12,0;"OO",11,5;"OO",13,5;"OO",10,11;"OO",12,13"#,
            ..Fbx::default()
        };
        let [x, _, z] = fbx.load().0.summary().bounds.max;
        assert!((x - half_width).abs() < 1e-4 && z == 4.0, "{method}: {x}, {z}");
    }
}

#[test]
fn an_area_light_is_a_rectangle_and_a_missing_cache_names_its_node() {
    let objects = object(
        r#"NodeAttribute: 5, "NodeAttribute::", "Light""#,
        r#"Properties70: {;P: "LightType", "enum", "", "",3;}"#,
    ) + &object(r#"Model: 6, "Model::lamp", "Light""#, "")
        + &object(r#"Deformer: 7, "Deformer::", "VertexCacheDeformer""#, "");
    let (world, warnings) = Fbx { objects, connections: r#""OO",6,0;"OO",5,6;"OO",7,1"#, ..Fbx::default() }.load();
    assert_eq!(world.scene_lights[0].desc.kind, LightKind::Rectangle);
    assert_message(&warnings.concat(), "a.fbx", "node `card`: its geometry cache is not played");
}

#[test]
fn an_ascii_file_may_have_any_line_endings() {
    for ending in ["\r", "\r\n"] {
        let text = Fbx::default().text().replace('\n', ending);
        assert_eq!(load(&[("a.fbx", text.as_bytes())]).unwrap().0.summary().triangles, 2);
    }
}
