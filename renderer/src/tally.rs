/// What one device has drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    pub name: String,
    pub tiles: u64,
    pub rays: u64,
}

impl Tally {
    /// The tiles and the rays of all.
    pub fn total(all: &[Self]) -> (u64, u64) {
        all.iter().fold((0, 0), |(tiles, rays), tally| (tiles + tally.tiles, rays + tally.rays))
    }

    /// What each has drawn since the earlier tallies.
    pub fn since(now: &[Self], earlier: &[Self]) -> Vec<Self> {
        let gain = |(now, earlier): (&Self, &Self)| Self {
            name: now.name.clone(),
            tiles: now.tiles - earlier.tiles,
            rays: now.rays - earlier.rays,
        };
        now.iter().zip(earlier).map(gain).collect()
    }

    /// Adds a frame's tallies to those of the frames before, of which there may be none.
    pub fn add(all: &mut Vec<Self>, frame: &[Self]) {
        for new in frame {
            match all.iter_mut().find(|known| known.name == new.name) {
                Some(known) => (known.tiles, known.rays) = (known.tiles + new.tiles, known.rays + new.rays),
                None => all.push(new.clone()),
            }
        }
    }
}
