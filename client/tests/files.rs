//! Which files a client has.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ship_client::{File, Options, generate, remove_stale, runtime};
use shiprel::manifest::{Column, Query, Table, TableName, Tree};
use shiprel::value::Type;
use shiprel::{Expr, Manifest, Value};
use walkdir::WalkDir;

fn with_table(tree: Option<Tree>) -> Manifest {
    let column =
        |name: &str| Column { name: name.into(), ty: Type::Int, nullable: true, default: None, server_fills: false };
    let name = TableName { schema: "public".into(), name: "items".into() };
    let columns = vec![column("id"), column("parent")];
    let table =
        Table { name, columns, key: vec!["id".into()], references: Vec::new(), tree, soft_delete: None, patch: None };
    Manifest { tables: vec![table], ..Manifest::default() }
}

fn paths(manifest: &Manifest, options: &Options) -> BTreeSet<String> {
    generate(manifest, options).unwrap().into_iter().map(|file| file.path).collect()
}

/// The entries of `runtime/features`.
fn features(manifest: &Manifest, options: &Options) -> Vec<String> {
    let name = |path: &String| Some(path.strip_prefix("runtime/features/")?.split(['/', '.']).next()?.to_owned());
    paths(manifest, options).iter().filter_map(name).collect::<BTreeSet<_>>().into_iter().collect()
}

fn folder_with(name: &str, files: &[File]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&folder);
    write(files, &folder);
    folder
}

fn write(files: &[File], folder: &Path) {
    for file in files {
        let path = folder.join(&file.path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, &file.contents).unwrap();
    }
}

/// Every file and folder under `folder`.
fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    entries.map(|entry| entry.unwrap().path().strip_prefix(folder).unwrap().to_owned()).collect()
}

fn file(path: &str, contents: &str) -> File {
    File { path: path.into(), contents: contents.into() }
}

#[test]
fn a_client_has_only_the_features_that_its_schema_uses() {
    let (plain, options) = (with_table(None), Options::default());
    let always = ["elements", "first-paint", "inspect", "pins", "undo"];
    assert_eq!(features(&plain, &options), always);

    let added = |manifest| features(&manifest, &options).into_iter().filter(|name| !always.contains(&&**name));
    let tree = with_table(Some(Tree { parent: "parent".into(), sort: None, scope: None }));
    assert_eq!(added(tree).collect::<Vec<_>>(), ["local", "shared", "trees"]);
    let history = Manifest { histories: vec![plain.tables[0].name.clone()], ..with_table(None) };
    // Of properties, it has only the types.
    assert_eq!(added(history).collect::<Vec<_>>(), ["history", "properties", "server-calls"]);
}

#[test]
fn a_client_has_only_the_strategies_of_its_queries() {
    let rows = Query {
        name: "all".into(),
        params: Vec::new(),
        table: with_table(None).tables[0].name.clone(),
        predicate: Expr::TRUE,
        related: Vec::new(),
        order: Vec::new(),
        is_one: false,
        includes: Vec::new(),
        limit: None,
        projection: None,
    };
    let window = Query { limit: Some(Expr::Const(Value::BigInt(5))), ..rows.clone() };
    let strategies = |query| {
        let mut all = features(&Manifest { queries: vec![query], ..with_table(None) }, &Options::default());
        all.retain(|name| ["projections", "refresh", "related", "totals", "windows"].contains(&&**name));
        all
    };
    assert!(strategies(rows).is_empty());
    assert_eq!(strategies(window), ["windows"]);
}

#[test]
fn a_thin_client_has_no_code_for_the_disk_or_for_tabs() {
    let is_for_offline = |path: &String| path.contains("/indexeddb/") || path.contains("/tabs/");
    assert!(paths(&with_table(None), &Options::default()).iter().any(is_for_offline));
    assert!(!paths(&with_table(None), &Options { thin: true, ..Options::default() }).iter().any(is_for_offline));
}

#[test]
fn the_public_declarations_name_none_of_the_insides() {
    let files: Vec<_> = runtime("").filter(|file| file.path.ends_with(".d.ts")).collect();
    assert_eq!(files.len(), include_str!("../public.txt").lines().count());
    let folder = folder_with("declarations", &files);
    for file in &files {
        for path in file.contents.split('"').filter(|text| text.starts_with('.') && text.ends_with(".js")) {
            let imported = folder.join(&file.path).with_file_name(path).with_extension("d.ts");
            assert!(imported.exists(), "{} imports {path}, which is not in public.txt", file.path);
        }
    }
}

#[test]
fn generating_again_removes_what_is_no_longer_used_and_keeps_the_users_files() {
    let all = Options { react: true, service_worker: true, thin: false };
    let before = generate(&with_table(Some(Tree { parent: "parent".into(), sort: None, scope: None })), &all).unwrap();
    let nested = file("other/index.js", &before[0].contents);
    // The last has the name of a file of 0.1.0.
    let own = [file("db.js", "mine"), nested, file("runtime/view.js", "mine")];
    let after = generate(&with_table(None), &Options::default()).unwrap();

    let folder = folder_with("again", &[&before[..], &own].concat());
    remove_stale(&after, &folder).unwrap();
    assert_eq!(listing(&folder), listing(&folder_with("again-fresh", &[&after[..], &own].concat())));
}

#[test]
fn generating_over_a_client_of_0_1_0_leaves_none_of_its_files() {
    let schema = "// Written by `ship generate`. Change the declarations in SQL, then run it again.\n\
                  import * as sql from \"./runtime/sql.js\";\n";
    let old = ["runtime/facade.js", "runtime/api.d.ts", "runtime/collab/desk.js"].map(|path| file(path, "old"));
    let own = [file("runtime/mine.js", "mine")];
    let new = generate(&with_table(None), &Options::default()).unwrap();

    let folder = folder_with("upgrade", &[&old[..], &own, &[file("schema.js", schema)]].concat());
    remove_stale(&new, &folder).unwrap();
    write(&new, &folder);
    assert_eq!(listing(&folder), listing(&folder_with("upgrade-fresh", &[&new[..], &own].concat())));
}
