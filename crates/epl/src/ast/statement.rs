//! Statements and declarations as they were written.

use super::{Call, Cron, Descending, Expr, Name, Pattern, Recognize, TypeName};
use crate::{Release, Selector, Span};

#[derive(Debug)]
pub enum Item {
    Schema(Schema),
    Variable(Variable),
    Expression(Declared),
    Table(Table),
    Context(Box<Context>),
    Statement(Box<Statement>),
    /// The name of a `primitive` or a `complex`, whose statements are items of their own.
    Event(Name),
}

#[derive(Debug)]
pub struct Schema {
    pub name: Name,
    pub fields: Vec<(Name, TypeName)>,
}

#[derive(Debug)]
pub struct Variable {
    pub name: Name,
    pub ty: TypeName,
    pub value: Option<Expr>,
    pub constant: bool,
}

/// `expression name { (a, b) => body }`.
#[derive(Debug)]
pub struct Declared {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: Expr,
    /// The streams that its subqueries read.
    pub reads: Vec<Name>,
}

#[derive(Debug)]
pub struct Table {
    pub name: Name,
    pub columns: Vec<(Name, TableColumn)>,
}

#[derive(Debug)]
pub enum TableColumn {
    Plain {
        ty: TypeName,
        key: bool,
    },
    /// `sum(int)`, or `window(*) @type(Event)`.
    Aggregate {
        call: Expr,
        of: Option<Name>,
    },
}

#[derive(Debug)]
pub struct Context {
    pub name: Name,
    pub opens: Opens,
    pub end: Option<Edge>,
    pub reads: Vec<Name>,
}

#[derive(Debug)]
pub enum Opens {
    /// Each with a name for the event that opens a partition.
    ByKey(Vec<(Vec<Expr>, Filtered, Option<Name>)>),
    Categories(Vec<(Expr, Name)>, Filtered),
    Periods {
        now: bool,
        start: Option<Edge>,
        overlapping: bool,
        distinct: Vec<Expr>,
    },
}

#[derive(Debug)]
pub enum Edge {
    Event(Filtered, Option<Name>),
    Pattern(Pattern),
    After(Expr),
    At(Cron),
}

/// `Stream(filter, filter)`.
#[derive(Clone, Debug)]
pub struct Filtered {
    pub stream: Name,
    pub filters: Vec<Expr>,
}

#[derive(Debug)]
pub struct Statement {
    pub declared: Vec<Declared>,
    pub context: Option<Name>,
    pub body: Body,
    /// The streams that must have their types before it is checked.
    pub reads: Vec<Name>,
}

#[derive(Debug)]
pub enum Body {
    Insert(Into, Select),
    /// `select name(columns) from …`, unless that is the name of a function.
    Notify(Into, Select),
    IntoTable(Name, Select),
    Window {
        name: Name,
        windows: Windows,
        model: Model,
    },
    On(Box<Source>, On),
}

/// Where a named window takes its fields from.
#[derive(Debug)]
pub enum Model {
    Fields(Vec<(Name, TypeName)>),
    Columns(Vec<Column>, Name),
}

#[derive(Debug)]
pub enum On {
    /// Its one source is a named window or a table.
    Select {
        into: Into,
        select: Select,
        deletes: bool,
    },
    /// Selects with no source. An event goes to the first whose condition holds, or to `all`.
    Split {
        branches: Vec<(Into, Select)>,
        all: bool,
    },
    Merge {
        store: Source,
        conditions: Vec<Expr>,
        clauses: Vec<Clause>,
    },
    Set(Vec<(Name, Expr)>),
}

#[derive(Debug)]
pub struct Clause {
    pub matched: bool,
    pub condition: Option<Expr>,
    pub effects: Vec<(Effect, Option<Expr>)>,
}

#[derive(Debug)]
pub enum Effect {
    Delete,
    Update(Vec<(Name, Expr)>),
    Insert(Into, Vec<Column>),
}

#[derive(Debug)]
pub struct Into {
    pub stream: Name,
    /// The names in `insert into Stream(a, b)`.
    pub columns: Vec<Name>,
    pub selector: Selector,
}

#[derive(Clone, Debug, Default)]
pub struct Select {
    /// The `rstream` or `irstream` after `select`.
    pub selector: Option<Name>,
    pub distinct: bool,
    pub columns: Vec<Column>,
    pub sources: Vec<Source>,
    pub conditions: Vec<Expr>,
    pub group_by: Vec<Grouping>,
    pub having: Option<Expr>,
    pub rate: Option<Rate>,
    pub order_by: Vec<(Expr, Descending)>,
    /// The count, and the offset.
    pub limit: Option<(Expr, Option<Expr>)>,
    /// What it stands for, if that takes no aggregate.
    pub no_aggregates_in: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Column {
    /// `*`, or `alias.*`.
    All {
        of: Option<Name>,
        span: Span,
    },
    One {
        expr: Expr,
        alias: Option<Name>,
    },
}

#[derive(Clone, Debug)]
pub struct Source {
    pub origin: Origin,
    pub windows: Windows,
    pub alias: Option<Name>,
    pub unidirectional: bool,
    pub recognize: Option<Recognize>,
    /// Whether an unmatched row of the sources before it is kept, and whether one of its own is.
    pub keeps: [bool; 2],
    pub on: Option<Expr>,
    /// Of its first word.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Stream(Filtered),
    Pattern(Pattern),
}

#[derive(Clone, Debug, Default)]
pub struct Windows {
    pub calls: Vec<Call>,
    pub union: bool,
}

/// One member of `group by`.
#[derive(Clone, Debug)]
pub enum Grouping {
    /// One key, or several in brackets.
    Keys(Vec<Expr>),
    Rollup(Vec<Vec<Expr>>),
    Cube(Vec<Vec<Expr>>),
    Sets(Vec<Grouping>),
}

#[derive(Clone, Debug)]
pub struct Rate {
    pub after: Option<Lapse>,
    pub release: Release,
    pub every: Option<Lapse>,
    pub at: Option<Cron>,
    pub at_end: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Lapse {
    Time(Expr),
    Events(Expr),
}

impl Source {
    /// With no window and no more.
    pub fn new(origin: Origin, span: Span) -> Self {
        let windows = Windows::default();
        Source {
            origin,
            windows,
            alias: None,
            unidirectional: false,
            recognize: None,
            keeps: [false; 2],
            on: None,
            span,
        }
    }
}

impl Body {
    /// The names of what it makes or inserts into.
    pub fn writes(&self) -> Vec<&Name> {
        match self {
            Body::Insert(into, _) | Body::Notify(into, _) | Body::On(_, On::Select { into, .. }) => vec![&into.stream],
            Body::Window { name, .. } => vec![name],
            Body::On(_, On::Split { branches, .. }) => branches.iter().map(|(into, _)| &into.stream).collect(),
            Body::On(_, On::Merge { clauses, .. }) => (clauses.iter().flat_map(|clause| &clause.effects))
                .filter_map(|(effect, _)| if let Effect::Insert(into, _) = effect { Some(&into.stream) } else { None })
                .collect(),
            Body::IntoTable(..) | Body::On(_, On::Set(_)) => Vec::new(),
        }
    }
}
