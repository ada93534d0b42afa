//! Remembers where a frame's geometry was, for the next frame's motion vectors.

use std::sync::{Arc, Weak};
use tandem_kernels::NONE;
use tandem_kernels::instance::Instance;
use tandem_kernels::scene::{Triangle, Vertex};
use tandem_tiles::{PreviousPoseData, Snapshot};

#[derive(Default)]
pub struct MotionTracker {
    previous: Arc<Pose>,
    current: Arc<Pose>,
    /// The snapshot of `current`, and what a job on it needs of `previous`.
    snapshot: Weak<Snapshot>,
    previous_data: PreviousPoseData,
}

impl MotionTracker {
    /// Makes the latest snapshot's pose the previous one.
    pub fn start_frame(&mut self) {
        self.previous = self.current.clone();
        self.previous_data = PreviousPoseData::default();
    }

    /// Records a snapshot of the current frame, and returns the previous pose for its jobs.
    pub fn update(&mut self, snapshot: &Arc<Snapshot>) -> PreviousPoseData {
        if self.snapshot.as_ptr() != Arc::as_ptr(snapshot) {
            self.snapshot = Arc::downgrade(snapshot);
            self.current = Pose::of(snapshot).into();
            self.previous_data = self.previous.before(snapshot);
        }
        self.previous_data.clone()
    }
}

/// It holds none of the snapshot's BVHs, which would keep those from being refitted in place.
#[derive(Default)]
struct Pose {
    instances: Arc<[Instance]>,
    meshes: Vec<MeshPose>,
}

struct MeshPose {
    triangles: Arc<[Triangle]>,
    vertices: Arc<[Vertex]>,
}

impl Pose {
    fn of(snapshot: &Snapshot) -> Self {
        let meshes = snapshot.meshes.iter();
        Self {
            instances: snapshot.instances.clone(),
            meshes: meshes
                .map(|mesh| MeshPose { triangles: mesh.triangles.clone(), vertices: mesh.vertices.clone() })
                .collect(),
        }
    }

    /// What a job on a later snapshot needs of this pose. It is empty if nothing has moved.
    fn before(&self, snapshot: &Snapshot) -> PreviousPoseData {
        let mut positions = Vec::new();
        let mut mesh_starts = Vec::new();
        for (index, (old, new)) in self.meshes.iter().zip(&snapshot.meshes).enumerate() {
            let is_same_mesh = Arc::ptr_eq(&old.triangles, &new.triangles) && old.vertices.len() == new.vertices.len();
            if is_same_mesh && !Arc::ptr_eq(&old.vertices, &new.vertices) {
                mesh_starts.resize(index, NONE);
                mesh_starts.push(positions.len() as u32);
                positions.extend(old.vertices.iter().map(|vertex| vertex.position));
            }
        }
        if positions.is_empty() && Arc::ptr_eq(&self.instances, &snapshot.instances) {
            return PreviousPoseData::default();
        }
        PreviousPoseData {
            instances: self.instances.clone(),
            positions: positions.into(),
            mesh_starts: mesh_starts.into(),
        }
    }
}
