//! Finds the records in a JSON document: in an array, in the objects that wrap it, or in a data frame's columns.

use std::borrow::Cow;

use super::scanner::Scanner;
use super::shape::{Outer, Shapes, first_item, items};
use super::{Records, feature, quote};
use crate::Cause;
use crate::batch::Context;
use crate::error::Fault;
use crate::json::value::{Member, entries, string};
use crate::source::Bytes;

struct Document<'a> {
    shapes: Shapes<'a>,
    records: &'a mut Records,
    /// The file's name, and how many features have come.
    features: feature::Counter,
    /// The most text that is looked at as a whole.
    limit: usize,
}

pub(crate) fn read(bytes: Bytes, stem: &str, context: &Context, records: &mut Records) -> Result<(), Fault> {
    let (shapes, features) = (Shapes(context), feature::Counter::new(stem));
    let mut document = Document { shapes, records, features, limit: context.limits.record_bytes };
    let mut scanner = Scanner::new(bytes);
    while let Some(first) = scanner.next_document()? {
        match first {
            b'[' => document.stream_array(&mut scanner, &Outer::default())?,
            b'{' => document.stream_item(&mut scanner, &Outer::default())?,
            _ => return Err(scanner.expected("an array or an object")),
        }
        // Some loggers part their documents so.
        scanner.eat(b',')?;
    }
    Ok(())
}

impl Document<'_> {
    fn stream_item(&mut self, scanner: &mut Scanner, outer: &Outer) -> Result<(), Fault> {
        match scanner.value(self.limit)? {
            Some(json) => self.item(&json, outer),
            None => self.stream_large(scanner, outer),
        }
    }

    fn stream_large(&mut self, scanner: &mut Scanner, outer: &Outer) -> Result<(), Fault> {
        let too_large = scanner.fault(format!(
            "a record is larger than the limit of {} MiB; a larger document must hold its records in an array",
            self.limit >> 20
        ));
        match scanner.peek()? {
            Some(b'[') => self.stream_array(scanner, &outer.within(&[])?),
            Some(b'{') if self.stream_object(scanner, outer)? => Ok(()),
            _ => Err(too_large),
        }
    }

    fn stream_array(&mut self, scanner: &mut Scanner, outer: &Outer) -> Result<(), Fault> {
        scanner.eat(b'[')?;
        let mut first = true;
        while scanner.next_item(std::mem::take(&mut first), b']')? {
            self.stream_item(scanner, outer)?;
        }
        Ok(())
    }

    /// Says whether it held records. They can inherit only from the members before them.
    fn stream_object(&mut self, scanner: &mut Scanner, outer: &Outer) -> Result<bool, Fault> {
        scanner.eat(b'{')?;
        let (mut inner, mut first, mut found) = (outer.within(&[])?, true, false);
        while scanner.next_item(std::mem::take(&mut first), b'}')? {
            let key = scanner.value(self.limit)?.unwrap_or_default();
            let Some(key) = string(&key) else { return Err(scanner.expected("a key in quotes")) };
            if !scanner.eat(b':')? {
                return Err(scanner.expected("`:`"));
            }
            match scanner.value(self.limit)? {
                _ if self.shapes.is_part_of_record(&key) => return Ok(false),
                None => {
                    self.stream_large(scanner, &inner)?;
                    found = true;
                }
                Some(json) if self.member(&key, &json, &[], &inner)? => found = true,
                Some(json) => inner.add(&key, &json),
            }
        }
        Ok(found)
    }

    /// Takes what stands where a record should.
    fn item(&mut self, json: &str, outer: &Outer) -> Result<(), Fault> {
        if json.starts_with('[') {
            if matches!(first_item(json), Some('{' | '[')) {
                return self.items(json, &outer.within(&[])?);
            }
            let names = (0..).map(|place| outer.column(place));
            return self.record(&names.zip(items(json)).collect::<Vec<_>>(), outer);
        }
        let Some(members) = entries(json) else { return self.records.json(json) };
        if feature::is_feature(&members) {
            feature::read(&members, &mut self.features, self.records)
        } else if self.wrapper(&members, outer)? {
            Ok(())
        } else {
            self.record(&members, outer)
        }
    }

    fn items(&mut self, array: &str, outer: &Outer) -> Result<(), Fault> {
        items(array).into_iter().try_for_each(|json| self.item(json, outer))
    }

    /// Takes the records that an object holds, and says whether it is such an object.
    fn wrapper(&mut self, members: &[Member], outer: &Outer) -> Result<bool, Fault> {
        if !members.iter().any(|(_, json)| json.starts_with(['[', '{'])) {
            return Ok(false);
        } else if self.shapes.is_frame(members) {
            return self.frame(members, outer).map(|()| true);
        } else if self.shapes.is_record(members) {
            return Ok(false);
        }
        let inner = outer.within(members)?;
        if self.shapes.is_keyed(members) {
            for (key, json) in members {
                self.item(json, &inner.within(&[("id".into(), &quote(key))])?)?;
            }
            return Ok(true);
        }
        members.iter().try_fold(false, |found, (key, json)| Ok(self.member(key, json, members, &inner)? || found))
    }

    fn member(&mut self, key: &str, json: &str, siblings: &[Member], outer: &Outer) -> Result<bool, Fault> {
        if self.shapes.lists_records(key, json, siblings) {
            return self.items(json, outer).map(|()| true);
        }
        match entries(json).filter(|_| !self.shapes.is_field(key)) {
            Some(members) => self.wrapper(&members, outer),
            None => Ok(false),
        }
    }

    /// Each member is a column: an array, or an object by row as pandas writes it. Any other is the same in all rows.
    fn frame(&mut self, members: &[Member], outer: &Outer) -> Result<(), Fault> {
        let cells = |json| match entries(json) {
            Some(rows) => Some(rows.into_iter().map(|(_, json)| json).collect()),
            None => json.starts_with('[').then(|| items(json)),
        };
        let columns: Vec<(_, Vec<&str>)> = members.iter().filter_map(|(key, json)| Some((key, cells(json)?))).collect();
        let rows = columns.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
        if let Some((key, cells)) = columns.iter().find(|(_, cells)| cells.len() != rows) {
            let key = crate::error::quoted(key);
            return Err(
                Cause::Malformed(format!("the column {key} has {} values, and another {rows}", cells.len())).into()
            );
        }
        let constants: Vec<_> = members.iter().filter(|(_, json)| !json.starts_with(['[', '{'])).cloned().collect();
        let outer = outer.within(&constants)?;
        (0..rows).try_for_each(|row| {
            let cells: Vec<Member> = columns.iter().map(|(key, cells)| (Cow::from(&***key), cells[row])).collect();
            self.record(&cells, &outer)
        })
    }

    fn record(&mut self, members: &[Member], outer: &Outer) -> Result<(), Fault> {
        let own = members.iter().map(|(key, json)| (&**key, *json));
        let is_whole = self.shapes.is_event(members);
        self.records.object(own.chain(outer.inherited().filter(|_| !is_whole)))
    }
}
