//! Instantiates the node hierarchy of an asset under the scene node that references it.

use super::WorldBuilder;
use super::meshes::with_materials;
use crate::asset::Camera;
use crate::asset::{Asset, Node, Property};
use crate::diagnostic::quoted;
use crate::scene_file::{self as file, vector};
use crate::{Diagnostic, files};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_world::SceneLight;
use tandem_world::animation::channels::{Channel, TransformOffset, TrsAnimation};
use tandem_world::animation::deform::Deform;
use tandem_world::animation::skin::Skin;
use tandem_world::description::{LightDesc, LightGroup};
use tandem_world::graph::{OWN_MATERIALS, Renderable};
use tandem_world::math::Rgb;
use tandem_world::memory::Cost;
use tandem_world::outline::{LightItem, NodeItem, PartSource};
use tandem_world::view::CameraSource;
use tandem_world::{Affine, Handle, RayVisibility};

/// A scene's reference to a model.
pub struct ModelRequest {
    pub path: PathBuf,
    pub parent: Option<u32>,
    /// Replaces all of the model's materials.
    pub material: Option<u32>,
    pub clip: Option<String>,
    pub variant: Option<String>,
    pub overrides: BTreeMap<String, NodeOverride>,
    /// Where the scene file references the model, for diagnostics.
    pub location: Diagnostic,
}

impl ModelRequest {
    /// A request for the model as it is, at the root.
    pub fn new(path: PathBuf, location: Diagnostic) -> Self {
        Self { path, parent: None, material: None, clip: None, variant: None, overrides: BTreeMap::new(), location }
    }

    fn offset_of(&self, node: &Node) -> TransformOffset {
        self.overrides.get(&node.name).map_or(TransformOffset(Affine::IDENTITY), |node_override| node_override.offset)
    }
}

/// A scene's overrides for one named node of a model.
pub struct NodeOverride {
    pub offset: TransformOffset,
    pub is_visible: Option<bool>,
    pub ray_visibility: RayVisibility,
    pub lightmap_scale: f32,
    pub material: Option<u32>,
    pub intensity: Option<Rgb>,
    pub light_group: Option<LightGroup>,
    pub location: Diagnostic,
}

pub fn part_offset(part: &file::Part) -> TransformOffset {
    let scale = part.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0));
    TransformOffset(Affine::from_parts(vector(part.position), vector(part.rotation), scale.into()))
}

/// A model's light, with the intensity that the scene overrides its own with, if any.
pub fn part_light(mut desc: LightDesc, intensity: Option<Rgb>) -> LightDesc {
    if let Some(intensity) = intensity {
        desc.params.set(desc.kind.color_param(), intensity);
    }
    desc
}

fn rest_transform(node: &Node) -> Affine {
    node.matrix.unwrap_or(node.pose.to_affine())
}

/// A loaded model, with the world indices of the meshes and materials that have been added so far.
pub struct LoadedModel {
    asset: Arc<Asset>,
    instance_cost: Cost,
    meshes: HashMap<usize, u32>,
    /// [`UNUSED`] for a material that nothing has used yet.
    materials: Vec<u32>,
}

const UNUSED: u32 = u32::MAX;

type Channels<'a> = HashMap<(usize, Property), &'a Arc<Channel>>;

/// The first few names, for a message.
fn list_names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names = Vec::from_iter(names.into_iter().take(16).map(|name| quoted(name)));
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// Selects the channels of the named clip. Without a name, merges the clips in order, skipping any clip that animates a
/// property that is already taken. Also returns the time after which they loop.
fn select_channels<'a>(asset: &'a Asset, clip: Option<&str>) -> Result<(Channels<'a>, f64), String> {
    let mut chosen = Channels::new();
    let mut period = 0f64;
    let names = asset.clips.iter().map(|clip| &clip.name);
    if let Some(name) = clip.filter(|&name| !name.is_empty() && !names.clone().any(|candidate| candidate == name)) {
        return Err(format!("the model has no clip {}; it has {}", quoted(name), list_names(names)));
    }
    for candidate in asset.clips.iter().filter(|candidate| clip.is_none_or(|name| name == candidate.name)) {
        if !candidate.channels.iter().any(|&(node, property, _)| chosen.contains_key(&(node, property))) {
            chosen.extend(candidate.channels.iter().map(|(node, property, channel)| ((*node, *property), channel)));
            period = candidate
                .channels
                .iter()
                .map(|(.., channel)| channel.end())
                .fold(period.max(candidate.duration), f64::max);
        }
    }
    Ok((chosen, period))
}

impl WorldBuilder<'_> {
    pub(super) fn read_models(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let requests = std::mem::take(&mut self.model_requests);
        let overriding_variant = self.world.variant.clone();
        let identity_of = |request: &ModelRequest| (files::canonical_path(&request.path), request.variant.clone());
        let identities = Vec::from_iter(requests.iter().map(identity_of));
        let mut loaded = HashMap::new();
        for (request, identity) in requests.iter().zip(&identities) {
            if let Entry::Vacant(new) = loaded.entry(identity) {
                self.cache.expect_files(1);
                let asset = self.read_model(request, overriding_variant.as_deref())?;
                new.insert(self.prepare_model(asset, &request.location)?);
            }
        }
        if let Some(name) = &overriding_variant {
            let known = BTreeSet::from_iter(loaded.values().flat_map(|model| &model.asset.variants));
            if !known.contains(name) {
                let why = format!("no model has the variant {}; there are {}", quoted(name), list_names(known));
                return Err(Diagnostic::in_file(path, why));
            }
        }
        let costs = Vec::from_iter(identities.iter().map(|identity| loaded[identity].instance_cost));
        let what = |index: usize| format!("the {} nodes of this model", loaded[&identities[index]].asset.nodes.len());
        self.cache
            .memory
            .reserve_all(&costs, what)
            .map_err(|(index, why)| requests[index].location.with_message(why))?;

        for (request, identity) in requests.iter().zip(&identities) {
            self.instantiate_model(request, loaded.get_mut(identity).expect("it was opened above"))?;
        }
        Ok(())
    }

    /// Reads a model with the overriding variant of its materials if it has that, and else with the request's.
    fn read_model(&self, request: &ModelRequest, overriding_variant: Option<&str>) -> Result<Arc<Asset>, Diagnostic> {
        let has_variant = |asset: &Asset, name: &str| asset.variants.iter().any(|variant| variant == name);
        let own_variant = request.variant.as_deref();
        let mut asset = self.importer.read(&request.path, overriding_variant.or(own_variant))?;
        let Some(own_name) = own_variant else { return Ok(asset) };
        if !has_variant(&asset, own_name) {
            let why = format!("the model has no variant {}; it has {}", quoted(own_name), list_names(&asset.variants));
            return Err(request.location.with_message(why));
        }
        if overriding_variant.is_some_and(|name| !has_variant(&asset, name)) {
            asset = self.importer.read(&request.path, own_variant)?;
        }
        Ok(asset)
    }

    /// Adds an asset that is in memory already.
    pub(super) fn add_asset(&mut self, asset: Asset, request: &ModelRequest) -> Result<(), Diagnostic> {
        let mut model = self.prepare_model(Arc::new(asset), &request.location)?;
        self.cache
            .memory
            .reserve(model.instance_cost, "its nodes")
            .map_err(|why| request.location.with_message(why))?;
        self.instantiate_model(request, &mut model)
    }

    fn prepare_model(&mut self, asset: Arc<Asset>, location: &Diagnostic) -> Result<LoadedModel, Diagnostic> {
        if let Some(sky) = &asset.sky {
            self.sky.get_or_insert_with(|| (sky.clone(), None));
        }
        self.cache
            .memory
            .reserve(asset.cost(), "the meshes of this model")
            .map_err(|why| location.with_message(why))?;
        self.warnings.extend(asset.warnings.iter().cloned());
        self.note_material_names(&asset);
        self.world.outline.part_names.extend(asset.nodes.iter().map(|node| node.name.clone()));
        self.world.outline.clip_names.extend(asset.clips.iter().map(|clip| clip.name.clone()));
        self.world.outline.variant_names.extend(asset.variants.iter().cloned());
        // A material that another variant uses may be adjusted, though it is not in the scene now.
        if !asset.variants.is_empty() {
            for name in asset.materials.iter().filter_map(|material| material.name.as_ref()) {
                if let Some(adjustment) = self.adjustments.get_mut(name) {
                    adjustment.is_used = true;
                }
            }
        }
        Ok(LoadedModel {
            instance_cost: asset.instance_cost(),
            meshes: HashMap::new(),
            materials: vec![UNUSED; asset.materials.len()],
            asset,
        })
    }

    /// Adds one copy of a model's nodes to the world, with their animation and skinning.
    fn instantiate_model(&mut self, request: &ModelRequest, model: &mut LoadedModel) -> Result<(), Diagnostic> {
        let asset = model.asset.clone();
        let (channels, period) = select_channels(&asset, request.clip.as_deref())
            .map_err(|message| Diagnostic { message, ..request.location.clone() })?;
        self.world.outline.clip_duration = self.world.outline.clip_duration.max(period);
        let names: HashSet<_> = asset.nodes.iter().map(|node| &node.name).collect();
        // Only a warning, because re-exporting a model can easily drop a node.
        for (name, node_override) in request.overrides.iter().filter(|(name, _)| !names.contains(name)) {
            self.warnings.push(Diagnostic {
                message: format!("the model has no part {}", quoted(name)),
                ..node_override.location.clone()
            });
        }
        if let Some(owner) = request.parent.filter(|_| self.cache.is_retaining() && !asset.variants.is_empty()) {
            self.world.outline.variants.insert(owner, asset.variants.clone());
        }
        let mut handles: Vec<Handle> = Vec::new();
        for (index, node) in asset.nodes.iter().enumerate() {
            let node_override = request.overrides.get(&node.name);
            let offset = request.offset_of(node);
            let parent = node.parent.map(|parent| handles[parent].index).or(request.parent);
            let local = offset.apply(rest_transform(node));
            let material = node_override.and_then(|node_override| node_override.material).or(request.material);
            let renderable = self.node_renderable(model, node, material, &request.location)?;
            let handle = self.world.insert_node(parent, local, renderable);
            let is_visible =
                node_override.and_then(|node_override| node_override.is_visible).unwrap_or(!node.is_hidden);
            self.world.graph.set_visible(handle.index, is_visible);
            if let Some(node_override) = node_override {
                self.world.graph.set_ray_visibility(handle.index, node_override.ray_visibility);
                self.world.graph.nodes[handle.index].lightmap_scale = node_override.lightmap_scale;
            }
            let trs_channels = [Property::Position, Property::Rotation, Property::Scale]
                .map(|it| channels.get(&(index, it)).map(|&it| it.clone()));
            if trs_channels.iter().any(Option::is_some) {
                self.world.animations.entry(handle.index).or_default().trs_animation =
                    Some(Box::new(TrsAnimation { rest: node.pose, channels: trs_channels, period, offset }));
            }
            if let Some(channel) = channels.get(&(index, Property::Visibility))
                && node_override.is_none_or(|node_override| node_override.is_visible.is_none())
            {
                self.world.animations.entry(handle.index).or_default().visibility = Some(channel.to_step_track(period));
            }
            handles.push(handle);
            self.add_attachments(node, handle, request, node_override);
        }
        for (index, node) in asset.nodes.iter().enumerate() {
            if !node.is_deformed() {
                continue;
            }
            let Some(asset_mesh) = node.mesh.map(|mesh_index| &asset.meshes[mesh_index]) else { continue };
            let weight_channel =
                |first: usize| Some((first, (*channels.get(&(index, Property::Weights(first)))?).clone()));
            let channels: Vec<_> = (0..node.weights.len()).filter_map(weight_channel).collect();
            let skin = Skin {
                targets: asset_mesh.morph_targets.clone(),
                rest_weights: node.weights.clone(),
                period: if channels.len() + node.joints.len() > 0 { period } else { 0.0 },
                channels,
                influences: asset_mesh.influences.clone(),
                joints: node
                    .joints
                    .iter()
                    .map(|&(joint, inverse_bind)| (handles.get(joint).copied(), inverse_bind))
                    .collect(),
                offset: request.offset_of(node),
                bind_space: node.bind_transform.map(|transform| (handles[0], transform)),
                pose: Default::default(),
            };
            let rest = with_materials(asset_mesh.geometry.clone(), &model.materials);
            self.world.add_deformer(handles[index].index, rest, vec![Deform::Skin(Box::new(skin))]);
        }
        // Each deformed node has its own copy of its mesh, so a mesh that only such nodes use needs no BVH.
        let rigid_meshes: HashSet<_> =
            asset.nodes.iter().filter(|node| !node.is_deformed()).flat_map(|node| node.mesh).collect();
        let deformed_only = model.meshes.extract_if(|&mesh_index, _| {
            (!asset.meshes[mesh_index].influences.is_empty() || !asset.meshes[mesh_index].morph_targets.is_empty())
                && !rigid_meshes.contains(&mesh_index)
        });
        for (_, mesh) in deformed_only {
            self.unused_meshes.push(mesh);
        }
        Ok(())
    }

    /// `material` replaces the node's own.
    fn node_renderable(
        &mut self,
        model: &mut LoadedModel,
        node: &Node,
        material: Option<u32>,
        location: &Diagnostic,
    ) -> Result<Option<Renderable>, Diagnostic> {
        if let Some(mesh) = node.mesh {
            let renderable = Renderable::of_mesh(self.world_mesh(model, mesh)?, material.unwrap_or(OWN_MATERIALS));
            return Ok(Some(renderable.with_offset(model.asset.meshes[mesh].origin)));
        }
        let Some((shape, own_material)) = &node.shape else { return Ok(None) };
        let material = match material {
            Some(material) => material,
            None => self.world_material(model, *own_material)?,
        };
        self.world.simple_shape(shape, material).map(Some).map_err(|why| location.with_message(why))
    }

    /// The world index of one of the model's materials, which is added on first use.
    fn world_material(&mut self, model: &mut LoadedModel, index: usize) -> Result<u32, Diagnostic> {
        if model.materials[index] == UNUSED {
            model.materials[index] = self.asset_material(&model.asset, index, false)?;
        }
        Ok(model.materials[index])
    }

    /// The world index of one of the model's meshes. The mesh and its materials are added on first use.
    fn world_mesh(&mut self, model: &mut LoadedModel, mesh_index: usize) -> Result<u32, Diagnostic> {
        if let Some(&mesh) = model.meshes.get(&mesh_index) {
            return Ok(mesh);
        }
        for run in model.asset.clone().meshes[mesh_index].geometry.triangles.chunk_by(|a, b| a.material == b.material) {
            self.world_material(model, run[0].material as usize)?;
        }
        let mesh = self.add_mesh(model.asset.meshes[mesh_index].clone(), &model.materials);
        Ok(*model.meshes.entry(mesh_index).or_insert(mesh))
    }

    /// Registers a model node's name, light and camera.
    fn add_attachments(
        &mut self,
        node: &Node,
        handle: Handle,
        request: &ModelRequest,
        node_override: Option<&NodeOverride>,
    ) {
        let world = &mut self.world;
        world.named_nodes.entry(node.name.clone()).or_insert(handle);
        // The owner's name tells the copies of a model apart.
        let full_name = match request.parent.and_then(|owner| world.inherited_name(owner)) {
            Some(owner) => format!("{owner}/{}", node.name),
            None => node.name.clone(),
        };
        world.node_names.insert(handle.index, full_name);
        let mut light = None;
        if let Some(desc) = &node.light {
            let intensity = node_override.and_then(|node_override| node_override.intensity);
            let light_group = node_override.and_then(|node_override| node_override.light_group.clone());
            let desc = LightDesc { light_group, ..desc.clone() };
            let overridden = SceneLight { node: Some(handle.index), desc: part_light(desc.clone(), intensity) };
            light = Some((world.scene_lights.insert(overridden).index, desc));
            world.outline.lights.push(LightItem {
                node: Some(handle.index),
                index: None,
                name: None,
                is_visible: true,
            });
        }
        if self.cache.is_retaining() {
            world.outline.nodes.push(NodeItem { name: node.name.clone(), index: 0, owner: request.parent });
            let source = PartSource { local: rest_transform(node), is_visible: !node.is_hidden, light };
            world.outline.parts.insert(handle.index, source);
        }
        if let Some(Camera { fov, aspect, frustum }) = node.camera.filter(Camera::is_valid) {
            let viewpoint = CameraSource::Attached { node: handle, fov, frustum };
            world.bookmarks.push((node.name.clone(), viewpoint));
            if let (None, None, Some(aspect @ 0.1..=10.0)) = (world.camera, request.parent, aspect) {
                let [_, height] = world.settings.size();
                world.settings.size = Some([(f64::from(height) * aspect).round() as u32, height]);
            }
            world.camera.get_or_insert(viewpoint);
        }
    }
}
