//! A statement's digest changes with its meaning, and with nothing else.

use rand::SeedableRng;
use throng_epl::{External, ExternalFunction};
use throng_model::Type;

use super::generated::{KINDS, draw};
use super::rules::UNRELATED;
use super::*;

#[test]
fn digests_ignore_numbers_and_places() {
    for seed in 0..seeds(400) {
        let rules = draw(KINDS[seed as usize % KINDS.len()], &mut ChaCha8Rng::seed_from_u64(seed));
        let Ok(alone) = compile(&format!("{SCHEMAS}{NOW};{rules}")) else { continue };
        let among =
            compile(&format!("{UNRELATED}{SCHEMAS}{NOW};{}", rules.replace(" from ", " /* c */\n FROM "))).unwrap();
        assert!(among.digests().statements.ends_with(&alone.digests().statements), "{rules}");
    }
}

#[test]
fn digests_follow_all_that_a_statement_uses() {
    let text = "
        create schema S(a int, b int); create schema U(a int); create constant variable double K = 0.0;
        create variable int top = 1; create variable int low = 1;
        create expression inner_one { x => x + 7 }; create expression outer_one { x => inner_one(x) * 2 };
        create context C start @now end after 3 sec;
        create window W#time(5) as S; create table T(a int primary key, n int);
        context C insert into Out select outer_one(a) as x, K as k, top as t, T[a].n as n from W where b > 4";
    let digest = |text: &str| *compile(text).unwrap().digests().statements.last().unwrap();
    for (old, new) in [
        ("b int", "b long"),
        ("K = 0.0", "K = 0.5"),
        ("top = 1", "top = 2"),
        ("top as t", "low as t"),
        ("x + 7", "x + 8"),
        ("after 3", "after 4"),
        ("time(5)", "time(6)"),
        ("n int)", "n int, m int)"),
        ("into Out", "into Other"),
        ("b > 4", "b >= 4"),
    ] {
        assert_ne!(digest(text), digest(&text.replace(old, new)), "{new}");
    }
    for (old, new) in [("U(a int)", "U(a long)"), ("low = 1", "low = 2"), ("from W", "from W as w")] {
        assert_eq!(digest(text), digest(&text.replace(old, new)), "{new}");
    }
}

#[test]
fn digests_follow_the_code_of_a_function() {
    #[derive(Debug)]
    struct Code(u64);

    impl External for Code {
        fn name(&self) -> &str {
            "f"
        }

        fn parameters(&self) -> &[Type] {
            &[Type::Int]
        }

        fn result(&self) -> &Type {
            &Type::Int
        }

        fn digest(&self) -> u64 {
            self.0
        }

        fn call(&self, _: &[Value]) -> Result<Value, String> {
            Ok(Value::Null)
        }
    }

    let text = format!("{SCHEMAS} insert into A select f(v) as x from P; insert into B select v from P");
    let [first, same, other] = [1, 1, 2].map(|code| {
        let functions = vec![ExternalFunction(Arc::new(Code(code)))];
        compile_in(Module { functions, ..Module::default() }, &text).unwrap().digests().statements
    });
    assert!(first == same && first[0] != other[0] && first[1] == other[1]);
}
