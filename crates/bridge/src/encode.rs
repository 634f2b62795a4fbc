//! An event as a sample, in little-endian XCDR version 2.

use throng_model::Value;

use crate::structure::{ALIGNMENT, LENGTH_SHIFT, Shape, Structure};

/// Also gives the number of values that IDL cannot hold as they are: nulls in arrays, and text with NUL. It gives up soon
/// after `limit` bytes, and what it has then is of no use.
pub fn encode(structure: &Structure, values: &[Value], limit: usize) -> (Vec<u8>, u64) {
    let mut encoder = Encoder { bytes: Vec::new(), altered: 0, limit };
    encoder.structure(structure, values);
    encoder.align();
    (encoder.bytes, encoder.altered)
}

struct Encoder {
    bytes: Vec<u8>,
    altered: u64,
    limit: usize,
}

impl Encoder {
    fn structure(&mut self, structure: &Structure, values: &[Value]) {
        self.sized(|this| {
            for (member, value) in structure.members.iter().zip(values).filter(|(_, value)| !value.is_null()) {
                let size = member.shape.size();
                this.word(size.map_or(LENGTH_FOLLOWS, usize::ilog2) << LENGTH_SHIFT | member.id);
                match size {
                    Some(_) => this.value(&member.shape, value),
                    None => this.sized(|this| this.value(&member.shape, value)),
                }
            }
        });
    }

    /// Primitives need no alignment here, as they follow a word or one of their kind.
    fn value(&mut self, shape: &Shape, value: &Value) {
        if self.bytes.len() > self.limit {
            return;
        }
        self.altered += u64::from(value.is_null());
        let whole = if let Value::Int(whole) = *value { whole } else { 0 };
        let row: &[Value] = if let Value::Row(row) = value { row } else { &[] };
        match (shape, value) {
            (Shape::Bool, _) => self.bytes.push(value.is_true().into()),
            (Shape::Int, _) => self.bytes.extend((whole as i32).to_le_bytes()),
            (Shape::Long, _) => self.bytes.extend(whole.to_le_bytes()),
            (Shape::Double, _) => self.bytes.extend(value.as_f64().unwrap_or(f64::NAN).to_le_bytes()),
            (Shape::Text, Value::Text(text)) if text.contains('\0') => {
                self.altered += 1;
                self.text(&text.replace('\0', "\u{FFFD}"));
            }
            (Shape::Text, Value::Text(text)) => self.text(text),
            (Shape::Text, Value::Geometry(geometry)) => self.text(&geometry.to_string()),
            (Shape::Text, _) => self.text(""),
            (Shape::Sequence(element), _) if element.size().is_some() => self.elements(element, row),
            (Shape::Sequence(element), _) => self.sized(|this| this.elements(element, row)),
            (Shape::Struct(structure), _) => self.structure(structure, row),
        }
    }

    fn elements(&mut self, shape: &Shape, elements: &[Value]) {
        self.word(elements.len() as u32);
        elements.iter().for_each(|element| self.value(shape, element));
    }

    fn text(&mut self, text: &str) {
        self.sized(|this| this.bytes.extend(text.bytes().chain([0])));
    }

    /// Puts its length before what `content` writes.
    fn sized(&mut self, content: impl FnOnce(&mut Self)) {
        self.word(0);
        let start = self.bytes.len();
        content(self);
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - size_of::<u32>()..start].copy_from_slice(&length.to_le_bytes());
    }

    fn word(&mut self, word: u32) {
        self.align();
        self.bytes.extend(word.to_le_bytes());
    }

    fn align(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
    }
}

const LENGTH_FOLLOWS: u32 = 4;
