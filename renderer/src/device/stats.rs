//! Per-device work counters.

use std::time::Duration;

/// The work that one device has done.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeviceStats {
    /// The device's name, such as `cpu` or `cuda:0`.
    pub name: String,
    /// Tiles rendered. A tile is 16×16 pixels.
    pub tiles: u64,
    /// Rays traced, including shadow rays.
    pub rays: u64,
}

pub fn total_tiles(devices: &[DeviceStats]) -> u64 {
    devices.iter().map(|device| device.tiles).sum()
}

pub fn total_rays(devices: &[DeviceStats]) -> u64 {
    devices.iter().map(|device| device.rays).sum()
}

/// Each device's work since `earlier`.
pub fn since(now: &[DeviceStats], earlier: &[DeviceStats]) -> Vec<DeviceStats> {
    let difference = |(now, earlier): (&DeviceStats, &DeviceStats)| DeviceStats {
        name: now.name.clone(),
        tiles: now.tiles - earlier.tiles,
        rays: now.rays - earlier.rays,
    };
    now.iter().zip(earlier).map(difference).collect()
}

/// Adds one frame's stats to `totals`, matching devices by name.
pub fn add(totals: &mut Vec<DeviceStats>, frame: &[DeviceStats]) {
    for new in frame {
        match totals.iter_mut().find(|total| total.name == new.name) {
            Some(total) => {
                total.tiles += new.tiles;
                total.rays += new.rays;
            }
            None => totals.push(new.clone()),
        }
    }
}

/// Formats the ray rate and each device's fraction of the tiles, as in `41.5 Mrays/s, cuda:0 90% cpu 10%`.
pub fn describe_throughput(devices: &[DeviceStats], time: Duration) -> String {
    let tiles = total_tiles(devices).max(1);
    let mut text = format!("{:.1} Mrays/s,", total_rays(devices) as f64 * 1e-6 / time.as_secs_f64().max(1e-9));
    for device in devices {
        text += &format!(" {} {:.0}%", device.name, 100.0 * device.tiles as f64 / tiles as f64);
    }
    text
}
