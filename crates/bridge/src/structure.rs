//! An event type as a `@mutable` struct, whose members go by their ids. So programs keep working when fields are added,
//! removed or moved, as clients of the link do.

use std::collections::HashMap;
use std::sync::Arc;

use throng_model::{Schema, Type};

pub struct Structure {
    pub schema: Arc<Schema>,
    /// One for each field, in their order.
    pub(crate) members: Vec<Member>,
    /// Those places, by id.
    pub(crate) places: HashMap<u32, usize>,
}

pub(crate) struct Member {
    pub id: u32,
    pub shape: Shape,
}

pub(crate) enum Shape {
    Bool,
    Int,
    Long,
    Double,
    /// Geometry too.
    Text,
    Sequence(Box<Shape>),
    Struct(Arc<Structure>),
}

/// Makes each only once, as a chain of joins nests one type exponentially often.
#[derive(Default)]
pub struct Structures {
    /// By the address of the schema, which each keeps alive.
    made: HashMap<usize, Arc<Structure>>,
}

impl Structures {
    pub fn of(&mut self, schema: &Arc<Schema>) -> Arc<Structure> {
        let address = Arc::as_ptr(schema).addr();
        if let Some(made) = self.made.get(&address) {
            return made.clone();
        }
        let (mut members, mut places) = (Vec::new(), HashMap::new());
        for field in &schema.fields {
            let shape = self.shape(&field.ty);
            let mut id = member_id(&field.name, &shape);
            while places.contains_key(&id) {
                id = (id + 1) % ID_MASK;
            }
            places.insert(id, members.len());
            members.push(Member { id, shape });
        }
        self.made.entry(address).or_insert(Arc::new(Structure { schema: schema.clone(), members, places })).clone()
    }

    fn shape(&mut self, ty: &Type) -> Shape {
        match ty {
            Type::Null | Type::Bool => Shape::Bool,
            Type::Int => Shape::Int,
            Type::Long => Shape::Long,
            Type::Double => Shape::Double,
            Type::String | Type::Geometry => Shape::Text,
            Type::Array(element) => Shape::Sequence(Box::new(self.shape(element))),
            Type::Event(schema) => Shape::Struct(self.of(schema)),
        }
    }
}

impl Shape {
    /// Only primitive types have one.
    pub fn size(&self) -> Option<usize> {
        match self {
            Shape::Bool => Some(1),
            Shape::Int => Some(4),
            Shape::Long | Shape::Double => Some(8),
            Shape::Text | Shape::Sequence(_) | Shape::Struct(_) => None,
        }
    }

    /// In IDL, with what `name` gives for a struct.
    pub fn spell(&self, name: &mut impl FnMut(&Arc<Structure>) -> String) -> String {
        match self {
            Shape::Bool => "boolean".into(),
            Shape::Int => "long".into(),
            Shape::Long => "long long".into(),
            Shape::Double => "double".into(),
            Shape::Text => "string".into(),
            // Two brackets together would be a shift.
            Shape::Sequence(element) => match element.spell(name) {
                inner if inner.ends_with('>') => format!("sequence<{inner} >"),
                inner => format!("sequence<{inner}>"),
            },
            Shape::Struct(structure) => name(structure),
        }
    }
}

/// The type counts too, so that a field whose type has changed is unknown to an older program, and never misread.
fn member_id(field: &str, shape: &Shape) -> u32 {
    let declaration = format!("{} {field}", shape.spell(&mut |_| "struct".into()));
    (xxhash_rust::xxh3::xxh3_64(declaration.as_bytes()) % u64::from(ID_MASK)) as u32
}

/// The bits of a member's header that hold its id. With all of them set, it is none.
pub(crate) const ID_MASK: u32 = 0x0FFF_FFFF;

/// Above those, three bits tell its length: 0 to 3 for 1 to 8 bytes, and the rest for a count that comes next.
pub(crate) const LENGTH_SHIFT: u32 = 28;

/// No type is aligned further in XCDR version 2.
pub(crate) const ALIGNMENT: usize = 4;
