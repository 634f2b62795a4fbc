//! Members carry tagged books about a library, and its readers see them now and then.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::json;

use crate::chance::generator_for;
use crate::floor::Floor;
use crate::path::Path;
use crate::plane::{Offset, ahead, gap};
use crate::stage::Stage;

pub fn play(stage: &mut Stage) {
    stage.tell("Members of a library borrow, browse and return books. Some are refused, and some steal.");
    let readers = furnish(stage);
    let mut library = Library {
        stage,
        tags: Vec::new(),
        books: "tag,title,reference\n".into(),
        members: "tag,quota\n".into(),
        desk_free: 0.0,
    };
    let mut plots: [fn(&mut Visit); 10] = [
        steals,
        borrows_and_returns,
        borrows_and_returns,
        borrows_and_strolls,
        browses,
        tries_a_reference_book,
        takes_a_refused_book,
        borrows_too_many,
        shows_no_card,
        returns_and_steals,
    ];
    plots[1..].shuffle(&mut library.stage.random);
    for (number, plot) in plots.into_iter().enumerate() {
        let mut visit = library.enter(number as f64 * 45.0);
        plot(&mut visit);
        visit.leave();
    }
    let Library { stage, tags, books, members, .. } = library;
    stage.file("tables/library_books.csv", books);
    stage.file("tables/library_members.csv", members);
    let end = tags.iter().map(|tag| tag.way.end().0).fold(0.0, f64::max) + SHELVED.end;
    tags.iter().for_each(|tag| read(stage, &readers, tag, end));
}

fn steals(visit: &mut Visit) {
    let book = visit.take(false);
    visit.steal(book);
}

fn borrows_and_returns(visit: &mut Visit) {
    let books = [visit.take(false), visit.take(false)];
    visit.present(&books.map(|book| (book, OUT)));
    visit.leave();
    visit.wait(20.0..60.0);
    visit.walk(LOBBY);
    visit.give_back(books[0]);
}

/// Every shelf reads the lent book in passing.
fn borrows_and_strolls(visit: &mut Visit) {
    let book = visit.take(false);
    visit.present(&[(book, OUT)]);
    SHELVES.into_iter().for_each(|shelf| visit.walk(in_front_of(shelf)));
}

fn browses(visit: &mut Visit) {
    let book = visit.take(false);
    visit.walk(TABLE);
    visit.wait(20.0..40.0);
    visit.shelve(book);
}

fn tries_a_reference_book(visit: &mut Visit) {
    let books = [visit.take(true), visit.take(false)];
    visit.present(&[(books[0], Some("ReferenceViolation")), (books[1], OUT), (books[0], None)]);
    visit.shelve(books[0]);
}

fn takes_a_refused_book(visit: &mut Visit) {
    let book = visit.take(true);
    visit.present(&[(book, Some("ReferenceViolation"))]);
    visit.steal(book);
}

/// The third book is refused, until one of the others is back.
fn borrows_too_many(visit: &mut Visit) {
    let books = [(); QUOTA + 1].map(|()| visit.take(false));
    visit.present(&[(books[0], OUT), (books[1], OUT), (books[2], Some("QuotaViolation"))]);
    visit.give_back(books[0]);
    visit.walk(TABLE);
    visit.wait(SHELVED.end..SHELVED.end + 10.0);
    visit.present(&[(books[2], OUT)]);
}

fn shows_no_card(visit: &mut Visit) {
    let book = visit.take(false);
    visit.queue();
    visit.lay_on_desk(book);
    visit.steal(book);
}

fn returns_and_steals(visit: &mut Visit) {
    let book = visit.take(false);
    visit.present(&[(book, OUT)]);
    visit.give_back(book);
    visit.wait(SHELVED.end..SHELVED.end + 10.0);
    visit.hold(book);
    visit.steal(book);
}

struct Library<'s> {
    stage: &'s mut Stage,
    tags: Vec<Tag>,
    books: String,
    members: String,
    /// When the last member so far has left the desk.
    desk_free: f64,
}

struct Tag {
    id: String,
    way: Path,
}

struct Reader {
    id: String,
    place: Offset,
    range: f64,
}

/// One member's doings. Tags go by their place in the library's list.
struct Visit<'l, 's> {
    library: &'l mut Library<'s>,
    now: f64,
    place: Offset,
    card: usize,
    held: Vec<usize>,
}

impl<'s> Library<'s> {
    fn enter(&mut self, now: f64) -> Visit<'_, 's> {
        let card = self.tag("member", STREET);
        self.members += &format!("{},{QUOTA}\n", self.tags[card].id);
        let mut visit = Visit { library: self, now, place: STREET, card, held: vec![card] };
        visit.walk(LOBBY);
        visit
    }

    fn tag(&mut self, kind: &str, place: Offset) -> usize {
        self.tags.push(Tag { id: format!("{kind}-{}", self.tags.len() + 1), way: Path::from(0.0, place) });
        self.tags.len() - 1
    }

    /// A shelf, and a place on it. Far from its reader, a book is read in only one cycle of four or so.
    fn slot(&mut self) -> (Offset, Offset) {
        let shelf = SHELVES[self.stage.random.random_range(0..SHELVES.len())];
        (shelf, ahead(shelf, 90.0, self.stage.between(-0.85, 0.85) * SHELF_RANGE))
    }
}

impl Visit<'_, '_> {
    /// Moves these tags in the next so many seconds.
    fn carry(&mut self, tags: &[usize], to: Offset, seconds: f64) {
        for &tag in tags {
            let way = &mut self.library.tags[tag].way;
            *way = way.clone().reach(way.end().1, self.now).reach(to, self.now + seconds);
        }
        self.now += seconds;
    }

    fn walk(&mut self, to: Offset) {
        let seconds = gap(self.place, to) / self.library.stage.between(1.0, 1.4);
        self.carry(&self.held.clone(), to, seconds);
        self.place = to;
    }

    fn wait(&mut self, seconds: Range<f64>) {
        self.now += self.library.stage.between(seconds.start, seconds.end);
    }

    fn hold(&mut self, tag: usize) {
        self.carry(&[tag], self.place, HANDLING);
        self.held.push(tag);
    }

    fn take(&mut self, is_reference: bool) -> usize {
        let (shelf, slot) = self.library.slot();
        let book = self.library.tag("book", slot);
        self.library.books += &format!("{},Volume {},{is_reference}\n", self.library.tags[book].id, book + 1);
        self.walk(in_front_of(shelf));
        self.wait(2.0..8.0);
        self.hold(book);
        book
    }

    fn shelve(&mut self, book: usize) {
        let (shelf, slot) = self.library.slot();
        self.walk(in_front_of(shelf));
        self.held.retain(|&tag| tag != book);
        self.carry(&[book], slot, HANDLING);
    }

    fn give_back(&mut self, book: usize) {
        self.shelve(book);
        self.plant("BookCheckedIn", book, SHELVED);
    }

    fn queue(&mut self) {
        self.walk(COUNTER);
        self.now = self.now.max(self.library.desk_free);
    }

    /// Lays the card on the desk, and then each book in turn, with what should come of it.
    fn present(&mut self, books: &[(usize, Option<&str>)]) {
        self.queue();
        self.carry(&[self.card], DESK, HANDLING);
        for &(book, outcome) in books {
            if let Some(kind) = outcome {
                self.plant(kind, book, 0.0..HANDLING + 3.0);
            }
            self.lay_on_desk(book);
        }
        self.carry(&[self.card], COUNTER, HANDLING);
        self.library.desk_free = self.now + DESK_PAUSE;
    }

    fn lay_on_desk(&mut self, book: usize) {
        self.carry(&[book], DESK, HANDLING);
        self.wait(3.0..6.0);
        self.carry(&[book], COUNTER, HANDLING);
        self.library.desk_free = self.now + DESK_PAUSE;
    }

    fn steal(&mut self, book: usize) {
        self.walk(LOBBY);
        let (id, set_out) = (self.library.tags[book].id.clone(), self.now);
        self.walk(GATE);
        self.library.stage.plant("BookTheft", set_out..self.now + GATE_RANGE, json!({"id": id}));
        self.wait(0.0..4.0);
        self.walk(STREET);
    }

    fn leave(&mut self) {
        if self.place != STREET {
            self.walk(LOBBY);
            self.walk(STREET);
        }
    }

    /// An episode of this member, due so many seconds from now.
    fn plant(&mut self, kind: &str, book: usize, due: Range<f64>) {
        let fields = json!({"id": self.library.tags[book].id, "member": self.library.tags[self.card].id});
        self.library.stage.plant(kind, self.now + due.start..self.now + due.end, fields);
    }
}

fn in_front_of(shelf: Offset) -> Offset {
    (shelf.0, shelf.1 - 1.5)
}

/// Writes the floor plan and the table of readers.
fn furnish(stage: &mut Stage) -> Vec<Reader> {
    let (mut floor, mut table, mut readers) = (Floor::default(), String::from("reader,role,x,y\n"), Vec::new());
    floor.area("reading room", (0.0, 0.0), ROOM);
    floor.wall(&[(GATE.0 - 1.0, 0.0), (0.0, 0.0), (0.0, ROOM.1), ROOM, (ROOM.0, 0.0), (GATE.0 + 1.0, 0.0)]);
    floor.area("table", (TABLE.0 - 2.0, TABLE.1 - 1.5), (TABLE.0 + 2.0, TABLE.1 - 0.5));
    let shelves = SHELVES.map(|place| ("shelf", place, SHELF_RANGE));
    for (role, place @ (x, y), range) in
        shelves.into_iter().chain([("desk", DESK, DESK_RANGE), ("exit", GATE, GATE_RANGE)])
    {
        let id = format!("{role}-{}", readers.len() + 1);
        floor.area(role, (x - range, y - 0.4), (x + range, y + 0.4));
        floor.device(&id, place);
        table += &format!("{id},{role},{x},{y}\n");
        readers.push(Reader { id, place, range });
    }
    floor.lay(stage);
    stage.file("tables/library_readers.csv", table);
    readers
}

/// A tag answers at its best rate in the inner half of a reader's range. From there the rate falls evenly to nothing.
fn read(stage: &mut Stage, readers: &[Reader], tag: &Tag, end: f64) {
    let mut random = generator_for(stage.terms.seed, ("tag", &tag.id));
    let best = random.random_range(0.7..0.95) * (1.0 - stage.terms.loss);
    for now in (0..(end / CYCLE) as u32).map(|cycle| f64::from(cycle) * CYCLE) {
        let place = tag.way.at(now);
        for reader in readers {
            let share = (2.0 - 2.0 * gap(place, reader.place) / reader.range).min(1.0);
            if share > 0.0 && random.random_bool(best * share) {
                stage.send("TagRead", now, json!({"reader": reader.id, "tag": tag.id}));
            }
        }
    }
}

const OUT: Option<&str> = Some("BookCheckedOut");
const QUOTA: usize = 2;

const ROOM: Offset = (28.0, 16.0);
const SHELVES: [Offset; 4] = [(3.5, 15.0), (10.5, 15.0), (17.5, 15.0), (24.5, 15.0)];
const TABLE: Offset = (6.0, 7.0);
const LOBBY: Offset = (14.0, 5.0);
const GATE: Offset = (14.0, 0.0);
const STREET: Offset = (14.0, -6.0);

/// Members stand at the counter, just out of the range of the desk's reader.
const DESK: Offset = (23.0, 4.0);
const COUNTER: Offset = (22.0, 5.0);

const SHELF_RANGE: f64 = 2.5;
const DESK_RANGE: f64 = 0.8;
const GATE_RANGE: f64 = 2.0;

/// The rest are seconds.
const CYCLE: f64 = 0.5;
const HANDLING: f64 = 1.0;
const DESK_PAUSE: f64 = 4.0;

/// When a check-in is due, after the book is put down. It was in the reader's range a little before that.
const SHELVED: Range<f64> = 5.0..30.0;
