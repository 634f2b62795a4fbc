//! Samples as bytes. `tests/idl` holds them to another DDS implementation.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_bridge::{Malformed, Structures, decode, encode};
use throng_bus::Body;
use throng_link::Value as Sent;
use throng_model::{Field, Row, Schema, Type, Value};

fn written(schema: &Arc<Schema>, values: &[Value]) -> Vec<u8> {
    encode(&Structures::default().of(schema), values, usize::MAX).0
}

fn read(schema: &Arc<Schema>, bytes: Vec<u8>) -> Result<Vec<(String, Sent)>, Malformed> {
    decode(&Structures::default().of(schema), &Body { is_big_endian: false, bytes })
}

fn schema<const N: usize>(fields: [(&str, Type); N]) -> Arc<Schema> {
    Arc::new(Schema::new("T", fields))
}

fn any_schema(random: &mut ChaCha8Rng, depth: u32) -> Arc<Schema> {
    let fields = (0..random.random_range(0..5)).map(|n| Field { name: format!("f{n}"), ty: any_type(random, depth) });
    Arc::new(Schema { name: String::new(), fields: fields.collect() })
}

fn any_type(random: &mut ChaCha8Rng, depth: u32) -> Type {
    match random.random_range(0..if depth == 0 { 5 } else { 9 }) {
        0 => Type::Bool,
        1 => Type::Int,
        2 => Type::Long,
        3 => Type::Double,
        4 => Type::String,
        5 | 6 => Type::Array(Box::new(any_type(random, depth - 1))),
        _ => Type::Event(any_schema(random, depth - 1)),
    }
}

/// As rules hold it, and as a client would send it.
fn any_value(random: &mut ChaCha8Rng, ty: &Type) -> (Value, Sent) {
    let (number, length) = (random.random::<i64>(), random.random_range(0..4));
    match ty {
        Type::Bool => (Value::Bool(number > 0), Sent::Bool(number > 0)),
        Type::Int => (Value::Int(number >> 32), Sent::Int(number >> 32)),
        Type::Long => (Value::Int(number), Sent::Int(number)),
        Type::Double => (Value::Float(number as f64 / 7.0), Sent::Float(number as f64 / 7.0)),
        Type::Array(ty) => {
            let (values, sent): (Vec<_>, _) = (0..length).map(|_| any_value(random, ty)).unzip();
            (Value::Row(Row::new(values)), Sent::List(sent))
        }
        Type::Event(schema) => {
            let (values, sent) = any_event(random, schema);
            (Value::Row(Row::new(values)), Sent::Record(sent))
        }
        _ => ("é.".repeat(length).as_str().into(), Sent::Text("é.".repeat(length))),
    }
}

fn any_event(random: &mut ChaCha8Rng, schema: &Schema) -> (Vec<Value>, Vec<(String, Sent)>) {
    let (mut values, mut fields) = (vec![Value::Null; schema.fields.len()], Vec::new());
    for (field, place) in schema.fields.iter().zip(&mut values) {
        if random.random_bool(0.8) {
            let (value, sent) = any_value(random, &field.ty);
            *place = value;
            fields.push((field.name.clone(), sent));
        }
    }
    (values, fields)
}

#[test]
fn any_event_comes_back_and_no_damage_makes_the_decoder_panic() {
    for seed in 0..2_000 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let schema = any_schema(random, 3);
        let (values, sent) = any_event(random, &schema);
        let mut bytes = written(&schema, &values);
        assert_eq!(read(&schema, bytes.clone()), Ok(sent), "seed {seed}");
        assert!(read(&schema, bytes[..random.random_range(0..=bytes.len() - 4)].to_vec()).is_err(), "seed {seed}");
        for _ in 0..8 {
            let place = random.random_range(0..bytes.len());
            bytes[place] = [0, 1, 0x70, 0xFF, random.random()][random.random_range(0..5)];
            let _either = read(&schema, bytes.clone());
        }
    }
}

#[test]
fn fields_may_move_and_one_whose_type_has_changed_is_not_misread() {
    let old = schema([("a", Type::Long), ("b", Type::Long), ("gone", Type::Bool)]);
    let new = schema([("added", Type::Long), ("b", Type::Long), ("a", Type::Double)]);
    let (sample, unknown) =
        (written(&old, &[Value::Int(1), Value::Int(2), Value::Bool(true)]), ("`".into(), Sent::Null));
    assert_eq!(read(&new, sample), Ok(vec![unknown.clone(), ("b".into(), Sent::Int(2)), unknown]));
}

/// Programs have these compiled in.
#[test]
fn the_ids_of_members_never_change() {
    let (list, inner) = (|ty| Type::Array(Box::new(ty)), Type::Event(schema([])));
    let types = [Type::Bool, Type::Int, Type::Long, Type::Double, Type::Geometry, list(list(inner))];
    let id = |ty| {
        let sample = written(&schema([("lat", ty)]), &[Value::Bool(true)]);
        u32::from_le_bytes(sample[4..8].try_into().unwrap()) & 0x0FFF_FFFF
    };
    assert_eq!(types.map(id), [0x70492B4, 0xF156300, 0x4132834, 0x3E09204, 0xDEE61A9, 0x4DF4F12]);
}

#[test]
fn what_idl_cannot_hold_is_counted_and_a_huge_event_is_not_built() {
    let texts = schema([("texts", Type::Array(Box::new(Type::String)))]);
    let (structure, list) = (Structures::default().of(&texts), |values| [Value::Row(Row::new(values))]);
    let (bytes, altered) = encode(&structure, &list(vec![Value::Null, "a\0b".into()]), usize::MAX);
    let expected = Sent::List(vec![Sent::Text(String::new()), Sent::Text("a\u{FFFD}b".into())]);
    assert_eq!((read(&texts, bytes), altered), (Ok(vec![("texts".into(), expected)]), 2));
    assert!((101..200).contains(&encode(&structure, &list(vec!["text".into(); 10_000]), 100).0.len()));
}

#[test]
fn a_fault_names_its_field() {
    let named = schema([("name", Type::String)]);
    let mut bytes = written(&named, &["abc".into()]);
    bytes[16] = 0xFF;
    let fault = read(&named, bytes).unwrap_err().to_string();
    assert_eq!(fault, "in the field \"name\", it is not UTF-8 with a NUL at the end");
}
