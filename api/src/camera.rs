//! The camera, and picking rays.

use crate::check;
use crate::{Error, Ray, Result, Scene};
use tandem_world::description::Range;
use tandem_world::view::{self, Aperture, CameraParams, DEFAULT_FOV, Frustum, Projection};

/// A camera: perspective with a thin lens, orthographic or panoramic.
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
    aperture: Aperture,
    focus_distance: Option<f32>,
    frustum: Frustum,
}

impl Camera {
    /// Creates a camera at `position` that looks at `target`, with +Y up, a vertical field of view of 40 degrees, and
    /// no depth of field.
    pub fn look_at(position: [f32; 3], target: [f32; 3]) -> Self {
        Self {
            position,
            target,
            up: None,
            fov: DEFAULT_FOV as f32,
            aperture: Aperture::default(),
            focus_distance: None,
            frustum: Frustum::default(),
        }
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
        Self { aperture: Aperture::Radius(aperture.into()), ..self }
    }

    /// Sets the field of view to that of a lens, in millimetres, on a sensor that is 24 mm high.
    pub fn focal_length(self, millimetres: f32) -> Self {
        self.fov(view::fov_of(millimetres.into()) as f32)
    }

    /// Sets the lens radius by an f-number, for a scene whose unit is the metre.
    pub fn f_stop(self, f_number: f32) -> Self {
        Self { aperture: Aperture::FStop(f_number.into()), ..self }
    }

    /// Makes the camera orthographic, with an image of this height in world units. It has no depth of field.
    pub fn orthographic(self, height: f32) -> Self {
        Self {
            frustum: Frustum { projection: Projection::Orthographic, height: Some(height.into()), ..self.frustum },
            ..self
        }
    }

    /// Makes the image an equirectangular panorama of all directions, with the target at its centre. It has no depth of
    /// field.
    pub fn panoramic(self) -> Self {
        Self { frustum: Frustum { projection: Projection::Panoramic, ..self.frustum }, ..self }
    }

    /// Shifts the image right and up, in image heights, without turning the camera. That keeps vertical lines parallel.
    pub fn shift(self, shift: [f32; 2]) -> Self {
        Self { frustum: Frustum { shift: shift.map(f64::from), ..self.frustum }, ..self }
    }

    /// Hides all that is nearer than this, for a cutaway. It still casts shadows.
    pub fn near(self, distance: f32) -> Self {
        Self { frustum: Frustum { near: distance.into(), ..self.frustum }, ..self }
    }

    /// Hides the surfaces that are further than this. They still cast shadows.
    pub fn far(self, distance: f32) -> Self {
        Self { frustum: Frustum { far: Some(distance.into()), ..self.frustum }, ..self }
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
            aperture: camera.aperture,
            frustum: camera.frustum,
            focus_distance: camera.focus_distance.map(check_focus).transpose()?,
        };
        let Frustum { height, shift: [right, up], near, far, .. } = camera.frustum;
        let aperture = match camera.aperture {
            Aperture::Radius(radius) => ("an aperture", radius, Range::NON_NEGATIVE),
            Aperture::FStop(f_number) => ("an f-number", f_number, view::F_STOP),
        };
        for (name, value, range) in [
            aperture,
            ("an orthographic height", height.unwrap_or(1.0), Range::SPAN),
            ("a lens shift", right, view::SHIFT),
            ("a lens shift", up, view::SHIFT),
            ("a near distance", near, Range::NON_NEGATIVE),
            ("a far distance", far.unwrap_or(1.0), Range::SPAN),
        ] {
            check::number(name, value as f32, range.min as f32..=range.max as f32)?;
        }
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
        let camera = Camera::look_at(position, target).up(up).fov(view.fov as f32).aperture(view.aperture as f32);
        Ok(Camera { frustum: view.frustum, ..camera })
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
        let ray = tandem_kernels::frame::Frame::new(camera, size, 0, 0).ray_through(point);
        Ok(Ray::new(ray.origin, ray.direction))
    }
}
