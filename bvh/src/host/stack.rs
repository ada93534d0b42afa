//! The CPU's traversal stack.

use core::mem::MaybeUninit;

/// A traversal stack that is neither initialised nor bounds-checked.
pub struct Stack<'a, T> {
    // Borrowed rather than stored beside `len`, so that the compiler keeps `len` in a register.
    slots: &'a mut [MaybeUninit<T>],
    len: u32,
}

impl<'a, T: Copy> Stack<'a, T> {
    #[inline(always)]
    pub const fn new(slots: &'a mut [MaybeUninit<T>]) -> Self {
        Self { slots, len: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// # Safety
    /// There must be a free slot.
    #[inline(always)]
    pub unsafe fn push(&mut self, entry: T) {
        // SAFETY: guaranteed by the caller.
        unsafe { self.slots.get_unchecked_mut(self.len as usize) }.write(entry);
        self.len += 1;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: `push` wrote every slot below the old length.
        Some(unsafe { self.slots.get_unchecked(self.len as usize).assume_init() })
    }

    #[inline(always)]
    pub fn reset_to(&mut self, bottom: T) {
        self.slots[0].write(bottom);
        self.len = 1;
    }

    /// A branchless conditional push.
    ///
    /// # Safety
    /// There must be a free slot, even if `condition` is false.
    #[inline(always)]
    pub unsafe fn push_if(&mut self, condition: bool, entry: T) {
        // SAFETY: guaranteed by the caller.
        unsafe { self.slots.get_unchecked_mut(self.len as usize) }.write(entry);
        self.len += u32::from(condition);
    }

    /// # Safety
    /// The stack must not be empty.
    #[inline(always)]
    pub unsafe fn top(&mut self) -> &mut T {
        // SAFETY: every slot below `len` was written.
        unsafe { self.slots.get_unchecked_mut(self.len as usize - 1).assume_init_mut() }
    }

    /// # Safety
    /// The stack must not be empty.
    #[inline(always)]
    pub unsafe fn pop_if(&mut self, condition: bool) {
        self.len -= u32::from(condition);
    }

    #[inline(always)]
    pub fn truncate_to_bottom_if(&mut self, condition: bool) {
        self.len = self.len.min(core::hint::select_unpredictable(condition, 1, u32::MAX));
    }

    /// Pushes `entry`, keeping the entries from `base` up sorted so that the smallest is popped first.
    ///
    /// # Safety
    /// There must be a free slot.
    #[inline(always)]
    pub unsafe fn insert_sorted(&mut self, base: u32, mut entry: T)
    where
        T: Ord,
    {
        for index in base..self.len {
            // SAFETY: `push` wrote every slot below `len`.
            let slot = unsafe { self.slots.get_unchecked_mut(index as usize).assume_init_mut() };
            (*slot, entry) = (entry.max(*slot), entry.min(*slot));
        }
        // SAFETY: guaranteed by the caller.
        unsafe { self.push(entry) };
    }
}
