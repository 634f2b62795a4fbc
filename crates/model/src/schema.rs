use std::fmt;
use std::sync::Arc;

/// An event type: a name and its fields. Every field may be null.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    /// Empty for the anonymous result of `new { … }`.
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// The type of the literal `null`, which fits wherever another is expected.
    Null,
    Bool,
    /// 32 bits, held in `Value::Int`.
    Int,
    /// 64 bits, held in `Value::Int`.
    Long,
    Double,
    String,
    Geometry,
    /// Held in `Value::Row`.
    Array(Box<Type>),
    /// Held in `Value::Row`.
    Event(Arc<Schema>),
}

impl Schema {
    pub fn new<'a>(name: &str, fields: impl IntoIterator<Item = (&'a str, Type)>) -> Self {
        let fields = fields.into_iter().map(|(name, ty)| Field { name: name.to_owned(), ty }).collect();
        Schema { name: name.to_owned(), fields }
    }

    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|f| f.name == field)
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }
}

impl Type {
    pub fn is_numeric(&self) -> bool {
        matches!(self, Type::Int | Type::Long | Type::Double)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Null => f.write_str("null"),
            Type::Bool => f.write_str("boolean"),
            Type::Int => f.write_str("int"),
            Type::Long => f.write_str("long"),
            Type::Double => f.write_str("double"),
            Type::String => f.write_str("string"),
            Type::Geometry => f.write_str("geometry"),
            Type::Array(element) => write!(f, "{element}[]"),
            Type::Event(schema) if schema.name.is_empty() => {
                let fields: Vec<_> = schema.fields.iter().map(|field| format!("{} {}", field.name, field.ty)).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
            Type::Event(schema) => f.write_str(&schema.name),
        }
    }
}
