//! A glTF or FBX model's nodes, below the node of the scene that names it.

use super::Assembly;
use super::models::with_materials;
use crate::animation::deform::Deform;
use crate::animation::rig::{Channel, Nudge, Rig};
use crate::animation::skin::Skin;
use crate::asset::{self, Asset, Node, Property};
use crate::graph::Body;
use crate::lamps::Lamp;
use crate::memory::Cost;
use crate::outline::{Item, LightItem};
use crate::problem::quoted;
use crate::view::Viewpoint;
use crate::{Handle, Placement, Problem, files};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::light::{Point, Source, Spot, Sun};
use tandem_kernels::math::Rgb;

/// A model as a scene asks for it.
pub struct Request {
    pub path: PathBuf,
    pub parent: Option<u32>,
    /// In place of all of its own.
    pub material: Option<u32>,
    pub clip: Option<String>,
    pub changes: BTreeMap<String, Change>,
    /// Where it is asked for.
    pub mention: Problem,
}

impl Request {
    fn nudge_of(&self, node: &Node) -> Nudge {
        self.changes.get(&node.name).map_or(Nudge(Placement::IDENTITY), |change| change.nudge)
    }
}

pub struct Change {
    pub nudge: Nudge,
    pub is_visible: Option<bool>,
    pub material: Option<u32>,
    pub intensity: Option<Rgb>,
    pub mention: Problem,
}

/// A file that has been read, with the world's indices of the meshes and materials that are in use so far.
pub struct Opened {
    asset: Arc<Asset>,
    instance_cost: Cost,
    meshes: HashMap<usize, u32>,
    /// `NONE` for one that no mesh has used yet.
    materials: Vec<u32>,
}

type Channels<'a> = HashMap<(usize, Property), &'a Arc<Channel>>;

/// Of that clip; or else of all that move nothing that an earlier one does.
fn channels<'a>(asset: &'a Asset, clip: Option<&str>) -> Result<Channels<'a>, String> {
    let (mut chosen, mut names) = (Channels::new(), asset.clips.iter().map(|clip| clip.name.as_str()));
    if let Some(name) = clip.filter(|&name| !name.is_empty() && !names.clone().any(|own| own == name)) {
        let known: Vec<_> = names.by_ref().take(16).map(quoted).collect();
        return Err(format!(
            "the model has no clip {}; it has {}",
            quoted(name),
            if known.is_empty() { "none".into() } else { known.join(", ") }
        ));
    }
    for own in asset.clips.iter().filter(|own| clip.is_none_or(|name| name == own.name)) {
        if !own.channels.iter().any(|&(node, property, _)| chosen.contains_key(&(node, property))) {
            chosen.extend(own.channels.iter().map(|(node, property, channel)| ((*node, *property), channel)));
        }
    }
    Ok(chosen)
}

fn with_intensity(light: Source, intensity: Rgb) -> Source {
    match light {
        Source::Point(point) => Source::Point(Point { intensity, ..point }),
        Source::Spot(spot) => Source::Spot(Spot { point: Point { intensity, ..spot.point }, ..spot }),
        Source::Sun(sun) => Source::Sun(Sun { irradiance: intensity, ..sun }),
        other => other,
    }
}

impl Assembly<'_> {
    pub(super) fn read_hierarchies(&mut self) -> Result<(), Problem> {
        let requests = std::mem::take(&mut self.hierarchies);
        let identities = Vec::from_iter(requests.iter().map(|request| files::identity(&request.path)));
        let mut opened = HashMap::new();
        for (request, identity) in requests.iter().zip(&identities) {
            if let Entry::Vacant(new) = opened.entry(identity) {
                new.insert(self.open(request)?);
            }
        }
        let costs = Vec::from_iter(identities.iter().map(|identity| opened[identity].instance_cost));
        let what = |index: usize| format!("the {} nodes of this model", opened[&identities[index]].asset.nodes.len());
        self.store.memory.reserve_all(&costs, what).map_err(|(index, why)| requests[index].mention.saying(why))?;

        for (request, identity) in requests.iter().zip(&identities) {
            self.add_hierarchy(request, opened.get_mut(identity).expect("it was opened above"))?;
        }
        Ok(())
    }

    fn open(&mut self, Request { path, mention, .. }: &Request) -> Result<Opened, Problem> {
        let read =
            |files: &mut Vec<_>| asset::read(path, self.store).inspect(|it| files.clone_from(&it.files)).map(Arc::new);
        self.store.expect(1);
        let asset = self.store.remember(format!("{path:?}"), &[path], read)?;
        self.store.memory.reserve(asset.cost(), "the meshes of this model").map_err(|why| mention.saying(why))?;
        self.warnings.extend(asset.warnings.iter().cloned());
        Ok(Opened {
            instance_cost: asset.instance_cost(),
            meshes: HashMap::new(),
            materials: vec![NONE; asset.materials.len()],
            asset,
        })
    }

    fn add_hierarchy(&mut self, request: &Request, file: &mut Opened) -> Result<(), Problem> {
        let asset = file.asset.clone();
        let channels = channels(&asset, request.clip.as_deref())
            .map_err(|message| Problem { message, ..request.mention.clone() })?;
        let period = channels.values().map(|channel| channel.end()).fold(0.0, f64::max);
        let names: HashSet<_> = asset.nodes.iter().map(|node| &node.name).collect();
        // A model that is exported again may well have lost one.
        for (name, change) in request.changes.iter().filter(|(name, _)| !names.contains(name)) {
            self.warnings
                .push(Problem { message: format!("the model has no part {}", quoted(name)), ..change.mention.clone() });
        }
        let mut handles: Vec<Handle> = Vec::new();
        for (number, node) in asset.nodes.iter().enumerate() {
            let change = request.changes.get(&node.name);
            let nudge = request.nudge_of(node);
            let (parent, local) = (
                node.parent.map(|parent| handles[parent].index).or(request.parent),
                nudge.apply(node.matrix.unwrap_or(node.pose.placement())),
            );
            let material = change.and_then(|change| change.material).or(request.material).unwrap_or(NONE);
            let mesh = node.part.map(|part| self.mesh_of(file, part)).transpose()?;
            let is_visible = change.and_then(|change| change.is_visible).unwrap_or(!node.is_hidden);
            let handle =
                self.world.graph.add(parent, local, is_visible, mesh.map(|mesh| Body::of_mesh(mesh, material)));
            let keyed = [Property::Position, Property::Rotation, Property::Scale]
                .map(|it| channels.get(&(number, it)).map(|&it| it.clone()));
            if keyed.iter().any(Option::is_some) {
                self.world.motions.entry(handle.index).or_default().rig =
                    Some(Box::new(Rig { rest: node.pose, channels: keyed, period, nudge }));
            }
            handles.push(handle);
            self.add_fittings(node, handle, request, change.and_then(|change| change.intensity));
        }
        for (number, node) in asset.nodes.iter().enumerate() {
            let Some(part) = node.part.map(|part| &asset.parts[part]).filter(|_| node.is_deformed()) else {
                continue;
            };
            let weighted = |first: usize| Some((first, (*channels.get(&(number, Property::Weights(first)))?).clone()));
            let channels: Vec<_> = (0..node.weights.len()).filter_map(weighted).collect();
            let skin = Skin {
                targets: part.targets.clone(),
                rest_weights: node.weights.clone(),
                period: if channels.len() + node.joints.len() > 0 { period } else { 0.0 },
                channels,
                influences: part.influences.clone(),
                joints: node
                    .joints
                    .iter()
                    .map(|&(joint, from_mesh)| (handles.get(joint).copied(), from_mesh))
                    .collect(),
                nudge: request.nudge_of(node),
                weights: Vec::new(),
                matrices: Vec::new(),
            };
            let rest = with_materials(part.surfaces.clone(), &file.materials);
            self.world.add_deformer(handles[number].index, rest, vec![Deform::Skin(Box::new(skin))]);
        }
        // A mesh that every node bends needs no tree of its own.
        let rigid_parts: HashSet<_> =
            asset.nodes.iter().filter(|node| !node.is_deformed()).flat_map(|node| node.part).collect();
        let bendable = file.meshes.extract_if(|&part, _| {
            (!asset.parts[part].influences.is_empty() || !asset.parts[part].targets.is_empty())
                && !rigid_parts.contains(&part)
        });
        bendable.for_each(|(_, mesh)| self.unused_meshes.push(mesh));
        Ok(())
    }

    fn mesh_of(&mut self, file: &mut Opened, part: usize) -> Result<u32, Problem> {
        if let Some(&mesh) = file.meshes.get(&part) {
            return Ok(mesh);
        }
        for run in file.asset.parts[part].surfaces.triangles.chunk_by(|a, b| a.material == b.material) {
            let material = run[0].material as usize;
            if file.materials[material] == NONE {
                file.materials[material] = self.asset_material(&file.asset, material)?;
            }
        }
        let mesh = self.add_part(file.asset.parts[part].clone(), &file.materials);
        Ok(*file.meshes.entry(part).or_insert(mesh))
    }

    /// Its name, its light and its camera.
    fn add_fittings(&mut self, node: &Node, handle: Handle, request: &Request, intensity: Option<Rgb>) {
        let world = &mut self.world;
        world.named_nodes.entry(node.name.clone()).or_insert(handle);
        if self.store.is_keeping() {
            world.outline.nodes.push(Item { name: node.name.clone(), number: 0, owner: request.parent });
        }
        if let Some(light) = node.light {
            world.lamps.insert(Lamp {
                node: Some(handle.index),
                sources: vec![intensity.map_or(light, |it| with_intensity(light, it))],
            });
            world.outline.lights.push(LightItem { node: Some(handle.index), number: None });
        }
        if let Some((fov, aspect)) = node.camera.filter(|&(fov, _)| fov > 0.0 && fov < 180.0) {
            let viewpoint = Viewpoint::Riding { node: handle, fov };
            world.bookmarks.push((node.name.clone(), viewpoint));
            if let (None, None, Some(aspect @ 0.1..=10.0)) = (world.view, request.parent, aspect) {
                world.settings.size[0] = (f64::from(world.settings.size[1]) * aspect).round() as u32;
            }
            world.view.get_or_insert(viewpoint);
        }
    }
}
