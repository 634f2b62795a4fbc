//! What `throng idl` prints.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use throng_epl::{Program, StreamId};
use throng_model::Type;

use crate::catalog::takes_input;
use crate::names::{IN, MODULE, OUT, member_name, struct_name};
use crate::structure::{Structure, Structures};

#[derive(Debug, thiserror::Error)]
#[error("IDL cannot tell the names {0:?} and {1:?} apart, so print each of these types by itself")]
pub struct Clash(String, String);

/// One file with the structs of these streams, and those that they contain.
pub fn idl(program: &Program, streams: &[StreamId]) -> Result<String, Clash> {
    let (mut structures, mut file) = (Structures::default(), File::default());
    let mut owners = HashMap::new();
    for &stream in streams {
        let (name, schema) = (program.name(stream), &program.streams[stream].schema);
        if let Some(other) = owners.insert(struct_name(name).to_ascii_lowercase(), name) {
            return Err(Clash(other.into(), name.into()));
        }
        let ways = if takes_input(program, stream) { &[IN, OUT][..] } else { &[OUT] };
        let topics = ways.iter().map(|way| format!("throng/DEPLOYMENT/{way}{}", struct_name(name)));
        file.topics.insert(name.to_owned(), (structures.of(schema), topics.collect::<Vec<_>>().join(" and ")));
    }
    file.taken = owners.into_keys().collect();
    for &stream in streams {
        file.define(&structures.of(&program.streams[stream].schema), "");
    }
    Ok(format!("{HEADER}\nmodule throng {{\n  module events {{\n{}  }};\n}};", file.definitions.join("\n")))
}

#[derive(Default)]
struct File {
    /// By stream: its struct, and the names of its topics.
    topics: HashMap<String, (Arc<Structure>, String)>,
    /// The names of structs, in lower case.
    taken: HashSet<String>,
    /// Those that are defined, by the address of their structure.
    names: HashMap<usize, String>,
    definitions: Vec<String>,
}

impl File {
    /// Gives its name. One that has none of its own is called after its `place`.
    fn define(&mut self, structure: &Arc<Structure>, place: &str) -> String {
        let (schema, address) = (&structure.schema, Arc::as_ptr(structure).addr());
        if let Some(name) = self.names.get(&address) {
            return name.clone();
        }
        let topics = self.topics.get(&schema.name).filter(|(own, _)| Arc::ptr_eq(own, structure));
        let (name, mut text) = match topics {
            Some((_, topics)) => (struct_name(&schema.name), format!("    // {topics}\n    @mutable")),
            None => {
                let wanted = struct_name(if schema.name.is_empty() { place } else { &schema.name });
                (unique(wanted, &mut self.taken), "    @mutable @nested".into())
            }
        };
        let (mut lines, mut taken) = (Vec::new(), HashSet::from([name.to_ascii_lowercase()]));
        for (field, member) in schema.fields.iter().zip(&structure.members) {
            let own = unique(member_name(&field.name), &mut taken);
            let spelt = member
                .shape
                .spell(&mut |inner| format!("::{MODULE}::{}", self.define(inner, &format!("{name}_{own}"))));
            let remark = if is_geometry(&field.ty) { "  // GeoJSON" } else { "" };
            let line = format!("      @id({:#09x}) @optional {spelt} {own};{remark}\n", member.id);
            lines.push((own.eq_ignore_ascii_case("id"), line));
        }
        // After a member of that name, Cyclone DDS takes `@id` for the member.
        lines.sort_by_key(|(is_id, _)| *is_id);
        text += &format!(" struct {name} {{\n{}    }};\n", String::from_iter(lines.into_iter().map(|(_, line)| line)));
        self.definitions.push(text);
        self.names.insert(address, name.clone());
        name
    }
}

fn unique(mut name: String, taken: &mut HashSet<String>) -> String {
    while !taken.insert(name.to_ascii_lowercase()) {
        name.push('_');
    }
    name
}

fn is_geometry(ty: &Type) -> bool {
    matches!(ty, Type::Geometry) || matches!(ty, Type::Array(element) if is_geometry(element))
}

const HEADER: &str = "\
// Event types of a Throng deployment, as `throng idl` prints them. Write to a topic under in/, and read one under out/.
// Topics are reliable and have no key. Samples are in XCDR version 2. An absent member is null, and a sample's source
// timestamp is its event's time. Members go by their ids, so you may rename, move or remove them here.
";
