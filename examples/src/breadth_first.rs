use oubliette_toolkit::rand_core::CryptoRng;
use oubliette_toolkit::{Choice, Heap, Result, Scheme};

use crate::{Number, check_below, load, read, write};

/// The distance of a vertex to which no path leads.
pub const UNREACHED: u64 = u64::MAX;

/// The number of edges on a shortest path from `source` to each vertex. An edge is `[from, to]`.
///
/// # Leakage
/// The numbers of vertices and edges, and whether an edge or the source names no vertex.
pub fn distances<O: Scheme<Heap>>(
    vertices: u64,
    edges: &[[Number; 2]],
    source: Number,
    rng: &mut impl CryptoRng,
) -> Result<Vec<Number>> {
    check_below(edges.as_flattened().iter().chain([&source]), vertices)?;
    // A vertex is its first edge, and its distance plus one, or zero until it is reached.
    let mut table = O::new(&Heap, vertices, 16, rng)?;
    // An edge is its target and the next edge from the same vertex. Edge 0 ends every list.
    let mut lists = vec![[Number::new(0); 2]];
    for &[from, to] in edges {
        let first = Number::new(lists.len() as u64);
        let next = table.access(from, |vertex| {
            let [next, mark] = read(vertex);
            write(vertex, [first, mark]);
            next
        })?;
        lists.push([to, next]);
    }
    let mut lists: O = load(&lists, rng)?;
    // The last slot takes the writes that are made when every vertex has been queued.
    let mut queue = O::new(&Heap, vertices + 1, 16, rng)?;
    let (mut head, mut tail) = (Number::new(0), Number::new(0));

    let (mut edge, mut mark) = (Number::new(0), Number::new(0));
    let (mut target, mut real) = (source, Choice::TRUE);
    // Each step visits the target of one edge, or passes over a vertex that has none.
    for _ in 0..=vertices + edges.len() as u64 {
        let (new, record) = table.access(target, |vertex| {
            let [first, old_mark] = read(vertex);
            let new = real & old_mark.is_zero();
            write(vertex, [first, new.select(mark + 1, old_mark)]);
            (new, [first, mark + 1])
        })?;
        queue.access(tail, |slot| write(slot, record))?;
        tail += new.to_word::<u64>();

        let pop = edge.is_zero() & head.less(tail);
        [edge, mark] = pop.select(queue.access(head, read)?, [edge, mark]);
        head += pop.to_word::<u64>();

        real = edge.is_nonzero();
        [target, edge] = lists.access(edge, read)?;
    }
    (0..vertices).map(|vertex| table.access(vertex.into(), |v| read::<2>(v)[1] - 1)).collect()
}
