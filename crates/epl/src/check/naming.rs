//! The names that streams have outside the networks that make them.

use std::collections::{BTreeSet, HashSet};

use super::scope::Globals;

/// One use of a network by another. All the modules that come by it share it.
#[derive(Clone, Debug)]
pub struct Naming {
    /// It tells this use from all others, and lies above those of the uses inside it.
    pub number: usize,
    /// Goes before the name of each stream, named window, table and variable that those modules make, unless that is renamed.
    pub prefix: String,
    /// Names as they are inside, each with the name that it has outside.
    pub renames: Vec<(String, String)>,
}

impl Naming {
    pub fn apply(&self, name: String, is_made: bool) -> String {
        match self.renames.iter().find(|(inside, _)| *inside == name) {
            Some((_, outside)) => outside.clone(),
            None if is_made => format!("{}{name}", self.prefix),
            None => name,
        }
    }
}

/// Tells each module what is made inside each of its uses.
pub fn share_names(all: &mut [Globals]) {
    let numbers: BTreeSet<_> =
        all.iter().flat_map(|globals| &globals.module.namings).map(|naming| naming.number).collect();
    for number in numbers {
        let is_next = |globals: &&mut Globals| {
            globals.module.namings.get(globals.inside.len()).is_some_and(|naming| naming.number == number)
        };
        let members: Vec<_> = all.iter_mut().filter(is_next).collect();
        let made: HashSet<_> =
            members.iter().flat_map(|globals| globals.made.iter().map(|name| globals.stream_name(name))).collect();
        members.into_iter().for_each(|globals| globals.inside.push(made.clone()));
    }
}
