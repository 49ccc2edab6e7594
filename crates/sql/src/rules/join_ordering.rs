//! Join ordering. While there are many tables and joins, the two are joined next that an equality ties
//! together and that give the fewest rows. The last few are joined in their [cheapest](super::join_costs)
//! order. A cross product comes only when none is tied, and a test against a large subquery waits
//! while the joins leave fewer rows.
//!
//! The order follows from public sizes, statistics and names, and not from the order of `FROM`. It
//! decides which intermediate results the host sees the sizes of.

use std::collections::{BTreeMap, BTreeSet};

use oubliette_protocol::{Expr, Result};

use super::join_costs::{MOST_WEIGHED, Tie, Ties, first_join, joined_rows};
use crate::logical::{ColumnId, ColumnSet, JoinKind, Node, column, columns_of, equal, equated};
use crate::planner::Planner;

/// A subquery of more rows than this is sorted together with the rows that it tests.
const LARGE_SUBQUERY: f64 = 16_384.0;

/// Some inputs of a run of inner joins, already joined.
#[derive(Default)]
struct Part {
    node: Node,
    rows: f64,
    /// Filters and mark joins that are yet to be put over it, from the last to the first.
    waiting: Vec<Node>,
}

impl Part {
    /// Puts the waiting tests over the part.
    fn test(&mut self) {
        while let Some(mut test) = self.waiting.pop() {
            *test.inputs_mut()[0] = std::mem::take(&mut self.node);
            self.node = test;
        }
    }
}

/// What is left to join, and by what.
#[derive(Default)]
struct Graph {
    /// Each part stands at the position of its first input.
    parts: BTreeMap<usize, Part>,
    /// The part that has each column.
    owners: BTreeMap<ColumnId, usize>,
    /// Equivalence classes: columns that must all be equal. Any two of them can be a key.
    classes: Vec<Vec<ColumnId>>,
    /// The other conditions.
    conditions: Vec<Expr>,
}

impl Graph {
    fn add_condition(&mut self, condition: Expr) {
        let Some([&Expr::Column(a), &Expr::Column(b)]) =
            equated(&condition).filter(|[a, b]| a != b)
        else {
            return self.conditions.push(condition);
        };
        let joined = self.classes.extract_if(.., |class| class.contains(&a) || class.contains(&b));
        let mut class = Vec::from_iter(joined.flatten().chain([a, b]));
        class.sort_unstable();
        class.dedup();
        self.classes.push(class);
    }

    /// The one part that has all that `expr` reads.
    fn owner(&self, expr: &Expr) -> Option<usize> {
        let mut owners = columns_of(expr).map(|id| self.owners[&id]);
        owners.next().filter(|first| owners.all(|owner| owner == *first))
    }

    /// Removes and gives the conditions that one part can now test.
    fn take_ready(&mut self, part: usize) -> Vec<Expr> {
        let (owners, mut ready) = (&self.owners, Vec::new());
        for class in &mut self.classes {
            // Those that are known to be equal leave, and the first stands for them all.
            let Some(&first) = class.iter().find(|id| owners[id] == part) else { continue };
            let others = class.extract_if(.., |id| *id != first && owners[id] == part);
            ready.extend(others.map(|other| equal(column(first), column(other))));
        }
        let is_ready = |condition: &mut Expr| columns_of(condition).all(|id| owners[&id] == part);
        ready.extend(self.conditions.extract_if(.., is_ready));
        ready
    }
}

impl Planner<'_> {
    pub(super) fn order_joins(&mut self, node: Node) -> Result<Node> {
        if !matches!(node, Node::Join { kind: JoinKind::Inner, .. }) {
            return node.map_inputs(|input| self.order_joins(input));
        }
        let mut graph = self.graph(node)?;
        // Taken before any column stands for another, since it may have more values than that.
        let classes = graph.classes.clone();
        loop {
            let Some((rows, [first, second])) = self.cheapest(&graph, &classes)? else {
                let mut all = graph.parts.into_values().next().unwrap_or_default();
                all.test();
                return Ok(all.node);
            };
            let [mut left, right] = [first, second].map(|at| {
                let mut part = graph.parts.remove(&at).unwrap_or_default();
                if rows > 0.9 * part.rows {
                    part.test();
                }
                part
            });
            graph.owners.values_mut().filter(|owner| **owner == second).for_each(|it| *it = first);
            let node = left.node.join(JoinKind::Inner, right.node, graph.take_ready(first));
            left.waiting.extend(right.waiting);
            graph.parts.insert(first, Part { node, rows, waiting: left.waiting });
        }
    }

    /// The inputs and conditions of the inner joins at the top of `node`.
    fn graph(&mut self, node: Node) -> Result<Graph> {
        let (mut graph, mut pending, mut inputs) = (Graph::default(), vec![node], Vec::new());
        let mut all = Vec::new();
        while let Some(node) = pending.pop() {
            match node {
                Node::Join { left, right, kind: JoinKind::Inner, conditions } => {
                    pending.extend([*right, *left]);
                    all.splice(..0, conditions);
                }
                input => inputs.push(crate::logical::deeper(|| self.order_joins(input))?),
            }
        }
        self.spend(all.len().pow(2))?;
        inputs.sort_by_cached_key(|input| self.rank(input, &all));
        let joined = ColumnSet::from_iter(all.iter().flat_map(columns_of));
        all.into_iter().for_each(|condition| graph.add_condition(condition));
        for (at, input) in inputs.iter().enumerate() {
            graph.owners.extend(input.outputs().into_iter().map(|id| (id, at)));
        }
        let owners = &graph.owners;
        graph.classes.iter_mut().for_each(|class| class.sort_by_key(|id| (owners[id], *id)));
        for (at, input) in inputs.into_iter().enumerate() {
            let mut node = self.push_down(input, graph.take_ready(at))?;
            let mut waiting = Vec::new();
            while self.is_large_test(&node, &joined) {
                for _filter_and_join in 0..2 {
                    let input = std::mem::take(node.inputs_mut().swap_remove(0));
                    waiting.push(std::mem::replace(&mut node, input));
                }
            }
            graph.parts.insert(at, Part { rows: self.rows(&node), node, waiting });
        }
        Ok(graph)
    }

    /// Whether `node` filters by a large subquery, with a mark that is not among the `joined` columns.
    fn is_large_test(&self, node: &Node, joined: &ColumnSet) -> bool {
        let Node::Filter { input, .. } = node else { return false };
        match &**input {
            Node::Join { right: set, kind: JoinKind::Mark(mark), .. }
            | Node::Member { set, mark, .. } => {
                !joined.contains(mark) && self.rows(set) > LARGE_SUBQUERY
            }
            _ => false,
        }
    }

    /// What orders the inputs of a join on these `conditions`, wherever they were written: their
    /// sizes, then their tables, and then the columns that they are joined by.
    pub(crate) fn rank(&self, node: &Node, conditions: &[Expr]) -> impl Ord + use<> {
        let own = node.outputs();
        let joined = conditions.iter().flat_map(columns_of).filter(|id| own.contains(id));
        let joined = joined.filter_map(|id| Some(self.columns.origin(id)?.column));
        let step = |node: &Node| match node {
            Node::Scan { table, .. } => (self.tables[*table].name.clone(), 0),
            other => (String::new(), other.exprs().len()),
        };
        (
            self.rows(node) as u64,
            Vec::from_iter(node.nodes().map(step)),
            BTreeSet::from_iter(joined),
        )
    }

    /// How many values these columns can all have.
    fn values_of(&self, ids: impl Iterator<Item = ColumnId>) -> f64 {
        ids.filter_map(|id| self.most_values(id)).fold(f64::MAX, f64::min)
    }

    fn ties(&mut self, graph: &Graph, classes: &[Vec<ColumnId>]) -> Result<Ties> {
        let mut ties = Ties::new();
        let mut tie = |class, values, mut sides: [(usize, f64); 2]| {
            sides.sort_by_key(|side| side.0);
            let tie = Tie { class, values, stored: sides.map(|side| side.1) };
            ties.entry(sides.map(|side| side.0)).or_default().push(tie);
        };
        for (number, class) in classes.iter().enumerate() {
            let mut parts = BTreeMap::new();
            for id in class {
                let rows = self.stored_rows(*id).unwrap_or(f64::MAX);
                parts.entry(graph.owners[id]).and_modify(|it| *it = rows.max(*it)).or_insert(rows);
            }
            self.spend(class.len() + parts.len().pow(2))?;
            let (values, parts) = (self.values_of(class.iter().copied()), Vec::from_iter(parts));
            for (at, a) in parts.iter().enumerate() {
                parts[..at].iter().for_each(|b| tie(number, values, [*a, *b]));
            }
        }
        self.spend(graph.conditions.len() + graph.owners.len())?;
        for (number, sides @ [a, b]) in
            (classes.len()..).zip(graph.conditions.iter().filter_map(equated))
        {
            if let Some((a, b)) = graph.owner(a).zip(graph.owner(b)) {
                let values = self.values_of(sides.into_iter().flat_map(columns_of));
                let stored =
                    sides.into_iter().flat_map(columns_of).filter_map(|id| self.stored_rows(id));
                let stored = stored.fold(f64::MAX, f64::min);
                tie(number, values, [(a, stored), (b, stored)]);
            }
        }
        Ok(ties)
    }

    /// The two parts to join next, and the rows that they give.
    fn cheapest(
        &mut self,
        graph: &Graph,
        classes: &[Vec<ColumnId>],
    ) -> Result<Option<(f64, [usize; 2])>> {
        let ties = self.ties(graph, classes)?;
        let rows = BTreeMap::from_iter(graph.parts.iter().map(|(at, part)| (*at, part.rows)));
        let tied =
            ties.iter().map(|(it, ties)| (joined_rows(it.map(|at| rows[&at]), ties.clone()), *it));
        let Some(fewest) = tied.min_by(|a, b| a.0.total_cmp(&b.0)) else {
            let mut smallest = Vec::from_iter(rows.keys().copied());
            smallest.sort_by(|a, b| rows[a].total_cmp(&rows[b]));
            let product = |&[a, b]: &[usize; 2]| (rows[&a] * rows[&b], [a.min(b), a.max(b)]);
            return Ok(smallest.first_chunk().map(product));
        };
        if !(3..=MOST_WEIGHED).contains(&rows.len()) {
            return Ok(Some(fewest));
        }
        self.spend(3_usize.pow(rows.len() as u32))?;
        Ok(first_join(&rows, &ties, fewest.1[0]).or(Some(fewest)))
    }
}
