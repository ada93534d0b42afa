//! Keyframed cameras.

use super::track::Track;
use crate::view::{Aperture, CameraParams, View};

pub struct CameraPath {
    /// The values of the properties that have no keyframes.
    pub rest: CameraParams,
    pub position: Track<3>,
    pub look_at: Track<3>,
    pub up: Track<3>,
    pub fov: Track<1>,
    pub aperture: Track<1>,
    pub focus_distance: Track<1>,
}

impl CameraPath {
    pub fn params(&self, time: f64) -> CameraParams {
        let scalar = |track: &Track<1>| track.at(time).map(|value| value.x);
        CameraParams {
            position: self.position.at(time).unwrap_or(self.rest.position),
            look_at: self.look_at.at(time).unwrap_or(self.rest.look_at),
            up: self.up.at(time).or(self.rest.up),
            fov: scalar(&self.fov).unwrap_or(self.rest.fov),
            aperture: scalar(&self.aperture).map_or(self.rest.aperture, Aperture::Radius),
            frustum: self.rest.frustum,
            focus_distance: scalar(&self.focus_distance).or(self.rest.focus_distance),
        }
    }

    /// The camera at `time`. Between keyframes it may briefly pass through its target or look along `up`; the fallbacks
    /// are the default `up`, and then a slightly earlier time.
    pub fn view(&self, time: f64) -> Option<View> {
        [time, time - 1e-4].into_iter().find_map(|time| {
            let params = self.params(time);
            params.view().or_else(|_| CameraParams { up: None, ..params }.view()).ok()
        })
    }
}
