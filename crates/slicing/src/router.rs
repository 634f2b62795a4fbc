use std::sync::Arc;

use throng_engine::Message;
use throng_engine::eval::Env;
use throng_epl::StreamId;
use throng_model::Row;

use crate::cells::{Region, Slices};
use crate::cuts::Cuts;
use crate::wire::{Origin, SliceId};
use crate::{Kind, Layout, Route, keys};

/// Knows which slices need an event, and who sends to whom, for one way of cutting a layout.
#[derive(Debug)]
pub struct Router {
    pub layout: Arc<Layout>,
    /// By stage.
    cuts: Vec<Cuts>,
    gateways: u32,
    /// By stream: the stages that take it directly.
    readers: Vec<Vec<usize>>,
}

impl Router {
    pub fn new(layout: Arc<Layout>, cuts: Vec<Cuts>, gateways: usize) -> Self {
        let reads = |stream, stage: usize| layout.stages[stage].direct_inputs().any(|input| input.stream == stream);
        let readers = (0..layout.plan.program.streams.len())
            .map(|stream| (0..layout.stages.len()).filter(|&stage| reads(stream, stage)).collect())
            .collect();
        Router { layout, cuts, gateways: gateways as u32, readers }
    }

    pub fn slices(&self, stage: usize) -> impl Iterator<Item = SliceId> + use<> {
        (0..self.cuts[stage].slices()).map(move |slice| SliceId { stage: stage as u32, slice })
    }

    pub fn all_slices(&self) -> impl Iterator<Item = SliceId> {
        (0..self.cuts.len()).flat_map(|stage| self.slices(stage))
    }

    /// All who send to a stage.
    pub(crate) fn senders_to(&self, stage: usize) -> Vec<Origin> {
        self.origins(self.layout.reads_input(stage), self.layout.feeders(stage))
    }

    /// All who emit any of these streams. If nobody does, the gateways still tell the time.
    pub fn senders_of(&self, streams: &[StreamId]) -> Vec<Origin> {
        let declared = streams.iter().any(|&stream| self.layout.plan.program.streams[stream].declared);
        let stages: Vec<_> = streams.iter().flat_map(|&stream| self.layout.emitters(stream)).collect();
        self.origins(declared || stages.is_empty(), stages)
    }

    fn origins(&self, gateways: bool, stages: Vec<usize>) -> Vec<Origin> {
        let gateways = (0..self.gateways).filter(|_| gateways).map(Origin::Gateway);
        gateways.chain(stages.into_iter().flat_map(|stage| self.slices(stage)).map(Origin::Slice)).collect()
    }

    pub(crate) fn is_read(&self, stream: StreamId) -> bool {
        !self.readers[stream].is_empty()
    }

    pub(crate) fn route(&self, message: &Message, mut send: impl FnMut(SliceId)) {
        for &stage in &self.readers[message.stream] {
            let mut slices = Slices::new();
            for input in self.layout.stages[stage].direct_inputs().filter(|input| input.stream == message.stream) {
                match &message.row {
                    Some(row) if Env::new(row, 0).holds(&input.filter) => {
                        self.holders(stage, &input.route, row, &mut slices);
                    }
                    None if input.closes => slices = (0..self.cuts[stage].slices()).collect(),
                    _ => {}
                }
            }
            slices.into_iter().for_each(|slice| send(SliceId { stage: stage as u32, slice }));
        }
    }

    /// Adds the slices of a stage that keep an event which comes by this route.
    fn holders(&self, stage: usize, route: &Route, row: &Row, found: &mut Slices) {
        let slice = match route {
            Route::Everywhere | Route::Thinned => return *found = (0..self.cuts[stage].slices()).collect(),
            Route::ByKey(key) => self.cuts[stage].slice_of(keys::code(&Env::new(row, 0).key(key))),
            Route::ByPosition(spot) | Route::Tracked(spot) => return self.near(stage, spot.position(row), found),
        };
        if !found.contains(&slice) {
            found.push(slice);
        }
    }

    /// The code by which a slice owns a message. There is none for one that goes everywhere, or lies in its halo.
    pub(crate) fn code(&self, id: SliceId, message: &Message) -> Option<u64> {
        let (stage, row) = (&self.layout.stages[id.stage as usize], message.row.as_ref()?);
        let code = match (&stage.inputs.iter().find(|input| input.stream == message.stream)?.route, &stage.kind) {
            (Route::ByKey(key), _) => keys::code(&Env::new(row, 0).key(key)),
            (Route::ByPosition(spot) | Route::Tracked(spot), Kind::Spatial(cells)) => cells.code(spot.position(row))?,
            // With so wide a halo, to divide a cell would only double its work.
            (Route::ByPosition(spot), Kind::Thinner(thinner)) => thinner.cells.code_of_cell(spot.position(row))?,
            _ => return None,
        };
        (self.slice_of(id.stage as usize, code) == id.slice).then_some(code)
    }

    pub(crate) fn near(&self, stage: usize, position: [f64; 2], found: &mut Slices) {
        if let Some(cells) = self.layout.stages[stage].kind.cells() {
            cells.slices_near(&self.cuts[stage], position, found);
        }
    }

    pub(crate) fn slice_of(&self, stage: usize, code: u64) -> u32 {
        self.cuts[stage].slice_of(code)
    }

    pub(crate) fn region(&self, SliceId { stage, slice }: SliceId) -> Option<Region> {
        let cells = self.layout.stages[stage as usize].kind.cells()?;
        Some(Region { cells, cuts: self.cuts[stage as usize].clone(), slice })
    }
}
