//! Faults in `sensor`, `primitive` and `complex` are shown in the author's own text.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_epl::{Diagnostic, Expr, Module, SourceFile, check};
use throng_model::Value;

/// Evaluation is the engine's, so here every call gives 1.
fn fold(expr: &Expr) -> Value {
    if let Expr::Const(value) = expr { value.clone() } else { Value::Float(1.0) }
}

fn faults(rules: &str) -> ([SourceFile; 1], Vec<Diagnostic>) {
    let text = format!("sensor s schema int v\nprimitive p on s, node schema v as s.v\n{rules}");
    let files = [SourceFile { path: "rules.epl".into(), text }];
    let diagnostics = check(&files, &[Module { files: vec![0], ..Module::default() }], fold).diagnostics;
    (files, diagnostics)
}

/// The marked text and the message of each diagnostic.
fn marks(rules: &str) -> Vec<(String, String)> {
    let ([file], diagnostics) = faults(rules);
    diagnostics.into_iter().map(|one| (file.text[one.span.start..one.span.end].to_owned(), one.message)).collect()
}

#[test]
fn each_fault_is_marked_once() {
    let pair = |condition: &str| format!("complex x on p A, p B schema v as A.v where {condition}");
    let sought = |rest: &str| format!("complex x on p A schema v as A.v where not exists (select * from {rest})");
    for (rules, marked, cause) in [
        ("sensor t schema real v".to_owned(), "real", "unknown type"),
        ("sensor node schema int battery".into(), "battery", "is built in"),
        ("primitive q on node schema v as 1".into(), "q", "needs a source"),
        ("primitive q on t schema v as 1".into(), "t", "unknown stream"),
        ("primitive p on s schema v as 1".into(), "p", "declared twice"),
        ("primitive q on s schema v as node.name".into(), "name", "no attribute"),
        ("primitive q on s schema v as 1, v as 2".into(), "v", "two fields"),
        ("primitive q on s schema v as sum(s.v)".into(), "sum(s.v)", "a declaration"),
        ("primitive q on s schema v as 1 where or(s)".into(), "or(s)", "only in the `where` of `complex`"),
        ("complex x on s A schema end_time as 1".into(), "s", "no field `start_time`"),
        ("complex x on p, p schema v as 1".into(), "p", "is taken"),
        (pair("seq(A, B)"), ")", "`;` and a window"),
        (pair("seq(A, C; 5)"), "C", "unknown subevent"),
        (pair("seq(A, A; 5)"), "A", "stands twice"),
        (pair("seq(A, B.v; 5)"), "B.v", "expected a subevent's name"),
        (pair("seq(A, B; A.v)"), "A", "must be a constant"),
        (pair("seq(A, B; 'long')"), "'long'", "expected a number"),
        (pair("seq(A, B; WINDOW)"), "WINDOW", "unknown name"),
        (pair("seq(A, B; 5) or A.v = 1"), "B", "no operator always ties"),
        (pair("or(A, seq(A, B; 5))"), "seq(A, B; 5)", "never holds"),
        (pair("not seq(A, B; 5)"), "B", "no operator always ties"),
        (pair("seq(A, B; 5) and B.w = 1"), "w", "p has no field"),
        (pair("seq(A, B; 5) and A.v"), "A.v", "boolean"),
        (pair("seq(A, B; 5) and distance(A.v, B.v) < 5"), "A.v", "expected a location"),
        (pair("or(A, B) and A.v = (select 1 from p#lastevent)"), "(select 1 from p#lastevent)", "no `exists`"),
        (sought("p P where P.v = A.v"), "P", "no operator always ties"),
        (sought("p A where and(A; 5)"), "A", "is taken"),
        (sought("q P where and(P, A; 5)"), "q", "unknown stream"),
        (sought("p#time(5) P"), "exists (select * from p#time(5) P)", "a subquery is `select *"),
        (sought("p P where exists (select * from p Q)"), "exists (select * from p Q)", "within another"),
    ] {
        let found = marks(&rules);
        assert!(
            matches!(&found[..], [(text, message)] if text == marked && message.contains(cause)),
            "{rules}: {found:?}"
        );
    }
}

#[test]
fn parsing_resumes_at_the_next_declaration_and_not_at_a_window() {
    let found = marks("complex x on p A schema v A.v where and(A; 5) complex y on p A schema v as ) create schema (");
    assert_eq!(found.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>(), ["A", ")", "("]);
}

#[test]
fn size_and_depth_have_limits() {
    let sources = |count: usize| (0..count).map(|n| format!("p A{n}")).collect::<Vec<_>>().join(", ");
    let pairs = (0..8).flat_map(|a| (0..a).map(move |b| format!("and(A{a}, A{b}; 1)"))).collect::<Vec<_>>();
    let two_of_four =
        "or(and(A0, A1; 1), and(A0, A2; 1), and(A0, A3; 1), and(A1, A2; 1), and(A1, A3; 1), and(A2, A3; 1))";
    let other_half = two_of_four.replace("A0", "A4").replace("A1", "A5").replace("A2", "A6").replace("A3", "A7");
    let complex = |count, condition: &str| format!("complex x on {} schema v as 1 where {condition}", sources(count));
    for rules in [
        complex(9, "true"),
        complex(1, &"seq(".repeat(100_000)),
        complex(1, &"exists (select * from p P where ".repeat(100_000)),
        complex(1, &vec!["and(A0; 1)"; 33].join(" and ")),
        complex(8, &format!("and({two_of_four}, {other_half}; 1)")),
        complex(1, &format!("{}A0.loc{} is null", "avg(".repeat(30), ", A0.loc)".repeat(30))),
    ] {
        let found = marks(&rules);
        assert!(matches!(&found[..], [(_, message)] if message.contains("limit")), "{}", &rules[..60]);
    }
    assert_eq!(marks(&complex(8, &pairs.join(" or "))), []);
    assert_eq!(marks(&complex(1, &format!("avg({}) > 0", vec!["A0.v"; 9_000].join(", ")))), []);
}

#[test]
fn mangled_declarations_never_panic() {
    let rules = "sensor t schema double [ 2 ] loc , int v primitive q on s , t T , node schema v as T . v where s . v > 0 \
        complex x on p A , q as B , p C , node schema event_id as hash ( node . time ) , loc as avg ( A . loc , C . loc ) , \
        where seq ( or ( A , B ) , C ; 5 ) and distance ( A . loc , node . loc ) < 5 and not exists ( select * from p P \
        where and ( P , C ; 1 min ) and P . v = 1 ) ; select alarm ( loc ) from x ;";
    let words: Vec<_> = rules.split(' ').collect();
    assert_eq!(marks(rules), []);
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..5_000 {
        let mut mangled = words.clone();
        for _ in 0..rng.random_range(1..3) {
            let place = rng.random_range(0..mangled.len());
            match rng.random_range(0..3) {
                0 => drop(mangled.remove(place)),
                1 => mangled.insert(place, words.choose(&mut rng).unwrap()),
                _ => mangled[place] = words.choose(&mut rng).unwrap(),
            }
        }
        let (files, diagnostics) = faults(&mangled.join(" "));
        assert!(diagnostics.iter().all(|diagnostic| diagnostic.render(&files, false).contains("rules.epl:")));
        accepted += usize::from(diagnostics.is_empty());
    }
    assert!((1..2_000).contains(&accepted), "{accepted} were accepted");
}
