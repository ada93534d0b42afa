//! What the threads of a GPU do together, and how they write. Launches have one dimension.

use core::arch::{asm, global_asm, nvptx};

pub const WARP_SIZE: u32 = 32;
const ALL_LANES: u32 = u32::MAX;

// Unlike assembly, these tell the compiler that the lanes must meet, so it makes no copies of them along branches.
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

/// The same number. What is worked out from it is not moved out of a loop, where it would take up registers.
#[inline(always)]
pub fn no_hoist(mut value: u32) -> u32 {
    // SAFETY: it does nothing.
    unsafe { asm!("// {}", inout(reg32) value, options(nomem, nostack)) };
    value
}

/// The 32 lanes of a warp.
#[derive(Clone, Copy)]
pub struct Warp(());

/// The lanes that were for something.
#[derive(Clone, Copy)]
pub struct Ballot(u32);

impl Ballot {
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// How many of them come before this lane.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        (self.0 & lanemask_lt()).count_ones()
    }
}

impl Warp {
    /// # Safety
    /// All lanes must make the same calls on it, in the same order.
    #[inline(always)]
    pub unsafe fn full() -> Self {
        Self(())
    }

    #[inline(always)]
    pub fn vote(self, predicate: bool) -> Ballot {
        // SAFETY: all lanes get here, as was promised to `whole`.
        Ballot(unsafe { vote(ALL_LANES, predicate) })
    }

    /// Adds to a counter once for the warp, and gives every lane what it held.
    ///
    /// # Safety
    /// The counter must be in global memory.
    #[inline(always)]
    pub unsafe fn fetch_add(self, counter: *mut u32, amount: u32) -> u32 {
        let mut previous = 0;
        // SAFETY: the caller's promise, and as above.
        unsafe {
            if lanemask_lt() == 0 {
                asm!("atom.global.add.u32 {}, [{}], {};", out(reg32) previous, in(reg64) counter, in(reg32) amount, options(nostack));
            }
            shuffle(ALL_LANES, previous, 0, WARP_SIZE - 1)
        }
    }

    /// Adds to a total once for the warp, and does not wait for that.
    ///
    /// # Safety
    /// The total must be in global memory.
    #[inline(always)]
    pub unsafe fn reduce_add(self, total: *mut u64, amount: u32) {
        if lanemask_lt() == 0 {
            // SAFETY: the caller's promise.
            unsafe {
                asm!("red.global.add.u64 [{}], {};", in(reg64) total, in(reg64) u64::from(amount), options(nostack))
            };
        }
    }
}

/// Does not wait for the addition. A thread's additions to one place are made in order.
///
/// # Safety
/// `to` must be in global memory.
#[inline(always)]
pub unsafe fn add(dst: *mut f32, value: f32) {
    // SAFETY: the caller's promise.
    unsafe { asm!("red.global.add.f32 [{}], {};", in(reg64) dst, in(reg32) value, options(nostack)) };
}

/// Sees what this thread has stored.
///
/// # Safety
/// As for [`store`].
#[inline(always)]
pub unsafe fn load(src: *const [u32; 4]) -> [u32; 4] {
    let (a, b, c, d);
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) src, options(readonly, nostack),
        )
    };
    [a, b, c, d]
}

/// # Safety
/// `to` must be in global memory, and aligned to 16 bytes.
#[inline(always)]
pub unsafe fn store(dst: *mut [u32; 4], [a, b, c, d]: [u32; 4]) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "st.global.v4.b32 [{}], {{{}, {}, {}, {}}};",
            in(reg64) dst, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack),
        )
    };
}

global_asm!(".shared .align 8 .b8 scratch[{}];", const SharedScratch::PAIRS * SharedScratch::ROW_BYTES);

/// A thread's own pairs of words in shared memory. Those of a warp's lanes lie in different banks.
#[derive(Clone, Copy)]
pub struct SharedScratch(u32);

impl SharedScratch {
    pub const PAIRS: u32 = 8;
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
    /// `at` must be below [`Self::PAIRS`].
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
        let (address, a, b);
        address = self.0 + index * Self::ROW_BYTES;
        // SAFETY: as in `write`. Neither is `pure`, so they keep their order.
        unsafe {
            asm!("ld.shared.v2.b32 {{{}, {}}}, [{}];", out(reg32) a, out(reg32) b, in(reg32) address, options(nomem, nostack))
        };
        [a, b]
    }
}
