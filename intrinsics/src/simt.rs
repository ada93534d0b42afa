//! GPU-only intrinsics: warp votes, atomics, and global and shared memory access. All launches are one-dimensional.

use core::arch::{asm, global_asm, nvptx};

pub const WARP_SIZE: u32 = 32;
const ALL_LANES: u32 = u32::MAX;

// Unlike inline assembly, these are marked convergent, so the compiler does not duplicate them into branches.
unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    fn vote(lanes: u32, predicate: bool) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shuffle(lanes: u32, value: u32, from: u32, last: u32) -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.lanemask.lt"]
    safe fn lanemask_lt() -> u32;
}

#[inline(always)]
fn index_in_block() -> u32 {
    // SAFETY: this only reads a special register.
    unsafe { nvptx::_thread_idx_x() as u32 }
}

#[inline(always)]
pub fn thread_index() -> u32 {
    // SAFETY: these only read special registers.
    unsafe { (nvptx::_block_idx_x() * nvptx::_block_dim_x()) as u32 + index_in_block() }
}

/// Returns `value`, as an optimisation barrier: what is computed from the result is not hoisted out of loops, where it
/// would occupy registers.
#[inline(always)]
pub fn no_hoist(mut value: u32) -> u32 {
    // SAFETY: the assembly is empty.
    unsafe { asm!("// {}", inout(reg32) value, options(nomem, nostack)) };
    value
}

/// A token for warp-wide operations, in which all 32 lanes take part.
#[derive(Clone, Copy)]
pub struct Warp(());

/// The mask of lanes that voted true.
#[derive(Clone, Copy)]
pub struct Ballot(u32);

impl Ballot {
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The number of lower lanes that voted true: this lane's index after compaction.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        (self.0 & lanemask_lt()).count_ones()
    }
}

impl Warp {
    /// # Safety
    /// All 32 lanes must make the same calls on the result, in the same order.
    #[inline(always)]
    pub unsafe fn full() -> Self {
        Self(())
    }

    #[inline(always)]
    pub fn vote(self, predicate: bool) -> Ballot {
        // SAFETY: all lanes get here, as `full` requires.
        Ballot(unsafe { vote(ALL_LANES, predicate) })
    }

    /// One atomic add for the whole warp. Every lane gets the counter's previous value.
    ///
    /// # Safety
    /// `counter` must be in global memory.
    #[inline(always)]
    pub unsafe fn fetch_add(self, counter: *mut u32, amount: u32) -> u32 {
        let mut previous = 0;
        // SAFETY: the caller guarantees the address, and all lanes get here.
        unsafe {
            if lanemask_lt() == 0 {
                asm!("atom.global.add.u32 {}, [{}], {};", out(reg32) previous, in(reg64) counter, in(reg32) amount, options(nostack));
            }
            shuffle(ALL_LANES, previous, 0, WARP_SIZE - 1)
        }
    }

    /// One atomic add for the whole warp, without waiting for the result.
    ///
    /// # Safety
    /// `total` must be in global memory.
    #[inline(always)]
    pub unsafe fn reduce_add(self, total: *mut u64, amount: u32) {
        if lanemask_lt() == 0 {
            // SAFETY: guaranteed by the caller.
            unsafe { add_to_total(total, amount) };
        }
    }
}

/// An atomic add for this thread alone, without waiting for the result.
///
/// # Safety
/// `total` must be in global memory.
#[inline(always)]
pub unsafe fn add_to_total(total: *mut u64, amount: u32) {
    // SAFETY: guaranteed by the caller.
    unsafe { asm!("red.global.add.u64 [{}], {};", in(reg64) total, in(reg64) u64::from(amount), options(nostack)) };
}

/// Adds to a float without waiting for its old value. The adds to one address happen in order.
///
/// # Safety
/// `dst` must be in global memory. No other thread may access it during the launch: on Vulkan this is not atomic.
#[inline(always)]
pub unsafe fn add(dst: *mut f32, value: f32) {
    // SAFETY: guaranteed by the caller.
    unsafe { asm!("red.global.add.f32 [{}], {};", in(reg64) dst, in(reg32) value, options(nostack)) };
}

/// Atomically adds 1 for this thread alone, and returns the previous value.
///
/// # Safety
/// `counter` must be in global memory.
#[inline(always)]
pub unsafe fn increment(counter: *mut u32) -> u32 {
    let previous;
    // SAFETY: guaranteed by the caller.
    unsafe { asm!("atom.global.add.u32 {}, [{}], 1;", out(reg32) previous, in(reg64) counter, options(nostack)) };
    previous
}

/// Stores one float. Assigning through a pointer held in a struct would give a slower generic store.
///
/// # Safety
/// `dst` must be in global memory.
#[inline(always)]
pub unsafe fn store_float(dst: *mut f32, value: f32) {
    // SAFETY: guaranteed by the caller.
    unsafe { asm!("st.global.f32 [{}], {};", in(reg64) dst, in(reg32) value, options(nostack)) };
}

/// Like [`store_float`].
///
/// # Safety
/// `dst` must be in global memory.
#[inline(always)]
pub unsafe fn store_word(dst: *mut u32, value: u32) {
    // SAFETY: guaranteed by the caller.
    unsafe { asm!("st.global.b32 [{}], {};", in(reg64) dst, in(reg32) value, options(nostack)) };
}

/// A load that sees this thread's own stores.
///
/// # Safety
/// `src` must be in global memory.
#[inline(always)]
pub unsafe fn load_word(src: *const u32) -> u32 {
    let value;
    // SAFETY: guaranteed by the caller.
    unsafe { asm!("ld.global.b32 {}, [{}];", out(reg32) value, in(reg64) src, options(readonly, nostack)) };
    value
}

/// A 16-byte load that, unlike a read-only one, sees this thread's own stores.
///
/// # Safety
/// As for [`store`].
#[inline(always)]
pub unsafe fn load(src: *const [u32; 4]) -> [u32; 4] {
    let (a, b, c, d);
    // SAFETY: guaranteed by the caller.
    unsafe {
        asm!(
            "ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) src, options(readonly, nostack),
        )
    };
    [a, b, c, d]
}

/// # Safety
/// `dst` must be in global memory, and aligned to 16 bytes.
#[inline(always)]
pub unsafe fn store(dst: *mut [u32; 4], [a, b, c, d]: [u32; 4]) {
    // SAFETY: guaranteed by the caller.
    unsafe {
        asm!(
            "st.global.v4.b32 [{}], {{{}, {}, {}, {}}};",
            in(reg64) dst, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack),
        )
    };
}

global_asm!(".shared .align 8 .b8 scratch[{}];", const SharedScratch::PAIRS * SharedScratch::ROW_BYTES);

/// A thread's private array of word pairs in shared memory, interleaved between lanes to avoid bank conflicts.
#[derive(Clone, Copy)]
pub struct SharedScratch(u32);

impl SharedScratch {
    /// With the 1 KB that CUDA reserves, 8 blocks then take exactly 64 KB. One more pair would leave an RTX 30 or 40 card
    /// 28 KB of L1 cache instead of 64.
    pub const PAIRS: u32 = 7;
    pub const MAX_THREADS: u32 = 128;
    const ROW_BYTES: u32 = 8 * Self::MAX_THREADS;

    /// # Safety
    /// A block must have at most [`Self::MAX_THREADS`] threads.
    #[inline(always)]
    pub unsafe fn for_this_thread() -> Self {
        let start: u32;
        // SAFETY: this only takes an address.
        unsafe { asm!("mov.u32 {}, scratch;", out(reg32) start, options(pure, nomem, nostack)) };
        Self(start + 8 * index_in_block())
    }

    /// # Safety
    /// `index` must be below [`Self::PAIRS`].
    #[inline(always)]
    pub unsafe fn write(self, index: u32, [a, b]: [u32; 2]) {
        let address = self.0 + index * Self::ROW_BYTES;
        // SAFETY: the address is within this thread's column. No Rust value is there, so the compiler need not know.
        unsafe {
            asm!("st.shared.v2.b32 [{}], {{{}, {}}};", in(reg32) address, in(reg32) a, in(reg32) b, options(nomem, nostack))
        };
    }

    /// # Safety
    /// As for `write`.
    #[inline(always)]
    pub unsafe fn read(self, index: u32) -> [u32; 2] {
        let a;
        let b;
        let address = self.0 + index * Self::ROW_BYTES;
        // SAFETY: as in `write`. Neither is `pure`, so they keep their order.
        unsafe {
            asm!("ld.shared.v2.b32 {{{}, {}}}, [{}];", out(reg32) a, out(reg32) b, in(reg32) address, options(nomem, nostack))
        };
        [a, b]
    }
}
