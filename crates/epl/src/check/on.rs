//! The `on` statements.

use throng_model::Type;

use super::Outcome;
use super::scope::{Scope, Typed};
use crate::ast::{self, Name, On};
use crate::{Action, Clause, Diagnostic, Effect, Expr, Op, Origin, Source, Statement, StreamId, StreamKind, Unknown};

impl Scope<'_, '_> {
    pub fn on(&mut self, trigger: &ast::Source, on: &On) -> Outcome<Vec<Statement>> {
        let statement = match on {
            On::Split { branches, all } => {
                return (0..branches.len()).map(|n| self.branch(trigger, &branches[..=n], *all)).collect();
            }
            On::Set(assignments) => self.set(trigger, assignments)?,
            On::Merge { store, conditions, clauses } => self.merge(trigger, store, conditions, clauses)?,
            On::Select { into, select, deletes } => {
                let sources = self.trigger_and_store(trigger, &select.sources[0], *deletes)?;
                if let Some(rate) = &select.rate {
                    return Err(Diagnostic::error(rate.span, "an `on` statement takes no `output`"));
                }
                // As in Esper, `*` is the row, and not the trigger beside it.
                self.starred = Some(1);
                let statement = self.insert_select(into, select, sources, Expr::TRUE)?;
                Statement { action: Action::Query { deletes: *deletes }, ..statement }
            }
        };
        Ok(vec![statement])
    }

    /// Only the arrivals of a named window trigger.
    fn trigger(&mut self, written: &ast::Source) -> Outcome<Source> {
        let source = self.source(written)?;
        if matches!(source.origin, Origin::Store(_)) {
            return Err(Diagnostic::error(written.span, "a table has no events, so it cannot trigger a statement"));
        }
        Ok(Source { window: Default::default(), ..source })
    }

    /// Leaves both in sight.
    fn trigger_and_store(
        &mut self,
        trigger: &ast::Source,
        written: &ast::Source,
        changes: bool,
    ) -> Outcome<Vec<Source>> {
        let store = self.source(written)?;
        let mut trigger_source = Source { unidirectional: true, ..self.trigger(trigger)? };
        let (Origin::Mirror(id) | Origin::Store(id)) = store.origin else {
            return Err(Diagnostic::error(
                written.span,
                "this is a stream, but an `on` statement needs a named window or a table",
            ));
        };
        if changes && self.checker.program.streams[id].kind == StreamKind::Reference {
            return Err(Diagnostic::error(written.span, "rules cannot change a reference table"));
        }
        if trigger.alias.is_none() && trigger_source.alias == store.alias {
            trigger_source.alias = "trigger".into();
            self.sources[0].0 = "trigger".into();
        }
        self.admit(&store, written)?;
        self.preferred = Some(1);
        Ok(vec![trigger_source, Source::new(store.alias, store.schema, Origin::Store(id))])
    }

    /// The last of these branches, as a statement of its own.
    fn branch(
        &mut self,
        trigger: &ast::Source,
        branches: &[(ast::Into, ast::Select)],
        all: bool,
    ) -> Outcome<Statement> {
        let source = self.trigger(trigger)?;
        let ((into, select), earlier) = branches.split_last().expect("a split has a branch");
        self.no_aggregates_in = Some("a split");
        let mut untaken = Vec::new();
        for (_, other) in earlier.iter().filter(|_| !all) {
            let taken = self.conditions(&other.conditions)?;
            let taken = self.call(Op::Is, vec![taken, Expr::TRUE], Type::Bool);
            untaken.push(self.call(Op::Not, vec![taken.expr], Type::Bool).expr);
        }
        let statement = self.insert_select(into, select, vec![source], Expr::all(untaken))?;
        match statement.is_aggregated() {
            true => Err(Diagnostic::error(into.stream.span, "an aggregate cannot stand in a split")),
            false => Ok(statement),
        }
    }

    fn set(&mut self, trigger: &ast::Source, written: &[(Name, ast::Expr)]) -> Outcome<Statement> {
        let source = self.trigger(trigger)?;
        self.no_aggregates_in = Some("`set`");
        let mut assignments = Vec::new();
        for (name, value) in written {
            let streams = &self.checker.program.streams;
            let is_variable = |stream: &StreamId| matches!(streams[*stream].kind, StreamKind::Variable(_));
            let Some(variable) = self.find_stream(&name.text).filter(is_variable) else {
                return Err(match self.globals.constants.contains_key(&name.text) {
                    true => Diagnostic::error(name.span, format!("`{}` is a constant", name.text)),
                    false => {
                        let variables =
                            (0..streams.len()).filter(is_variable).map(|id| streams[id].schema.name.as_str());
                        Diagnostic::unknown(Unknown::Variable, name, variables)
                    }
                });
            };
            let ty = streams[variable].schema.fields[0].ty.clone();
            assignments.push((variable, self.expr_of(value, &ty)?));
        }
        let mut statement = Statement { sources: vec![source], ..Statement::new(written[0].0.span, assignments[0].0) };
        statement.action = Action::Set(assignments);
        self.finish(&mut statement);
        Ok(statement)
    }

    fn merge(
        &mut self,
        trigger: &ast::Source,
        store: &ast::Source,
        conditions: &[ast::Expr],
        written: &[ast::Clause],
    ) -> Outcome<Statement> {
        let sources = self.trigger_and_store(trigger, store, true)?;
        let target = sources[1].origin.stream().expect("a store has a stream");
        self.no_aggregates_in = Some("an `on` statement that changes rows");
        let condition = self.conditions(conditions)?;
        let (both, mut clauses) = (self.sources.clone(), Vec::new());
        for clause in written {
            self.sources = both[..if clause.matched { 2 } else { 1 }].to_vec();
            let condition = self.conditions(clause.condition.as_slice())?;
            let mut effects = Vec::new();
            for (effect, condition) in &clause.effects {
                effects.push((self.conditions(condition.as_slice())?, self.effect(effect, &sources[1], target)?));
            }
            clauses.push(Clause { matched: clause.matched, condition, effects });
        }
        let mut statement =
            Statement { sources, condition, action: Action::Merge(clauses), ..Statement::new(store.span, target) };
        self.finish(&mut statement);
        Ok(statement)
    }

    fn effect(&mut self, effect: &ast::Effect, store: &Source, id: StreamId) -> Outcome<Effect> {
        match effect {
            ast::Effect::Delete => Ok(Effect::Delete),
            ast::Effect::Insert(into, columns) => {
                (self.starred, self.preferred) = (Some(0), Some(0));
                let columns = self.columns_to_insert(columns)?;
                (self.starred, self.preferred) = (None, Some(1));
                let (target, columns) = self.insert(into, columns)?;
                let is_own = self.checker.program.streams[id].kind == StreamKind::NamedWindow { inlet: target };
                Ok(Effect::Insert { target: if is_own { id } else { target }, columns })
            }
            ast::Effect::Update(written) => {
                self.bound
                    .push(("initial".into(), Typed { expr: Expr::Event(2), ty: Type::Event(store.schema.clone()) }));
                let mut assignments = Vec::new();
                for (name, value) in written {
                    let own = name.text.strip_prefix(&format!("{}.", store.alias)).unwrap_or(&name.text);
                    let field = self.settable(id, &Name { text: own.to_owned(), span: name.span })?;
                    assignments.push((field, self.expr_of(value, &store.schema.fields[field].ty)?));
                }
                self.bound.pop();
                Ok(Effect::Update(assignments))
            }
        }
    }
}
