//! Per-device work counters.

/// The work that one device has done.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceStats {
    pub name: String,
    pub tiles: u64,
    pub rays: u64,
}

impl DeviceStats {
    /// Total `(tiles, rays)` over all devices.
    pub fn total(devices: &[Self]) -> (u64, u64) {
        devices.iter().fold((0, 0), |(tiles, rays), device| (tiles + device.tiles, rays + device.rays))
    }

    /// Each device's work since `earlier`.
    pub fn since(now: &[Self], earlier: &[Self]) -> Vec<Self> {
        let difference = |(now, earlier): (&Self, &Self)| Self {
            name: now.name.clone(),
            tiles: now.tiles - earlier.tiles,
            rays: now.rays - earlier.rays,
        };
        now.iter().zip(earlier).map(difference).collect()
    }

    /// Adds one frame's stats to `totals`, matching devices by name.
    pub fn add(totals: &mut Vec<Self>, frame: &[Self]) {
        for new in frame {
            match totals.iter_mut().find(|total| total.name == new.name) {
                Some(total) => {
                    total.tiles = total.tiles + new.tiles;
                    total.rays = total.rays + new.rays;
                }
                None => totals.push(new.clone()),
            }
        }
    }
}
