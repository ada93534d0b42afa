//! A generational arena. Items keep their index for life, because kernels refer to them by index, and stale handles are
//! detected.

use slab::Slab;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle {
    /// Unique within the process, so a handle from another world is detected as stale too.
    serial: u64,
    pub index: u32,
}

pub struct Arena<T> {
    slots: Slab<(u64, T)>,
    slot_count: u32,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { slots: Slab::new(), slot_count: 0 }
    }
}

impl<T> Arena<T> {
    /// Indices are sequential from 0 until something is removed.
    pub fn insert(&mut self, value: T) -> Handle {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        let serial = NEXT_SERIAL.fetch_add(1, Relaxed);
        // Grow a large arena by an eighth: doubling would take address space that the memory budget has not counted.
        const LARGE: usize = 1 << 16;
        if self.slots.len() >= LARGE && self.slots.len() == self.slots.capacity() {
            self.slots.reserve_exact(self.slots.len() / 8);
        }
        let index = self.slots.insert((serial, value)) as u32;
        self.slot_count = self.slot_count.max(index + 1);
        Handle { serial, index }
    }

    pub fn remove(&mut self, index: u32) -> T {
        self.slots.remove(index as usize).1
    }

    pub fn index_of(&self, handle: Handle) -> Option<u32> {
        (self.handle(handle.index)? == handle).then_some(handle.index)
    }

    pub fn handle(&self, index: u32) -> Option<Handle> {
        self.slots.get(index as usize).map(|&(serial, _)| Handle { serial, index })
    }

    pub fn get(&self, index: u32) -> Option<&T> {
        self.slots.get(index as usize).map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// One past the highest index ever used.
    pub fn slot_count(&self) -> u32 {
        self.slot_count
    }

    /// Every slot in index order, with `None` for removed items.
    pub fn slots(&self) -> impl Iterator<Item = Option<&T>> {
        (0..self.slot_count).map(|index| self.get(index))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.slots.iter().map(|(index, (_, value))| (index as u32, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().map(|(_, (_, value))| value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.slots.retain(|_, (_, value)| keep(value));
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    fn index(&self, index: u32) -> &T {
        &self.slots[index as usize].1
    }
}

impl<T> IndexMut<u32> for Arena<T> {
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.slots[index as usize].1
    }
}
