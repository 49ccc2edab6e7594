//! Each measured operation by name, with what it is measured against.

use oubliette_btree::BTree;
use oubliette_ods::Map;
use oubliette_primitives::{Buffer, Heap};

use crate::array::{self, CIRCUIT, Contender, Size};
use crate::dictionary::get_and_insert;
use crate::items::{self, Item, Ours, Rearrangement, Threads};
#[cfg(feature = "peers")]
use crate::rostl;
use crate::{Workload, kernels, stored};

/// The entries of a map, and the items of a rearrangement, as a power of two.
const LOG_LEN: u32 = 20;

/// One operation.
pub struct Case {
    /// The operation and its size, such as `sort/2^20x16B`.
    pub name: String,
    /// Oubliette's way.
    pub ours: Workload,
    /// Other ways to do the same, by name.
    pub rivals: Vec<(&'static str, Workload)>,
}

/// Rivals that exist only with the feature `peers`.
macro_rules! peers {
    ($($name:literal => $workload:expr),*) => {
        vec![$(#[cfg(feature = "peers")] ($name, $workload)),*]
    };
}

fn alone(name: String, ours: Workload) -> Case {
    Case { name, ours, rivals: Vec::new() }
}

/// A number of bytes, as it appears in names.
pub fn bytes(count: usize) -> String {
    if count.is_multiple_of(1024) { format!("{}KiB", count / 1024) } else { format!("{count}B") }
}

fn name(work: &str, size: Size) -> String {
    format!("{work}/2^{}x{}", size.capacity.ilog2(), bytes(size.block))
}

/// Selecting a word.
pub fn select() -> Case {
    Case {
        name: "select/8B".into(),
        ours: kernels::select::<[Buffer; 2]>(),
        rivals: peers!["rostl" => kernels::select::<[rostl::Block<1>; 2]>()],
    }
}

/// Swapping blocks of `WORDS` words.
pub fn swap<const WORDS: usize>() -> Case {
    Case {
        name: format!("swap/{}", bytes(8 * WORDS)),
        ours: kernels::swap::<[Buffer; 2]>(8 * WORDS),
        rivals: peers!["rostl" => kernels::swap::<[rostl::Block<WORDS>; 2]>(8 * WORDS)],
    }
}

/// Scanning 2^`log` blocks of `WORDS` words for one of them.
pub fn scan<const WORDS: usize>(log: u32) -> Case {
    let size = Size::power(log, 8 * WORDS);
    Case {
        name: name("scan", size),
        ours: array::access::<kernels::Scan>(size),
        rivals: peers!["rostl" => array::access::<rostl::Scan<WORDS>>(size)],
    }
}

/// Rearranging items of 16 bytes.
pub fn rearrange(how: Rearrangement) -> Case {
    let len = 1 << LOG_LEN;
    let mut rivals = peers![
        "rostl, words" => items::rearrange::<Vec<rostl::Keyed<false>>>(how, len),
        "rostl, vectors" => items::rearrange::<Vec<rostl::Keyed<true>>>(how, len)
    ];
    if let Rearrangement::Sort = how {
        rivals
            .append(&mut peers!["rostl, columns" => items::rearrange::<rostl::Columns>(how, len)]);
    }
    let name = name(&format!("{how:?}").to_lowercase(), Size::power(LOG_LEN, 16));
    Case { name, ours: items::rearrange::<Ours<Heap>>(how, len), rivals }
}

/// Sorting items of 16 bytes on two threads: beside the standard library on one, and beside ourselves.
pub fn shared_sort() -> [Case; 2] {
    let (how, len) = (Rearrangement::Sort, 1 << LOG_LEN);
    [
        ("std", "sort_unstable", items::rearrange::<Vec<Item>>(how, len)),
        ("one", "one thread", items::rearrange::<Ours<Threads<1>>>(how, len)),
    ]
    .map(|(name, rival, workload)| Case {
        name: format!("2threads/sort/{name}"),
        ours: items::rearrange::<Ours<Threads<2>>>(how, len),
        rivals: vec![(rival, workload)],
    })
}

/// An access to a Circuit ORAM of 2^`log` blocks of `WORDS` words.
pub fn access<const WORDS: usize>(log: u32) -> Case {
    let size = Size::power(log, 8 * WORDS);
    Case {
        name: name("access", size),
        ours: (CIRCUIT.access)(size),
        rivals: peers!["rostl" => array::access::<rostl::Circuit<WORDS>>(size)],
    }
}

/// Loading a Circuit ORAM of 2^`log` blocks of `WORDS` words.
pub fn load<const WORDS: usize>(log: u32) -> Case {
    let size = Size::power(log, 8 * WORDS);
    Case {
        name: name("load", size),
        ours: (CIRCUIT.load)(size),
        rivals: peers!["rostl" => array::load::<rostl::Circuit<WORDS>>(size)],
    }
}

/// An access and a load, under any scheme.
pub fn scheme(scheme: Contender, size: Size) -> [Case; 2] {
    let name = |work| name(&format!("{}/{work}", scheme.name.to_lowercase()), size);
    [alone(name("access"), (scheme.access)(size)), alone(name("load"), (scheme.load)(size))]
}

/// A look-up and an insertion in the hash map.
pub fn map() -> [Case; 2] {
    let mut cases = dictionary("map", get_and_insert::<Map<Heap>>(1 << LOG_LEN));
    for (name, workloads) in peers!["rostl" => get_and_insert::<rostl::Map>(1 << LOG_LEN)] {
        let workloads: [Workload; 2] = workloads;
        for (case, workload) in cases.iter_mut().zip(workloads) {
            case.rivals.push((name, workload));
        }
    }
    cases
}

/// A look-up and an insertion in the B+ tree.
pub fn btree() -> [Case; 2] {
    dictionary("btree", get_and_insert::<BTree<Heap>>(1 << LOG_LEN))
}

fn dictionary(kind: &str, [get, insert]: [Workload; 2]) -> [Case; 2] {
    [("get", get), ("insert", insert)]
        .map(|(work, ours)| alone(format!("{kind}/{work}/2^{LOG_LEN}"), ours))
}

/// An access to 2 GiB of 3 KiB blocks in an encrypted file, within 96 MiB of memory.
pub fn stored() -> Case {
    let (size, budget) = (Size { capacity: (2 << 30) / 3072, block: 3072 }, 96 << 20);
    Case {
        name: "stored/2GiB".into(),
        ours: stored::access(size, budget),
        rivals: vec![("cipher floor", stored::cipher_floor(size, budget))],
    }
}
