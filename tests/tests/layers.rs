//! No import runs in a circle, or upwards. Each crate's root lists its modules from the bottom up.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{ItemMod, ItemUse, UseTree, Visibility, visit::Visit};

/// Such as `["feed", "push", "lanes"]`. The crate's root is empty.
type Module = Vec<String>;

#[test]
fn no_import_of_any_crate_runs_upwards_or_in_a_circle() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let manifest: toml::Table = fs::read_to_string(repository.join("Cargo.toml")).unwrap().parse().unwrap();
    let mut faults = Vec::new();
    let mut imports = 0;
    for member in manifest["workspace"]["members"].as_array().unwrap() {
        let member = member.as_str().unwrap();
        let mut texts = BTreeMap::new();
        read_files(&repository.join(member).join("src"), &[], &mut texts);
        let files = Crate::parse(&texts);
        imports += files.imports().values().flatten().count();
        faults.extend(files.faults().into_iter().map(|fault| format!("{member}: {fault}")));
    }
    assert!(imports > 1000, "only {imports} imports were found");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_check_finds_each_kind_of_fault() {
    let faults = |low: &str, second: &str| {
        let files = [
            ("", "mod low; mod high; pub use high::Renamed as Exported;"),
            ("low", low),
            ("high", "mod first; mod second; pub use first::Thing as Renamed;"),
            ("high::first", "use super::second::Other; use crate::low::Base;"),
            ("high::second", second),
        ];
        let module = |path: &str| path.split_terminator("::").map(String::from).collect();
        Crate::parse(&files.into_iter().map(|(path, text)| (module(path), text.into())).collect()).faults()
    };
    let circle = ["a circle of imports: high::first, high::second"];
    assert_eq!(faults("/// See [`crate::high`].\nfn f() {} #[cfg(test)] mod tests { use crate::high; }", ""), [""; 0]);
    assert_eq!(faults("use crate::{high::{second::Other}};", ""), ["low imports upwards, from high::second"]);
    assert_eq!(faults("", "use crate::Exported;"), circle);
    assert_eq!(faults("", "fn call() { super::first::work() }"), circle);
}

fn read_files(folder: &Path, parent: &[String], texts: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.to_vec();
        if !["lib", "mod"].contains(&name) {
            module.push(name.into());
        }
        if path.is_dir() {
            read_files(&path, &module, texts);
        } else if name != "main" && name != "tests" && path.extension().is_some_and(|it| it == "rs") {
            texts.insert(module, fs::read_to_string(&path).unwrap());
        }
    }
}

#[derive(Default)]
struct File {
    children: Vec<String>,
    /// What each `use` has brought in, by its name here.
    names: BTreeMap<String, Vec<String>>,
    /// As they are written. To pass a name on with `pub use` is no import.
    paths: Vec<Vec<String>>,
}

impl Visit<'_> for File {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.content.is_none() {
            self.children.push(module.ident.to_string());
        } else if module.ident != "tests" {
            syn::visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        for (name, path) in spelt_out(&item.tree, &[]) {
            if matches!(item.vis, Visibility::Inherited) {
                self.paths.push(path.clone());
            }
            self.names.insert(name, path);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn spelt_out(tree: &UseTree, start: &[String]) -> Vec<(String, Vec<String>)> {
    let path_to = |name: &syn::Ident| [start, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(step) => spelt_out(&step.tree, &path_to(&step.ident)),
        UseTree::Group(group) => group.items.iter().flat_map(|item| spelt_out(item, start)).collect(),
        UseTree::Name(name) => vec![(name.ident.to_string(), path_to(&name.ident))],
        UseTree::Rename(name) => vec![(name.rename.to_string(), path_to(&name.ident))],
        UseTree::Glob(_) => vec![("*".into(), start.into())],
    }
}

struct Crate(BTreeMap<Module, File>);

impl Crate {
    fn parse(texts: &BTreeMap<Module, String>) -> Self {
        let mut files = BTreeMap::<Module, File>::new();
        for (module, text) in texts {
            files.entry(module.clone()).or_default().visit_file(&syn::parse_file(text).unwrap());
        }
        Self(files)
    }

    fn faults(&self) -> Vec<String> {
        let imports = self.imports();
        let layers = &self.0[&Module::new()].children;
        let layer_of = |module: &Module| layers.iter().position(|layer| module.first() == Some(layer));
        let reach = BTreeMap::from_iter(imports.keys().map(|module| (module, reachable_from(module, &imports))));
        let mut faults = BTreeSet::new();
        for (module, imported) in &imports {
            let layer = layer_of(module).unwrap_or(usize::MAX);
            for above in imported.iter().filter(|other| layer_of(other).unwrap_or(usize::MAX) > layer) {
                faults.insert(format!("{} imports upwards, from {}", name_of(module), name_of(above)));
            }
            let circle =
                Vec::from_iter(reach[module].iter().filter(|it| reach[*it].contains(module)).map(|it| name_of(it)));
            if !circle.is_empty() {
                faults.insert(format!("a circle of imports: {}", circle.join(", ")));
            }
        }
        faults.into_iter().collect()
    }

    fn imports(&self) -> BTreeMap<Module, BTreeSet<Module>> {
        let of_file = |module: &Module, file: &File| {
            file.paths.iter().filter_map(|path| self.definer_of(path, module)).filter(|it| it != module).collect()
        };
        self.0.iter().map(|(module, file)| (module.clone(), of_file(module, file))).collect()
    }

    /// The file that defines what `path` names in `start`. `None` if it is another crate's.
    fn definer_of(&self, path: &[String], start: &Module) -> Option<Module> {
        let mut module = start.clone();
        for (place, name) in path.iter().enumerate() {
            let file = self.0.get(&module)?;
            match (name.as_str(), file.names.get(name)) {
                ("crate", _) => module.clear(),
                ("super", _) => drop(module.pop()),
                ("self", _) => {}
                _ if file.children.contains(name) => module.push(name.clone()),
                (_, Some(origin)) if origin[0] != *name => {
                    return self.definer_of(&[origin, &path[place + 1..]].concat(), &module);
                }
                _ => return (place > 0).then_some(module),
            }
        }
        self.0.contains_key(&module).then_some(module)
    }
}

fn reachable_from<'a>(start: &'a Module, imports: &'a BTreeMap<Module, BTreeSet<Module>>) -> BTreeSet<&'a Module> {
    let mut reached = BTreeSet::new();
    let mut unvisited = vec![start];
    while let Some(module) = unvisited.pop() {
        unvisited.extend(imports[module].iter().filter(|imported| reached.insert(*imported)));
    }
    reached
}

fn name_of(module: &Module) -> String {
    if module.is_empty() { "the crate's root".into() } else { module.join("::") }
}
