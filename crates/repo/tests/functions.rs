//! WebAssembly modules on a real disk, called as the engine calls them.

use std::fs;
use std::sync::Arc;

use tempfile::TempDir;
use throng_epl::{Expr, External, Op};
use throng_model::Value;
use throng_repo::{Bundle, Choice, Error, Repository, Rules};

const TEXT: &str = "[functions.f]\nparameters = ['string']\nresult = 'string'";

/// A repository whose one rule selects `call`.
fn repository(files: &[(&str, &[u8])], call: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    Repository::init(folder.path()).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join("functions").join(name), bytes).unwrap());
    fs::write(folder.path().join("a.epl"), format!("insert into X select {call} as x from MNLocationReport")).unwrap();
    folder
}

fn load(folder: &TempDir) -> Result<Rules, Error> {
    Repository::open(folder.path())?.rules(&Choice { files: vec![folder.path().join("a.epl")], ..Choice::default() })
}

fn function(module: &str, settings: &str, call: &str) -> Arc<dyn External> {
    let rules = load(&repository(&[("m.wat", module.as_bytes()), ("m.toml", settings.as_bytes())], call)).unwrap();
    match &rules.program.statements[0].columns[0] {
        Expr::Call(Op::External(function), _) => function.0.clone(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn numbers_booleans_and_strings_pass_both_ways() {
    let sum = r#"(func (export "f") (param i32 i64 f32 f64) (result f64)
        (f64.add (f64.add (f64.convert_i32_s (local.get 0)) (f64.convert_i64_s (local.get 1)))
                 (f64.add (f64.promote_f32 (local.get 2)) (local.get 3))))"#;
    let arguments = [Value::Int(-1), Value::Int(1 << 40), Value::Float(0.5), Value::Float(0.25)];
    assert_eq!(function(sum, "", "f(1, ts, lat, lon)").call(&arguments), Ok(Value::Float((1_i64 << 40) as f64 - 0.25)));

    let either = r#"(memory (export "memory") 1) (func (export "f") (param i32 i32 i32 i32 i32) (result i64)
        (if (i32.eqz (local.get 4)) (then (return (i64.const -1))))
        (if (local.get 2) (then (local.set 0 (local.get 3)) (local.set 1 (local.get 4))))
        (i64.or (i64.shl (i64.extend_i32_u (local.get 0)) (i64.const 32)) (i64.extend_i32_u (local.get 1))))"#;
    let either = function(either, &TEXT.replace("['string']", "['string', 'boolean', 'string']"), "f(id, true, id)");
    let long = "é".repeat(100_000);
    for (first, second) in [("são", "b"), ("", "b"), (&long, "c"), ("a", &long)] {
        assert_eq!(either.call(&[first.into(), Value::Bool(false), second.into()]), Ok(first.into()));
        assert_eq!(either.call(&[first.into(), Value::Bool(true), second.into()]), Ok(second.into()));
    }
    assert_eq!(either.call(&["a".into(), Value::Bool(true), "".into()]), Ok(Value::Null));
}

#[test]
fn no_call_sees_what_another_left() {
    for (change, read) in [
        ("(global.set 0 (i32.const 7))", "(global.get 0)"),
        ("(i32.store8 (i32.const 9) (i32.const 7))", "(i32.load (i32.const 9))"),
        ("(f64.store (i32.const 9) (f64.const 0.1))", "(i32.load (i32.const 9))"),
        ("(memory.fill (i32.const 9) (i32.const 7) (i32.const 1))", "(i32.load (i32.const 9))"),
        ("(drop (memory.grow (i32.const 1)))", "(memory.size)"),
        ("(drop (table.grow (ref.null func) (i32.const 1)))", "(table.size)"),
    ] {
        for way in [change, "(call $far)", "(call_indirect (i32.const 0))"] {
            let module = format!(
                r#"(memory 1) (global (mut i32) (i32.const 0)) (table 1 funcref) (elem (i32.const 0) $near)
                (func $far (return_call $near)) (func $near {change}) (func (export "f") (result i32) {read} {way})"#
            );
            let function = function(&module, "", "f()");
            assert_eq!(function.call(&[]).unwrap(), function.call(&[]).unwrap(), "{change} by {way}");
        }
    }
    let beyond = r#"(memory (export "memory") 0) (func (export "f") (param i32 i32) (result i32)
        (i32.add (memory.size) (i32.load (i32.add (local.get 0) (local.get 1)))))"#;
    let beyond = function(beyond, "functions.f.parameters = ['string']", "f(id)");
    let results = ["a", "secret", &"x".repeat(70_000), "a"].map(|text| beyond.call(&[text.into()]).unwrap());
    assert_eq!(results, [1, 1, 2, 1].map(Value::Int));
}

#[test]
fn a_nan_has_the_same_bits_on_every_host() {
    let bits = |of| format!(r#"(func (export "f") (param f64) (result i64) (i64.reinterpret_f64 {of}))"#);
    for (of, argument) in [("(f64.div (local.get 0) (local.get 0))", 0.0), ("(local.get 0)", -f64::NAN)] {
        assert_eq!(function(&bits(of), "", "f(lat)").call(&[Value::Float(argument)]), Ok(Value::Int(0x7ff8 << 48)));
    }
}

#[test]
fn each_call_has_its_own_fuel() {
    let count = r#"(func (export "f") (param i32) (result i32)
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))) (i32.const 1))"#;
    let count = function(count, "fuel = 10_000", "f(1)");
    for _ in 0..20 {
        assert_eq!(count.call(&[Value::Int(1_000)]), Ok(Value::Int(1)));
    }
    assert!(count.call(&[Value::Int(10_000)]).unwrap_err().contains("fuel of 10000; `fuel` in functions/m.toml"));
    assert_eq!(count.call(&[Value::Int(1_000)]), Ok(Value::Int(1)));
}

#[test]
fn a_call_that_fails_says_why() {
    for (body, expected) in [
        ("(loop (br 0)) (i64.const 0)", "used up its fuel"),
        ("(i64.extend_i32_s (memory.grow (i32.const 300)))", "more than its 16 MB"),
        ("(call 0 (local.get 0) (local.get 1))", "stack overflowed"),
        ("(i64.div_u (i64.const 1) (i64.const 0))", "by zero"),
        ("(i64.const 0x7fff000000000001)", "outside its memory"),
        ("(i64.const 0xffffffff)", "past the limit"),
        ("(i64.const 1)", "not UTF-8"),
    ] {
        let module = format!(
            r#"(memory (export "memory") 1) (data (i32.const 0) "\ff")
            (func (export "f") (param i32 i32) (result i64) {body})"#
        );
        let error = function(&module, TEXT, "f(id)").call(&["a".into()]).unwrap_err();
        assert!(error.contains(expected), "{body}: {error}");
    }
}

#[test]
fn a_module_that_cannot_serve_is_refused_when_it_is_loaded() {
    let good = r#"(func (export "f") (result i32) (i32.const 1))"#;
    let text = r#"(func (export "f") (param i32 i32) (result i64) (i64.const 0))"#;
    for (module, settings, expected) in [
        ("(module\n (func (i32.konst 1)))", "", ["m.wat:2:9", "unknown operator"]),
        ("(func (result i32))", "", ["m.wat", "type mismatch"]),
        (r#"(import "wasi" "clock" (func))"#, "", ["imports `wasi.clock`", "may import nothing"]),
        ("(module)", "", ["m.wat", "exports no function"]),
        (r#"(func (export "f"))"#, "", ["cannot call `f`", "must give one value"]),
        (&good.replace("\"f\"", "\"a-b\""), "", ["cannot call `a-b`", "functions/m.toml"]),
        (&good.replace("\"f\"", "\"is_imo\""), "", ["m.wat has a function `is_imo` too", "vessels.wat"]),
        (&format!("{good} (memory 300)"), "", ["cannot start", "16 MB"]),
        (&format!("{good} (func $s (loop (br 0))) (start $s)"), "", ["cannot start", "fuel"]),
        (&format!("{text} (memory (export \"memory\") 1 1)"), TEXT, ["cannot start", "cannot grow"]),
        (text, TEXT, ["m.toml:1:12", "export its memory"]),
        (good, TEXT, ["m.toml:1:12", "need (i32, i32), but it takes ()"]),
        (good, "functions.f.result = 'double'", ["m.toml:1:11", "needs (f64), but it gives (i32)"]),
        (good, "functions.f.result = 'bool'", ["m.toml:1:22", "did you mean `boolean`?"]),
        (good, "[functions.g]", ["no exported function `g`", "the choices are f"]),
        (good, "fuel = 0", ["m.toml:1:8", "from 1 to"]),
    ] {
        let folder = repository(&[("m.wat", module.as_bytes()), ("m.toml", settings.as_bytes())], "1");
        let error = load(&folder).unwrap_err().to_string();
        assert!(expected.iter().all(|part| error.contains(part)), "{module}: {error}");
    }
    for (name, expected) in [("m.wasm", "not WebAssembly"), ("m.toml", "none of this name")] {
        let error = load(&repository(&[(name, b"# text")], "1")).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(expected), "{error}");
    }
}

#[test]
fn a_binary_module_is_part_of_a_bundle() {
    let folders = [(1, ""), (1, ""), (2, ""), (1, "fuel = 99")].map(|(result, settings)| {
        let binary = wat::parse_str(format!(r#"(func (export "f") (result i32) (i32.const {result}))"#)).unwrap();
        repository(&[("m.wasm", &binary), ("m.toml", settings.as_bytes())], "f()")
    });
    let opened = folders.each_ref().map(|folder| Repository::open(folder.path()).unwrap());
    let bundles = opened.each_ref().map(|repository| repository.bundle().unwrap());
    assert_eq!(bundles.each_ref().map(|bundle| bundle.digest() == bundles[0].digest()), [true, true, false, false]);
    let other = opened[0].with_bundle(&Bundle::from_bytes(&bundles[2].to_bytes()).unwrap()).unwrap();
    let rules = other.rules(&Choice { files: vec![folders[0].path().join("a.epl")], ..Choice::default() }).unwrap();
    match &rules.program.statements[0].columns[0] {
        Expr::Call(Op::External(function), _) => assert_eq!(function.0.call(&[]), Ok(Value::Int(2))),
        other => panic!("{other:?}"),
    }
}
