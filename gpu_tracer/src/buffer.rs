//! Typed arrays in device memory and in pinned host memory.

use crate::driver::{Allocation, Driver, Result, Stream};
use bytemuck::{Pod, cast_slice_mut};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

pub struct DeviceBuffer<T> {
    whole: DeviceSlice<T>,
    _allocation: Box<dyn Allocation>,
}

/// A part of a [`DeviceBuffer`]. It does not keep the buffer alive.
#[derive(Clone, Copy)]
pub struct DeviceSlice<T> {
    address: u64,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Pod> DeviceBuffer<T> {
    pub fn uninitialised(driver: &dyn Driver, len: usize) -> Result<Self> {
        let allocation = driver.allocate((len * size_of::<T>()).max(1))?;
        Ok(Self { whole: DeviceSlice::new(allocation.address(), len), _allocation: allocation })
    }

    /// It is zero for any work that is queued later on the compute stream.
    pub fn zeroed(driver: &dyn Driver, len: usize) -> Result<Self> {
        let buffer = Self::uninitialised(driver, len)?;
        // SAFETY: freeing memory waits for queued work.
        unsafe { buffer.zero(driver)? };
        Ok(buffer)
    }
}

impl<T> Deref for DeviceBuffer<T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        &self.whole
    }
}

impl<T: Pod> DeviceSlice<T> {
    pub fn new(address: u64, len: usize) -> Self {
        Self { address, len, elements: PhantomData }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// The address as a pointer, which only a kernel may follow.
    pub fn pointer<U>(&self) -> *mut U {
        self.address as *mut U
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "the range is outside the buffer");
        Self::new(self.address + (range.start * size_of::<T>()) as u64, range.len())
    }

    /// # Safety
    /// The buffer must be alive.
    pub unsafe fn zero(&self, driver: &dyn Driver) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        if self.len == 0 { Ok(()) } else { unsafe { driver.zero(self.address, self.bytes()) } }
    }

    /// # Safety
    /// The buffer must be alive. `from` must be pinned, be as long, and not be written until the copy has run.
    pub unsafe fn upload(&self, driver: &dyn Driver, stream: Stream, from: *const T) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        if self.len == 0 { Ok(()) } else { unsafe { driver.upload(stream, from.cast(), self.address, self.bytes()) } }
    }

    /// # Safety
    /// The buffer must be alive. `to` must be pinned, be as long, and not be touched until the copy has run.
    pub unsafe fn download(&self, driver: &dyn Driver, stream: Stream, to: *mut T) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        if self.len == 0 { Ok(()) } else { unsafe { driver.download(stream, self.address, to.cast(), self.bytes()) } }
    }

    /// Copies it to the host, after the work that is queued on the stream.
    ///
    /// # Safety
    /// The buffer must be alive.
    pub unsafe fn read(&self, driver: &dyn Driver, stream: Stream, to: &mut [T]) -> Result<()> {
        assert_eq!(to.len(), self.len);
        // SAFETY: guaranteed by the caller.
        if self.len == 0 { Ok(()) } else { unsafe { driver.read(stream, self.address, cast_slice_mut(to)) } }
    }
}

pub struct PinnedBuffer<T> {
    allocation: Box<dyn Allocation>,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Pod> PinnedBuffer<T> {
    pub fn zeroed(driver: &dyn Driver, len: usize) -> Result<Self> {
        let allocation = driver.allocate_pinned((len * size_of::<T>()).max(1))?;
        // SAFETY: the allocation has room for so many.
        unsafe { (allocation.address() as *mut T).write_bytes(0, len) };
        Ok(Self { allocation, len, elements: PhantomData })
    }
}

impl<T: Pod> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is initialised. Whoever queues a copy promises not to touch its part meanwhile.
        unsafe { std::slice::from_raw_parts(self.allocation.address() as *const T, self.len) }
    }
}

impl<T: Pod> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.allocation.address() as *mut T, self.len) }
    }
}

/// A device buffer, and the pinned host memory that stages its copies.
pub struct MirroredBuffer<T> {
    pub device: DeviceBuffer<T>,
    pub host: PinnedBuffer<T>,
}

impl<T: Pod> MirroredBuffer<T> {
    pub fn new(driver: &dyn Driver, len: usize) -> Result<Self> {
        Ok(Self { device: DeviceBuffer::uninitialised(driver, len)?, host: PinnedBuffer::zeroed(driver, len)? })
    }
}
