//! The part of PostgreSQL 15's grammar that statements with a plan are written in.
//!
//! It may lack what PostgreSQL has, but must accept nothing that PostgreSQL's parser refuses. It
//! recurses only where the tree of the statement does, whose depth has been checked.

use super::keywords::needs_as;
use super::lexemes::{Lexeme, Lexemes};

pub(super) use self::postgres::{plannable, query_alone, statement};

/// The clauses that a query may have only once, even if some are outside its parentheses.
type Clauses = u8;
const WITH: Clauses = 1;
const ORDER: Clauses = 2;
const LIMIT: Clauses = 4;
const OFFSET: Clauses = 8;

fn once(inner: Clauses, outer: [Option<Clauses>; 3]) -> Result<Clauses, &'static str> {
    let outer = outer.into_iter().flatten().fold(0, |all, each| all | each);
    if inner & outer == 0 { Ok(inner | outer) } else { Err("each clause once") }
}

peg::parser!(grammar postgres() for Lexemes {
    pub rule statement() = plannable() / create() / alter() / drop() / truncate() / upkeep() / lock() / set_constraints()
    pub rule plannable() = query() {} / with()? (insert() / update() / delete())
    pub rule query_alone() = query() {}

    // Names and constants

    rule name() = [Lexeme::QuotedName] / [Lexeme::Word(_, it) if it.names_columns()]
    rule function_name() = [Lexeme::QuotedName] / [Lexeme::Word(_, it) if it.names_functions()]
    rule label() = [Lexeme::QuotedName | Lexeme::Word(..)]
    rule bare_label() = ![Lexeme::Word(word, _) if needs_as(word)] name()
    rule names() = "(" name() ++ "," ")"
    rule table() = name() ("." label())?
    rule integer() = [Lexeme::Integer(_)]
    rule number() = [Lexeme::Integer(_) | Lexeme::Number]
    rule string() = [Lexeme::String]
    rule signed() = ("+" / "-")? number()
    rule size() = "(" integer() ")"
    rule if_exists() = ("if" "exists")?
    rule if_new() = ("if" "not" "exists")?
    rule behaviour() = "cascade|restrict"?

    // Types

    rule data_type() = (built_in_type() / "interval" (size() / unit())? / other_type()) ("[" integer()? "]")*
    rule unit()
        = "year" ("to" "month")? / "month|second" / "day" ("to" "hour|minute|second")?
        / "hour" ("to" "minute|second")? / "minute" ("to" "second")?
    rule other_type() = function_name() ("." label())? ("(" integer() ++ "," ")")?
    rule built_in_type()
        = "smallint|int|integer|bigint|real|boolean"
        / "double" "precision"
        / "float" ("(" [Lexeme::Integer(1..=53)] ")")?
        / "numeric|decimal|dec" ("(" integer() ++ "," ")")?
        / ("char|character" "varying"? / "varchar") size()?
        / "timestamp|time" size()? ("with|without" "time" "zone")?

    // Expressions, from the loosest operators to the tightest

    rule exprs() = expr() ++ ","
    rule value() = "default" / expr()
    rule expr() = ("not"* test()) ++ "and|or"
    rule test() = comparison() (is() compared()?)* ("is" "not"? "distinct" "from" comparison())?
    rule is() = "is" "not"? "null|true|false|unknown" / "notnull"
    rule comparison() = membership() compared()?
    rule compared() = comparator() ("any|some|all" (subquery() {} / "(" expr() ")") / "not"* membership())
    rule comparator() = "=" / "<>" / "<" / "<=" / ">" / ">=" / "=="
    rule membership() = collated() ("not"? (
        "in" (subquery() {} / "(" exprs() ")")
        / "between" arithmetic() "and" collated()
        / "like|ilike" "any|some|all" "(" expr() ")"
        / ("like|ilike" / "similar" "to") collated() ("escape" collated())?
    ))?
    rule collated() = arithmetic() ("collate" table())?
    rule arithmetic() = (operand() ++ ("at" "time" "zone")) ++ operator()
    rule constant() = operand() ++ operator()
    rule operator() = sign() / "operator" "(" (name() ".")? (sign() / comparator()) ")"
    rule sign() = "+" / "-" / "*" / "/" / "%" / "^" / "||" / "~" / "~*" / "!~" / "!~*"
        / "~~" / "~~*" / "!~~" / "!~~*"
    rule operand() = ("+" / "-")* primary() ("::" data_type())*
    rule primary()
        = number()
        / [Lexeme::String | Lexeme::National | Lexeme::Parameter]
        / "null|true|false"
        / subquery() {}
        / "(" exprs() ")"
        / "case" expr()? ("when" expr() "then" expr())+ ("else" expr())? "end"
        / "exists" subquery() {}
        / "array" ("[" exprs()? "]" / subquery() {})
        / "row" "(" exprs()? ")"
        / "interval" string() unit()?
        / (built_in_type() / function_name()) string()
        / special_call()
        / call()
        / "current_catalog|current_role|current_schema|current_user|session_user|user"
        / "current_date" / "current_time|current_timestamp|localtime|localtimestamp" size()?
        / name() ("." label())*

    rule special_call()
        = "cast" "(" expr() "as" data_type() ")"
        / "coalesce|greatest|least|grouping" "(" exprs() ")"
        / "nullif" "(" expr() "," expr() ")"
        / "extract" "(" (field() / string()) "from" expr() ")"
        / "substring" "(" expr()
            ("from" expr() ("for" expr())? / "for" expr() ("from" expr())? / ("," expr())*) ")"
        / "position" "(" constant() "in" constant() ")"
        / "trim" "(" "both|leading|trailing"? ("from" exprs() / expr() ("from" exprs() / ("," expr())*)) ")"
    rule field()
        = "year|quarter|month|week|day|hour|minute|second|microseconds|dow|isodow|doy|epoch"
        / "years|months|weeks|days|hours|minutes|seconds|microsecond"
        / "isoyear|decade|century|millennium|milliseconds|millisecond|julian"
        / "timezone|timezone_hour|timezone_minute"
    rule function() = !"operator|rollup|cube" (name() "." label() / function_name())
    rule argument() = (function_name() "=>")? expr()
    rule call()
        = function() "(" (
            "distinct" exprs() order()? ")"
            / "all"? argument() ++ "," (order() ")" / ")" ("within" "group" "(" order() ")")?)
            / "*"? ")" ("within" "group" "(" order() ")")?
        ) ("filter" "(" "where" expr() ")")? ("over" (name() / window()))?

    // Windows

    rule window()
        = "(" (!"partition|rows|range|groups" name())? ("partition" "by" exprs())? order()? frame()? ")"
    rule frame()
        = "rows|range|groups" (
            "between" ("unbounded" "preceding" / preceding()) "and" (preceding() / later())
            / "between" current() "and" later()
            / "between" following() "and" ("unbounded" "following" / following())
            / "unbounded" "preceding" / preceding() / current()
        )
    rule current() = "current" "row"
    rule later() = current() / "unbounded" "following" / following()
    rule preceding() = distance() "preceding"
    rule following() = distance() "following"
    rule distance() = (count() / "interval" string() unit()? / string()) ("::" data_type())*

    // Queries

    // Several rules try it at each parenthesis, which would take exponential time.
    #[cache]
    rule parenthesised() -> Clauses = "(" clauses:query() ")" { clauses }
    rule subquery() -> Clauses = &"(" clauses:parenthesised() { clauses }
    rule query() -> Clauses
        = with:with()? inner:set_operation() order:order()?
        limits:(limits:ties() {? order.map(|_| Some(limits)).ok_or("ORDER BY") }
            / locking() limits:limits()? { limits } / limits:limits()? locking()? { limits })
        {? once(inner, [with, order, limits]) }
    rule locking()
        = "for" ("update|share" / "no" "key" "update" / "key" "share") ("of" name() ++ ",")?
        ("nowait" / "skip" "locked")?
    rule with() -> Clauses
        = "with" !"recursive" (name() names()? "as" ("not"? "materialized")? subquery()) ++ ","
        { WITH }
    rule set_operation() -> Clauses
        = first:simple_query() rest:("union|intersect|except" "all|distinct"? simple_query())*
        { if rest.is_empty() { first } else { 0 } }
    rule simple_query() -> Clauses = subquery() / (select() / values()) { 0 }
    rule values() = "values" ("(" value() ++ "," ")") ++ ","
    rule select()
        = "select" ("distinct" ("on" "(" exprs() ")")? target() ++ "," / "all"? target() ** ",")
        ("into" ("temp|temporary|unlogged"? "table"? table() / table()))?
        ("from" sources())? filter()? ("group" "by" group() ++ ",")? ("having" expr())?
        ("window" (name() "as" window()) ++ ",")?
    rule sources() = (factor() join()*) ++ ","
    rule group()
        = "(" ")" / "rollup|cube" "(" exprs() ")" / "grouping" "sets" "(" group() ++ "," ")" / expr()
    rule target() = (name() "." (label() ".")*)? "*" / expr() ("as" label() / bare_label())?
    rule filter() = "where" expr()
    rule order() -> Clauses
        = "order" "by" (expr() "asc|desc"? ("nulls" "first|last")?) ++ "," { ORDER }
    rule limits() -> Clauses
        = first:limit() second:offset()? { first | second.unwrap_or(0) }
        / first:offset() second:limit()? { first | second.unwrap_or(0) }
    rule limit() -> Clauses
        = ("limit" ("all" / expr()) / "fetch" "first|next" count()? "row|rows" "only") { LIMIT }
    rule ties() -> Clauses
        = offset:offset()? "fetch" "first|next" count()? "row|rows" "with" "ties"
        { LIMIT | offset.unwrap_or(0) }
    rule offset() -> Clauses = "offset" (count() "row|rows" / expr()) { OFFSET }
    rule count() = number() / [Lexeme::Parameter]

    /// Tells whether it is a join in parentheses.
    rule factor() -> bool
        = "lateral"? (function() "(" exprs()? ")" ("with" "ordinality")? alias()? / subquery() alias())
        { false }
        / "only"? table() alias()? { false }
        / "(" is_join:factor() joins:(join()+ { true } / { false }) ")"
        {? if is_join || joins { Ok(true) } else { Err("a join") } }
    rule alias() = "as"? name() names()?
    rule join()
        = ("cross" / "natural" join_kind()?) "join" factor() {}
        / join_kind()? "join" factor() ("on" expr() / "using" names())
    rule join_kind() = "inner" / "left|right|full" "outer"?

    // Writes

    rule insert()
        = "insert" "into" table() ("as" name())?
        ("default" "values" / names()? ("overriding" "system|user" "value")? query() {})
        conflict()? returning()?
    rule conflict()
        = "on" "conflict" (names() filter()? / "on" "constraint" name())?
        "do" ("nothing" / "update" assignments() filter()?)
    rule update() = "update" changed_table() assignments() ("from" sources())? filter()? returning()?
    rule assignments() = "set" (name() "=" value() / names() "=" "row"? "(" value() ++ "," ")") ++ ","
    rule delete() = "delete" "from" changed_table() ("using" sources())? filter()? returning()?
    rule changed_table() = "only"? table() ("as" name() / !"set" name())?
    rule returning() = "returning" target() ++ ","
    rule truncate()
        = "truncate" "table"? ("only"? table()) ++ "," ("restart|continue" "identity")? behaviour()
    rule set_constraints() = "set" "constraints" ("all" / table() ++ ",") "deferred|immediate"
    rule lock()
        = "lock" "table"? ("only"? table()) ++ "," ("in" lock_mode() "mode")? "nowait"?
    rule lock_mode() = "access|row" "share|exclusive" / "share" ("update|row" "exclusive")? / "exclusive"
    rule upkeep()
        = ("vacuum" "full"? "freeze"? "verbose"? "analyze|analyse"? / "analyze|analyse" "verbose"?)
        (table() names()?) ** ","

    // Definitions

    rule create()
        = "create" (create_table() / create_index() / create_view() / create_sequence() / create_schema())
    rule temporary() = "local|global"? "temp|temporary"
    rule create_table()
        = (temporary() / "unlogged")? "table" if_new() table() (
            names()? storage() "as" query() ("with" "no"? "data")?
            / "(" (key() / column()) ** "," ")" storage()
        )
    rule storage() = ("with" options())?
    rule options() = "(" (label() "=" (string() / signed() / function_name() / "both|true|false|on")) ++ "," ")"
    rule column() = name() data_type() ("collate" table())? (("constraint" name())? column_constraint())*
    rule column_constraint()
        = "not"? "null" / "default" constant() / check() / identity()
        / (unique() / references()) timing()?
    rule check() = "check" "(" expr() ")"
    rule identity()
        = "generated" ("always" / "by" "default") "as" "identity" ("(" sequence_option()+ ")")?
    rule key()
        = ("constraint" name())?
        (check() / (unique() names() / "foreign" "key" names() references()) timing()?)
    rule unique() = "primary" "key" / "unique" ("nulls" "distinct")?
    rule references()
        = "references" table() names()? ("match" "simple|full")?
        (on(<"delete">) on(<"update">)? / on(<"update">) on(<"delete">)?)?
    rule on(event: rule<()>)
        = "on" event() ("no" "action" / "restrict|cascade" / "set" "null|default")
    rule timing()
        = "deferrable" ("initially" "deferred|immediate")?
        / "not" "deferrable" ("initially" "immediate")?
        / "initially" ("deferred" "deferrable"? / "immediate" ("not"? "deferrable")?)
    rule create_index()
        = "unique"? "index" "concurrently"? ("if" "not" "exists" name() / name()?) "on" "only"? table()
        ("using" name())? "(" index_column() ++ "," ")" ("nulls" "distinct")? ("with" options())?
    rule index_column() = name() (!"nulls" table())? "asc|desc"? ("nulls" "first|last")?
    rule create_view() = ("or" "replace")? temporary()? "view" table() names()? "as" query() {}
    rule create_sequence() = temporary()? "sequence" if_new() table() sequence_option()*
    rule sequence_option()
        = "as" "smallint|int|integer|bigint" / "no" "minvalue|maxvalue|cycle" / "cycle"
        / ("start" "with"? / "increment" "by"? / "minvalue|maxvalue|cache") signed()
        / "restart" ("with"? signed())?
        / "owned" "by" name() ("." label())* / "sequence" "name" table()
    rule create_schema() = "schema" if_new() name() ("authorization" role())?
    rule role() = !"none" name() / "current_user|session_user"

    rule alter()
        = "alter" (
            "table" if_exists() "only"? table() (rename() / rename_part() / alteration() ++ ",")
            / "sequence" if_exists() table() (rename() / owner() / sequence_option()+ {})
            / "index|view" if_exists() table() (rename() / owner())
            / "schema" name() ("rename" "to" name() / owner())
        )
    rule rename() = "rename" "to" name() / "set" "schema" name()
    rule owner() = "owner" "to" role()
    rule rename_part() = "rename" "column|constraint"? name() "to" name()
    rule alteration()
        = "add" (key() / "column"? if_new() column())
        / "drop" "column|constraint"? if_exists() name() behaviour()
        / "alter" "column"? name() (
            "set|drop" "not" "null" / "set" "default" expr() / "drop" "default"
            / ("set" "data")? "type" data_type() ("using" expr())?
            / "add" identity() / "drop" "identity" if_exists()
            / "restart" ("with"? signed())?
        )
        / "set" options() / owner()
    rule drop()
        = "drop" ("table|index|view|sequence" if_exists() table() ++ "," / "schema" if_exists() name() ++ ",")
        behaviour()
});
