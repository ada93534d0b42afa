//! Cameras: their parameters in a scene file, the validated [`View`], and automatic framing.

use crate::Handle;
use crate::description::Range;
use crate::graph::SceneGraph;
use nalgebra::Vector3;
use tandem_bvh::Aabb;
use tandem_kernels::camera::{self as kernel, Camera};
use tandem_kernels::math::Mat3;

pub const DEFAULT_FOV: f64 = 40.0;
pub const FOV: Range =
    Range::new(Range::POSITIVE.min, 180f32.next_down() as f64, "a field of view between 0 and 180 degrees");

/// In image heights.
pub const SHIFT: Range = Range::new(-10.0, 10.0, "a shift from -10 to 10");
/// In millimetres.
pub const FOCAL_LENGTH: Range = Range::new(0.1, 100_000.0, "a focal length from 0.1 to 100000 mm");
pub const F_STOP: Range = Range::new(0.01, 1000.0, "an f-number from 0.01 to 1000");
/// The height of a full-frame sensor, in millimetres.
const SENSOR_HEIGHT: f64 = 24.0;

/// The vertical field of view of a lens, in degrees.
pub fn fov_of(focal_length: f64) -> f64 {
    2.0 * (0.5 * SENSOR_HEIGHT / focal_length).atan().to_degrees()
}

pub fn focal_length_of(fov: f64) -> f64 {
    0.5 * SENSOR_HEIGHT / (0.5 * fov).to_radians().tan()
}

/// The size of a lens's opening.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aperture {
    Radius(f64),
    /// An f-number. It takes the scene's unit for a metre.
    FStop(f64),
}

impl Default for Aperture {
    fn default() -> Self {
        Self::Radius(0.0)
    }
}

impl Aperture {
    pub fn radius(self, fov: f64) -> f64 {
        match self {
            Self::Radius(radius) => radius,
            Self::FStop(f_number) => 0.5e-3 * focal_length_of(fov) / f_number,
        }
    }
}

/// How a camera maps directions to its image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Projection {
    /// A pinhole or a thin lens. This is the default.
    #[default]
    Perspective,
    /// Parallel rays, with no depth of field.
    Orthographic,
    /// An equirectangular image of all directions, with no depth of field.
    Panoramic,
}

/// What a camera takes in, apart from its field of view.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Frustum {
    pub projection: Projection,
    /// The height of an orthographic image, in world units. By default, what the field of view spans at the focus.
    pub height: Option<f64>,
    /// Lens shift: how far the image moves right and up, in image heights.
    pub shift: [f64; 2],
    /// Nothing nearer than this is seen.
    pub near: f64,
    /// No surface further than this is seen.
    pub far: Option<f64>,
}

/// Look-at camera parameters as a scene file gives them, not yet validated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CameraParams {
    pub position: Vector3<f64>,
    pub look_at: Vector3<f64>,
    pub up: Option<Vector3<f64>>,
    pub fov: f64,
    pub aperture: Aperture,
    pub focus_distance: Option<f64>,
    pub frustum: Frustum,
}

impl CameraParams {
    pub fn view(&self) -> Result<View, &'static str> {
        let Self { position, fov, aperture, frustum, .. } = *self;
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
            aperture: aperture.radius(fov),
            frustum,
            focus_distance: self.focus_distance.unwrap_or(to_target.norm()),
        })
    }
}

/// Lens settings that a scene applies to a camera that it does not position itself.
#[derive(Clone, Copy, Default)]
pub struct LensOverride {
    pub fov: Option<f64>,
    pub aperture: Aperture,
    pub focus_distance: Option<f64>,
    pub projection: Option<Projection>,
    pub height: Option<f64>,
    pub shift: Option<[f64; 2]>,
    pub near: Option<f64>,
    pub far: Option<f64>,
}

impl LensOverride {
    pub fn apply(self, view: View) -> View {
        let fov = self.fov.unwrap_or(view.fov);
        let focus_distance = self.focus_distance.unwrap_or(view.focus_distance);
        View { fov, aperture: self.aperture.radius(fov), focus_distance, frustum: self.apply_to(view.frustum), ..view }
    }

    pub fn apply_to(self, frustum: Frustum) -> Frustum {
        Frustum {
            projection: self.projection.unwrap_or(frustum.projection),
            height: self.height.or(frustum.height),
            shift: self.shift.unwrap_or(frustum.shift),
            near: self.near.unwrap_or(frustum.near),
            far: self.far.or(frustum.far),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum CameraSource {
    Fixed(View),
    /// A model's camera, which follows its node and looks along the node's −Z.
    Attached {
        node: Handle,
        fov: f64,
        frustum: Frustum,
    },
}

impl CameraSource {
    pub fn view(self, graph: &SceneGraph) -> Option<View> {
        let (to_world, fov, frustum) = match self {
            Self::Fixed(view) => return Some(view),
            Self::Attached { node, fov, frustum } => (graph.nodes[graph.nodes.index_of(node)?].to_world, fov, frustum),
        };
        let is_valid = to_world.inverse_linear().is_some()
            && to_world.position.iter().all(|x| x.abs() <= crate::limits::MAGNITUDE);
        if !is_valid {
            return None;
        }
        let look_at = to_world.position - to_world.linear.column(2).normalize();
        let up = Some(to_world.linear.column(1).into());
        CameraParams {
            position: to_world.position,
            look_at,
            up,
            fov,
            aperture: Aperture::default(),
            focus_distance: None,
            frustum,
        }
        .view()
        .ok()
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
    pub frustum: Frustum,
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
        Self {
            position,
            forward,
            up,
            fov: DEFAULT_FOV,
            aperture: 0.0,
            focus_distance: 1.0,
            frustum: Frustum::default(),
        }
        .moved_to_fit(bounds, size)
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
        let frustum = Frustum { height: None, ..self.frustum };
        Self { position: centre - distance * forward, focus_distance: distance, frustum, ..self }
    }

    /// A view from low in the middle of `bounds` along its longer horizontal axis, like that of a person in a building.
    pub fn inside(bounds: Aabb) -> Self {
        let centre = Vector3::from(bounds.centre()).cast();
        let extent = Vector3::from(bounds.extent()).cast::<f64>();
        let (forward, length) = if extent.x > extent.z { (Vector3::x(), extent.x) } else { (-Vector3::z(), extent.z) };
        let position = centre - 0.3 * extent.y * Vector3::y();
        Self {
            position,
            forward,
            up: Vector3::y(),
            fov: 60.0,
            aperture: 0.0,
            focus_distance: (0.5 * length).max(1e-9),
            frustum: Frustum::default(),
        }
    }

    /// The orthonormal basis `[right, up, forward]`.
    pub fn axes(&self) -> [Vector3<f64>; 3] {
        let right = self.forward.cross(&self.up).normalize();
        [right, right.cross(&self.forward), self.forward]
    }

    fn tan_half_fov(&self) -> f64 {
        (0.5 * self.fov).to_radians().tan()
    }

    /// The image's height in world units at this depth. A panorama counts as its field of view.
    pub fn height_at(&self, depth: f64) -> f64 {
        match self.frustum.projection {
            Projection::Orthographic => self.frustum.height.unwrap_or(2.0 * self.tan_half_fov() * self.focus_distance),
            Projection::Perspective | Projection::Panoramic => 2.0 * self.tan_half_fov() * depth,
        }
    }

    pub fn camera(&self) -> Camera {
        let Frustum { projection, shift, near, far, .. } = self.frustum;
        let (projection, film_scale, shift, lens_radius) = match projection {
            Projection::Perspective => (kernel::Projection::Perspective, self.tan_half_fov(), shift, self.aperture),
            Projection::Orthographic => (kernel::Projection::Orthographic, 0.5 * self.height_at(0.0), shift, 0.0),
            Projection::Panoramic => (kernel::Projection::Panoramic, std::f64::consts::FRAC_PI_2, [0.0; 2], 0.0),
        };
        Camera {
            position: self.position.cast(),
            axes: Mat3(self.axes().map(|axis| axis.cast())),
            projection,
            film_scale: film_scale as f32,
            shift: shift.map(|shift| (2.0 * shift * film_scale) as f32),
            near: near as f32,
            far: far.map_or(f32::MAX, |far| far as f32),
            lens_radius: lens_radius as f32,
            focus_distance: self.focus_distance as f32,
        }
    }
}
