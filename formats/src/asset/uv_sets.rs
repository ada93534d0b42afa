//! Which of a file's UV sets a material reads, and where its meshes store them.

use tandem_world::limits;

/// The file's UV set for each of a mesh's, as one material needs them. `T` is how the file refers to a set.
///
/// The first is that of the material's first texture, because the opacity and the fast paths read only that. The second is
/// always the file's second, which lightmaps use.
#[derive(Clone)]
pub struct UvSets<T> {
    first: Option<T>,
    second: T,
    further: Vec<T>,
}

impl<T: PartialEq> UvSets<T> {
    pub fn new(second: T) -> Self {
        Self { first: None, second, further: Vec::new() }
    }

    /// The index that a texture's binding needs to read this set, or `None` if there are too many.
    pub fn index_of(&mut self, set: T) -> Option<u32> {
        if self.first.is_none() {
            self.first = Some(set);
            return Some(0);
        }
        if let Some(index) = self.all(&set).position(|known| *known == set) {
            return Some(index as u32);
        }
        let index = 2 + self.further.len();
        if index == limits::UV_SETS {
            return None;
        }
        self.further.push(set);
        Some(index as u32)
    }

    /// The file's sets in the mesh's order. `default` is the first if the material has no textures.
    pub fn all<'a>(&'a self, default: &'a T) -> impl Iterator<Item = &'a T> {
        [self.first.as_ref().unwrap_or(default), &self.second].into_iter().chain(&self.further)
    }
}
