//! Late materialisation. Where a select follows a one-pass join, the children that have a parent are
//! selected first. Only those then fetch their parents' columns, which no select has to move.

use oubliette_primitives::{Random, Result, Space};
use oubliette_protocol::{Expr, JoinKind};

use super::{Joining, Side, is_searched, join};
use crate::{BoxStream, Context, LEAST_CLASS, Needed, Selection, filter, select};

/// The `needed` columns of an inner [`join`], [selected](select()).
///
/// # Leakage
/// That of the two.
#[inline(never)]
pub fn join_selected<'a, S: Space + 'a>(
    (space, random): (&S, &mut Random),
    context: &'a Context,
    (mut sides, needed): ([Side<'a>; 2], &Needed),
    joining: Joining,
    selection: Selection,
) -> Result<BoxStream<'a>> {
    let (inner, rows) = (&JoinKind::Inner, sides.each_ref().map(|side| side.rows.rows()));
    let parent = joining.parent(inner, rows);
    let is_late = joining.carries(inner)
        && !sides[0].keys.is_empty()
        && is_searched(rows[parent], joining.method)
        && rows[1 - parent] > rows[parent].max(LEAST_CLASS)
        && selection.method.is_none();
    if !is_late {
        let mut pairs = join(space, context, sides, inner, joining)?;
        let layout = selection.layout(pairs.types(), needed);
        let rows = select(space, random, context, &mut *pairs, &layout, selection)?;
        return Ok(Box::new(rows.into_stream(layout)));
    }
    sides.rotate_left(1 - parent);
    let [children, parents] = &mut sides;
    let kept = children.needed.clone().and_inputs(children.keys.iter().copied());
    let layout = selection.layout(children.rows.types(), &kept);
    let has_parent = Expr::Column(children.rows.types().len());
    let rows = {
        let borrowed =
            [(&mut *children, kept), (parents, Needed::default())].map(|(side, needed)| Side {
                rows: Box::new(&mut *side.rows),
                keys: side.keys.clone(),
                needed,
            });
        let marked = join(space, context, borrowed, &JoinKind::Mark(None), joining)?;
        let mut found = filter(context, marked, vec![&has_parent])?;
        select(space, random, context, &mut *found, &layout, selection)?
    };
    children.rows = Box::new(rows.into_stream(layout));
    sides.rotate_left(1 - parent);
    let unique = [parent == 0, parent == 1];
    join(space, context, sides, inner, Joining { unique, ..joining })
}
