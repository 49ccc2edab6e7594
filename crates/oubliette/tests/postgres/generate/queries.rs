//! Queries: joins, groups, set operations, subqueries and orders.

use super::Kind::{self, Char, Exact, Float, Integer, Text, Truth};
use super::{COLUMNS, Generator, Scope};
use crate::compare::Step;

/// The text of a `FROM`, and what it brings into scope.
type Sources = (String, Vec<(String, Kind)>);

pub(super) fn columns_of(alias: &str) -> Vec<(String, Kind)> {
    let columns = [("id", Integer)].into_iter().chain(COLUMNS.map(|(name, kind, _)| (name, kind)));
    columns.map(|(name, kind)| (format!("{alias}.{name}"), kind)).collect()
}

impl Generator {
    pub(super) fn query(&mut self) -> Step {
        if self.one_in(4) {
            return self.analytic_query();
        }
        let kinds = self.several(3, Self::kind);
        let sql = match self.below(12) {
            0 => {
                let (inner, scope) = self.derived("w");
                let (first, filter) = (scope[0].0.clone(), self.condition(&scope, 2));
                let again = format!("{first} IN (SELECT c0 FROM w)");
                let items = self.items(&scope, &kinds);
                format!("WITH w AS {inner} SELECT {items} FROM w WHERE {filter} AND {again}")
            }
            1 => {
                let (from, scope) = self.sources();
                let [a, b, c] =
                    [Exact, Integer, Float].map(|kind| self.expression(&scope, kind, 1));
                let key = self.pick(&scope).0;
                let averages =
                    format!("AVG({a}), AVG(DISTINCT {b}), AVG({c}), SUM({a}) / COUNT(*)");
                return Step::both(format!("SELECT {key}, {averages} FROM {from} GROUP BY {key}"));
            }
            _ => self.rows(&kinds),
        };
        match self.one_in(2) {
            true => Step::ordered(sql + &self.order(kinds.len())),
            false => Step::both(sql),
        }
    }

    /// An order by every column, which settles what a limit keeps.
    fn order(&mut self, columns: usize) -> String {
        let first = self.below(columns);
        let keys = (0..columns).map(|at| {
            let how = self.pick(&["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]);
            format!("{}{how}", 1 + (first + at) % columns)
        });
        let keys = Vec::from_iter(keys).join(", ");
        let limit = self.pick(&["", "", " LIMIT 1", " LIMIT 7", " LIMIT 5 OFFSET 2", " OFFSET 3"]);
        format!(" ORDER BY {keys}{limit}")
    }

    pub(super) fn grouping_of_one_table(&mut self) -> Step {
        let nesting = std::mem::take(&mut self.nesting);
        let ((from, scope), kinds) = (self.source(), self.several(3, Self::kind));
        let (items, grouping) = self.grouped(&scope, &kinds);
        self.nesting = nesting;
        Step::both(format!("SELECT {items} FROM {from}{grouping}"))
    }

    /// A query with columns of these kinds, named `c0`, `c1` and so on.
    pub(super) fn rows(&mut self, kinds: &[Kind]) -> String {
        let first = self.select(kinds);
        if !self.one_in(7) || kinds.contains(&Char) {
            return first;
        }
        let operator = self.pick(&["UNION", "UNION", "UNION ALL", "INTERSECT", "EXCEPT"]);
        let all = if operator != "UNION ALL" && self.one_in(3) { " ALL" } else { "" };
        format!("{first} {operator}{all} {}", self.rows(kinds))
    }

    fn select(&mut self, kinds: &[Kind]) -> String {
        let (from, scope) = self.sources();
        let filter = if self.one_in(3) { "true".to_owned() } else { self.filter(&scope) };
        let filter = self.correlated(&scope, filter);
        let distinct = if self.one_in(6) { "DISTINCT " } else { "" };
        let (items, grouping) = match self.one_in(3) {
            true => self.grouped(&scope, kinds),
            false => (self.items(&scope, kinds), String::new()),
        };
        let filter = if filter == "true" { String::new() } else { format!(" WHERE {filter}") };
        format!("SELECT {distinct}{items} FROM {from}{filter}{grouping}")
    }

    fn items(&mut self, scope: &Scope, kinds: &[Kind]) -> String {
        let items = kinds.iter().enumerate().map(|(at, &kind)| {
            let depth = self.below(3);
            format!("{} AS c{at}", self.expression(scope, kind, depth))
        });
        Vec::from_iter(items).join(", ")
    }

    /// The items, and the `GROUP BY` and `HAVING`.
    fn grouped(&mut self, scope: &Scope, kinds: &[Kind]) -> (String, String) {
        let mut keys = self.several(2, |this| match this.pick(scope) {
            (column, Integer) if this.one_in(2) => (format!("({column} % 3)"), Integer),
            (column, Text) if this.one_in(2) => (format!("SUBSTR({column}, 1, 1)"), Text),
            column => column,
        });
        keys.truncate(if self.one_in(4) { 0 } else { 2 });
        let names: Vec<_> = keys.iter().map(|(key, _)| key.clone()).collect();
        let form = self.pick(&[
            "@",
            "@",
            "@",
            "@",
            "@",
            "ROLLUP (@)",
            "CUBE (@)",
            "GROUPING SETS (@, ())",
        ]);
        let mut text = String::new();
        if let Some(first) = names.first() {
            text = format!(" GROUP BY {}", form.replace('@', &names.join(", ")));
            keys.extend((form != "@").then(|| (format!("GROUPING({first})"), Integer)));
        }
        for &kind in kinds.iter().chain(&[Integer]) {
            keys.push((self.aggregate(scope, kind), kind));
        }
        if self.one_in(3) {
            text += &format!(" HAVING {}", self.condition(&keys, 1));
        }
        (self.items(&keys, kinds), text)
    }

    /// An aggregate without a filter. Unless it is `of_groups`, it is one that a window takes.
    pub(super) fn fold(&mut self, scope: &Scope, kind: Kind, of_groups: bool) -> String {
        if let Some(call) = self.statistic(scope, kind, of_groups).filter(|_| self.one_in(4)) {
            return call;
        }
        let (any, distinct) =
            (self.pick(scope).0, if of_groups && self.one_in(3) { "DISTINCT " } else { "" });
        let value = self.expression(scope, kind, 1);
        match (kind, self.below(4)) {
            (Truth, _) => format!("{}({value})", self.pick(&["BOOL_AND", "BOOL_OR"])),
            (Integer, 0) => "COUNT(*)".to_owned(),
            (Integer, 1) => format!("COUNT({distinct}{any})"),
            (Integer, 2) => format!("SUM({distinct}{value}::int)"),
            (Exact | Float, 0..3) => format!("SUM({distinct}{value})"),
            _ => format!("{}({value})", self.pick(&["MIN", "MAX"])),
        }
    }

    fn aggregate(&mut self, scope: &Scope, kind: Kind) -> String {
        let call = self.fold(scope, kind, true);
        match self.one_in(8) {
            true => format!("({call} FILTER (WHERE {}))", self.condition(scope, 1)),
            false => call,
        }
    }

    fn sources(&mut self) -> Sources {
        let (mut text, mut scope) = self.source();
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 2]).min(self.nesting) {
            let (right, more) = self.source();
            let kind = if self.one_in(2) { Integer } else { self.kind() };
            let pair = self.column(&scope, kind).zip(self.column(&more, kind));
            let pair = pair.filter(|_| kind != Truth);
            // A product in a subquery would be multiplied by the rows around it.
            if pair.is_none() && !self.outer.is_empty() {
                break;
            }
            scope.extend(more);
            // A full join takes no subquery, and in PostgreSQL needs an equality.
            let join =
                self.pick(&["", "", "LEFT", "RIGHT", "FULL"][..4 + usize::from(pair.is_some())]);
            let nesting = self.nesting;
            self.nesting =
                if join == "FULL" || !self.outer.is_empty() { 0 } else { nesting.min(1) };
            let other = self.condition(&scope, 1);
            self.nesting = nesting;
            let on = match pair {
                Some((a, b)) if self.one_in(3) => format!("{a} = {b} AND {other}"),
                Some((a, b)) => format!("{a} = {b}"),
                None if text.contains("JOIN") => "false".to_owned(),
                None => other,
            };
            text += &format!(" {join} JOIN {right} ON {on}");
        }
        (text, scope)
    }

    fn source(&mut self) -> Sources {
        self.serial += 1;
        let alias = format!("x{}", self.serial);
        if self.nesting > 0 && self.one_in(7) {
            let (query, scope) = self.derived(&alias);
            return (format!("{query} {alias}"), scope);
        }
        (format!("t{} {alias}", self.below(3)), columns_of(&alias))
    }

    fn derived(&mut self, alias: &str) -> Sources {
        let kinds = [vec![Integer], self.several(3, Self::kind)].concat();
        let query = self.nested(|this| {
            let order = if this.one_in(3) { this.order(kinds.len()) } else { String::new() };
            this.rows(&kinds) + &order
        });
        (query, (0..).zip(kinds).map(|(at, kind)| (format!("{alias}.c{at}"), kind)).collect())
    }

    /// `filter`, and as a rule a test against the queries around this one.
    fn correlated(&mut self, scope: &Scope, filter: String) -> String {
        let outer = self.outer.clone();
        if outer.is_empty() || self.one_in(3) {
            return filter;
        }
        let kind = if self.one_in(3) { self.kind() } else { Integer };
        let test = match (self.column(scope, kind).zip(self.column(&outer, kind)), self.below(5)) {
            (Some((own, other)), 0..3) => format!("{own} = {other}"),
            (Some((own, other)), 3) => format!("{own} {} {other}", self.pick(&["<", "<>", ">="])),
            _ => self.condition(&[scope, &outer].concat(), 1),
        };
        format!("{test} AND {filter}")
    }

    pub(super) fn scalar_subquery(&mut self, outer: &Scope, kind: Kind) -> String {
        self.within(outer, |this| {
            let (from, scope) = this.source();
            let filter = this.filter(&scope);
            let filter = this.correlated(&scope, filter);
            if this.one_in(3) {
                let value = this.expression(&[&scope[..], &this.outer.clone()].concat(), kind, 1);
                let order = this.order(1);
                let order = order.split(" LIMIT").next().unwrap().split(" OFFSET").next().unwrap();
                return format!("SELECT {value} FROM {from} WHERE {filter}{order} LIMIT 1");
            }
            format!("SELECT {} FROM {from} WHERE {filter}", this.aggregate(&scope, kind))
        })
    }

    pub(super) fn subquery_test(&mut self, scope: &Scope, kind: Kind) -> String {
        let (value, not) = (self.expression(scope, kind, 0), self.pick(&["", "NOT "]));
        let query = self.within(scope, |this| this.rows(&[kind]));
        match self.below(6) {
            0 | 1 => format!("({not}EXISTS {query})"),
            2 | 3 => {
                let comparison = self.pick(&["=", "<>", "<", "<=", ">", ">="]);
                format!("({value} {comparison} {} {query})", self.pick(&["ANY", "ALL"]))
            }
            _ => format!("({value} {not}IN {query})"),
        }
    }

    /// A subquery that may read the columns of `scope`, but not its aggregates or computed keys.
    /// It reads those of further queries only if few tables are about: under padding, their rows
    /// multiply.
    pub(super) fn within(
        &mut self,
        scope: &Scope,
        query: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let before = self.outer.clone();
        if before.len() + scope.len() > 2 * columns_of("").len() {
            self.outer.clear();
        }
        self.outer.extend(scope.iter().filter(|(name, _)| !name.contains('(')).cloned());
        let query = self.nested(query);
        self.outer = before;
        query
    }

    fn nested(&mut self, query: impl FnOnce(&mut Self) -> String) -> String {
        self.nesting -= 1;
        let query = query(self);
        self.nesting += 1;
        format!("({query})")
    }
}
