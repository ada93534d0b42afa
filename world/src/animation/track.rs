//! Keyframe tracks of scene files, and their interpolation.

use nalgebra::SVector;

#[derive(Clone, Copy, PartialEq)]
pub enum Curve {
    Step,
    Linear,
    /// A Catmull-Rom spline with its tangents limited so that it never overshoots a key (Fritsch and Carlson 1980).
    Smooth,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Once,
    Loop,
    PingPong,
}

/// The time range and modes shared by all tracks of one animation.
#[derive(Clone, Copy)]
pub struct Timing {
    /// The times of the first and last keys.
    pub first: f64,
    pub last: f64,
    pub curve: Curve,
    pub repeat: Repeat,
}

impl Timing {
    /// The time after which the animation stops changing.
    pub fn end(&self) -> f64 {
        if self.repeat == Repeat::Once || self.first == self.last { self.last } else { f64::INFINITY }
    }

    pub fn first_cycle_end(&self) -> f64 {
        if self.repeat == Repeat::PingPong { 2.0 * self.last - self.first } else { self.last }
    }

    fn wrap(&self, time: f64) -> f64 {
        let elapsed = time - self.first;
        let period = self.last - self.first;
        match self.repeat {
            _ if elapsed < 0.0 || period == 0.0 => time,
            Repeat::Once => time,
            Repeat::Loop => self.first + elapsed % period,
            Repeat::PingPong => self.last - (elapsed % (2.0 * period) - period).abs(),
        }
    }
}

/// The keyframes of one property. Times are non-decreasing; two keys at the same time make a jump.
pub struct Track<const N: usize> {
    pub timing: Timing,
    pub keys: Vec<(f64, SVector<f64, N>)>,
}

impl<const N: usize> Track<N> {
    /// The value at `time`, or `None` if there are no keys.
    pub fn at(&self, time: f64) -> Option<SVector<f64, N>> {
        let time = self.timing.wrap(time);
        let next = self.keys.partition_point(|key| key.0 <= time);
        let &(start, from) = self.keys.get(next.saturating_sub(1))?;
        let (end, to) = match self.keys.get(next) {
            Some(&key) if next > 0 => key,
            _ => return Some(from),
        };
        let length = end - start;
        let t = (time - start) / (end - start);
        Some(match self.timing.curve {
            Curve::Step => from,
            Curve::Linear => from + (to - from) * t,
            Curve::Smooth => {
                let one_minus_t = 1.0 - t;
                let eased = t * t * (3.0 - 2.0 * t);
                from + (to - from) * eased
                    + (self.tangent(next - 1) * one_minus_t - self.tangent(next) * t) * (length * t * one_minus_t)
            }
        })
    }

    /// The spline's tangent at a key. It is zero at the first and last keys, unless the track is a closed loop.
    fn tangent(&self, key: usize) -> SVector<f64, N> {
        let last = self.keys.len() - 1;
        let (before, after) = match key {
            _ if key > 0 && key < last => (key - 1, key),
            _ if self.timing.repeat == Repeat::Loop && self.keys[0].1 == self.keys[last].1 => (last - 1, 0),
            _ => return SVector::zeros(),
        };
        let segment =
            |from: usize| (self.keys[from + 1].0 - self.keys[from].0, self.keys[from + 1].1 - self.keys[from].1);
        match (segment(before), segment(after)) {
            ((0.0, _), (time, change)) | ((time, change), (0.0, _)) if time > 0.0 => change / time,
            ((dt_before, delta_before), (dt_after, delta_after)) => {
                delta_before.zip_map(&delta_after, |delta_before, delta_after| {
                    let max_slope = 3.0 * (delta_before / dt_before).abs().min((delta_after / dt_after).abs());
                    if delta_before * delta_after > 0.0 {
                        ((delta_before + delta_after) / (dt_before + dt_after))
                            .abs()
                            .min(max_slope)
                            .copysign(delta_before)
                    } else {
                        0.0
                    }
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn track(curve: Curve, repeat: Repeat, keys: &[(f64, f64)]) -> impl Fn(f64) -> f64 + use<> {
        let timing = Timing { first: keys[0].0, last: keys[keys.len() - 1].0, curve, repeat };
        let track = Track::<1> { timing, keys: keys.iter().map(|&(time, value)| (time, [value].into())).collect() };
        move |time| track.at(time).unwrap().x
    }

    #[test]
    fn curves_and_repeats() {
        let keys = [(1.0, 0.0), (3.0, 8.0), (3.0, 2.0), (5.0, 4.0)];
        let times = [0.0, 1.5, 3.0, 4.0, 5.5, 8.0];
        assert_eq!(times.map(track(Curve::Step, Repeat::Once, &keys)), [0.0, 0.0, 2.0, 2.0, 4.0, 4.0]);
        assert_eq!(times.map(track(Curve::Linear, Repeat::Once, &keys)), [0.0, 2.0, 2.0, 3.0, 4.0, 4.0]);
        assert_eq!(times.map(track(Curve::Linear, Repeat::Loop, &keys)), [0.0, 2.0, 2.0, 3.0, 2.0, 3.0]);
        assert_eq!(times.map(track(Curve::Linear, Repeat::PingPong, &keys)), [0.0, 2.0, 2.0, 3.0, 3.5, 4.0]);
    }

    #[test]
    fn smooth_curve_interpolates_its_keys_without_kinks_or_overshoot() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let mut keys: Vec<_> =
                (0..6).map(|key| (f64::from(key) + 0.8 * rng.f64(), f64::from(rng.u8(..4)))).collect();
            keys[5].1 = keys[0].1;
            let sample = track(Curve::Smooth, Repeat::Loop, &keys);
            for &[(start, from), (end, to)] in keys.array_windows() {
                assert!(
                    (sample(end) - to).abs() < 1e-9
                        && (sample(end + 1e-6) + sample(end - 1e-6) - 2.0 * to).abs() < 1e-8
                );
                assert!((0..20).all(|step| {
                    let value = sample(start + (end - start) * f64::from(step) / 20.0);
                    (value - from) * (value - to) < 1e-9
                }));
            }
        }
    }
}
