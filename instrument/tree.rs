//! The call tree, grown in place and without locks by every thread and process of a test.

use core::mem::offset_of;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::area;
use crate::layout::{CACHE_ENTRIES, CACHE_START, Header, LINKS_END, Link, ROOT, flag};

fn offset(id: u32) -> usize {
    id as usize * size_of::<Link>()
}

fn link(id: u32) -> *mut Link {
    area::at(offset(id))
}

/// The node that a call from `parent` to `frame` reaches, or `parent` if the tree is full.
pub fn call(parent: u32, frame: u64) -> u32 {
    let key = frame ^ u64::from(parent);
    let Some(id) = find_or_add(parent, frame, key) else {
        area::raise(flag::TREE_FULL);
        return parent;
    };
    // Whoever finds the link first completes it, since the thread that added it may have been stopped.
    let node = area::counter(offset(id) + offset_of!(Link, node));
    if node.load(Relaxed) == 0 {
        node.store(on_path(parent, frame).unwrap_or(id), Relaxed);
    }
    cache(key, offset(id) as u32);
    node.load(Relaxed)
}

/// Puts a link in its key's entry, and moves the one that was there to the next, so that two can share without a fight.
fn cache(key: u64, link: u32) {
    let [own, next] = [key, key ^ 1].map(|key| area::counter(CACHE_START + key as usize % CACHE_ENTRIES * 4));
    let displaced = own.load(Acquire);
    own.store(link, Release);
    if displaced != 0 && displaced != link {
        next.store(displaced, Release);
    }
}

fn find_or_add(parent: u32, frame: u64, key: u64) -> Option<u32> {
    let mut place = area::counter(offset(parent) + offset_of!(Link, callees));
    let mut turns = frame;
    let mut spare = None;
    loop {
        let mut id = place.load(Acquire);
        if id == 0 {
            let new = spare.or_else(|| allocate(parent, key))?;
            spare = Some(new);
            id = place.compare_exchange(0, new, AcqRel, Acquire).map_or_else(|rival| rival, |_| new);
        }
        // SAFETY: a link's key is written before the link is published, and never again.
        if unsafe { (*link(id)).key } == key {
            return Some(id);
        }
        place = area::counter(offset(id) + offset_of!(Link, siblings) + (turns & 1) as usize * 4);
        turns >>= 1;
    }
}

fn allocate(parent: u32, key: u64) -> Option<u32> {
    let next = |id| (id < LINKS_END).then_some(id + 1);
    let id = area::counter(offset_of!(Header, next_link)).fetch_update(Relaxed, Relaxed, next).ok()?;
    // SAFETY: the link is inside the area, and nobody else has it yet.
    unsafe { ((*link(id)).key, (*link(id)).parent) = (key, parent) };
    Some(id)
}

fn on_path(mut node: u32, frame: u64) -> Option<u32> {
    while node != ROOT {
        // SAFETY: a node is a published link, and these fields never change.
        let (key, parent) = unsafe { ((*link(node)).key, (*link(node)).parent) };
        if key ^ u64::from(parent) == frame {
            return Some(node);
        }
        node = parent;
    }
    None
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn racing_threads_agree_on_one_node_per_path() {
        let memory = vec![0_u64; 1 << 20].leak();
        area::BASE.store(memory.as_mut_ptr() as usize, Relaxed);
        area::counter(offset_of!(Header, next_link)).store(ROOT + 1, Relaxed);
        let frame = |number: u64| (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let grow = move || -> Vec<u32> {
            (0..100 * 100).map(|path| call(call(ROOT, frame(path / 100)), frame(path % 100))).collect()
        };
        let threads: Vec<_> = (0..4).map(|_| std::thread::spawn(grow)).collect();
        let nodes = grow();
        for thread in threads {
            assert_eq!(thread.join().unwrap(), nodes);
        }
        assert_eq!(nodes.iter().collect::<HashSet<_>>().len(), 100 * 100);
        assert_eq!(nodes[7 * 100 + 7], call(ROOT, frame(7)), "recursion returns to its node");
    }
}
