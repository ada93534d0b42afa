//! The camera, and picking rays.

use crate::check;
use crate::{Error, Ray, Result, Scene};
use tandem_world::{CameraParams, DEFAULT_FOV};

/// A perspective camera with a thin lens.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// scene.set_camera(Camera::look_at([0.0, 1.0, 4.0], [0.0, 1.0, 0.0]).fov(30.0).aperture(0.05))?;
/// assert_eq!(scene.camera([640, 360])?.target(), [0.0, 1.0, 0.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Camera {
    position: [f32; 3],
    target: [f32; 3],
    up: Option<[f32; 3]>,
    fov: f32,
    aperture: f32,
    focus_distance: Option<f32>,
}

impl Camera {
    /// Creates a camera at `position` that looks at `target`, with +Y up, a vertical field of view of 40 degrees, and
    /// no depth of field.
    pub fn look_at(position: [f32; 3], target: [f32; 3]) -> Self {
        Self { position, target, up: None, fov: DEFAULT_FOV as f32, aperture: 0.0, focus_distance: None }
    }

    /// Sets the up direction. The default is +Y.
    pub fn up(self, up: [f32; 3]) -> Self {
        Self { up: Some(up), ..self }
    }

    /// Sets the vertical field of view, in degrees.
    pub fn fov(self, fov: f32) -> Self {
        Self { fov, ..self }
    }

    /// Sets the lens radius, for depth of field. The default is 0, a pinhole.
    pub fn aperture(self, aperture: f32) -> Self {
        Self { aperture, ..self }
    }

    /// Sets the distance to the focal plane, along the view axis. The default is the distance to the target.
    pub fn focus_distance(self, distance: f32) -> Self {
        Self { focus_distance: Some(distance), ..self }
    }

    /// Returns the camera's position.
    pub fn position(&self) -> [f32; 3] {
        self.position
    }

    /// Returns the up direction, if one was set.
    pub fn up_direction(&self) -> Option<[f32; 3]> {
        self.up
    }

    /// Returns the vertical field of view, in degrees.
    pub fn field_of_view(&self) -> f32 {
        self.fov
    }

    /// Returns the point that the camera looks at.
    pub fn target(&self) -> [f32; 3] {
        self.target
    }
}

/// # The camera
impl Scene {
    /// Replaces the camera, along with any camera animation from the scene file.
    pub fn set_camera(&mut self, camera: Camera) -> Result<()> {
        let check_focus = |distance| check::number("a focus distance", distance, 1e-9..=check::MAX_MAGNITUDE);
        let params = CameraParams {
            position: check::vector("a camera's position", camera.position)?,
            look_at: check::vector("a camera's target", camera.target)?,
            up: camera.up.map(|up| check::vector("a camera's `up`", up)).transpose()?,
            fov: check::number("a field of view", camera.fov, 1e-6..=179.999)?,
            aperture: check::number("an aperture", camera.aperture, check::NON_NEGATIVE)?,
            focus_distance: camera.focus_distance.map(check_focus).transpose()?,
        };
        self.world.set_view(params.view().map_err(Error::invalid)?);
        Ok(())
    }

    /// Returns the camera at the current [`time`](Self::time). Its target lies on the focal plane.
    ///
    /// A scene with no camera gets a default one, for an image of this `size`. It frames what the scene held when it
    /// was first rendered or asked for its camera.
    pub fn camera(&self, size: [u32; 2]) -> Result<Camera> {
        check::size(size)?;
        let view = self.world.view(size);
        let [position, target, up] = [view.position, view.position + view.focus_distance * view.forward, view.up]
            .map(|vector| vector.cast().into());
        Ok(Camera::look_at(position, target).up(up).fov(view.fov as f32).aperture(view.aperture as f32))
    }

    /// Returns the camera ray through `point` in an image of this `size`, for picking. The point is in pixels from the
    /// top left corner.
    ///
    /// ```
    /// # use tandem::*;
    /// let mut scene = Scene::new();
    /// let ball = scene.add_node(Node::sphere(1.0))?;
    /// let under_pointer = scene.camera_ray([320.0, 180.0], [640, 360])?;
    /// assert_eq!(scene.cast_ray(under_pointer).map(|hit| hit.node), Some(ball));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn camera_ray(&self, point: [f32; 2], size: [u32; 2]) -> Result<Ray> {
        check::numbers("a point of the picture", &point, check::ANY)?;
        check::size(size)?;
        let camera = self.world.view(size).camera();
        let film_point = tandem_kernels::frame::Frame::new(camera, size, 0, 0).film_point([0, 0], point);
        let (origin, direction) = camera.ray(film_point, [0.5; 2]);
        Ok(Ray::new(origin.into(), direction.into()))
    }
}
