//! Cameras: their parameters in a scene file, the validated [`View`], and automatic framing.

use crate::Handle;
use crate::description::Range;
use crate::graph::SceneGraph;
use nalgebra::Vector3;
use tandem_bvh::Aabb;
use tandem_kernels::camera::Camera;
use tandem_kernels::math::Mat3;

pub const DEFAULT_FOV: f64 = 40.0;
pub const FOV: Range =
    Range::new(Range::POSITIVE.min, 180f32.next_down() as f64, "a field of view between 0 and 180 degrees");

/// Look-at camera parameters as a scene file gives them, not yet validated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CameraParams {
    pub position: Vector3<f64>,
    pub look_at: Vector3<f64>,
    pub up: Option<Vector3<f64>>,
    pub fov: f64,
    pub aperture: f64,
    pub focus_distance: Option<f64>,
}

impl CameraParams {
    pub fn view(&self) -> Result<View, &'static str> {
        let Self { position, fov, aperture, .. } = *self;
        let to_target = self.look_at - self.position;
        let unit = |vector: Vector3<f64>| vector.try_normalize(1e-30);
        let forward = unit(to_target).ok_or("the camera's `look_at` is the same as its `position`")?;
        let is_not_parallel = |up: &Vector3<f64>| forward.cross(up).norm() > 1e-6;
        let up = match self.up {
            Some(up) => {
                unit(up).filter(is_not_parallel).ok_or("the camera's `up` is zero, or along its line of sight")?
            }
            // Default to +Y, or to ±Z when looking straight up or down.
            None => Some(Vector3::y()).filter(is_not_parallel).unwrap_or(Vector3::z() * forward.y.signum()),
        };
        Ok(View {
            position,
            forward,
            up,
            fov,
            aperture,
            focus_distance: self.focus_distance.unwrap_or(to_target.norm()),
        })
    }
}

/// Lens settings that a scene applies to a camera that it does not position itself.
#[derive(Clone, Copy, Default)]
pub struct LensOverride {
    pub fov: Option<f64>,
    pub aperture: f64,
    pub focus_distance: Option<f64>,
}

impl LensOverride {
    pub fn apply(self, view: View) -> View {
        let fov = self.fov.unwrap_or(view.fov);
        let focus_distance = self.focus_distance.unwrap_or(view.focus_distance);
        View { fov, aperture: self.aperture, focus_distance, ..view }
    }
}

#[derive(Clone, Copy)]
pub enum CameraSource {
    Fixed(View),
    /// A model's camera, which follows its node and looks along the node's −Z.
    Attached {
        node: Handle,
        fov: f64,
    },
}

impl CameraSource {
    pub fn view(self, graph: &SceneGraph) -> Option<View> {
        let (to_world, fov) = match self {
            Self::Fixed(view) => return Some(view),
            Self::Attached { node, fov } => (graph.nodes[graph.nodes.index_of(node)?].to_world, fov),
        };
        let is_valid = to_world.inverse_linear().is_some()
            && to_world.position.iter().all(|x| x.abs() <= crate::limits::MAGNITUDE);
        if !is_valid {
            return None;
        }
        let look_at = to_world.position - to_world.linear.column(2).normalize();
        let up = Some(to_world.linear.column(1).into());
        CameraParams { position: to_world.position, look_at, up, fov, aperture: 0.0, focus_distance: None }.view().ok()
    }
}

/// A validated camera.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub position: Vector3<f64>,
    /// `forward` and `up` are unit vectors, and not parallel.
    pub forward: Vector3<f64>,
    pub up: Vector3<f64>,
    /// Vertical field of view, in degrees.
    pub fov: f64,
    pub aperture: f64,
    pub focus_distance: f64,
}

impl View {
    /// A view of all of `bounds` from the +Z side: a three-quarter view from above, or `head_on`, which suits a room
    /// with its own lights.
    pub fn framing(bounds: Aabb, size: [u32; 2], head_on: bool) -> Self {
        let extent = bounds.extent();
        let head_on = head_on && extent[0].min(extent[1]) > 0.1 * extent[2];
        let forward = if head_on { -Vector3::z() } else { Vector3::new(-0.5, -0.45, -1.0).normalize() };
        let position = Vector3::zeros();
        let up = Vector3::y();
        Self { position, forward, up, fov: DEFAULT_FOV, aperture: 0.0, focus_distance: 1.0 }.moved_to_fit(bounds, size)
    }

    /// Moves the camera, without rotating it, so that all of `bounds` is in frame.
    pub fn moved_to_fit(self, bounds: Aabb, [width, height]: [u32; 2]) -> Self {
        const MARGIN: f64 = 1.08;
        let centre = Vector3::from(bounds.centre()).cast();
        let [right, up, forward] = self.axes();
        let slope = self.tan_half_fov() / MARGIN;
        let aspect = f64::from(width) / f64::from(height);
        let required_distance = |corner: [f32; 3]| {
            let offset = Vector3::from(corner).cast() - centre;
            (offset.dot(&right).abs() / aspect).max(offset.dot(&up).abs()) / slope - offset.dot(&forward)
        };
        let distance = bounds.corners().map(required_distance).into_iter().fold(1e-9, f64::max);
        Self { position: centre - distance * forward, focus_distance: distance, ..self }
    }

    /// A view from low in the middle of `bounds` along its longer horizontal axis, like that of a person in a building.
    pub fn inside(bounds: Aabb) -> Self {
        let centre = Vector3::from(bounds.centre()).cast();
        let extent = Vector3::from(bounds.extent()).cast::<f64>();
        let (forward, length) = if extent.x > extent.z { (Vector3::x(), extent.x) } else { (-Vector3::z(), extent.z) };
        let position = centre - 0.3 * extent.y * Vector3::y();
        Self { position, forward, up: Vector3::y(), fov: 60.0, aperture: 0.0, focus_distance: (0.5 * length).max(1e-9) }
    }

    /// The orthonormal basis `[right, up, forward]`.
    pub fn axes(&self) -> [Vector3<f64>; 3] {
        let right = self.forward.cross(&self.up).normalize();
        [right, right.cross(&self.forward), self.forward]
    }

    fn tan_half_fov(&self) -> f64 {
        (0.5 * self.fov).to_radians().tan()
    }

    pub fn camera(&self) -> Camera {
        Camera {
            position: self.position.cast(),
            axes: Mat3(self.axes().map(|axis| axis.cast())),
            tan_half_fov: self.tan_half_fov() as f32,
            lens_radius: self.aperture as f32,
            focus_distance: self.focus_distance as f32,
        }
    }
}
