//! Compiles `runtime/` with oxc, so that the generator can embed it and building `ship` needs no Node.
//! This only strips the types. `make lint` checks them.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use oxc_allocator::Allocator;
use oxc_codegen::{Codegen, CodegenOptions, IndentChar};
use oxc_diagnostics::Diagnostics;
use oxc_isolated_declarations::IsolatedDeclarations;
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};
use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=runtime");
    println!("cargo::rerun-if-changed=public.txt");
    // The runtime's insides stay sealed, so only the declarations in this list ship.
    let public = fs::read_to_string("public.txt")?;
    let mut list = String::from("&[");
    for entry in WalkDir::new("runtime").sort_by_file_name() {
        let path = entry?.into_path();
        let name = path.to_string_lossy().replace('\\', "/");
        let Some(module) = name.strip_suffix(".ts").filter(|module| !module.ends_with(".d")) else { continue };
        let is_public = public.lines().any(|line| format!("runtime/{line}") == format!("{module}.d.ts"));
        for (extension, code) in compile(&path, &fs::read_to_string(&path)?, is_public) {
            writeln!(list, "(\"{module}.{extension}\", {code:?}),")?;
        }
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("runtime.rs"), list + "]")?;
    Ok(())
}

/// A module's JavaScript, and its declarations if it is public, each with its file's extension.
fn compile(path: &Path, source: &str, is_public: bool) -> Vec<(&'static str, String)> {
    let report = |diagnostics: Diagnostics| {
        for diagnostic in diagnostics {
            let text = format!("{}:{}", path.display(), diagnostic.render_with_source_code(source.to_owned()));
            text.lines().for_each(|line| println!("cargo::error={line}"));
        }
    };
    let printer = || {
        let options = CodegenOptions { indent_char: IndentChar::Space, indent_width: 2, ..CodegenOptions::default() };
        Codegen::new().with_options(options)
    };
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, SourceType::ts().with_module(true)).parse();
    report(parsed.diagnostics);
    let (mut program, mut outputs) = (parsed.program, Vec::new());
    // oxc would drop the comment that heads a file along with an `import type` that follows it.
    let heading = source.split_inclusive('\n').take_while(|line| line.starts_with("//")).collect::<String>();
    program.comments.retain(|comment| comment.span.start as usize >= heading.len());
    if is_public {
        let declared = IsolatedDeclarations::new(&allocator, Default::default()).build(&program);
        report(declared.diagnostics);
        outputs.push(("d.ts", printer().build(&declared.program).code));
    }
    let scoping = SemanticBuilder::new().with_enum_eval(true).build(&program).semantic.into_scoping();
    let mut options = TransformOptions::default();
    options.typescript.only_remove_type_imports = true;
    // A public field with no value only declares a type.
    options.typescript.remove_class_fields_without_initializer = true;
    report(Transformer::new(&allocator, path, &options).build_with_scoping(scoping, &mut program).diagnostics);
    outputs.push(("js", heading + &printer().build(&program).code));
    outputs
}
