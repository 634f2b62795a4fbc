//! The names of topics, types and members. Those of topics and types are on the wire, and must never change.

use std::fmt::Write;

use throng_bus::Topic;

/// The name of a stream's struct, which is also the last part of its topics' names.
pub fn struct_name(stream: &str) -> String {
    identifier(stream, RESERVED_FOR_STRUCTS)
}

pub fn member_name(field: &str) -> String {
    identifier(field, RESERVED_FOR_MEMBERS)
}

/// `way` is `IN` or `OUT`.
pub fn topic(way: &str, struct_name: &str) -> Topic {
    Topic { name: format!("{way}{struct_name}"), type_name: format!("{MODULE}::{struct_name}") }
}

/// IDL has its own escape for keywords, but the code made from it would still not compile.
fn identifier(name: &str, reserved: &str) -> String {
    let mut identifier =
        String::from(if name.starts_with(|first: char| first.is_ascii_alphabetic()) { "" } else { "x" });
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'_' {
            identifier.push(byte.into());
        } else {
            let _infallible = write!(identifier, "_{byte:02x}");
        }
    }
    let is_keyword = KEYWORDS_OF_LANGUAGES.split_whitespace().any(|word| word == identifier);
    let mut in_any_case = KEYWORDS_OF_IDL.split_whitespace().chain(reserved.split_whitespace());
    if is_keyword || in_any_case.any(|word| word.eq_ignore_ascii_case(&identifier)) {
        identifier.push('_');
    }
    identifier
}

/// A program writes to the one and reads the other. On one topic, a reader would get another program's sample twice.
pub const IN: &str = "in/";
pub const OUT: &str = "out/";

pub const MODULE: &str = "throng::events";

/// Of IDL 4.2, which ignores letter case.
const KEYWORDS_OF_IDL: &str = "abstract alias any attribute bitfield bitmask bitset boolean case char component connector
    const consumes context custom default double emits enum eventtype exception factory false finder fixed float getraises
    getter home import in inout int16 int32 int64 int8 interface local long manages map mirrorport module multiple native
    object octet oneway out port porttype primarykey private provides public publishes raises readonly sequence setraises
    setter short string struct supports switch true truncatable typedef typeid typename typeprefix uint16 uint32 uint64
    uint8 union unsigned uses valuebase valuetype void wchar wstring";

/// Of C, C++ and Python.
const KEYWORDS_OF_LANGUAGES: &str = "NULL None alignas alignof and as asm assert async auto await bool break catch class
    concept constexpr continue decltype def del delete do elif else except explicit export extern finally for friend from
    global goto if inline int is lambda mutable namespace new noexcept nonlocal not nullptr operator or pass protected
    raise register requires restrict return signed sizeof static template this throw try typeof using virtual volatile
    while with xor yield";

/// A name hides the annotation that has it, and the modules and the names that Python's generated code uses.
const RESERVED_FOR_STRUCTS: &str = "id optional mutable nested throng events annotate dataclass idl str types";
const RESERVED_FOR_MEMBERS: &str = "optional deserialize sample_info serialize";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_an_identifier() {
        let streams = ["ClusterList", "bus_stop", "Map", "Id", "Class", "Ônibus", "_2", "a b", ""];
        let expected = ["ClusterList", "bus_stop", "Map_", "Id_", "Class", "x_c3_94nibus", "x_2", "a_20b", "x"];
        assert_eq!(streams.map(struct_name), expected);
        assert_eq!(["id", "from", "LONG", "count(*)"].map(member_name), ["id", "from_", "LONG_", "count_28_2a_29"]);
    }
}
