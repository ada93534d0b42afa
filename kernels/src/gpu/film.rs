//! The kernel that adds samples to a film.

use tandem_intrinsics::simt::thread_index;

/// Adds `count` consecutive arrays of floats to `sums`, in a fixed order. If `is_first`, it overwrites `sums` instead.
///
/// # Safety
/// Launch `layer_size` threads. That is the length of each array, and of `sums`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn sum_samples(
    layers: *const f32,
    count: u32,
    layer_size: u32,
    sums: *mut f32,
    is_first: u32,
) {
    let index = thread_index();
    // SAFETY: guaranteed by the caller.
    unsafe {
        let old = if is_first != 0 { 0.0 } else { *sums.add(index as usize) };
        *sums.add(index as usize) =
            (0..count).fold(old, |sum, layer| sum + *layers.add((layer * layer_size + index) as usize));
    }
}
