//! With `exists`, a set of subevents is only a candidate, which waits until its subqueries can be answered.

use super::build::{At, column, insert, select, source, through};
use super::complex::{Complex, filtered_by, row, untied_error};
use super::constraint::{Subevents, conjuncts, horizon};
use super::scene::Scene;
use super::{Translated, check_alias, refuse_other_subqueries};
use crate::ast::{Column, Expr, ExprKind, Name, Origin, Select, Source, Subevent};
use crate::{Arithmetic, Diagnostic, Selector, Span};

/// What one subquery looks for.
struct Search {
    /// The stamped events.
    stream: Name,
    alias: String,
    conditions: Vec<Expr>,
    /// The most seconds between one of them and a subevent.
    window: Expr,
    looks_ahead: bool,
}

impl Complex<'_> {
    /// Gives a select, with no columns yet, of the candidates that meet these constraints.
    pub fn settle(&mut self, scene: Scene, candidates: Select, constraints: &[&Expr]) -> Translated<Select> {
        let mut stream = self.stream_for(scene, "candidates");
        self.items.push(insert(&stream, Selector::Arrivals, candidates));
        let mut conditions = constraints.iter().map(|one| scene.spell(one)).collect::<Translated<Vec<_>>>()?;
        if let [Expr { kind: ExprKind::Exists(subquery), span, .. }] = &conditions[..] {
            let search = self.search(scene, subquery, *span, 1)?;
            return Ok(self.at_first_witness(scene, &stream, search));
        }
        let (mut subqueries, mut searches) = (Vec::new(), Vec::new());
        conditions.iter_mut().for_each(|condition| gather(condition, &mut subqueries));
        for (number, (subquery, span)) in subqueries.iter().enumerate() {
            searches.push(self.search(scene, subquery, *span, number + 1)?);
        }
        let waits: Vec<_> = searches.iter().filter(|one| one.looks_ahead).map(|one| one.window.clone()).collect();
        let wait = waits.first().map(|first| At(first.span)).map(|at| at.greatest(waits));
        let all = |span| vec![Column::All { of: None, span }];
        if let Some(wait) = &wait {
            let waiting = source(&stream, vec![At(wait.span).window("time", vec![wait.clone()])], CANDIDATE);
            stream = self.stream_for(scene, "due candidates");
            self.items.push(insert(&stream, Selector::Departures, select(all(wait.span), vec![waiting], Vec::new())));
        }
        for ((subquery, span), search) in subqueries.into_iter().zip(searches) {
            *subquery = select(all(span), vec![self.held(&search, wait.as_ref())], search.conditions);
        }
        Ok(select(Vec::new(), vec![source(&stream, Vec::new(), CANDIDATE)], conditions))
    }

    /// Joins the candidates to their witnesses, and lets each pass once.
    fn at_first_witness(&mut self, scene: Scene, candidates: &Name, search: Search) -> Select {
        let (at, witnessed) = (At(search.window.span), self.stream_for(scene, "witnessed candidates"));
        let sources = vec![source(candidates, vec![through(&search.window)], CANDIDATE), self.held(&search, None)];
        let fields = Column::All { of: Some(at.name(CANDIDATE)), span: at.0 };
        let columns = vec![fields, column(at.name(WHOLE), at.read(CANDIDATE))];
        self.items.push(insert(&witnessed, Selector::Arrivals, select(columns, sources, search.conditions)));
        let first = vec![at.window("firstunique", vec![at.read(WHOLE)]), through(&search.window)];
        select(Vec::new(), vec![source(&witnessed, first, CANDIDATE)], Vec::new())
    }

    /// The events of a search, for as long as one that is tied to a candidate's first subevent is needed.
    fn held(&self, search: &Search, wait: Option<&Expr>) -> Source {
        let add = |sum, more: &Expr| At(search.window.span).arithmetic(sum, Arithmetic::Add, more.clone());
        let seconds = self.horizon.iter().chain(wait).fold(search.window.clone(), add);
        source(&search.stream, vec![through(&seconds)], &search.alias)
    }

    fn search(&mut self, outer: Scene, subquery: &Select, span: Span, number: usize) -> Translated<Search> {
        let sought = sought(subquery, span)?;
        check_alias(&sought, outer.subevents.0)?;
        let (own, in_sight) = (outer.subevents.all() + 1, [outer.subevents.0, std::slice::from_ref(&sought)].concat());
        let scene = Scene { subevents: Subevents(&in_sight), present: outer.present | own, ..outer };
        let written = conjuncts(&subquery.conditions);
        written.iter().try_for_each(|constraint| scene.subevents.check_operators(constraint))?;
        let constraints = self.applicable(scene, &written);
        let is_tied = scene.subevents.tied_to(outer.present, &constraints, scene.present) & own != 0;
        let window = horizon(&constraints).filter(|_| is_tied).ok_or_else(|| untied_error(&sought))?;

        let stream = self.stream_for(outer, &format!("subquery {number}"));
        self.stamp(Scene { present: own, is_stamped: false, ..scene }, &stream, &constraints)?;
        let open = constraints.iter().filter(|one| filtered_by(scene, one) != Some(own));
        let mut conditions = open.map(|one| scene.spell(one)).collect::<Translated<Vec<_>>>()?;
        conditions.extend(scene.distinctions(own));
        let looks_ahead = !constraints.iter().any(|constraint| scene.subevents.puts_earlier(own, constraint));
        Ok(Search { stream, alias: row(&sought), conditions, window, looks_ahead })
    }

    fn stream_for(&self, scene: Scene, what: &str) -> Name {
        let aliases: Vec<_> = scene.subevents.among(scene.present).map(|one| one.alias.text.as_str()).collect();
        self.stream(&format!("{what} for {}", aliases.join(", ")))
    }
}

pub fn stands_in(constraint: &Expr) -> bool {
    constraint.parts().iter().any(|part| matches!(part.kind, ExprKind::Exists(_)))
}

/// The conditions, and those of their subqueries.
pub fn with_inner(conditions: &[Expr]) -> Vec<&Expr> {
    let inner = conditions.iter().flat_map(Expr::parts).flat_map(|part| match &part.kind {
        ExprKind::Exists(select) => &select.conditions[..],
        _ => &[],
    });
    conditions.iter().chain(inner).collect()
}

fn gather<'e>(expr: &'e mut Expr, subqueries: &mut Vec<(&'e mut Select, Span)>) {
    match &mut expr.kind {
        ExprKind::Exists(select) => subqueries.push((select, expr.span)),
        kind => kind.children_mut().into_iter().for_each(|child| gather(child, subqueries)),
    }
}

/// What a subquery reads, if it has the one form that a declaration takes.
fn sought(subquery: &Select, span: Span) -> Translated<Subevent> {
    if let Some(nested) = subquery.conditions.iter().find(|condition| stands_in(condition)) {
        return Err(Diagnostic::unsupported(nested.span, "a subquery within another"));
    }
    subquery.conditions.iter().try_for_each(refuse_other_subqueries)?;
    if let Select { selector: None, distinct: false, having: None, rate: None, limit: None, .. } = subquery
        && let ([Column::All { of: None, .. }], [from]) = (&subquery.columns[..], &subquery.sources[..])
        && let Origin::Stream(read) = &from.origin
        && subquery.group_by.is_empty()
        && subquery.order_by.is_empty()
        && read.filters.is_empty()
        && from.windows.calls.is_empty()
        && from.recognize.is_none()
        && !from.unidirectional
    {
        let alias = from.alias.as_ref().unwrap_or(&read.stream).clone();
        return Ok(Subevent { stream: read.stream.clone(), alias });
    }
    Err(Diagnostic::error(span, "in a declaration, a subquery is `select * from type name where constraints`")
        .with_help("its window is that of its operator, as in `and(P, B; 60)`"))
}

const CANDIDATE: &str = "the candidate";
const WHOLE: &str = "the whole candidate";
