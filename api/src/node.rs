//! Scene graph nodes and their shapes.

use crate::{Error, MaterialId, MeshId, Procedural, Result, Scene, Transform, check};
use tandem_world::description::{ShapeDesc, ShapeKind, shape};
use tandem_world::{Handle, NodeShape, RayVisibility, limits};

/// A handle to a node in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(crate) Handle);

/// A description of a scene graph node, for [`Scene::add_node`]: a shape, or a group of other nodes.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let chrome = scene.add_material(Material::mirror([0.9; 3]))?;
/// let car = scene.add_node(Node::group().transform(Transform::at([5.0, 0.0, 0.0])))?;
/// let hub = scene.add_node(Node::sphere(0.2).material(chrome).parent(car))?;
/// assert_eq!(scene.world_transform(hub)?.position(), [5.0, 0.0, 0.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Node {
    pub(crate) shape: Option<Shape>,
    pub(crate) material: Option<MaterialId>,
    pub(crate) transform: Transform,
    parent: Option<NodeId>,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Mesh(MeshId),
    Simple(ShapeDesc),
    Procedural(Procedural),
}

impl Node {
    /// Creates a node with no shape, to be the parent of other nodes or of lights.
    pub fn group() -> Self {
        Self { shape: None, material: None, transform: Transform::IDENTITY, parent: None }
    }

    /// Creates an instance of a mesh. The mesh is stored once, however many nodes instance it.
    pub fn mesh(mesh: MeshId) -> Self {
        Self { shape: Some(Shape::Mesh(mesh)), ..Self::group() }
    }

    /// Creates an analytic sphere, centred on the origin.
    pub fn sphere(radius: f32) -> Self {
        Self::simple(ShapeDesc::new(ShapeKind::Sphere).with(&shape::RADIUS, radius))
    }

    /// Creates a rectangle, centred on the origin and facing +Y, with this size along X and Z.
    pub fn quad(size: [f32; 2]) -> Self {
        Self::simple(ShapeDesc::new(ShapeKind::Quad).with(&shape::QUAD_SIZE, size))
    }

    /// Creates an infinite plane through the origin, facing +Y.
    pub fn plane() -> Self {
        Self::simple(ShapeDesc::new(ShapeKind::Plane))
    }

    fn simple(desc: ShapeDesc) -> Self {
        Self { shape: Some(Shape::Simple(desc)), ..Self::group() }
    }

    /// Creates a height field, a blend, a landscape or the expansion of a rule. See [`Procedural`].
    pub fn procedural(shape: Procedural) -> Self {
        Self { shape: Some(Shape::Procedural(shape)), ..Self::group() }
    }

    /// Creates an analytic box with these side lengths, centred on the origin.
    pub fn cuboid(size: [f32; 3]) -> Self {
        Self::simple(ShapeDesc::new(ShapeKind::Box).with(&shape::BOX_SIZE, size))
    }

    /// Creates an analytic cylinder along Y, centred on the origin.
    pub fn cylinder(radius: f32, height: f32) -> Self {
        Self::simple(ShapeDesc::new(ShapeKind::Cylinder).with(&shape::RADIUS, radius).with(&shape::HEIGHT, height))
    }

    /// Creates an analytic cone along Y, with its tip at `height / 2` above the origin.
    pub fn cone(radius: f32, height: f32) -> Self {
        Self::simple(ShapeDesc::new(ShapeKind::Cone).with(&shape::RADIUS, radius).with(&shape::HEIGHT, height))
    }

    /// Creates an analytic disc, centred on the origin and facing +Y.
    pub fn disc(radius: f32) -> Self {
        Self::simple(ShapeDesc::new(ShapeKind::Disc).with(&shape::RADIUS, radius))
    }

    /// Creates a regular prism along Y, centred on the origin, with 3 to 64 sides. `radius` is the distance from the
    /// axis to its edges.
    pub fn prism(sides: u32, radius: f32, height: f32) -> Self {
        Self::simple(
            ShapeDesc::new(ShapeKind::Prism)
                .with(&shape::SIDES, sides)
                .with(&shape::RADIUS, radius)
                .with(&shape::HEIGHT, height),
        )
    }

    /// Creates an analytic torus around Y. `radius` is the major radius, to the middle of the tube, and `tube` is the
    /// minor radius, which must be the smaller.
    pub fn torus(radius: f32, tube: f32) -> Self {
        Self::simple(ShapeDesc::new(ShapeKind::Torus).with(&shape::RADIUS, radius).with(&shape::TUBE, tube))
    }

    /// Sets the material of the whole shape. The default is a mesh's own materials, or else grey. Children do not
    /// inherit it.
    pub fn material(self, material: MaterialId) -> Self {
        Self { material: Some(material), ..self }
    }

    /// Sets the transform, relative to the parent.
    pub fn transform(self, transform: Transform) -> Self {
        Self { transform, ..self }
    }

    /// Sets the parent. The node then moves with its parent, and is hidden and removed with it.
    pub fn parent(self, parent: NodeId) -> Self {
        Self { parent: Some(parent), ..self }
    }
}

/// Adding, moving, hiding and removing nodes rebuilds only the top-level BVH over the instances, once per frame.
impl Scene {
    /// Adds a node, which starts out visible. See [`Node`].
    pub fn add_node(&mut self, node: Node) -> Result<NodeId> {
        let transform = node.transform.to_affine()?;
        let shape = match node.shape {
            None => None,
            Some(Shape::Mesh(mesh)) => Some(NodeShape::Mesh(mesh.0)),
            Some(Shape::Simple(desc)) => Some(NodeShape::Simple(desc)),
            Some(Shape::Procedural(procedural)) => Some(procedural.build(&self.world)?),
        };
        let parent = node.parent.map(|parent| parent.0);
        let material = node.material.map(|material| material.0);
        self.world.add_node(parent, transform, shape, material).map(NodeId).map_err(Error::edit)
    }

    /// Removes a node, its descendants and their lights. Their meshes and materials stay in the scene.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let car = scene.add_node(Node::group())?;
    /// let hub = scene.add_node(Node::sphere(0.2).parent(car))?;
    /// scene.remove_node(car)?;
    /// assert!(scene.transform(hub).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn remove_node(&mut self, node: NodeId) -> Result<()> {
        self.world.remove_node(node.0).map_err(Error::edit)
    }

    /// Returns the first node with this `name` in the scene file, unless it has been removed.
    ///
    /// ```
    /// # use tandem::*;
    /// let scene = Scene::parse(r#"Scene(nodes: [(name: "ball", shape: Sphere())])"#, "level.ron")?;
    /// assert!(scene.find_node("ball").is_some() && scene.find_node("bat").is_none());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn find_node(&self, name: &str) -> Option<NodeId> {
        self.world.node_named(name).map(NodeId)
    }

    /// Names a node, for [`find_node`](Self::find_node) and [`Layer::CryptoObject`](crate::Layer::CryptoObject).
    pub fn set_node_name(&mut self, node: NodeId, name: &str) -> Result<()> {
        self.world.set_node_name(node.0, name).map_err(Error::edit)
    }

    /// Sets a node's transform, relative to its parent. This overrides any keyframes and spin from the scene file,
    /// until [`restart`](Self::restart) is called.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let ball = scene.add_node(Node::sphere(1.0))?;
    /// scene.set_transform(ball, scene.transform(ball)?.moved([0.0, 2.0, 0.0]))?;
    /// assert_eq!(scene.transform(ball)?.position(), [0.0, 2.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_transform(&mut self, node: NodeId, transform: Transform) -> Result<()> {
        self.world.set_transform(node.0, transform.to_affine()?).map_err(Error::edit)
    }

    /// Returns a node's transform, relative to its parent.
    pub fn transform(&self, node: NodeId) -> Result<Transform> {
        self.world.transforms(node.0).map(|[local, _]| Transform::from_affine(local)).map_err(Error::edit)
    }

    /// Returns a node's transform in world space, with those of its ancestors applied.
    pub fn world_transform(&self, node: NodeId) -> Result<Transform> {
        self.world.transforms(node.0).map(|[_, world]| Transform::from_affine(world)).map_err(Error::edit)
    }

    /// Shows or hides a node, along with its descendants and their lights. No ray hits a hidden node. This overrides
    /// any visibility keyframes, until [`restart`](Self::restart) is called.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let ball = scene.add_node(Node::sphere(1.0))?;
    /// scene.set_visible(ball, false)?;
    /// assert!(scene.cast_ray(Ray::new([0.0, 0.0, 5.0], [0.0, 0.0, -1.0])).is_none());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_visible(&mut self, node: NodeId, is_visible: bool) -> Result<()> {
        self.world.set_visible(node.0, is_visible).map_err(Error::edit)
    }

    /// Hides a node and its descendants from some kinds of ray. Ray casts still hit them.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let reflector = scene.add_node(Node::quad([2.0, 2.0]))?;
    /// scene.set_ray_visibility(reflector, RayVisibility { camera: false, ..RayVisibility::default() })?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_ray_visibility(&mut self, node: NodeId, visibility: RayVisibility) -> Result<()> {
        self.world.set_ray_visibility(node.0, visibility).map_err(Error::edit)
    }

    /// Multiplies the texel density that a bake gives a node and its descendants, by up to 100. With 0 they get no
    /// lightmap, but still cast shadows and are exported.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let table = scene.add_node(Node::quad([2.0, 1.0]))?;
    /// scene.set_lightmap_scale(table, 2.0)?;
    /// assert!(scene.set_lightmap_scale(table, -1.0).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_lightmap_scale(&mut self, node: NodeId, scale: f32) -> Result<()> {
        check::number("the lightmap scale", scale, 0.0..=limits::LIGHTMAP_SCALE)?;
        self.world.set_lightmap_scale(node.0, scale).map_err(Error::edit)
    }

    /// Returns a node's own visibility flag. A visible node is still not rendered while one of its ancestors is hidden.
    pub fn is_visible(&self, node: NodeId) -> Result<bool> {
        self.world.is_visible(node.0).map_err(Error::edit)
    }

    /// Gives a node a new parent, or with `None` makes it a root. It keeps its local transform, which is then relative
    /// to the new parent. Fails if that would make a cycle.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let hand = scene.add_node(Node::group().transform(Transform::at([0.0, 1.0, 0.0])))?;
    /// let ball = scene.add_node(Node::sphere(0.1))?;
    /// scene.set_parent(ball, Some(hand))?;
    /// assert_eq!((scene.parent(ball)?, scene.children(hand)?), (Some(hand), vec![ball]));
    /// assert_eq!(scene.world_transform(ball)?.position(), [0.0, 1.0, 0.0]);
    /// assert!(scene.set_parent(hand, Some(ball)).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_parent(&mut self, node: NodeId, parent: Option<NodeId>) -> Result<()> {
        self.world.set_parent(node.0, parent.map(|parent| parent.0)).map_err(Error::edit)
    }

    /// Returns a node's parent, or `None` for a root.
    pub fn parent(&self, node: NodeId) -> Result<Option<NodeId>> {
        Ok(self.world.parent(node.0).map_err(Error::edit)?.map(NodeId))
    }

    /// Returns a node's direct children.
    pub fn children(&self, node: NodeId) -> Result<Vec<NodeId>> {
        Ok(self.world.children(node.0).map_err(Error::edit)?.into_iter().map(NodeId).collect())
    }

    /// Sets a node's material, as [`Node::material`] does. `None` restores the default.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// # let ball = scene.add_node(Node::sphere(1.0))?;
    /// let highlight = scene.add_material(Material::emissive([4.0, 3.0, 0.0]))?;
    /// scene.set_node_material(ball, Some(highlight))?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_node_material(&mut self, node: NodeId, material: Option<MaterialId>) -> Result<()> {
        self.world.set_node_material(node.0, material.map(|material| material.0)).map_err(Error::edit)
    }

    /// Returns the mesh that a node instances. It is `None` for other shapes, and for a mesh that the scene file
    /// deforms.
    pub fn mesh_of(&self, node: NodeId) -> Result<Option<MeshId>> {
        Ok(self.world.mesh_of(node.0).map_err(Error::edit)?.map(MeshId))
    }
}
