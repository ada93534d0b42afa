//! Maps between the world and the image of a frame, for the overlays.

use nalgebra::Vector3;
use tandem_kernels::frame::Frame;

#[derive(Clone)]
pub struct Projection(Frame);

impl Projection {
    /// `origin` is the world position that the frame's camera is relative to.
    pub fn new(mut frame: Frame, origin: Vector3<f64>) -> Self {
        frame.camera.position += origin.cast();
        Self(frame)
    }

    /// Where a point is in the image, from 0 to 1 across and down, and its depth.
    pub fn project(&self, point: Vector3<f64>) -> ([f32; 2], f32) {
        let Self(frame) = self;
        let ([x, y], depth) = frame.project(point.cast() - frame.camera.position);
        ([x / frame.width as f32, y / frame.height as f32], depth)
    }

    /// The height of the image at this depth, in world units.
    pub fn height_at(&self, depth: f32) -> f32 {
        2.0 * self.0.camera.half_height_at(depth)
    }

    /// The world vector that goes so far across and down the image.
    pub fn along_image(&self, across: f32, down: f32) -> Vector3<f64> {
        let [right, up, _] = self.0.camera.axes.0;
        (right * across - up * down).cast()
    }
}
