use throng_model::{Type, Value};

use crate::{Expr, Op};

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub kind: AggregateKind,
    /// A non-null constant for `count(*)`.
    pub value: Expr,
    /// Of `value`.
    pub ty: Type,
    pub distinct: bool,
    /// Whether it ignores departures.
    pub ever: bool,
    pub filter: Expr,
    /// Its own grouping, in place of the statement's.
    pub group_by: Option<Vec<Expr>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AggregateKind {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    Stddev,
    Median,
    Avedev,
    /// The value this many places after the oldest. Nulls count, here and in all that follow.
    First(usize),
    /// The value this many places before the newest.
    Last(usize),
    /// An array, oldest first.
    Window,
    /// An array in this order, or only its `first` element. Ties go to the earliest.
    Sorted {
        by: Vec<SortKey>,
        first: bool,
    },
    Peaks(Box<Peaks>),
    /// An array of values for each connected set of rows. The aggregate's value is a record of the row's own, and then
    /// either its latitude and longitude, which connect it to rows `within` that distance, or its array of links.
    Components {
        within: Option<f64>,
    },
    /// The level of a rollup that the group belongs to.
    Level,
}

/// In the given order, keeps each row that is farther than `within` plus both margins from all the rows kept so far.
#[derive(Clone, Debug, PartialEq)]
pub struct Peaks {
    pub lat: Expr,
    pub lon: Expr,
    pub within: f64,
    pub margin: Expr,
    pub order_by: Vec<SortKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
}

impl Aggregate {
    pub(crate) fn new(kind: AggregateKind, value: Expr, ty: Type) -> Self {
        Aggregate { kind, value, ty, distinct: false, ever: false, filter: Expr::TRUE, group_by: None }
    }

    pub(crate) fn skip_nulls(&mut self) {
        let is_null = Expr::Call(Op::Is, vec![self.value.clone(), Expr::Const(Value::Null)]);
        self.filter = Expr::all([self.filter.clone(), Expr::Call(Op::Not, vec![is_null])]);
    }

    pub fn expressions(&self) -> Vec<&Expr> {
        let mut all = vec![&self.value, &self.filter];
        all.extend(self.group_by.iter().flatten());
        match &self.kind {
            AggregateKind::Sorted { by, .. } => all.extend(by.iter().map(|key| &key.expr)),
            AggregateKind::Peaks(peaks) => {
                all.extend([&peaks.lat, &peaks.lon, &peaks.margin]);
                all.extend(peaks.order_by.iter().map(|key| &key.expr));
            }
            _ => {}
        }
        all
    }

    pub(crate) fn rewritten(&self, replace: &impl Fn(&Expr) -> Expr) -> Aggregate {
        let keys = |keys: &[SortKey]| keys.iter().map(|key| SortKey { expr: replace(&key.expr), ..*key }).collect();
        let kind = match &self.kind {
            AggregateKind::Sorted { by, first } => AggregateKind::Sorted { by: keys(by), first: *first },
            AggregateKind::Peaks(peaks) => AggregateKind::Peaks(Box::new(Peaks {
                lat: replace(&peaks.lat),
                lon: replace(&peaks.lon),
                within: peaks.within,
                margin: replace(&peaks.margin),
                order_by: keys(&peaks.order_by),
            })),
            other => other.clone(),
        };
        Aggregate {
            kind,
            value: replace(&self.value),
            filter: replace(&self.filter),
            group_by: self.group_by.as_ref().map(|keys| keys.iter().map(replace).collect()),
            ty: self.ty.clone(),
            ..*self
        }
    }
}
