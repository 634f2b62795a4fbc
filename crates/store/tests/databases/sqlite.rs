use tempfile::TempDir;

use super::*;

fn database() -> (TempDir, Database, impl Fn(&str)) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    let database = Database::Sqlite(path.clone());
    (folder, database, move |sql: &str| rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap())
}

#[test]
fn columns_have_their_declared_types_or_those_of_their_values() {
    let (_folder, database, execute) = database();
    assert!(read(&database, Query::Table("t")).unwrap_err().contains("No such file"));
    execute(
        "create table t (id varchar(9), n int, x real, open boolean, anything, raw blob);
         insert into t values ('b', 'many', 2, 0, 1.5, null), ('007', 1, 0.5, 1, 2, x'00ff')",
    );
    let expected = [
        "{id string, n long, x double, open boolean, anything double, raw string}",
        r#"["007",1,0.5,true,2.0,"00ff"]"#,
        r#"["b",null,2.0,false,1.5,null]"#,
        "kept 1 row with a null: `n` is not a whole number (row 1: `many`)",
    ];
    assert_eq!(read(&database, Query::Table("t")).unwrap(), expected);
    assert_eq!(sql(&database, "select id from t order by id desc"), [r#"["b"]"#, r#"["007"]"#]);
    assert_eq!(read(&database, Query::Table("u")).unwrap_err(), "it has no table `u`; it has t");
}

#[test]
fn text_stays_text() {
    let (_folder, database, _) = database();
    super::text_stays_text(&database);
}

#[test]
fn nothing_is_stored_twice() {
    let (_folder, database, _) = database();
    super::nothing_is_stored_twice(&database);
}

#[test]
fn the_users_own_tables_are_respected() {
    let (_folder, database, execute) = database();
    super::the_users_own_tables_are_respected(&database, execute);
}

#[test]
fn names_that_would_be_one_column_are_refused() {
    for fields in [["a", "A"], ["a", "_id"]] {
        let schema = Arc::new(Schema::new("A", fields.map(|name| (name, Type::Long))));
        let refusal = start(database().1, "t", schema).err().unwrap().to_string();
        assert!(refusal.contains(&format!("`{}` is that of another column", fields[1])), "{refusal}");
    }
}
