use std::collections::HashMap;
use std::sync::Arc;

use throng_bus::Visitor;
use throng_epl::{Program, StreamId};
use throng_model::{nearest_name, system};
use throng_slicing::Layout;

use crate::names::{IN, OUT, struct_name, topic};
use crate::structure::{Structure, Structures};

/// The topics of one version of the rules.
pub struct Catalog {
    pub layout: Arc<Layout>,
    /// By the last part of their names.
    topics: HashMap<String, Entry>,
}

pub struct Entry {
    pub structure: Arc<Structure>,
    type_name: String,
}

impl Catalog {
    pub fn new(layout: Arc<Layout>) -> Self {
        let (program, mut structures, mut topics) = (&layout.plan.program, Structures::default(), HashMap::new());
        for (stream, name) in program.printable() {
            for way in takes_input(program, stream).then_some(IN).into_iter().chain([OUT]) {
                let (topic, structure) =
                    (topic(way, &struct_name(name)), structures.of(&program.streams[stream].schema));
                topics.entry(topic.name).or_insert(Entry { structure, type_name: topic.type_name });
            }
        }
        Catalog { layout, topics }
    }

    pub fn structure(&self, topic: &str) -> Option<&Structure> {
        self.topics.get(topic).map(|entry| &*entry.structure)
    }

    /// The stream that it writes or reads, or why it cannot.
    pub fn stream_for(&self, Visitor { topic, writes, is_compatible }: &Visitor) -> Result<&str, String> {
        let refuse = |why: &str| {
            Err(format!("the {} of the topic {:?} {why}", if *writes { "writer" } else { "reader" }, topic.name))
        };
        let Some(entry) = self.topics.get(&topic.name) else {
            let nearest = nearest_name(&topic.name, self.topics.keys().map(String::as_str));
            let help = nearest.map_or(String::new(), |nearest| format!("; the nearest is {nearest}"));
            return refuse(&format!("finds no such topic{help}"));
        };
        match is_compatible {
            _ if topic.type_name != entry.type_name => {
                refuse(&format!("has the type {:?}, and not {}", topic.type_name, entry.type_name))
            }
            false if *writes => refuse("must be RELIABLE, and use XCDR version 2"),
            false => refuse("must take XCDR version 2, and ask for no more than RELIABLE and TRANSIENT_LOCAL"),
            true => Ok(&entry.structure.schema.name),
        }
    }
}

/// Whether a client may send it.
pub fn takes_input(program: &Program, stream: StreamId) -> bool {
    program.streams[stream].declared && !system::ALL.contains(&program.name(stream))
}
