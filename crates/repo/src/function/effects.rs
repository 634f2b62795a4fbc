//! Finds the exports that cannot change their instance.

use wasmparser::{BinaryReaderError, ExternalKind, Operator, Parser, Payload};

/// The module is valid and has no imports, so a function's index is its place among the bodies.
pub fn exports_that_only_read(binary: &[u8]) -> Result<Vec<&str>, BinaryReaderError> {
    let (mut exports, mut writers, mut calls, mut count) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(binary) {
        match payload? {
            Payload::ExportSection(section) => exports = section.into_iter().collect::<Result<_, _>>()?,
            Payload::CodeSectionEntry(body) => {
                for operator in body.get_operators_reader()? {
                    match operator? {
                        Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                            calls.push((function_index as usize, count));
                        }
                        operator if may_write(&operator) => writers.push(count),
                        _ => {}
                    }
                }
                count += 1;
            }
            _ => {}
        }
    }
    let (mut callers, mut writes) = (vec![Vec::new(); count], vec![false; count]);
    calls.into_iter().for_each(|(callee, caller)| callers[callee].push(caller));
    while let Some(writer) = writers.pop() {
        writes[writer] = true;
        writers.append(&mut callers[writer]);
    }
    exports.retain(|export| export.kind == ExternalKind::Func && !writes[export.index as usize]);
    Ok(exports.iter().map(|export| export.name).collect())
}

/// These are all in WebAssembly 2.0 without vectors. Whoever enables another proposal must add its own.
fn may_write(operator: &Operator) -> bool {
    use Operator::*;
    matches!(
        operator,
        I32Store { .. }
            | I32Store8 { .. }
            | I32Store16 { .. }
            | I64Store { .. }
            | I64Store8 { .. }
            | I64Store16 { .. }
            | I64Store32 { .. }
            | F32Store { .. }
            | F64Store { .. }
            | GlobalSet { .. }
            | MemoryGrow { .. }
            | MemoryFill { .. }
            | MemoryCopy { .. }
            | MemoryInit { .. }
            | DataDrop { .. }
            | TableSet { .. }
            | TableGrow { .. }
            | TableFill { .. }
            | TableCopy { .. }
            | TableInit { .. }
            | ElemDrop { .. }
            | CallIndirect { .. }
            | ReturnCallIndirect { .. }
    )
}
