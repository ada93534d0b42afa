//! FBX meshes, smooth previews and NURBS surfaces.

use super::deformers::{self, ControlPoints};
use super::textures::UvSetRef;
use super::{Reader, triple, vector};
use crate::asset::saturate;
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use tandem_world::geometry::{MeshBuilder, near_origin};
use tandem_world::limits;
use tandem_world::math::{Rgb, srgb_to_linear};
use tandem_world::memory::Cost;
use ufbx::SubdivisionDisplayMode;

/// A smooth preview stops at the level before the one with more triangles than this.
const MAX_PREVIEW_TRIANGLES: usize = 1 << 22;
/// The range of the number of segments in each span of a NURBS surface.
const SPAN_SEGMENTS: [u32; 2] = [4, 32];

/// Indices of the meshes built so far, keyed by ufbx element and the materials that a node assigns to it.
#[derive(Default)]
pub struct MeshCache(HashMap<(u32, Vec<u32>), usize>);

impl MeshCache {
    /// Returns the index of the node's mesh, if it has one, and builds that on first use.
    pub fn index_of(&mut self, reader: &mut Reader, node: &ufbx::Node) -> Result<Option<usize>, String> {
        let surface = node.attrib.as_deref().and_then(ufbx::as_nurbs_surface);
        let element = match (&node.mesh, surface) {
            (Some(mesh), _) => &mesh.element,
            (None, Some(surface)) => &surface.element,
            (None, None) => return Ok(None),
        };
        let key = (element.element_id, Vec::from_iter(node.materials.iter().map(|material| material.element.typed_id)));
        if let Some(&index) = self.0.get(&key) {
            return Ok(Some(index));
        }
        let built = match (&node.mesh, surface) {
            (Some(mesh), _) => Some(reader.polygon_mesh(node, mesh, &key.1)?),
            (None, Some(surface)) => reader.nurbs_mesh(node, surface, &key.1)?,
            (None, None) => None,
        };
        let Some(mesh) = built else { return Ok(None) };
        reader.reserve(Cost::mesh(mesh.triangles.len(), mesh.vertices.len()).resident as usize)?;
        reader.asset.meshes.push(mesh.finish());
        self.0.insert(key, reader.asset.meshes.len() - 1);
        Ok(Some(reader.asset.meshes.len() - 1))
    }
}

/// What tells two corners at one control point apart.
#[derive(Clone, Copy, Default, PartialEq)]
struct Corner {
    normal: [f32; 3],
    uvs: [[f32; 2]; limits::UV_SETS],
    color: Option<[f32; 4]>,
    tangent: Option<[f32; 4]>,
}

/// The mesh's UV sets in the order that one material reads them, and the one whose tangents it needs.
struct UvSources<'a> {
    sets: Vec<Option<&'a ufbx::UvSet>>,
    with_tangents: Option<&'a ufbx::UvSet>,
}

impl Corner {
    fn read(mesh: &ufbx::Mesh, index: usize, sources: &UvSources, has_colors: bool) -> Self {
        let mut corner = Self::default();
        if mesh.vertex_normal.exists {
            corner.normal = triple(mesh.vertex_normal[index]);
        }
        for (uv, set) in corner.uvs.iter_mut().zip(&sources.sets) {
            if let Some(set) = set {
                *uv = [set.vertex_uv[index].x as f32, set.vertex_uv[index].y as f32];
            }
        }
        if has_colors {
            let ufbx::Vec4 { x, y, z, w } = mesh.vertex_color[index];
            corner.color = Some([x, y, z, w].map(|channel| saturate(channel as f32)));
        }
        if let Some(set) = sources.with_tangents {
            let tangent = vector(set.vertex_tangent[index]);
            let handedness =
                vector(mesh.vertex_normal[index]).cross(&tangent).dot(&vector(set.vertex_bitangent[index]));
            corner.tangent = Some(tangent.push(handedness.signum()).cast().into());
        }
        corner
    }

    fn add_to(&self, mesh: &mut MeshBuilder, position: [f32; 3], sources: &UvSources) -> Result<(), String> {
        let vertex = mesh.vertices.len();
        mesh.add_vertex(position, self.normal, self.uvs[0])?;
        for set in (1..sources.sets.len()).filter(|&set| sources.sets[set].is_some()) {
            mesh.set_uvs(set, vertex, [self.uvs[set]]);
        }
        if let Some([red, green, blue, alpha]) = self.color {
            mesh.set_colors(vertex, [Rgb::new(red, green, blue).map(srgb_to_linear)]);
            mesh.set_alphas(vertex, Some(alpha).filter(|&alpha| alpha < 1.0));
        }
        mesh.set_tangents(vertex, self.tangent);
        Ok(())
    }
}

/// A vertex of a control point. It refers to the corner that it was made for, since a copy would take far more memory.
#[derive(Clone)]
struct KnownVertex {
    vertex: u32,
    corner: usize,
    material: u32,
}

impl Reader<'_> {
    fn polygon_mesh(
        &mut self,
        node: &ufbx::Node,
        source: &ufbx::Mesh,
        materials: &[u32],
    ) -> Result<MeshBuilder, String> {
        let cache = self.read_cache(node, source)?;
        let is_deformed = cache.is_some() || !source.skin_deformers.is_empty() || !source.blend_deformers.is_empty();
        let smoothed = self.smooth_preview(node, source, is_deformed)?;
        let (mut mesh, indices) = self.build(smoothed.as_deref().unwrap_or(source), materials, is_deformed)?;
        if source.num_line_faces + source.num_point_faces > 0 {
            self.warn_of_node(node, "its lines and points are not drawn");
        }
        if is_deformed {
            let subdivision = smoothed.as_ref().and_then(|smoothed| smoothed.subdivision_result.as_deref());
            let points = ControlPoints { indices: &indices, subdivision };
            deformers::add(&mut mesh, source, &points, node, cache, |bytes| self.reserve(bytes))?;
        }
        Ok(mesh)
    }

    /// The Catmull-Clark surface, with its creases, if the file shows the mesh as that.
    fn smooth_preview(
        &mut self,
        node: &ufbx::Node,
        source: &ufbx::Mesh,
        is_deformed: bool,
    ) -> Result<Option<ufbx::MeshRoot>, String> {
        if !matches!(
            source.subdivision_display_mode,
            SubdivisionDisplayMode::Smooth | SubdivisionDisplayMode::HullAndSmooth
        ) {
            return Ok(None);
        }
        let wanted = source.subdivision_preview_levels as usize;
        let fits = |levels: &usize| source.num_indices << (2 * levels - 1) <= MAX_PREVIEW_TRIANGLES;
        let levels = (1..=wanted.min(12)).take_while(fits).count();
        if levels < wanted {
            self.warn_of_node(
                node,
                &format!("it is smoothed {levels} times, not {wanted}, which would be too many triangles"),
            );
        }
        if levels == 0 || source.num_triangles == 0 {
            return Ok(None);
        }
        let options = ufbx::SubdivideOpts {
            temp_allocator: self.limit.refining_allocator(),
            result_allocator: self.limit.refining_allocator(),
            evaluate_source_vertices: is_deformed,
            ..Default::default()
        };
        // ufbx 0.11 sizes a scratch buffer by the largest face, and uses it after freeing it if it must grow for a vertex
        // with many faces, such as a cone's tip. Overstating the largest face makes the buffer big enough from the start.
        // SAFETY: the copy holds only views into the scene, which outlives it. It is never dropped, and the subdivided
        // mesh keeps the scene alive through `element.scene`.
        let mut overstated = ManuallyDrop::new(unsafe { std::ptr::read(source) });
        overstated.max_face_triangles = 2 * (source.num_faces + source.max_face_triangles) + 8;
        self.refined(
            node,
            ufbx::subdivide_mesh(&overstated, levels, options),
            "it cannot be smoothed, and is drawn as it is",
        )
    }

    fn nurbs_mesh(
        &mut self,
        node: &ufbx::Node,
        surface: &ufbx::NurbsSurface,
        materials: &[u32],
    ) -> Result<Option<MeshBuilder>, String> {
        let [min, max] = SPAN_SEGMENTS;
        let options = ufbx::TessellateSurfaceOpts {
            temp_allocator: self.limit.refining_allocator(),
            result_allocator: self.limit.refining_allocator(),
            span_subdivision_u: surface.span_subdivision_u.clamp(min, max) as usize,
            span_subdivision_v: surface.span_subdivision_v.clamp(min, max) as usize,
            skip_mesh_parts: true,
        };
        let tessellated = ufbx::tessellate_nurbs_surface(surface, options);
        let mesh = self.refined(node, tessellated, "its NURBS surface is not valid, and is not drawn")?;
        mesh.map(|mesh| Ok(self.build(&mesh, materials, false)?.0)).transpose()
    }

    /// Running out of memory is an error. Any other failure of one shape gives `warning`.
    fn refined(
        &mut self,
        node: &ufbx::Node,
        result: ufbx::Result<ufbx::MeshRoot>,
        warning: &str,
    ) -> Result<Option<ufbx::MeshRoot>, String> {
        match result {
            Ok(mesh) => Ok(Some(mesh)),
            Err(error) if error.type_ == ufbx::ErrorType::MemoryLimit => Err(self.limit.describe(error)),
            Err(_) => {
                self.warn_of_node(node, warning);
                Ok(None)
            }
        }
    }

    fn uv_sources<'m>(&self, mesh: &'m ufbx::Mesh, material: u32) -> UvSources<'m> {
        let find = |reference: &UvSetRef| match reference {
            UvSetRef::Index(index) => mesh.uv_sets.get(*index),
            UvSetRef::Name(name) => mesh.uv_sets.iter().find(|set| set.name == name.as_str()).or(mesh.uv_sets.first()),
        };
        let sets = self.uv_sets[material as usize].all(&UvSetRef::Index(0)).map(find);
        let sets = Vec::from_iter(sets.map(|set| set.filter(|set| set.vertex_uv.exists)));
        let desc = self.asset.materials[material as usize].desc.as_ref().ok().and_then(Option::as_ref);
        let with_tangents = desc.and_then(|desc| *sets.get(desc.tangent_uv_set()? as usize)?);
        let has_frame =
            |set: &&ufbx::UvSet| set.vertex_tangent.exists && set.vertex_bitangent.exists && mesh.vertex_normal.exists;
        UvSources { with_tangents: with_tangents.filter(has_frame), sets }
    }

    /// Corners with identical attributes share a vertex. Also returns the control point of each vertex.
    fn build(
        &self,
        source: &ufbx::Mesh,
        materials: &[u32],
        is_deformed: bool,
    ) -> Result<(MeshBuilder, Vec<u32>), String> {
        /// An unbounded search would be quadratic at the hub of a large fan. A miss only costs a duplicate vertex.
        const MAX_SEARCH: usize = 64;
        let mut mesh = MeshBuilder::default();
        if !is_deformed {
            mesh.origin = near_origin(source.vertices.iter().map(|&position| vector(position)));
        }
        let default_material = self.default_material(source);
        let has_colors = super::materials::has_colors(source);
        let mut sources = HashMap::new();
        let mut control_points = Vec::new();
        let mut known = vec![Vec::<KnownVertex>::new(); source.num_vertices];
        let mut corners = Vec::new();
        for (face_index, face) in source.faces.iter().enumerate() {
            if source.face_hole.get(face_index) == Some(&true) {
                continue;
            }
            let slot = source.face_material.get(face_index).copied().unwrap_or(0);
            let material = materials.get(slot as usize).copied().unwrap_or(default_material);
            sources.entry(material).or_insert_with(|| self.uv_sources(source, material));
            corners.clear();
            for index in face.index_begin as usize..(face.index_begin + face.num_indices) as usize {
                let point = source.vertex_indices[index];
                let corner = Corner::read(source, index, &sources[&material], has_colors);
                let Some(known) = known.get_mut(point as usize) else { return Err("a face names no vertex".into()) };
                let mut recent = known.iter().rev().take(MAX_SEARCH);
                let same = recent
                    .find(|known| Corner::read(source, known.corner, &sources[&known.material], has_colors) == corner);
                let vertex = same.map_or(control_points.len() as u32, |known| known.vertex);
                if vertex as usize == control_points.len() {
                    known.push(KnownVertex { vertex, corner: index, material });
                    control_points.push(point);
                    let position = (vector(source.vertex_position[index]) - mesh.origin).cast().into();
                    corner.add_to(&mut mesh, position, &sources[&material])?;
                }
                corners.push(vertex);
            }
            mesh.add_face(&corners, material)?;
        }
        Ok((mesh, control_points))
    }
}
