use super::track::Track;
use crate::view::{Aim, View};

pub struct CameraPath {
    pub rest: Aim,
    pub position: Track<3>,
    pub look_at: Track<3>,
    pub up: Track<3>,
    pub fov: Track<1>,
    pub aperture: Track<1>,
    pub focus_distance: Track<1>,
}

impl CameraPath {
    pub fn aim(&self, time: f64) -> Aim {
        let number = |track: &Track<1>| track.at(time).map(|value| value.x);
        Aim {
            position: self.position.at(time).unwrap_or(self.rest.position),
            look_at: self.look_at.at(time).unwrap_or(self.rest.look_at),
            up: self.up.at(time).or(self.rest.up),
            fov: number(&self.fov).unwrap_or(self.rest.fov),
            aperture: number(&self.aperture).unwrap_or(self.rest.aperture),
            focus_distance: number(&self.focus_distance).or(self.rest.focus_distance),
        }
    }

    /// Between its keys a path may run through what it looks at, or look along its `up`, for an instant.
    pub fn view(&self, time: f64) -> Option<View> {
        [time, time - 1e-4].into_iter().find_map(|time| {
            let aim = self.aim(time);
            aim.view().or_else(|_| Aim { up: None, ..aim }.view()).ok()
        })
    }
}
