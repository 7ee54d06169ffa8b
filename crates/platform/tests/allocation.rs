//! What routes and large clusters take from the heap. The allocator is the whole binary's.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use common::{Run, cluster_xml};
use raddle_platform::Fabric;

struct Counting;

thread_local!(static BYTES: Cell<usize> = const { Cell::new(0) });

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set(BYTES.get() + layout.size());
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_cluster_takes_little_beyond_its_links_and_a_route_nothing() {
    for attributes in [
        "",
        "topology='FAT_TREE' topo_parameters='3;32,32,16;1,32,32;1,1,1'",
        "topology='TORUS' topo_parameters='32,32,16'",
        "topology='DRAGONFLY' topo_parameters='16,4;8,2;16,1;8'",
    ] {
        BYTES.set(0);
        let platform = Run::on(cluster_xml(16_384, attributes)).ranks(16).quiet().platform;
        let beyond_links = BYTES.get() - size_of_val(platform.links());
        assert!(beyond_links < 64 << 10, "{beyond_links} bytes for {attributes}");

        let mut links = Vec::with_capacity(64);
        BYTES.set(0);
        for from in (0..16_384).step_by(37) {
            links.clear();
            assert!(platform.route(from, from * 101 % 16_384, &mut links));
        }
        assert_eq!(BYTES.get(), 0);
    }
}
