//! PostgreSQL's types, as its catalog lists them and as queries of the catalog use them.

use std::fmt;

use oubliette_protocol::{Failure, Result, SqlState};

/// A type, by its OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty(pub u32);

/// How the values of a type are held.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Boolean,
    Integer,
    Text,
    Array(Ty),
    /// The catalog has no values of it.
    Other,
}

/// A type that has a row of its own, and another for its arrays.
pub struct Base {
    pub ty: Ty,
    /// Zero if it has no arrays.
    pub array: u32,
    pub name: &'static str,
    /// As `format_type` gives it.
    pub spelt: &'static str,
    pub length: i16,
    /// PostgreSQL's letters for its category, alignment and storage.
    pub letters: &'static str,
    kind: Kind,
}

macro_rules! types {
    ($($id:ident $oid:literal $array:literal $name:literal $spelt:literal $length:literal
        $letters:literal $kind:expr;)*) => {
        $(pub const $id: Ty = Ty($oid);)*
        pub const BASES: &[Base] = &[$(Base {
            ty: $id, array: $array, name: $name, spelt: $spelt, length: $length,
            letters: $letters, kind: $kind,
        },)*];
    };
}

types! {
    BOOL 16 1000 "bool" "boolean" 1 "Bcp" Kind::Boolean;
    BYTEA 17 1001 "bytea" "bytea" -1 "Uix" Kind::Other;
    CHAR 18 1002 "char" "\"char\"" 1 "Zcp" Kind::Text;
    NAME 19 1003 "name" "name" 64 "Scp" Kind::Text;
    INT8 20 1016 "int8" "bigint" 8 "Ndp" Kind::Integer;
    INT2 21 1005 "int2" "smallint" 2 "Nsp" Kind::Integer;
    INT2VECTOR 22 1006 "int2vector" "int2vector" -1 "Aip" Kind::Array(INT2);
    INT4 23 1007 "int4" "integer" 4 "Nip" Kind::Integer;
    REGPROC 24 1008 "regproc" "regproc" 4 "Nip" Kind::Integer;
    TEXT 25 1009 "text" "text" -1 "Six" Kind::Text;
    OID 26 1028 "oid" "oid" 4 "Nip" Kind::Integer;
    XID 28 1011 "xid" "xid" 4 "Uip" Kind::Integer;
    OIDVECTOR 30 1013 "oidvector" "oidvector" -1 "Aip" Kind::Array(OID);
    JSON 114 199 "json" "json" -1 "Uix" Kind::Other;
    NODE_TREE 194 0 "pg_node_tree" "pg_node_tree" -1 "Zix" Kind::Text;
    FLOAT4 700 1021 "float4" "real" 4 "Nip" Kind::Integer;
    FLOAT8 701 1022 "float8" "double precision" 8 "Ndp" Kind::Other;
    UNKNOWN 705 0 "unknown" "unknown" -2 "Xcp" Kind::Text;
    ACLITEM 1033 1034 "aclitem" "aclitem" 12 "Uip" Kind::Text;
    BPCHAR 1042 1014 "bpchar" "character" -1 "Six" Kind::Text;
    VARCHAR 1043 1015 "varchar" "character varying" -1 "Six" Kind::Text;
    DATE 1082 1182 "date" "date" 4 "Dip" Kind::Other;
    TIME 1083 1183 "time" "time without time zone" 8 "Ddp" Kind::Other;
    TIMESTAMP 1114 1115 "timestamp" "timestamp without time zone" 8 "Ddp" Kind::Other;
    TIMESTAMPTZ 1184 1185 "timestamptz" "timestamp with time zone" 8 "Ddp" Kind::Other;
    INTERVAL 1186 1187 "interval" "interval" 16 "Tdp" Kind::Other;
    NUMERIC 1700 1231 "numeric" "numeric" -1 "Nim" Kind::Other;
    REGCLASS 2205 2210 "regclass" "regclass" 4 "Nip" Kind::Integer;
    REGTYPE 2206 2211 "regtype" "regtype" 4 "Nip" Kind::Integer;
    RECORD 2249 2287 "record" "record" -1 "Pdx" Kind::Other;
    VOID 2278 0 "void" "void" 4 "Pip" Kind::Text;
    UUID 2950 2951 "uuid" "uuid" 16 "Ucp" Kind::Other;
    JSONB 3802 3807 "jsonb" "jsonb" -1 "Uix" Kind::Other;
    REGNAMESPACE 4089 4090 "regnamespace" "regnamespace" 4 "Nip" Kind::Integer;
    REGROLE 4096 4097 "regrole" "regrole" 4 "Nip" Kind::Integer;
}

pub const NAMES: Ty = Ty(1003);
pub const TEXTS: Ty = Ty(1009);
pub const ACL: Ty = Ty(1034);
/// In the signature of a function: any value; any array; an element of its first argument.
pub const ANY: Ty = Ty(2276);
pub const ANY_ARRAY: Ty = Ty(2277);
pub const ELEMENT: Ty = Ty(2283);

const ALIASES: [(&str, Ty); 4] =
    [("int", INT4), ("char", BPCHAR), ("decimal", NUMERIC), ("float", FLOAT8)];

impl Ty {
    /// The type that `text` spells. Its sizes are passed over.
    pub fn named(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        if let Some(element) = text.strip_suffix("[]") {
            return Self::named(element.trim_end_matches("[]"))?.array().ok();
        }
        let (before, sizes) = text.split_once('(').unwrap_or((&text, ")"));
        let text = format!("{before}{}", sizes.split_once(')')?.1);
        let bare = text.strip_prefix("pg_catalog.");
        let text = bare.unwrap_or(&text);
        let alias = ALIASES.iter().find(|it| it.0 == text && bare.is_none()).map(|it| it.1);
        let name = text.trim_matches('"');
        alias.or(BASES.iter().find_map(|it| match name.strip_prefix('_') {
            Some(element) if element == it.name => it.ty.array().ok(),
            _ => (it.name == name || it.spelt == text).then_some(it.ty),
        }))
    }

    pub fn base(self) -> Option<&'static Base> {
        BASES.iter().find(|it| it.ty == self)
    }

    pub fn kind(self) -> Kind {
        let element = || BASES.iter().find(|it| it.array == self.0 && it.array != 0);
        match self.base() {
            Some(base) => base.kind,
            None => element().map_or(Kind::Other, |it| Kind::Array(it.ty)),
        }
    }

    pub fn element(self) -> Option<Self> {
        if let Kind::Array(element) = self.kind() { Some(element) } else { None }
    }

    /// The type of an array of such values.
    pub fn array(self) -> Result<Self> {
        let base = self.resolved().base().filter(|it| it.array != 0);
        let refusal = || Failure::unsupported(format!("an array of {self}"));
        base.map(|it| Self(it.array)).ok_or_else(refusal)
    }

    /// A literal that nothing has given a type is text.
    pub fn resolved(self) -> Self {
        if self == UNKNOWN { TEXT } else { self }
    }

    pub fn length(self) -> i16 {
        self.base().map_or(-1, |it| it.length)
    }

    /// Whether it is an OID that prints as a name.
    pub fn is_reference(self) -> bool {
        [REGPROC, REGCLASS, REGTYPE, REGNAMESPACE, REGROLE].contains(&self)
    }

    pub fn is_vector(self) -> bool {
        self == INT2VECTOR || self == OIDVECTOR
    }

    /// The OID of the collation that its columns have, or zero.
    pub fn collation(self) -> u32 {
        match self.element().unwrap_or(self) {
            TEXT | VARCHAR | BPCHAR => 100,
            NAME => 950,
            _ => 0,
        }
    }

    /// The type in which values of both meet.
    pub fn common(self, other: Self) -> Result<Self> {
        Ok(match (self.kind(), other.kind()) {
            _ if self == other || other == UNKNOWN => self,
            _ if self == UNKNOWN => other,
            (Kind::Integer, Kind::Integer) => {
                let rank = |ty| [INT2, INT4, INT8, FLOAT4].iter().position(|it| *it == ty);
                let ranks = rank(self).zip(rank(other));
                ranks.map_or(OID, |(own, theirs)| if own > theirs { self } else { other })
            }
            (Kind::Text, Kind::Text) => TEXT,
            (Kind::Array(own), Kind::Array(theirs)) => own.common(theirs)?.array()?,
            _ => {
                let message = format!("types {self} and {other} cannot be matched");
                return Err(Failure::new(SqlState::TYPE_MISMATCH, message));
            }
        })
    }

    /// Its name, with the sizes that `modifier` packs.
    pub fn formatted(self, modifier: i64) -> String {
        let name = self.to_string();
        match self {
            _ if modifier < 0 => name,
            BPCHAR | VARCHAR => format!("{name}({})", modifier - 4),
            NUMERIC => format!("{name}({},{})", (modifier - 4) >> 16, (modifier - 4) & 0xffff),
            TIME | TIMESTAMP | TIMESTAMPTZ => name.replacen(' ', &format!("({modifier}) "), 1),
            _ => name,
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.base(), self.element()) {
            (Some(base), _) => f.write_str(base.spelt),
            (None, Some(element)) => write!(f, "{element}[]"),
            (None, None) => f.write_str("???"),
        }
    }
}
