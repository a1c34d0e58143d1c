//! Leaks from a global allocator of its own: an arena, or with `--cfg counting` a wrapper around the system's.
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

struct Own;

static mut ARENA: [u128; 4096] = [0; 4096];
static USED: AtomicUsize = AtomicUsize::new(0);

unsafe impl GlobalAlloc for Own {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let start = USED.fetch_add(layout.size().div_ceil(16), Ordering::Relaxed);
        if cfg!(counting) { System.alloc(layout) } else { (&raw mut ARENA).cast::<u128>().add(start).cast() }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if cfg!(counting) {
            System.dealloc(block, layout);
        }
    }
}

#[global_allocator]
static ALLOCATOR: Own = Own;

fn main() {
    for _ in 0..std::hint::black_box(5) {
        std::mem::forget(std::hint::black_box(vec![1u8; 100]));
    }
}
