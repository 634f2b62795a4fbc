//! GPX. Each point of a track or a route, and each waypoint, is a record.

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::Event;

use super::{Records, quote};
use crate::error::Fault;
use crate::xml::{MAX_MARKUP_BYTES, Xml, attributes, malformed};
use crate::{Cause, TimeReader};

#[derive(Default)]
struct Point {
    position: [String; 2],
    /// The texts of the elements within it, extensions included, by their names without a prefix.
    cells: Vec<(String, String)>,
}

pub(crate) fn read(mut xml: Xml, stem: &str, records: &mut Records) -> Result<(), Fault> {
    // The open elements below the root, and the text of the innermost.
    let (mut path, mut text) = (Vec::<String>::new(), String::new());
    let (mut point, mut track) = (None::<Point>, String::new());
    while let Some((event, line)) = xml.next()? {
        let flaw = |why| Cause::Malformed(why).at(line);
        match event {
            Event::Start(tag) => {
                let name = tag.local_name().into_inner();
                if is_point(name) {
                    point =
                        Some(Point { position: attributes(&tag, ["lat", "lon"]).map_err(flaw)?, cells: Vec::new() });
                }
                path.push(name.to_owned());
                text.clear();
            }
            Event::Text(piece) => text += &piece.xml10_content(),
            Event::CData(piece) => text += &piece.xml10_content(),
            Event::GeneralRef(name) => match name.resolve_char_ref().map_err(|error| flaw(malformed(error)))? {
                Some(character) => text.push(character),
                None => text += resolve_predefined_entity(&name).unwrap_or(&format!("&{};", &*name)),
            },
            Event::End(_) => {
                let name = path.pop().unwrap_or_default();
                match (&*name, &mut point) {
                    (_, Some(open)) if is_point(&name) => {
                        let own = open.cell("name").filter(|_| name == "wpt");
                        let id = own.or(Some(&*track).filter(|track| !track.is_empty())).unwrap_or(stem);
                        open.write(id, stem, records)?;
                        point = None;
                    }
                    (_, Some(open)) => open.add(name, text.trim()),
                    ("name", None) if path.last().is_some_and(|parent| is_track(parent)) => {
                        track = text.trim().to_owned()
                    }
                    (name, None) if is_track(name) => track.clear(),
                    _ => {}
                }
                text.clear();
            }
            _ => {}
        }
        if text.len() as u64 > MAX_MARKUP_BYTES {
            return Err(flaw(format!("a text is longer than the limit of {} MiB", MAX_MARKUP_BYTES >> 20)));
        }
    }
    Ok(())
}

impl Point {
    fn cell(&self, name: &str) -> Option<&str> {
        self.cells.iter().find(|(key, _)| key == name).map(|(_, text)| &**text)
    }

    fn add(&mut self, name: String, text: &str) {
        let is_taken = matches!(&*name, "id" | "ts" | "lat" | "lon" | "file") || self.cell(&name).is_some();
        if !text.is_empty() && !is_taken && self.cells.len() < MAX_CELLS {
            self.cells.push((name, text.to_owned()));
        }
    }

    fn write(&self, id: &str, stem: &str, records: &mut Records) -> Result<(), Fault> {
        // `--time-format` may be meant for another file.
        let time = self.cell("time").unwrap_or_default();
        let time = TimeReader::default().read(time).map_or(time.to_owned(), |time| format!("{time}ms"));
        let [lat, lon] = self.position.each_ref().map(|degrees| degrees.trim());
        let own = [("id", id), ("ts", &time), ("lat", lat), ("lon", lon), ("file", stem)];
        let others = self.cells.iter().filter(|(key, _)| key != "time").map(|(key, text)| (&**key, &**text));
        let cells: Vec<_> = own.into_iter().chain(others).map(|(key, text)| (key, quote(text))).collect();
        records.object(cells.iter().map(|(key, json)| (*key, &**json)))
    }
}

fn is_point(name: &str) -> bool {
    matches!(name, "trkpt" | "rtept" | "wpt")
}

fn is_track(name: &str) -> bool {
    matches!(name, "trk" | "rte")
}

/// GPX defines 19 for a point, and the extensions of a sports watch add a dozen.
const MAX_CELLS: usize = 60;
