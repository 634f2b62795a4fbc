//! What an operator is told when it acts, and where its rows go.

use std::cell::OnceCell;
use std::sync::Arc;

use throng_epl::{Expr, StreamId, StreamKind};
use throng_model::{Lane, Order, Rank, Row, Time, Value};

use crate::agenda::{Agenda, News, Task};
use crate::eval::{Env, Fields};
use crate::operator::{Changes, Clock, Entry, Group};
use crate::ranker::{Ranker, Series};
use crate::readers::Readers;
use crate::store::Stores;
use crate::{Limits, Message, Overflow, Plan, Sink};

pub struct Output<'a> {
    pub now: Time,
    pub limits: &'a Limits,
    pub stores: &'a Stores,
    /// Set by an expression that could not be worked out.
    pub failure: &'a OnceCell<Overflow>,
    /// Whether anybody reads the statement's rows. It may turn false in the middle of a firing.
    pub wanted: bool,
    /// Absent where this firing's rows are never merged with another engine's.
    pub ranker: Option<Ranker>,
    /// Whether a later firing may need the orders of events to rank its rows.
    pub keeps_orders: bool,
    pub cause: &'a Order,
    pub way: Way<'a>,
}

/// Where rows go.
pub struct Way<'a> {
    pub plan: &'a Plan,
    pub statement: u16,
    pub generation: u16,
    pub readers: &'a [Readers],
    pub agenda: &'a mut Agenda,
    /// Absent for a statement that another stage speaks for.
    pub sink: Option<&'a mut dyn Sink>,
    /// How many rows the sink has taken. A slice's holds them until the firing is over.
    pub routed: usize,
    /// If there is one, it takes all rows, each with the place that it tells.
    pub diverted: Option<Vec<(Rank, Row)>>,
}

/// Whether a firing has ended, even an empty one, which an `#instant` downstream must hear of.
pub type Fired = Result<bool, Overflow>;

impl Output<'_> {
    #[inline]
    pub fn clock(&self) -> Clock {
        Clock { now: self.now, seen: self.cause.timers_done() }
    }

    #[inline]
    pub fn check(&self) -> Result<(), Overflow> {
        // Through `map_or`, the copy of the result would cost a tenth of a simple rule's time.
        if let Some(cause) = self.failure.get() {
            return Err(cause.clone());
        }
        Ok(())
    }

    /// Emits a statement's columns.
    #[inline]
    pub fn project(
        &mut self,
        target: StreamId,
        told: impl FnOnce() -> Rank,
        env: &Env<impl Fields + ?Sized>,
        columns: &[Expr],
    ) -> Result<(), Overflow> {
        let spare = self.way.agenda.spare.take();
        let row = Row::reusing(spare, columns.len(), |column, place| env.store(&columns[column], place));
        self.insert(target, told, row, columns)
    }

    /// Emits what these columns gave.
    #[inline]
    pub fn insert(
        &mut self,
        target: StreamId,
        told: impl FnOnce() -> Rank,
        row: Row,
        columns: &[Expr],
    ) -> Result<(), Overflow> {
        if !columns.iter().any(Expr::is_unnested) {
            return self.put(target, told, row);
        }
        let place = if self.ranker.is_some() { told() } else { Rank::default() };
        unnested(row, columns).try_for_each(|row| self.put(target, || place.clone(), row))
    }

    /// `told` gives the row's place in the firing, should that be needed.
    #[inline]
    pub fn put(&mut self, target: StreamId, told: impl FnOnce() -> Rank, row: Row) -> Result<(), Overflow> {
        self.check()?;
        if let Some(diverted) = &mut self.way.diverted {
            diverted.push((if self.ranker.is_some() { told() } else { Rank::default() }, row));
            return self.limits.check_rows(diverted.len());
        }
        match self.way.plan.program.streams[target].kind {
            StreamKind::Table(_) => self.stores.insert(target, &Entry::new(self.stamp(told), row), self.limits),
            _ if self.ranker.is_none() => self.send(target, self.cause.numbered(0), row),
            _ => self.send_ranked(target, told, row),
        }
    }

    #[inline(never)]
    fn send_ranked(&mut self, target: StreamId, told: impl FnOnce() -> Rank, row: Row) -> Result<(), Overflow> {
        let rank = self.ranker.as_mut().map(|ranker| ranker.next(Series::Emitted, told)).unwrap_or_default();
        let order = match self.way.plan.program.streams[target].kind {
            StreamKind::Inlet => self.cause.overtaking(Lane::Insert, self.way.statement, &rank),
            _ => self.cause.derive(self.way.statement, &rank),
        };
        self.send(target, order, row)
    }

    #[inline(always)]
    fn send(&mut self, target: StreamId, order: Order, row: Row) -> Result<(), Overflow> {
        let Way { readers, ref mut agenda, ref mut sink, ref mut routed, .. } = self.way;
        let message = Message { stream: target, order, row: Some(row) };
        agenda.made[target] += u64::from(sink.is_some());
        let exported = sink.as_mut().filter(|sink| sink.wants(target)).map(|sink| sink.emit(&message)).is_some();
        *routed += usize::from(exported && self.ranker.is_some());
        if !readers[target].need_rows {
            (agenda.spare, self.wanted) = (message.row, exported);
            return self.limits.check_rows(*routed);
        }
        self.pass_on(message)
    }

    /// To the statements here that read it.
    fn pass_on(&mut self, Message { stream, order, row }: Message) -> Result<(), Overflow> {
        let Way { plan, generation, ref mut agenda, routed, .. } = self.way;
        if let Some(row) = row {
            let task = Task { stream, order, news: News::Event(row), generation };
            match plan.program.streams[stream].kind {
                _ if generation > self.limits.generations => return Err(Overflow::Cycle(self.limits.generations)),
                StreamKind::Inlet => agenda.overtake(Lane::Insert, task),
                StreamKind::NamedWindow { .. } => {}
                _ => agenda.push(task),
            }
        }
        self.limits.check_rows(agenda.len().max(routed))
    }

    /// Whether only one statement hears of a stream's rows, and no other slice has any.
    pub fn is_private(&self, stream: StreamId) -> bool {
        let is_exported = self.way.sink.as_ref().is_some_and(|sink| sink.wants(stream));
        self.ranker.is_none() && !is_exported && self.way.readers[stream].all.len() == 1
    }

    /// Hands the reader of a private stream its aggregates, in place of the rows.
    pub fn put_folded(&mut self, stream: StreamId, all: Group) {
        let Way { generation, ref mut agenda, .. } = self.way;
        agenda.made[stream] += all.rows as u64;
        let news = News::Folded(Some(Box::new(all)).into());
        agenda.push(Task { stream, order: self.cause.numbered(0), news, generation });
    }

    /// Tells of what has entered and left a named window.
    pub fn changed(&mut self, window: StreamId, mut changes: Changes) -> Result<(), Overflow> {
        self.way.agenda.expect(self.stores.due(window));
        if changes.is_empty() {
            return Ok(());
        }
        changes.sort();
        if self.way.readers[window].need_rows {
            let Way { statement, generation, .. } = self.way;
            if generation > self.limits.generations {
                return Err(Overflow::Cycle(self.limits.generations));
            }
            let (order, shared) = match &mut self.ranker {
                None => (self.cause.numbered(0), false),
                Some(ranker) => {
                    let rank = ranker.next(Series::Changes, Rank::default);
                    (self.cause.overtaking(Lane::Change, statement, &rank), ranker.tells)
                }
            };
            let news = News::Change { changes: Arc::new(changes.clone()), shared };
            self.way.agenda.overtake(Lane::Change, Task { stream: window, order, news, generation });
        }
        let mut entered = changes.entered.iter();
        entered.try_for_each(|entry| self.put(window, || Rank::new(&[0], [&entry.order]), entry.row.clone()))
    }

    /// Whether it would concern nobody if another row took the place of this one in a named window.
    #[inline]
    pub fn goes_unheard(&self, window: StreamId, old: &Row) -> bool {
        let heeded = self.way.readers[window].heeded.as_ref();
        heeded.is_some_and(|tests| !tests.iter().any(|test| Env::new(old, self.now).holds(test)))
            && !self.way.sink.as_ref().is_some_and(|sink| sink.wants(window))
    }

    /// For the row that took its place.
    #[inline]
    pub fn count_unheard(&mut self, window: StreamId) {
        self.way.agenda.made[window] += u64::from(self.way.sink.is_some());
    }

    /// Ends a firing of a stream.
    pub fn close(&mut self, stream: StreamId, exported: bool) {
        let Way { statement, generation, .. } = self.way;
        let order = match self.ranker {
            Some(_) => self.cause.derive(statement, &Rank::last(stream)),
            None => self.cause.numbered(0),
        };
        if let Some(sink) = self.way.sink.as_mut().filter(|sink| exported && sink.wants(stream)) {
            sink.emit(&Message { stream, order: order.clone(), row: None });
        }
        if !self.way.readers[stream].all.is_empty() && generation <= self.limits.generations {
            self.way.agenda.push(Task { stream, order, news: News::Close, generation });
        }
    }

    /// An order for something that the statement makes and keeps. It follows all that it has made before.
    #[inline]
    pub fn stamp(&mut self, told: impl FnOnce() -> Rank) -> Order {
        match &mut self.ranker {
            Some(ranker) => self.cause.derive(self.way.statement, &ranker.next(Series::Kept, told)),
            None => self.cause.numbered(self.way.agenda.number()),
        }
    }

    /// Does one part of a firing, at the place that it tells. It is `shared` if other slices may have a share in it.
    #[inline]
    pub fn part<T>(&mut self, told: impl FnOnce() -> Rank, shared: bool, act: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.ranker.as_mut().filter(|ranker| ranker.tells).map(|ranker| {
            ranker.tells = shared;
            let within = ranker.within.then(told());
            std::mem::replace(&mut ranker.within, within)
        });
        let result = act(self);
        if let Some((ranker, outer)) = self.ranker.as_mut().zip(outer) {
            (ranker.within, ranker.tells) = (outer, true);
        }
        result
    }

    /// Holds back the rows that `act` gives.
    pub fn divert(&mut self, act: impl FnOnce(&mut Self) -> Fired) -> (Vec<(Rank, Row)>, Fired) {
        let wanted = std::mem::replace(&mut self.wanted, true);
        self.way.diverted = Some(Vec::new());
        let fired = act(self);
        self.wanted = wanted;
        (self.way.diverted.take().unwrap_or_default(), fired)
    }
}

/// The rows that the values of some columns stand for: one, or one for each element of the column that is an `unnest`.
pub fn unnested(row: Row, columns: &[Expr]) -> impl Iterator<Item = Row> + use<> {
    let place = columns.iter().position(Expr::is_unnested);
    let count = place.map_or(1, |place| if let Value::Row(elements) = &row[place] { elements.len() } else { 0 });
    (0..count).map(move |index| match place.map(|place| (place, &row[place])) {
        Some((place, Value::Row(elements))) => {
            Row::new((0..row.len()).map(|field| if field == place { &elements[index] } else { &row[field] }.clone()))
        }
        _ => row.clone(),
    })
}
