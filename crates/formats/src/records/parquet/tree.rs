//! Puts nested values together from the levels of their leaves. The library's own row reader panics on some types, and
//! loses the unit of nanoseconds.

use parquet::basic::{ConvertedType, Repetition};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::Column;
use super::leaf::{Form, Leaf};
use crate::batch::Context;
use crate::write::write_string;

/// A part of the schema. `present` is the definition level from which it is not null.
#[derive(Clone)]
pub(super) enum Node {
    Unread,
    Leaf {
        column: usize,
        form: Form,
    },
    Struct {
        present: i16,
        fields: Vec<(String, Node)>,
    },
    /// It has items from the next definition level on, and those after the first have the level `repetition`.
    List {
        present: i16,
        repetition: i16,
        item: Box<Node>,
    },
}

/// The levels of definition and repetition that a node's parents have reached, and how many parents there are.
#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
    depth: usize,
}

/// The file's columns.
pub(super) fn fields(schema: &SchemaDescriptor) -> Result<Vec<(String, Node)>> {
    Builder { schema, leaves: 0 }.fields(schema.root_schema(), Levels::default())
}

struct Builder<'a> {
    schema: &'a SchemaDescriptor,
    leaves: usize,
}

impl Builder<'_> {
    fn fields(&mut self, group: &Type, levels: Levels) -> Result<Vec<(String, Node)>> {
        group.get_fields().iter().map(|field| Ok((field.name().to_owned(), self.node(field, levels)?))).collect()
    }

    fn node(&mut self, ty: &Type, mut levels: Levels) -> Result<Node> {
        levels.depth += 1;
        if levels.depth > MAX_DEPTH || !ty.get_basic_info().has_repetition() {
            return Err(ParquetError::General(format!("its schema is unsound, or deeper than {MAX_DEPTH} levels")));
        }
        let repetition = ty.get_basic_info().repetition();
        levels.definition += i16::from(repetition != Repetition::REQUIRED);
        levels.repetition += i16::from(repetition == Repetition::REPEATED);
        let node = Box::new(self.content(ty, levels)?);
        Ok(match repetition {
            Repetition::REPEATED => {
                Node::List { present: levels.definition - 1, repetition: levels.repetition, item: node }
            }
            _ => *node,
        })
    }

    fn content(&mut self, ty: &Type, levels: Levels) -> Result<Node> {
        if ty.is_primitive() {
            self.leaves += 1;
            return Ok(Node::Leaf { column: self.leaves - 1, form: Form::of(&self.schema.column(self.leaves - 1)) });
        }
        let mut fields = self.fields(ty, levels)?;
        // A list is a group around a repeated group, which is around the item. A map is a list of pairs.
        let is_list = matches!(ty.get_basic_info().converted_type(), ConvertedType::LIST | ConvertedType::MAP);
        if is_list && let [(name, Node::List { item, .. })] = &mut fields[..] {
            if let Node::Struct { fields: inner, .. } = &mut **item
                && inner.len() == 1
                && name != "array"
            {
                **item = inner.remove(0).1;
            }
            return Ok(fields.remove(0).1);
        }
        Ok(if fields.is_empty() { Node::Unread } else { Node::Struct { present: levels.definition, fields } })
    }
}

impl Node {
    /// Takes structs apart, but for those that fill a field whole.
    pub fn flatten(self, name: String, context: &Context, columns: &mut Vec<Column>) {
        match self {
            Node::Struct { fields, .. } if !context.takes_whole(&name) => {
                fields.into_iter().for_each(|(part, node)| node.flatten(format!("{name}.{part}"), context, columns));
            }
            node => columns.push(Column { name, node }),
        }
    }

    pub fn form(&self) -> Option<Form> {
        if let Node::Leaf { form, .. } = self { Some(*form) } else { None }
    }

    pub fn reform(&mut self, new: Form) {
        if let Node::Leaf { form, .. } = self {
            *form = new;
        }
    }

    /// Makes timestamps say that they are milliseconds, whatever their size or their column's name suggests.
    pub fn name_unit(&mut self) {
        if let Some(Form::Timestamp { per_milli, .. }) = self.form() {
            self.reform(Form::Timestamp { per_milli, with_unit: true });
        }
    }

    /// The numbers of its columns in the file, with their forms.
    pub fn leaves(&self) -> Vec<(usize, Form)> {
        match self {
            Node::Unread => Vec::new(),
            Node::Leaf { column, form } => vec![(*column, *form)],
            Node::Struct { fields, .. } => fields.iter().flat_map(|(_, node)| node.leaves()).collect(),
            Node::List { item, .. } => item.leaves(),
        }
    }

    fn width(&self) -> usize {
        match self {
            Node::Unread => 0,
            Node::Leaf { .. } => 1,
            Node::Struct { fields, .. } => fields.iter().map(|(_, node)| node.width()).sum(),
            Node::List { item, .. } => item.width(),
        }
    }

    /// Appends the next value as JSON. `leaves` are this node's own.
    pub fn write(&self, leaves: &mut [Leaf], out: &mut Vec<u8>) -> Result<()> {
        let Some(first) = leaves.first_mut() else {
            out.extend(b"null");
            return Ok(());
        };
        let level = first.definition()?;
        let nothing: &[u8] = match self {
            Node::Unread | Node::Leaf { .. } => return first.write(out),
            Node::Struct { present, .. } | Node::List { present, .. } if level < *present => b"null",
            Node::List { present, .. } if level == *present => b"[]",
            Node::Struct { fields, .. } => {
                let mut rest = leaves;
                for (place, (name, node)) in fields.iter().enumerate() {
                    out.push(if place == 0 { b'{' } else { b',' });
                    write_string(out, name);
                    out.push(b':');
                    let own;
                    (own, rest) = rest.split_at_mut(node.width());
                    node.write(own, out)?;
                }
                out.push(b'}');
                return Ok(());
            }
            Node::List { repetition, item, .. } => {
                out.push(b'[');
                item.write(leaves, out)?;
                while leaves[0].repetition() == *repetition {
                    if out.len() > crate::blocks::MAX_LINE_BYTES {
                        return Err(ParquetError::General("a row is longer than a line may be".into()));
                    }
                    out.push(b',');
                    item.write(leaves, out)?;
                }
                out.push(b']');
                return Ok(());
            }
        };
        leaves.iter_mut().for_each(Leaf::skip);
        out.extend(nothing);
        Ok(())
    }
}

/// Deeper than any event type nests, and shallow enough for the stack.
const MAX_DEPTH: usize = 64;
